import { isConstraint, satisfies } from './semver.js';

export const BRANCHES = 'refs/heads/';
export const TAGS = 'refs/tags/';

/** Whether Git would allow a ref of this name. Most ranges, such as `1.*` or `>=2`, cannot also be one. */
export function canBeRefName(name: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what Git forbids
  const forbidden = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|\/\/|(?:^|\/)\.|\.lock(?:\/|$)|^\/|[/.]$/;
  return name !== '' && !forbidden.test(name);
}

/** Whether a push to the ref `pushed` can change what the `targetRevision` `tracked` resolves to. */
export function follows(tracked: string, pushed: string, defaultBranch: string | undefined): boolean {
  if (tracked === 'HEAD') return defaultBranch ? pushed === BRANCHES + defaultBranch : pushed.startsWith(BRANCHES);
  if ([tracked, BRANCHES + tracked, TAGS + tracked].includes(pushed)) return true;
  return pushed.startsWith(TAGS) && isConstraint(tracked) && satisfies(tracked, pushed.slice(TAGS.length));
}
