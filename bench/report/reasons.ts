/** What the profile showed, for each target that is missed, by its id in `targets.ts`. It is printed only beside a miss. */
export const REASONS: Record<string, string> = {};
