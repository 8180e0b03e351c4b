// The names of refs and repositories, and which pushes concern a `targetRevision`.

import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { memoize, startingWith } from '../common/collections.js';
import { digest, storedObject } from '../common/values.js';
import type { NamedRef } from './objects.js';
import { highestMatch, highestOf, isConstraint, isVersion, type Ranking, rankingOf } from './semver.js';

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

export const headSchema = storedObject({
  /** The full name that the tracked ref resolved to. */
  name: z.string(),
  /** What the ref points at, which for an annotated tag is not the commit. */
  object: z.string(),
  commit: z.string(),
});

export type Head = z.infer<typeof headSchema>;

const MAX_URL_LENGTH = 2048;

// A password needs a scheme: without one, git takes whatever stands before the first colon as the host.
const SCHEME_AND_USER = String.raw`(?:https?|ssh|git|git\+ssh|ssh\+git)://(?:[^\s/\\?#]*@)?|[\w.$-]+@`;
const HOST = String.raw`[a-z\d][\w.-]*|\[[a-f\d:]+\]`;
const REPOSITORY_URL = new RegExp(
  String.raw`^(?:${SCHEME_AND_USER})?(${HOST})(?::\d+)?(?::/?|/+)(\w[\w.-]*)/+([\w.-]+)/*$`,
  'i',
);

// AWS CodeConnections is a proxy. Its URL names an account, a region and a connection, but not the host behind it.
const CONNECTION_HOST = /^(?:codeconnections|codestar-connections)\.[\w-]+\.amazonaws\.com(?:\.cn)?$/;
const CONNECTION_PATH = /\/git-http(?:\/[\w-]+){3}(?=\/)/i;

/** The host and the `owner/name` of a clone URL in any spelling, in lower case. Both are safe to put in a URL. */
export function parseRepositoryUrl(url: string): { host: string; repository: string } | undefined {
  const parts = split(url);
  return parts && { host: withoutAlias(parts.host), repository: parts.repository };
}

/** The `owner/name` of `repoURL`, if it is on the server's host. Ports are not compared, since SSH has its own. */
export function repositoryOn(serverUrl: string, repoURL: string): string | undefined {
  const parts = split(repoURL);
  if (!parts || !URL.canParse(serverUrl)) return undefined;
  const { hostname } = new URL(serverUrl);
  const isOurs = [parts.host, withoutAlias(parts.host)].includes(hostname) || CONNECTION_HOST.test(parts.host);
  return isOurs ? parts.repository : undefined;
}

/** The host of any clone URL, whatever its path. It never gives a part of the credentials. */
export function hostOf(url: string): string | undefined {
  const [, host] =
    /^(?:[a-z+]+:\/\/)?(?:.*@)?([a-z\d][\w.-]{0,252})(?!:\/\/)(?:[:/]|$)/is.exec(url.trim().slice(0, MAX_URL_LENGTH)) ??
    [];
  return host && withoutAlias(host.toLowerCase());
}

function split(url: string): { host: string; repository: string } | undefined {
  if (url.length > MAX_URL_LENGTH) return undefined;
  const [, host, owner, written] = REPOSITORY_URL.exec(withoutConnection(url.trim())) ?? [];
  if (!host || !owner || !written) return undefined;
  const name = written.replace(/\.git$/i, '');
  if (/^\.*$/.test(name)) return undefined;
  return { host: host.toLowerCase().replace(/\.$/, ''), repository: `${owner}/${name}`.toLowerCase() };
}

function withoutConnection(url: string): string {
  return URL.canParse(url) && CONNECTION_HOST.test(new URL(url).hostname) ? url.replace(CONNECTION_PATH, '') : url;
}

function withoutAlias(host: string): string {
  return host.replace(/^(?:ssh|altssh|www)\./, '');
}

/** A listing of refs, which answers many questions without being gone through for each. */
export interface RefList {
  get(name: string): NamedRef | undefined;
  /** The highest tag in the range. */
  highest(tracked: string): NamedRef | undefined;
}

const CACHED_VERSIONS = 200_000;

/** By the hash of the names, since tags seldom change between two sweeps. */
const rankings = new LRUCache<string, Ranking>({
  maxSize: CACHED_VERSIONS,
  sizeCalculation: ({ all }) => all.length + 10,
});

export function refListOf(refs: NamedRef[]): RefList {
  const byName = new Map(refs.map((ref) => [ref.name, ref]));
  const byPrefix = new Map<string, Ranking>();
  let names: string[] | undefined;

  function rank(start: string): Ranking {
    names ??= [...byName.keys()].sort();
    const versions = startingWith(names, start).map((name) => name.slice(start.length));
    return memoize<string, Ranking>(rankings, digest(versions), () => rankingOf(versions));
  }

  return {
    get: (name) => byName.get(name),
    highest(tracked) {
      const { revision, prefix } = partsOf(tracked);
      const start = TAGS + prefix;
      const best = highestOf(
        revision,
        memoize(byPrefix, start, () => rank(start)),
      );
      return best === undefined ? undefined : byName.get(start + best);
    },
  };
}
