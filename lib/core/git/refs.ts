import { highestMatch, isConstraint, isVersion } from './semver.js';

export const BRANCHES = 'refs/heads/';
export const TAGS = 'refs/tags/';

/** Whether Git would allow a ref of this name. Most ranges, such as `1.*` or `>=2`, cannot also be one. */
export function canBeRefName(name: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what Git forbids
  const forbidden = /[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|\/\/|(?:^|\/)\.|\.lock(?:\/|$)|^\/|[/.]$/;
  return name !== '' && !forbidden.test(name);
}

/** A source's ref. Argo CD puts `tagPrefix` before a version or a range, and before nothing else. */
export function trackedRef(revision: string, tagPrefix: string | undefined): string {
  return tagPrefix && (isVersion(revision) || isConstraint(revision)) ? `${revision} (prefix ${tagPrefix})` : revision;
}

/** The reverse of `trackedRef`. No name or range holds a space and a bracket, so none is taken apart. */
export function partsOf(tracked: string): { revision: string; prefix: string } {
  const [, revision = tracked, prefix = ''] = /^([^(]*) \(prefix (.+)\)$/s.exec(tracked) ?? [];
  return { revision, prefix };
}

/** The name that a tracked ref may be. `1.x` is both a name and a range. */
export function nameOf(tracked: string): string | undefined {
  const { revision, prefix } = partsOf(tracked);
  const name = isVersion(revision) ? prefix + revision : revision;
  return canBeRefName(name) ? name : undefined;
}

export function isRange(tracked: string): boolean {
  return isConstraint(partsOf(tracked).revision);
}

/** The full names, and the prefixes of full names, that decide what a tracked ref other than `HEAD` resolves to. */
export function namesBehind(tracked: string): string[] {
  if (tracked.startsWith('refs/')) return canBeRefName(tracked) ? [tracked] : [];
  const name = nameOf(tracked);
  return [
    ...(name === undefined ? [] : [BRANCHES + name, TAGS + name]),
    ...(name?.startsWith('pull/') ? [`refs/${name}`] : []),
    ...(isRange(tracked) ? [TAGS + partsOf(tracked).prefix] : []),
  ];
}

/** Whether a push to the ref `pushed` can change what the `targetRevision` `tracked` resolves to. */
export function follows(tracked: string, pushed: string, defaultBranch: string | undefined): boolean {
  if (tracked === 'HEAD') return defaultBranch ? pushed === BRANCHES + defaultBranch : pushed.startsWith(BRANCHES);
  const name = nameOf(tracked);
  if (name !== undefined && [name, BRANCHES + name, TAGS + name].includes(pushed)) return true;
  const { revision, prefix } = partsOf(tracked);
  const start = TAGS + prefix;
  return (
    pushed.startsWith(start) && isRange(tracked) && highestMatch(revision, [pushed.slice(start.length)]) !== undefined
  );
}
