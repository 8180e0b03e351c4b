// Finds the commit that each `targetRevision` of a repository stands for.

import { LRUCache } from 'lru-cache';
import { commonPrefix, memoize, startingWith } from '../common/collections.js';
import { LimitError, mayWorkInParts, messageOf, type Problem, UnavailableError } from '../common/errors.js';
import { LIMITS } from '../common/limits.js';
import type { GitHost } from './host.js';
import { type GitObject, mayBeSha, type NamedRef } from './objects.js';
import {
  BRANCHES,
  canBeRefName,
  type Head,
  isRange,
  nameOf,
  namesBehind,
  partsOf,
  type RefList,
  refListOf,
  TAGS,
} from './refs.js';

export type Resolution = { head: Head } | { problem: Problem };

/** Resolves one repository's refs as Argo CD does. It asks for each thing once, so all answers describe one moment. */
export interface Heads {
  resolve(tracked: string): Promise<Resolution>;
  /** For a ref whose full name is known. */
  read(name: string): Promise<Resolution>;
}

/** A ref that will be resolved, with what its cursor says of it, if it has one. */
export type Expected = { ref: string; head?: Head; problem?: Problem };

const REF_MISSING = 'ref-missing';
/** How many refs that a listing no longer shows are asked for singly, before the listing is believed. */
const SPOT_CHECKS = 3;

/** With `expected`, many refs share a few listings. Without, each is asked for by itself. */
export function headsOf(git: GitHost, repo: string, expected: Expected[] = []): Heads {
  const listings = refListings(
    git,
    repo,
    expected.flatMap(({ ref, head }) => (ref === 'HEAD' ? (head?.name ?? []) : namesBehind(ref))),
  );
  const peeled = new Map(expected.flatMap(({ head }) => (head ? [[head.object, head.commit] as const] : [])));
  const isGone = ({ problem }: Expected): boolean => problem?.code === REF_MISSING;
  const gone = new Set(expected.filter(isGone).flatMap(({ ref }) => namesBehind(ref)));
  const lastSeen = new Set(expected.flatMap((one) => (one.head && !isGone(one) ? one.head.name : [])));
  const singles = new Map<string, Promise<NamedRef | undefined>>();
  const spotChecks = new Map<string, Promise<NamedRef | undefined>>();
  let defaultBranch: Promise<string> | undefined;

  const single = (name: string): Promise<NamedRef | undefined> =>
    memoize(singles, name, async () => {
      const object = await git.ref(repo, name);
      return object && { name, object };
    });

  async function listed(name: string): Promise<NamedRef | undefined> {
    const found = (await listings.covering(name)).get(name);
    if (found || !lastSeen.has(name) || !listings.isShared(name)) return found;
    // A listing that is stale, or has lost a page, must not pass for the deletion of many refs.
    if (spotChecks.size < SPOT_CHECKS) spotChecks.set(name, single(name));
    return (await Promise.all(spotChecks.values())).some(Boolean) ? single(name) : undefined;
  }

  async function peel({ name, object }: NamedRef): Promise<Resolution> {
    const commit = peeled.get(object.sha);
    let target: GitObject = commit ? { type: 'commit', sha: commit } : object;
    for (let depth = 0; target.type === 'tag'; depth++) {
      if (depth === LIMITS.tagDepth) throw new LimitError(`${name} is a chain of over ${LIMITS.tagDepth} tags`);
      target = await git.tag(repo, target.sha);
    }
    if (target.type === 'commit') return { head: { name, object: object.sha, commit: target.sha } };
    return {
      problem: { code: 'ref-not-a-commit', message: `${name} points at a ${target.type}`, fix: 'tag a commit' },
    };
  }

  async function read(name: string): Promise<Resolution> {
    if (!canBeRefName(name)) return missing(repo, name);
    // An empty list can be answered with a 304, and a 404 cannot.
    const found = await (listings.isShared(name) || gone.has(name) ? listed(name) : single(name));
    return found ? peel(found) : missing(repo, name);
  }

  async function resolve(tracked: string): Promise<Resolution> {
    if (tracked === 'HEAD') {
      defaultBranch ??= git.defaultBranch(repo);
      return read(BRANCHES + (await defaultBranch));
    }
    if (tracked.startsWith('refs/')) return read(tracked);

    const name = nameOf(tracked);
    if (!isRange(tracked)) return (name !== undefined && (await named(name, read))) || missing(repo, tracked);
    const exact = name === undefined ? undefined : await named(name, peelListed);
    const highest = (await listings.covering(TAGS + partsOf(tracked).prefix)).highest(tracked);
    const ranged = highest && (await peel(highest));
    if (!exact || !ranged) return exact ?? ranged ?? missing(repo, tracked);
    return oneOf(ranged, exact, {
      message: `${tracked} is ambiguous: it is a ref's name, and a range that Argo CD resolves to ${highest.name}`,
      fix: `write the ref in full, such as ${BRANCHES}${name}, or the range with "*"`,
    });
  }

  async function peelListed(name: string): Promise<Resolution | undefined> {
    const found = await listed(name);
    return found && peel(found);
  }

  /** The branch or the tag. Without a tag, the branch is read with `readBranch`. */
  async function named(name: string, readBranch: typeof peelListed): Promise<Resolution | undefined> {
    const tag = await peelListed(TAGS + name);
    if (!tag) return (name.startsWith('pull/') && (await peelListed(`refs/${name}`))) || readBranch(BRANCHES + name);
    return oneOf((await peelListed(BRANCHES + name)) ?? tag, tag, {
      message: `${name} is ambiguous: it names a branch and a tag on different commits`,
      fix: `delete one of them, or write ${BRANCHES}${name} or ${TAGS}${name}`,
    });
  }

  return { resolve, read };
}

/** A revision that names both a branch and a tag does no harm while they are the same commit. */
function oneOf(first: Resolution, second: Resolution, ambiguity: Omit<Problem, 'code'>): Resolution {
  const agree = first === second || ('head' in first && 'head' in second && first.head.commit === second.head.commit);
  return agree ? first : { problem: { code: 'ref-ambiguous', ...ambiguity } };
}

function missing(repo: string, name: string): Resolution {
  const ifCommit = mayBeSha(name.replace(BRANCHES, '')) ? 'if it is a commit, write all of its SHA; otherwise ' : '';
  return {
    problem: {
      code: REF_MISSING,
      message: `nothing in ${repo} matches ${name}: it was deleted or never made, or pathgate may not read the repository`,
      fix: `${ifCommit}restore it, correct targetRevision, or give pathgate's credentials access`,
    },
  };
}

/** Lists one repository's refs at one moment, in as few calls as the host allows. */
export interface RefListings {
  /** A listing that holds every ref whose full name starts with `prefix`. */
  covering(prefix: string): Promise<RefList>;
  /** Whether that listing also serves others, so that asking it costs no call. */
  isShared(prefix: string): boolean;
}

/** Up to this many refs, each is asked for by itself: a listing of them all may be far larger. */
const FEW = 3;
/** After this many failed listings in one namespace of refs, the host is taken to be away. */
const FAILURES_IN_A_ROW = 3;
const FAILURE_KEPT_MS = 60 * 60 * 1000;

/** Listings that failed while a narrower one worked. */
const tooLargeByHost = new WeakMap<GitHost, LRUCache<string, true>>();

/** `refs/heads/`, `refs/tags/`, `refs/pull/` and the like. Each is listed apart, and fails apart. */
function namespaceOf(prefix: string): string {
  return prefix.slice(0, prefix.indexOf('/', 'refs/'.length) + 1);
}

/** `wanted` are the names and prefixes that will be asked for. */
function refListings(git: GitHost, repo: string, wanted: string[]): RefListings {
  const tooLarge = memoize(tooLargeByHost, git, () => new LRUCache<string, true>({ max: 1000, ttl: FAILURE_KEPT_MS }));
  const sorted = [...new Set(wanted)].sort();
  const groups = new Map<string, string[]>();
  const lists = new Map<string, Promise<RefList>>();
  const failures = new Map<string, unknown[]>();

  const list = (prefix: string): Promise<RefList> =>
    memoize(lists, prefix, async () => refListOf(await git.refs(repo, prefix)));

  const listShared = (prefix: string): Promise<RefList> =>
    memoize(lists, prefix, async () => {
      const failed = memoize(failures, namespaceOf(prefix), () => []);
      if (failed.length >= FAILURES_IN_A_ROW) throw failed[0];
      try {
        const refs = await git.refs(repo, prefix);
        failed.length = 0;
        return refListOf(refs);
      } catch (error) {
        failed.push(error);
        throw error;
      }
    });

  const groupAt = (start: string): string[] => memoize(groups, start, () => startingWith(sorted, start));

  function isShared(prefix: string): boolean {
    const namespace = namespaceOf(prefix);
    return namespace !== '' && groupAt(namespace).length > FEW && prefix.startsWith(commonPrefix(groupAt(namespace)));
  }

  /** Ever narrower prefixes of `prefix` that it has in common with others, and then itself. */
  function* widerThan(prefix: string): Generator<string> {
    for (let start = namespaceOf(prefix); ; ) {
      const shared = commonPrefix(groupAt(start));
      if (shared === '' || shared === prefix || !prefix.startsWith(shared)) return;
      // No ref ends in a dot or in half a character, so the host is not trusted with such a prefix.
      yield shared.replace(/[^\w/-]+$/, '');
      start = prefix.slice(0, shared.length + 1);
    }
  }

  async function narrowing(prefix: string): Promise<RefList> {
    const failed: string[] = [];
    const worked = (found: RefList): RefList => {
      for (const wider of failed) tooLarge.set(`${repo} ${wider}`, true);
      return found;
    };
    for (const wider of widerThan(prefix)) {
      if (tooLarge.has(`${repo} ${wider}`)) continue;
      try {
        return worked(await listShared(wider));
      } catch (error) {
        if (!mayWorkInParts(error)) throw error;
        failed.push(wider);
      }
    }
    return worked(await listShared(prefix));
  }

  return {
    isShared,
    covering: (prefix) =>
      isShared(prefix) ? narrowing(prefix).catch((error: unknown) => unlisted(prefix, error)) : list(prefix),
  };
}

/** A time-out does not say what was asked, and the owner of an Application that follows a branch would not think of the tags. */
function unlisted(prefix: string, error: unknown): never {
  if (!mayWorkInParts(error)) throw error;
  throw new UnavailableError(`The refs under ${namespaceOf(prefix)} could not be listed. ${messageOf(error)}`, {
    cause: error,
  });
}
