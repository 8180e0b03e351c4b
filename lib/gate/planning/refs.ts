import { LimitError } from '../../common/errors.js';
import type { Stored } from '../../common/ports.js';
import type { Push } from '../../git/events.js';
import type { Heads } from '../../git/heads.js';
import { descendsFrom, type GitProblem, gitProblem, unlessUnreadable } from '../../git/host.js';
import { BRANCHES, type Head } from '../../git/refs.js';
import { touchedWatchers } from '../../watch/changes.js';
import { type InferredPaths, NONE_INFERRED, nextUnread } from '../../watch/inferred.js';
import type { Followers } from '../../watch/repository-index.js';
import { bothWatchers, type Watchers } from '../../watch/watchers.js';
import { type Watching, watchesIn } from '../../watch/watches.js';
import type { PlanContext } from '../context.js';
import type { Hint } from '../messages.js';
import { valuesOf } from '../table/collection.js';
import {
  afterTry,
  believeFrom,
  type Cursor,
  claimantOf,
  fastForwards,
  isWorthTrying,
  newCursor,
} from '../table/cursor.js';
import { hasSpareCalls, isDownToReserve } from './allowance.js';
import { readInferred } from './inferred.js';
import { readAhead } from './read-ahead.js';

// The first step of a plan: where a ref is now, whether to believe that, and which Applications it may concern.

const ANCESTRY_STEPS = 5;

export interface TrackedRef {
  repo: string;
  ref: string;
  /** The message group of the hints. Absent for the sweep's. */
  group: string | undefined;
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
      candidates: Set<string>;
      /** Where the run covers several pushes: those that the last one concerns. */
      latest?: string[];
      /** Candidates that were over a limit at an earlier commit, and are not at this one. */
      withinLimits?: string[];
    }
  /**
   * Another message group is planning it, or has just done so. `owner` is known if that group had it from the start.
   */
  | { kind: 'taken'; owner?: { group: string | undefined } }
  /** The sweep may not spend what is left of the allowance. */
  | { kind: 'unread' }
  /** The head is not ahead of the cursor's: a force-push, or a stale read. It is believed from `until` on. */
  | { kind: 'doubted'; head: Head; until: number }
  | GitProblem;

type RefAtStart = TrackedRef & { cursor: Cursor; inferred: InferredPaths };

export type RefRead = RefAtStart & { refState: RefState };

export async function readRef(context: PlanContext, heads: Heads, tracked: TrackedRef): Promise<RefRead> {
  const cursor = tracked.stored.value ?? newCursor(tracked.repo, tracked.ref);
  const inferred = tracked.followers.inferring.size > 0 ? await readInferred(context, cursor) : NONE_INFERRED;
  const atStart = { ...tracked, cursor, inferred };
  const refState = await stateOf(context, heads, atStart).catch((error: unknown) => gitProblem(tracked.repo, error));
  return { ...atStart, refState };
}

async function stateOf(context: PlanContext, heads: Heads, tracked: RefAtStart): Promise<RefState> {
  const { repo, ref, group, hints, cursor } = tracked;
  const owner = claimantOf(cursor);
  if (owner && owner.group !== group) return { kind: 'taken', owner };
  if (isDownToReserve(context, repo, group)) return { kind: 'unread' };
  const pushes = hints.flatMap((hint) => hint.push ?? []);
  const branch = knownBranch(cursor, hints);
  const stepwise = pushes.some(({ files }) => files?.some((file) => watchersOf(tracked).of(file).length > 0));
  // A push that names a watched file will need the check for a tag below. Started now, it adds no round trip.
  if (branch && stepwise && ref !== 'HEAD') heads.resolve(ref).catch(() => undefined);
  const known = branch && { cursor, hints, watchers: watchersOf(tracked), stepwise };
  const fetchedFor = known ? readAhead(context.git, context.trees(repo), known) : undefined;
  const resolved = await (branch ? heads.read(branch) : heads.resolve(ref));
  if ('problem' in resolved) return { kind: 'problem', problem: resolved.problem };
  const { head } = resolved;

  const moved = cursor.head !== undefined && cursor.head.commit !== head.commit;
  // A stale read cannot take an Application back. But a rollout would take it for a new change, and forget its halt.
  if (moved && !(await isForward(context, repo, cursor, head, pushes))) {
    const now = context.clock.now();
    const until = believeFrom(cursor, head, pushes, now);
    if (now < until) return { kind: 'doubted', head, until };
  }

  // The decision log needs the commit's parent. Fetched beside the trees, it adds no round trip.
  if (moved && stepwise) context.git.commit(repo, head.commit).catch(() => undefined);
  await fetchedFor?.(head);
  const candidates = await candidatesFor(context, tracked, head, stepwise);
  if (branch && candidates.size > 0 && ref !== 'HEAD') {
    if (candidates.size > (cursor.always?.length ?? 0)) context.git.commit(repo, head.commit).catch(() => undefined);
    // A tag of the same name may have appeared. That is worth a call only if there is a candidate.
    const checked = await heads.resolve(ref);
    if ('problem' in checked) return { kind: 'problem', problem: checked.problem };
  }
  return { kind: 'believed', head, candidates, latest: await latestIn(context, tracked, head, stepwise) };
}

/** From the trees if an earlier push was left unfinished, and else from the few files that a delivery names. */
async function latestIn(context: PlanContext, tracked: RefAtStart, head: Head, stepwise: boolean): Promise<string[]> {
  const { repo, cursor, hints } = tracked;
  const [, ...unfinished] = cursor.bases.filter((base) => base !== head.commit);
  const previous = unfinished.at(-1);
  const watchers = watchersOf(tracked);
  if (previous) {
    const comparing = touchedWatchers(context.trees(repo), previous, head.commit, watchers, stepwise);
    return [...((await unlessUnreadable(comparing)) ?? [])];
  }
  const last = hints.findLast(({ push }) => push?.after === head.object && !cursor.bases.includes(push.before));
  return (last?.push?.files ?? []).flatMap((file) => watchers.of(file));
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

function watchersOf({ followers, inferred }: RefAtStart): Watchers {
  return bothWatchers(followers.watchers(), inferred.watchers());
}

function everyoneOf({ apps }: Followers): Set<string> {
  return new Set(apps.map(({ uid }) => uid));
}

/** The `auto` Applications with no stored paths; and the next ones of the first pass, unless a push is waiting. */
function stillToRead(context: PlanContext, { repo, followers, cursor, inferred, hints }: RefAtStart): string[] {
  const unknown = [...followers.inferring].filter((uid) => !inferred.apps.has(uid));
  // A run that was cut short may have read some, so their stored paths may be too narrow.
  if (!cursor.settled) return [...unknown, ...inferred.unread];
  const goesOn = !hints.some(({ push }) => push) && hasSpareCalls(context, repo);
  return goesOn ? [...unknown, ...nextUnread(inferred.unread, context.clock.now())] : unknown;
}

async function candidatesFor(
  context: PlanContext,
  tracked: RefAtStart,
  head: Head,
  stepwise: boolean,
): Promise<Set<string>> {
  const { repo, followers, cursor } = tracked;
  const bases = cursor.bases.filter((base) => base !== head.commit);
  if (cursor.bases.length === 0 || (bases.length > 0 && !cursor.always)) return everyoneOf(followers);

  const candidates = new Set(bases.length > 0 ? cursor.always : []);
  for (const { uid, since } of followers.apps) if (since > cursor.indexVersion) candidates.add(uid);
  for (const uid of stillToRead(context, tracked)) candidates.add(uid);
  for (const base of bases) {
    const comparing = touchedWatchers(context.trees(repo), base, head.commit, watchersOf(tracked), stepwise);
    // If the old commit is gone, or some directory is past the limits, each Application's own fingerprint decides.
    const touched = await unlessUnreadable(comparing);
    if (!touched) return everyoneOf(followers);
    for (const uid of touched) candidates.add(uid);
  }
  return candidates;
}

/**
 * Adds the Applications that are within the limits again to the candidates. It runs before the claim, so no push waits
 * for it.
 */
export async function tryOverLimit(context: PlanContext, found: RefRead): Promise<RefRead> {
  const { repo, ref, cursor, refState } = found;
  const known = cursor.overLimit;
  if (refState.kind !== 'believed' || !isWorthTrying(known, refState.head.commit, context.clock.now())) return found;
  const { commit } = refState.head;
  const watches = watchesIn(context, repo);

  async function isStillOver(cache: Watching): Promise<boolean> {
    try {
      for (const [index, source] of cache.sources.entries()) {
        if (source?.repo === repo && source.ref === ref) await watches(cache, index).at(commit, false);
      }
      return false;
    } catch (error) {
      // Planning it meets any other error again, and knows what to do.
      return error instanceof LimitError;
    }
  }
  const over = new Set<string>();
  for (const cache of valuesOf(await context.store.caches.getMany(known.uids))) {
    if (await isStillOver(cache)) over.add(cache.uid);
  }
  const withinLimits = known.uids.filter((uid) => !over.has(uid));
  return {
    ...found,
    cursor: { ...cursor, overLimit: afterTry(known, commit, context.clock.now()) },
    refState: { ...refState, candidates: new Set([...refState.candidates, ...withinLimits]), withinLimits },
  };
}
