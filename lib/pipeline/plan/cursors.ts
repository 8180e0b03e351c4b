import { UnavailableError } from '../../core/errors.js';
import { type Cursor, claim, GITHUB_UNAVAILABLE, settle } from '../../core/watch/cursor.js';
import { openReport } from '../commit-status.js';
import type { PlanContext } from '../context.js';
import { reportProblem } from '../problems.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { stateOf } from '../store/store.js';
import type { RefRead } from './read-ref.js';
import { awaitedPush, backOff, chainOf, type Retry, retryIn } from './retries.js';
import type { Planned } from './targets.js';

/** Writes only what has changed, so that a quiet sweep writes nothing. */
async function store({ table }: PlanContext, stored: Stored<Cursor>, cursor: Cursor): Promise<Stored<Cursor>> {
  if (isSameValue(stored.value, cursor)) return stored;
  const written = await stateOf(table).cursors.replace(stored, cursor);
  if (!written) throw new UnavailableError(`another run is planning ${cursor.repo}`);
  return written;
}

export async function claimRef(context: PlanContext, found: RefRead): Promise<RefRead> {
  const { refState, cursor, stored } = found;
  if (refState.kind !== 'believed' || refState.candidates.size === 0) return found;
  return { ...found, stored: await store(context, stored, claim(cursor, refState.head)) };
}

/** Stores how far the run got with this ref, and says whether to look at it again. */
export async function conclude(
  context: PlanContext,
  found: RefRead,
  indexVersion: number,
  planned: Planned,
): Promise<Retry | undefined> {
  const { refState, cursor, stored, repo, ref, followers, hints } = found;
  if (refState.kind === 'doubted') {
    await store(context, stored, { ...cursor, doubtUntil: refState.until });
    context.log.info('the ref went back; reading it again before acting', {
      delivery: chainOf(hints).delivery,
      repo,
      ref,
    });
    return retryIn(found, (refState.until - context.clock.now()) / 1000);
  }
  if (refState.kind === 'problem') return concludeWithProblem(context, found, cursor, refState);

  const { head, candidates } = refState;
  const claimed = claim(cursor, head);
  const postponed = [...candidates].flatMap((uid) => planned.postponed.get(uid) ?? []);
  const cause = postponed.find((reason) => reason.cause)?.cause;
  if (cause)
    return concludeWithProblem(context, found, claimed, { ...cause, retryAfterSeconds: cause.retryAfterSeconds ?? 0 });
  if (postponed.length > 0)
    return backOff(
      found,
      postponed.reduce((most, { seconds }) => Math.max(most, seconds), 0),
    );

  const examined = planned.records.filter(({ uid }) => candidates.has(uid));
  const unbounded = examined.filter(({ positions, problem }) => problem || positions.some((at) => at?.ungated));
  const unexamined =
    candidates.size >= followers.apps.length ? [] : cursor.always?.filter((uid) => !candidates.has(uid));
  const always = unexamined && [...unexamined, ...unbounded.map(({ uid }) => uid)];
  const chain = chainOf(hints, head);
  const moved = cursor.bases.some((base) => base !== head.commit);
  if (moved)
    await openReport(context, { repo, commit: head.commit, ref, total: followers.apps.length, examined }, chain);
  await store(context, stored, settle(claimed, head, indexVersion, always));

  if (cursor.problem) context.log.info('the ref can be read again', { repo, ref });
  if (moved || hints.some(({ push }) => push)) {
    const affected = examined.filter(({ target }) => target.commit === head.commit).length;
    context.log.info('planned', {
      delivery: chain.delivery,
      repo,
      ref,
      commit: head.commit,
      affected,
      following: followers.apps.length,
    });
  }
  return awaitedPush(found) && backOff(found, 0);
}

async function concludeWithProblem(
  context: PlanContext,
  found: RefRead,
  cursor: Cursor,
  { problem, retryAfterSeconds }: RefRead['refState'] & { kind: 'problem' },
): Promise<Retry | undefined> {
  const { repo, ref, followers, hints } = found;
  const isNew = found.cursor.problem?.code !== problem.code;
  await store(context, found.stored, { ...cursor, problem: isNew ? problem : found.cursor.problem });
  const { delivery } = chainOf(hints);
  if (problem.code === GITHUB_UNAVAILABLE) {
    context.log.warn('cannot read GitHub', { delivery, repo, ref, cause: problem.message, retryAfterSeconds });
  } else if (isNew) {
    for (const { app } of followers.apps) reportProblem(context.log, app, problem, { delivery, repo, ref });
  }
  // The sweep tries again by itself. A delivery should not have to wait for it.
  const announced = hints.some(({ push, tracked }) => push || tracked !== undefined);
  const mayPass = retryAfterSeconds !== undefined && (announced || isNew);
  return mayPass || awaitedPush(found) ? backOff(found, retryAfterSeconds ?? 0) : undefined;
}
