import { LimitError } from '../../core/errors.js';
import { type GitObject, mayBeSha, type NamedRef } from '../../core/git/objects.js';
import { BRANCHES, canBeRefName, isRange, nameOf, namesBehind, partsOf, TAGS } from '../../core/git/refs.js';
import { LIMITS } from '../../core/limits.js';
import type { GitHost } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { memoize } from '../../core/util/memoize.js';
import type { Cursor, Head } from '../../core/watch/cursor.js';
import { refListings } from './ref-listings.js';

export type Resolution = { head: Head } | { problem: Problem };

/** Resolves one repository's refs as Argo CD does. It asks for each thing once, so all answers describe one moment. */
export interface Heads {
  resolve(tracked: string): Promise<Resolution>;
  /** For a ref whose full name is known. */
  read(name: string): Promise<Resolution>;
}

/** A ref that will be resolved, with what its cursor says of it, if it has one. */
export type Expected = Pick<Cursor, 'ref' | 'head' | 'problem'>;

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

/** Two meanings of one revision do no harm while they are the same commit. */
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
