import { UnavailableError } from '../../core/errors.js';
import { unserved } from '../../core/events.js';
import type { FollowUp } from '../../core/follow-up.js';
import { type Cursor, claim, GITHUB_UNAVAILABLE, settle } from '../../core/watch/cursor.js';
import type { PlanContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import { concludeInferred } from './conclude-inferred.js';
import { awaitedPush, chainOf, nextHint } from './hints.js';
import { openReport } from './open-report.js';
import type { RefRead } from './read-ref.js';
import type { Planned } from './targets.js';

/** Writes only what has changed, so that a quiet sweep writes nothing. */
async function save({ store }: PlanContext, stored: Stored<Cursor>, cursor: Cursor): Promise<Stored<Cursor>> {
  const written = await store.cursors.save(stored, cursor);
  if (!written) throw new UnavailableError(`another run is planning ${cursor.repo}`);
  return written;
}

export async function claimRef(context: PlanContext, found: RefRead): Promise<RefRead> {
  const { refState, cursor, stored } = found;
  if (refState.kind !== 'believed' || refState.candidates.size === 0) return found;
  return { ...found, stored: await save(context, stored, claim(cursor, refState.head)) };
}

/** Stores how far the run got with this ref, and says whether to look at it again. */
export async function conclude(
  context: PlanContext,
  found: RefRead,
  indexVersion: number,
  planned: Planned,
): Promise<FollowUp | undefined> {
  const { refState, cursor, stored, repo, ref, followers, hints } = found;
  if (refState.kind === 'doubted') {
    await save(context, stored, { ...cursor, doubtUntil: refState.until });
    await context.report({ event: 'ref doubted', delivery: chainOf(hints).delivery, repo, ref });
    return { wake: nextHint(found), inSeconds: (refState.until - context.clock.now()) / 1000 };
  }
  if (refState.kind === 'problem') return concludeWithProblem(context, found, cursor, refState);

  const { head, candidates } = refState;
  const claimed = claim(cursor, head);
  const postponed = [...candidates].flatMap((uid) => planned.postponed.get(uid) ?? []);
  const cause = postponed.find((reason) => reason.cause)?.cause;
  if (cause)
    return concludeWithProblem(context, found, claimed, { ...cause, retryAfterSeconds: cause.retryAfterSeconds ?? 0 });
  if (postponed.length > 0)
    return {
      again: nextHint(found),
      notBeforeSeconds: postponed.reduce((most, { seconds }) => Math.max(most, seconds), 0),
    };

  const examined = planned.records.filter(({ uid }) => candidates.has(uid));
  const unbounded = examined.filter(({ positions, problem }) => problem || positions.some((at) => at?.ungated));
  const unexamined =
    candidates.size >= followers.apps.length ? [] : cursor.always?.filter((uid) => !candidates.has(uid));
  const always = unexamined && [...unexamined, ...unbounded.map(({ uid }) => uid)];
  const chain = chainOf(hints, head);
  const moved = cursor.bases.some((base) => base !== head.commit);
  if (moved)
    await openReport(context, { repo, commit: head.commit, ref, total: followers.apps.length, examined }, chain);
  const { stamp, resumeAt, followUp } = await concludeInferred(context, found, candidates, planned);
  await save(context, stored, { ...settle(claimed, head, indexVersion, always), inferred: stamp, resumeAt });

  if (cursor.problem) await context.report({ event: 'ref recovered', repo, ref });
  if (moved || hints.some(({ push }) => push)) {
    const affected = examined.filter(({ target }) => target.commit === head.commit).length;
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
  return awaitedPush(found) ? { again: nextHint(found) } : followUp;
}

async function concludeWithProblem(
  context: PlanContext,
  found: RefRead,
  cursor: Cursor,
  { problem, retryAfterSeconds }: RefRead['refState'] & { kind: 'problem' },
): Promise<FollowUp | undefined> {
  const { repo, ref, followers, hints } = found;
  const isNew = found.cursor.problem?.code !== problem.code;
  await save(context, found.stored, { ...cursor, problem: isNew ? problem : found.cursor.problem });
  const { delivery } = chainOf(hints);
  if (problem.code === GITHUB_UNAVAILABLE) {
    await context.report({ event: 'ref unavailable', delivery, repo, ref, cause: problem.message, retryAfterSeconds });
  } else if (isNew) {
    for (const { app } of followers.apps) await context.report(unserved(app, problem, { delivery, repo, ref }));
  }
  // The sweep tries again by itself. A delivery should not have to wait for it.
  const announced = hints.some(({ push, tracked }) => push || tracked !== undefined);
  const mayPass = retryAfterSeconds !== undefined && (announced || isNew);
  return mayPass || awaitedPush(found) ? { again: nextHint(found), notBeforeSeconds: retryAfterSeconds } : undefined;
}
