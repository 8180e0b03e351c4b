import { LimitError, messageOf, NotFoundError, UnavailableError } from '../../core/errors.js';
import { BRANCHES } from '../../core/git/refs.js';
import type { Hint, Push } from '../../core/messages.js';
import type { Problem } from '../../core/problem.js';
import { clipped } from '../../core/util/clipped.js';
import {
  believeFrom,
  type Cursor,
  fastForwards,
  GITHUB_UNAVAILABLE,
  type Head,
  newCursor,
  ownerOf,
} from '../../core/watch/cursor.js';
import { type InferredPaths, NONE_INFERRED, nextUnread } from '../../core/watch/inferred.js';
import { OVER_LIMIT } from '../../core/watch/over-limit.js';
import type { Indexed, RepositoryIndex } from '../../core/watch/repository-index.js';
import { bothWatchers, indexWatchers, type Watchers } from '../../core/watch/watchers.js';
import type { PlanContext } from '../context.js';
import { descendsFrom, divergence, unlessUnreadable } from '../git/ancestry.js';
import type { Heads } from '../git/heads.js';
import { readAhead } from '../git/read-ahead.js';
import { touchedWatchers } from '../git/walks.js';
import type { Stored } from '../store/collection.js';
import { spareCalls } from './first-pass.js';
import { readInferred } from './inferred-paths.js';
import { isDownToReserve } from './reserve.js';

// The first half of a plan: where a ref is now, whether to believe that, and whom it may concern.

const ANCESTRY_STEPS = 5;
const DIVERGENCE_STEPS = 40;

export interface Followers {
  apps: Indexed[];
  /** The UIDs of those with `auto`. */
  inferring: Set<string>;
  /** Of the others. */
  watchers(): Watchers;
}

const followersByIndex = new WeakMap<RepositoryIndex, Map<string, Followers>>();

/** The index by tracked ref, worked out once for each version of it. */
export function followersOf(index: RepositoryIndex): Map<string, Followers> {
  const known = followersByIndex.get(index);
  if (known) return known;
  const byRef = new Map<string, Followers>();
  for (const app of index.apps) {
    for (const ref of new Set(app.sources.map((source) => source.ref))) {
      const followers = byRef.get(ref) ?? newFollowers(ref);
      followers.apps.push(app);
      if (app.sources.some((source) => source.ref === ref && source.auto)) followers.inferring.add(app.uid);
      byRef.set(ref, followers);
    }
  }
  followersByIndex.set(index, byRef);
  return byRef;
}

function newFollowers(ref: string): Followers {
  const apps: Indexed[] = [];
  let watchers: Watchers | undefined;
  const pathsOf = ({ sources }: Indexed): string[] =>
    sources.flatMap((source) => (source.ref === ref && !source.auto ? source.paths : []));
  return {
    apps,
    inferring: new Set(),
    watchers: () => (watchers ??= indexWatchers(apps.map((app) => ({ uid: app.uid, paths: pathsOf(app) })))),
  };
}

export interface Subject {
  repo: string;
  ref: string;
  /** Absent for the sweep's look. */
  lane: string | undefined;
  followers: Followers;
  indexVersion: number;
  stored: Stored<Cursor>;
  /** The hints that concern this ref, oldest first. */
  hints: Hint[];
}

export type RefState =
  | {
      kind: 'believed';
      head: Head;
      forward: boolean;
      isOrphaned?: (commit: string) => boolean;
      candidates: Set<string>;
      /** Candidates that were over a limit, and may no longer be. */
      cured?: string[];
    }
  /** Another lane is planning it, or has just done so. `owner` is known if that lane had it from the start. */
  | { kind: 'taken'; owner?: { lane: string | undefined } }
  /** The sweep may not spend what is left of the allowance. */
  | { kind: 'unread' }
  | { kind: 'doubted'; head: Head; until: number }
  | { kind: 'problem'; problem: Problem; retryAfterSeconds?: number };

type Opened = Subject & { cursor: Cursor; inferred: InferredPaths };

export type RefRead = Opened & { refState: RefState };

export async function readRef(context: PlanContext, heads: Heads, subject: Subject): Promise<RefRead> {
  const cursor = subject.stored.value ?? newCursor(subject.repo, subject.ref);
  const inferred = subject.followers.inferring.size > 0 ? await readInferred(context, cursor) : NONE_INFERRED;
  const opened = { ...subject, cursor, inferred };
  const refState = await find(context, heads, opened).catch((error: unknown) => gitProblem(subject.repo, error));
  return { ...opened, refState };
}

function watchersOf({ followers, inferred }: Opened): Watchers {
  return bothWatchers(followers.watchers(), inferred.watchers());
}

async function find(context: PlanContext, heads: Heads, subject: Opened): Promise<RefState> {
  const { repo, ref, lane, hints, cursor } = subject;
  const owner = ownerOf(cursor);
  if (owner && owner.lane !== lane) return { kind: 'taken', owner };
  if (isDownToReserve(context, repo, lane)) return { kind: 'unread' };
  const pushes = hints.flatMap((hint) => hint.push ?? []);
  const branch = knownBranch(cursor, hints);
  const stepwise = pushes.some(({ files }) => files?.some((file) => watchersOf(subject).of(file).length > 0));
  // A push that looks relevant will need the check below, which can then run beside the other calls.
  if (branch && stepwise && ref !== 'HEAD') heads.resolve(ref).catch(() => undefined);
  const looking = branch && { cursor, hints, watchers: watchersOf(subject), stepwise };
  const fetchedFor = looking ? readAhead(context.git, context.trees(repo), looking) : undefined;
  const resolved = await (branch ? heads.read(branch) : heads.resolve(ref));
  if ('problem' in resolved) return { kind: 'problem', problem: resolved.problem };
  const { head } = resolved;

  const moved = cursor.head !== undefined && cursor.head.commit !== head.commit;
  const forward = moved && (await isForward(context, repo, cursor, head, pushes));
  if (moved && !forward) {
    const now = context.clock.now();
    const until = believeFrom(cursor, head, pushes, now);
    if (now < until) return { kind: 'doubted', head, until };
  }

  // Whether one commit made the change is asked beside the trees, so that it adds no wait.
  if (moved && stepwise) context.git.commit(repo, head.commit).catch(() => undefined);
  await fetchedFor?.(head);
  const isOrphaned = forward && cursor.settled ? undefined : await orphans(context, repo, cursor, head, pushes);
  const candidates = isOrphaned ? everyoneOf(subject.followers) : await candidatesFor(context, subject, head, stepwise);
  if (branch && candidates.size > 0 && ref !== 'HEAD') {
    if (candidates.size > (cursor.always?.length ?? 0)) context.git.commit(repo, head.commit).catch(() => undefined);
    // A tag of the same name may have appeared. That is worth a call only now that something would move.
    const checked = await heads.resolve(ref);
    if ('problem' in checked) return { kind: 'problem', problem: checked.problem };
  }
  return { kind: 'believed', head, forward, isOrphaned, candidates };
}

/** The branch to read, if these are all pushes to the one that the ref last resolved to. */
function knownBranch({ head, problem }: Cursor, hints: Hint[]): string | undefined {
  const usable = head?.name.startsWith(BRANCHES) && !problem && hints.every(({ push }) => push?.ref === head.name);
  return usable ? head?.name : undefined;
}

async function isForward(
  { git }: PlanContext,
  repo: string,
  cursor: Cursor,
  head: Head,
  pushes: Push[],
): Promise<boolean> {
  // After a force-push back, a stale read of the old head is a descendant too.
  if (!cursor.head || cursor.recent.includes(head.commit)) return false;
  return (
    fastForwards(pushes, cursor.head, head) || descendsFrom(git, repo, head.commit, cursor.head.commit, ANCESTRY_STEPS)
  );
}

/** Undefined if the ref has lost no commit. A range that moves on leaves its old tag in place. */
async function orphans(
  { git }: PlanContext,
  repo: string,
  cursor: Cursor,
  head: Head,
  pushes: Push[],
): Promise<((commit: string) => boolean) | undefined> {
  const earlier = cursor.bases.filter((base) => base !== head.commit);
  if (earlier.length === 0 || cursor.head?.name !== head.name) return undefined;
  const { lost, reached, isComplete, reachedAll } = await divergence(git, repo, earlier, head.commit, DIVERGENCE_STEPS);
  if (isComplete) return lost.size > 0 ? (commit) => lost.has(commit) : undefined;
  // Too long to follow. It may only be a long jump forward, unless GitHub says otherwise.
  const isRewritten = reachedAll || pushes.some(({ forced }) => forced);
  return isRewritten ? (commit) => !reached.has(commit) : undefined;
}

function everyoneOf({ apps }: Followers): Set<string> {
  return new Set(apps.map(({ uid }) => uid));
}

/** Those whose paths are not known, and those whose turn it is in the first pass, for which a push does not wait. */
function uninferred(context: PlanContext, { repo, followers, cursor, inferred, hints }: Opened): string[] {
  const unknown = [...followers.inferring].filter((uid) => !inferred.apps.has(uid));
  // A run that was cut short may have read some, whose paths are then wider than these say.
  if (!cursor.settled) return [...unknown, ...inferred.unread];
  const now = context.clock.now();
  const goesOn = !hints.some(({ push }) => push) && now >= (cursor.resumeAt ?? 0) && spareCalls(context, repo) > 0;
  return goesOn ? [...unknown, ...nextUnread(inferred.unread, now)] : unknown;
}

async function candidatesFor(
  context: PlanContext,
  subject: Opened,
  head: Head,
  stepwise: boolean,
): Promise<Set<string>> {
  const { repo, followers, cursor } = subject;
  const bases = cursor.bases.filter((base) => base !== head.commit);
  if (cursor.bases.length === 0 || (bases.length > 0 && !cursor.always)) return everyoneOf(followers);

  const candidates = new Set(bases.length > 0 ? cursor.always : []);
  for (const { uid, since } of followers.apps) if (since > cursor.indexVersion) candidates.add(uid);
  for (const uid of uninferred(context, subject)) candidates.add(uid);
  for (const base of bases) {
    const comparing = touchedWatchers(context.trees(repo), base, head.commit, watchersOf(subject), stepwise);
    // If the old commit is gone, or some directory is past the limits, each Application's own fingerprint decides.
    const touched = await unlessUnreadable(comparing);
    if (!touched) return everyoneOf(followers);
    for (const uid of touched) candidates.add(uid);
  }
  return candidates;
}

/** Turns a failure to read Git into a finding. Any other error is a fault of ours, and is thrown on. */
export function gitProblem(repo: string, error: unknown): RefState & { kind: 'problem' } {
  const message = clipped(messageOf(error));
  if (error instanceof UnavailableError) {
    const problem = { code: GITHUB_UNAVAILABLE, message, fix: 'nothing is lost: pathgate keeps trying' };
    return { kind: 'problem', problem, retryAfterSeconds: error.retryAfterSeconds ?? 0 };
  }
  if (error instanceof NotFoundError) {
    const fix = `check repoURL, and that pathgate's credentials may read ${repo}`;
    return { kind: 'problem', problem: { code: 'repository-unreadable', message, fix } };
  }
  if (error instanceof LimitError) {
    return {
      kind: 'problem',
      problem: { code: OVER_LIMIT, message, fix: 'narrow the watched paths, or split the directory' },
    };
  }
  throw error;
}
