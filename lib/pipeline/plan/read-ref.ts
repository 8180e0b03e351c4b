import { BRANCHES } from '../../core/git/refs.js';
import type { Hint, Push } from '../../core/messages.js';
import { believeFrom, type Cursor, fastForwards, type Head, newCursor, ownerOf } from '../../core/watch/cursor.js';
import { type InferredPaths, NONE_INFERRED } from '../../core/watch/inferred.js';
import type { PlanContext } from '../context.js';
import { descendsFrom, divergence } from '../git/ancestry.js';
import type { Heads } from '../git/heads.js';
import { type GitProblem, gitProblem } from '../git/problem.js';
import { readAhead } from '../git/read-ahead.js';
import type { Stored } from '../store/collection.js';
import { candidatesFor, everyoneOf, watchersOf } from './candidates.js';
import type { Followers } from './followers.js';
import { readInferred } from './inferred-paths.js';
import { isDownToReserve } from './reserve.js';

// The first half of a plan: where a ref is now, whether to believe that, and whom it may concern.

const ANCESTRY_STEPS = 5;
const DIVERGENCE_STEPS = 40;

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
  | GitProblem;

type Opened = Subject & { cursor: Cursor; inferred: InferredPaths };

export type RefRead = Opened & { refState: RefState };

export async function readRef(context: PlanContext, heads: Heads, subject: Subject): Promise<RefRead> {
  const cursor = subject.stored.value ?? newCursor(subject.repo, subject.ref);
  const inferred = subject.followers.inferring.size > 0 ? await readInferred(context, cursor) : NONE_INFERRED;
  const opened = { ...subject, cursor, inferred };
  const refState = await find(context, heads, opened).catch((error: unknown) => gitProblem(subject.repo, error));
  return { ...opened, refState };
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
