// The last step of a plan: storing in each ref's cursor how far the run got.

import { GITHUB_UNAVAILABLE, type GitProblem, OVER_LIMIT } from '../../git/host.js';
import type { InferredApp } from '../../watch/inferred.js';
import { openReport } from '../commit-status/post.js';
import type { PlanContext } from '../context.js';
import type { Requeue } from '../messages.js';
import { unserved } from '../reporting/events.js';
import { type AppCache, openDecision } from '../table/cache.js';
import { type Cursor, claim, isWorthTrying, letGo, overLimitOf, settle } from '../table/cursor.js';
import type { Postponed } from './application.js';
import { awaitedPush, chainOf, hintAgainAt, inBackground, nextHint } from './hints.js';
import { concludeInferred } from './inferred.js';
import type { RefRead } from './refs.js';

/** What a run has found of its candidates. */
export interface Planned {
  /** As they are now. */
  caches: AppCache[];
  /** By UID. */
  postponed: Map<string, Postponed>;
  /** By tracked ref, what its `auto` sources were found to watch. */
  inferred: Map<string, InferredApp[]>;
}

/**
 * Writes only what has changed, so that a quiet sweep writes nothing. False if another message group has written
 * first.
 */
async function save({ store }: PlanContext, { stored }: RefRead, cursor: Cursor): Promise<boolean> {
  return (await store.cursors.save(stored, letGo(cursor))) !== undefined;
}

/** The ref is `taken` if another run has written its cursor since this one read it. */
export async function claimRef({ store }: PlanContext, found: RefRead): Promise<RefRead> {
  const { refState, cursor, group } = found;
  if (refState.kind !== 'believed') return found;
  const stored = await store.cursors.save(found.stored, claim(cursor, refState.head, group));
  return stored ? { ...found, stored } : { ...found, refState: { kind: 'taken' } };
}

/** Stores how far the run got with this ref, and says whether to plan it again. */
export async function conclude(context: PlanContext, found: RefRead, planned: Planned): Promise<Requeue[]> {
  const { refState, cursor, repo, ref, hints } = found;
  switch (refState.kind) {
    case 'believed':
      return concludeBelieved(context, found, refState, planned);
    case 'problem':
      return concludeWithProblem(context, found, cursor, refState);
    case 'doubted':
      // The ref has been read, so what kept it from being read is over.
      if (!(await save(context, found, { ...cursor, doubtUntil: refState.until, problem: undefined })))
        return afterOtherGroup(found);
      if (cursor.problem) await context.report({ event: 'ref recovered', repo, ref });
      await context.report({ event: 'ref doubted', delivery: chainOf(hints).delivery, repo, ref });
      return [{ message: nextHint(found), requeueAfter: (refState.until - context.clock.now()) / 1000 }];
    case 'unread':
      await save(context, found, cursor);
      return [];
    case 'taken': {
      // The claimant's run may have died with its message. So the sweep sends a hint in that group, which can take
      // over.
      const isReminded = refState.owner && found.group === undefined;
      const reminder = { ...hintAgainAt(repo, ref, hints, undefined), lane: refState.owner?.group, looks: undefined };
      return isReminded ? [{ message: reminder, requeueAfter: 1 }] : afterOtherGroup(found);
    }
  }
}

/** The other group may have read an older head, or an older index. */
function afterOtherGroup(found: RefRead): Requeue[] {
  return [{ requeue: nextHint(found) }];
}

async function concludeBelieved(
  context: PlanContext,
  found: RefRead,
  { head, candidates }: RefRead['refState'] & { kind: 'believed' },
  planned: Planned,
): Promise<Requeue[]> {
  const { cursor, repo, ref, group, followers, hints } = found;
  const claimed = claim(cursor, head, group);
  const postponed = [...candidates].flatMap((uid) => planned.postponed.get(uid) ?? []);
  const cause = postponed.find((reason) => reason.cause)?.cause;
  if (cause)
    return concludeWithProblem(context, found, claimed, { ...cause, retryAfterSeconds: cause.retryAfterSeconds ?? 0 });
  if (postponed.length > 0) {
    await save(context, found, claimed);
    const notBeforeSeconds = postponed.reduce((most, { seconds }) => Math.max(most, seconds), 0);
    return [{ requeue: nextHint(found), notBeforeSeconds }];
  }

  const examined = planned.caches.filter(({ uid }) => candidates.has(uid));
  const unbounded = examined.filter(concernsEveryPush);
  const unexamined =
    candidates.size >= followers.apps.length ? [] : cursor.always?.filter((uid) => !candidates.has(uid));
  const always = unexamined && [...unexamined, ...unbounded.map(({ uid }) => uid)];
  const chain = chainOf(hints, head);
  const moved = cursor.bases.some((base) => base !== head.commit);
  if (moved)
    await openReport(context, { repo, commit: head.commit, ref, total: followers.apps.length, examined }, chain);
  const { stamp, nextRun } = await concludeInferred(context, found, candidates, planned.inferred.get(ref) ?? []);
  const over = [
    ...(cursor.overLimit?.uids.filter((uid) => !candidates.has(uid)) ?? []),
    ...examined.filter(({ problem }) => problem?.code === OVER_LIMIT).map(({ uid }) => uid),
  ];
  const overLimit = overLimitOf(cursor.overLimit, over, head.commit);
  const settled = { ...settle(claimed, head, found.indexVersion, always), inferred: stamp, overLimit };
  if (!(await save(context, found, settled))) return afterOtherGroup(found);

  if (cursor.problem) await context.report({ event: 'ref recovered', repo, ref });
  if (moved || hints.some(({ push }) => push)) {
    const affected = examined.filter(({ decision }) => decision?.commit === head.commit).length;
    await context.report({
      event: 'ref planned',
      delivery: chain.delivery,
      repo,
      ref,
      commit: head.commit,
      affected,
      following: followers.apps.length,
    });
  }
  if (awaitedPush(found)) return [{ requeue: nextHint(found) }];
  if (nextRun) return [nextRun];
  // This commit may bring those over a limit within it. They are tried in the background, without waiting for the
  // sweep.
  const isTried = group !== undefined && isWorthTrying(overLimit, head.commit, context.clock.now());
  return isTried ? [{ message: inBackground(found), requeueAfter: 1 }] : [];
}

/**
 * A permit names a commit, so an unused one must follow every push. Any push can also mend a problem, or paths that
 * match no file.
 */
function concernsEveryPush(cache: AppCache): boolean {
  return (
    Boolean(cache.problem ?? (!cache.standing?.blocker && openDecision(cache))) || cache.heads.some((at) => at?.ungated)
  );
}

async function concludeWithProblem(
  context: PlanContext,
  found: RefRead,
  cursor: Cursor,
  { problem, retryAfterSeconds }: GitProblem,
): Promise<Requeue[]> {
  const { repo, ref, followers, hints } = found;
  const isNew = found.cursor.problem?.code !== problem.code;
  if (!(await save(context, found, { ...cursor, problem }))) return afterOtherGroup(found);
  const { delivery } = chainOf(hints);
  if (problem.code === GITHUB_UNAVAILABLE) {
    await context.report({ event: 'ref unavailable', delivery, repo, ref, cause: problem.message, retryAfterSeconds });
  } else if (isNew || found.cursor.problem?.message !== problem.message) {
    for (const { app } of followers.apps) await context.report(unserved(app, problem, { delivery, repo, ref }));
  }
  // The sweep tries again by itself. A delivery should not have to wait for it.
  const announced = hints.some(({ push, tracked }) => push || tracked !== undefined);
  const mayPass = retryAfterSeconds !== undefined && (announced || isNew);
  return mayPass || awaitedPush(found) ? [{ requeue: nextHint(found), notBeforeSeconds: retryAfterSeconds }] : [];
}
