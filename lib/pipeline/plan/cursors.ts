import { unserved } from '../../core/events.js';
import type { FollowUp } from '../../core/follow-up.js';
import { type Cursor, claim, GITHUB_UNAVAILABLE, letGo, settle } from '../../core/watch/cursor.js';
import { isWorthTrying, OVER_LIMIT, overLimitOf } from '../../core/watch/over-limit.js';
import { openDecision } from '../../gate/cache.js';
import type { PlanContext } from '../context.js';
import type { GitProblem } from '../git/problem.js';
import { concludeInferred } from './conclude-inferred.js';
import { awaitedPush, chainOf, inBackground, lookAgainAt, nextHint } from './hints.js';
import { type Examined, openReport } from './open-report.js';
import type { RefRead } from './read-ref.js';
import type { Planned } from './targets.js';

/** Writes only what has changed, so that a quiet sweep writes nothing. False if another lane has written first. */
async function save({ store }: PlanContext, { stored }: RefRead, cursor: Cursor): Promise<boolean> {
  return (await store.cursors.save(stored, letGo(cursor))) !== undefined;
}

export async function claimRef({ store }: PlanContext, found: RefRead): Promise<RefRead> {
  const { refState, cursor, lane } = found;
  if (refState.kind !== 'believed') return found;
  const stored = await store.cursors.save(found.stored, claim(cursor, refState.head, lane));
  return stored ? { ...found, stored } : { ...found, refState: { kind: 'taken' } };
}

/** Stores how far the run got with this ref, and says whether to look at it again. */
export async function conclude(context: PlanContext, found: RefRead, planned: Planned): Promise<FollowUp[]> {
  const { refState, cursor, repo, ref, hints } = found;
  switch (refState.kind) {
    case 'believed':
      return concludeBelieved(context, found, refState, planned);
    case 'problem':
      return concludeWithProblem(context, found, cursor, refState);
    case 'doubted':
      if (!(await save(context, found, { ...cursor, doubtUntil: refState.until }))) return afterOtherLane(found);
      await context.report({ event: 'ref doubted', delivery: chainOf(hints).delivery, repo, ref });
      return [{ wake: nextHint(found), inSeconds: (refState.until - context.clock.now()) / 1000 }];
    case 'unread':
      await save(context, found, cursor);
      return [];
    case 'taken': {
      // Its run may have died, and its message with it.
      const isReminded = refState.owner && found.lane === undefined;
      const reminder = { ...lookAgainAt(repo, ref, hints, undefined), lane: refState.owner?.lane, looks: undefined };
      return isReminded ? [{ wake: reminder, inSeconds: 1 }] : afterOtherLane(found);
    }
  }
}

/** The other lane may have read an older head, or an older index. */
function afterOtherLane(found: RefRead): FollowUp[] {
  return [{ again: nextHint(found) }];
}

async function concludeBelieved(
  context: PlanContext,
  found: RefRead,
  { head, candidates }: RefRead['refState'] & { kind: 'believed' },
  planned: Planned,
): Promise<FollowUp[]> {
  const { cursor, repo, ref, lane, followers, hints } = found;
  const claimed = claim(cursor, head, lane);
  const postponed = [...candidates].flatMap((uid) => planned.postponed.get(uid) ?? []);
  const cause = postponed.find((reason) => reason.cause)?.cause;
  if (cause)
    return concludeWithProblem(context, found, claimed, { ...cause, retryAfterSeconds: cause.retryAfterSeconds ?? 0 });
  if (postponed.length > 0) {
    await save(context, found, claimed);
    const notBeforeSeconds = postponed.reduce((most, { seconds }) => Math.max(most, seconds), 0);
    return [{ again: nextHint(found), notBeforeSeconds }];
  }

  const examined = examinedIn(planned).filter(({ uid }) => candidates.has(uid));
  const unbounded = examined.filter(({ isUnbounded }) => isUnbounded);
  const unexamined =
    candidates.size >= followers.apps.length ? [] : cursor.always?.filter((uid) => !candidates.has(uid));
  const always = unexamined && [...unexamined, ...unbounded.map(({ uid }) => uid)];
  const chain = chainOf(hints, head);
  const moved = cursor.bases.some((base) => base !== head.commit);
  if (moved)
    await openReport(context, { repo, commit: head.commit, ref, total: followers.apps.length, examined }, chain);
  const { stamp, resumeAt, followUp } = await concludeInferred(context, found, candidates, planned);
  const over = [
    ...(cursor.overLimit?.uids.filter((uid) => !candidates.has(uid)) ?? []),
    ...examined.filter(({ problem }) => problem?.code === OVER_LIMIT).map(({ uid }) => uid),
  ];
  const overLimit = overLimitOf(cursor.overLimit, over, head.commit);
  const settled = { ...settle(claimed, head, found.indexVersion, always), inferred: stamp, resumeAt, overLimit };
  if (!(await save(context, found, settled))) return afterOtherLane(found);

  if (cursor.problem) await context.report({ event: 'ref recovered', repo, ref });
  if (moved || hints.some(({ push }) => push)) {
    const affected = examined.filter(({ target }) => target?.commit === head.commit).length;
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
  if (awaitedPush(found)) return [{ again: nextHint(found) }];
  if (followUp) return [followUp];
  // This may be the commit that cures them, so they do not wait for the sweep.
  const isTried = lane !== undefined && isWorthTrying(overLimit, head.commit, context.clock.now());
  return isTried ? [{ wake: inBackground(found), inSeconds: 1 }] : [];
}

function examinedIn({ records, caches }: Planned): Examined[] {
  return [
    ...records.map((record) => ({
      ...record,
      isUnbounded: Boolean(record.problem) || record.positions.some((at) => at?.ungated),
    })),
    ...caches.map((cache) => ({
      ...cache,
      target: cache.decision,
      // A permit names a commit, so one that is on its way has to follow every push.
      isUnbounded:
        Boolean(cache.problem ?? (!cache.standing?.blocker && openDecision(cache))) ||
        cache.heads.some((at) => at?.ungated),
    })),
  ];
}

async function concludeWithProblem(
  context: PlanContext,
  found: RefRead,
  cursor: Cursor,
  { problem, retryAfterSeconds }: GitProblem,
): Promise<FollowUp[]> {
  const { repo, ref, followers, hints } = found;
  const isNew = found.cursor.problem?.code !== problem.code;
  const noted = { ...cursor, problem: isNew ? problem : found.cursor.problem };
  if (!(await save(context, found, noted))) return afterOtherLane(found);
  const { delivery } = chainOf(hints);
  if (problem.code === GITHUB_UNAVAILABLE) {
    await context.report({ event: 'ref unavailable', delivery, repo, ref, cause: problem.message, retryAfterSeconds });
  } else if (isNew) {
    for (const { app } of followers.apps) await context.report(unserved(app, problem, { delivery, repo, ref }));
  }
  // The sweep tries again by itself. A delivery should not have to wait for it.
  const announced = hints.some(({ push, tracked }) => push || tracked !== undefined);
  const mayPass = retryAfterSeconds !== undefined && (announced || isNew);
  return mayPass || awaitedPush(found) ? [{ again: nextHint(found), notBeforeSeconds: retryAfterSeconds }] : [];
}
