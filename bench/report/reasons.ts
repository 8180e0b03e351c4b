/** What the profile showed, for each target that is missed, by its id in `targets.ts`. It is printed only beside a miss. */
export const REASONS: Record<string, string> = {
  'deployment 100':
    "Argo CD's own fetch, render and sync take about nine tenths of the time, and are the same on both sides. What is left is smaller than the spread of the samples.",
};
