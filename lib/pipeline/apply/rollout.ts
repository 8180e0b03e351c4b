import pMap from 'p-map';
import { UnavailableError } from '../../core/errors.js';
import { type Chain, continueChain, type RolloutMessage } from '../../core/messages.js';
import type { AppRecord } from '../../core/record/schema.js';
import { type Assessment, assess, type Recheck } from '../../core/rollout/assess.js';
import { isReady } from '../../core/rollout/readiness.js';
import { type Admission, NEW_ROLLOUT_STATE, type RolloutState } from '../../core/rollout/rollout.js';
import { lastVerdictOn, type Verdict } from '../../core/rollout/verdict.js';
import { clipped } from '../../core/util/clipped.js';
import type { CursorOf } from '../../core/watch/cursor.js';
import { reviewReports } from '../commit-status.js';
import type { ApplyContext } from '../context.js';
import { applyMessageFor, lookAgain, send, sendLater } from '../outbox.js';
import { isSameValue } from '../store/collection.js';
import { restage, storeEvents } from '../store/staging.js';
import { CONTROL_ID, cursorId, stateOf, valuesOf } from '../store/store.js';
import { informed, readLive } from './live.js';

const READS_AT_ONCE = 8;
/** The longest that SQS delays a message. */
const LONGEST_ALARM_MS = 900_000;

/** Lets the next Applications of a rollout go, if it is their turn. Any number of these may run at once. */
export async function advanceRollout(context: ApplyContext, message: RolloutMessage): Promise<void> {
  const { name, delivery } = message;
  const { table, log } = context;
  const { rollouts, rolloutStates, control } = stateOf(table);
  const { spec, members = [] } = (await rollouts.get(name)).value ?? {};
  if (!spec || context.settings.dryRun) return;
  const chain = continueChain(message);
  const next: RolloutMessage = { ...chain, kind: 'rollout', name };

  // Whoever stored these admissions may not have made them yet. They must count among those on their way.
  const stored = await rolloutStates.get(name);
  const before = stored.value ?? NEW_ROLLOUT_STATE;
  await admit(context, before.granting, chain);

  const { records, cursorOf } = await readMembers(context, members);
  const ready = isReady(name, spec, records, cursorOf);
  const stop = (await control.get(CONTROL_ID)).value;
  const paused = before.paused || stop?.paused === true;
  const resumedAt = Math.max(before.resumedAt, stop?.changedAt ?? 0);
  const now = context.clock.now();
  // With part of the picture missing nobody may start, but a failure must still raise the alarm.
  const withheld = ready ? {} : { admissions: [], recheck: [], finished: [], doubt: undefined };
  const assessment = { ...assess(name, spec, records, { ...before, paused, resumedAt }, now, cursorOf), ...withheld };
  const since = before.doubt?.since ?? now;
  const patience = (assessment.current?.stage.timeoutSeconds ?? 0) * 1000;
  const checked = await recheck(context, assessment, now >= Math.max(since, resumedAt) + patience);
  if (checked === 'failed') return send(context, [next]);

  const { halted, finished } = assessment;
  const admissions = checked === 'healthy' ? assessment.admissions : [];
  const cause = checked === 'healthy' ? assessment.doubt : checked.doubt;
  const doubt = cause === undefined ? undefined : { cause: clipped(cause), since };
  const after = { ...before, granting: admissions, halted, doubt, alarmAt: nextAlarm(before, assessment, now) };
  // Only one of the runs that read this state gets past here with admissions.
  if (!isSameValue(before, after) && !(await rolloutStates.replace(stored, after))) return lookAgain(context, message);
  const fields = { delivery, rollout: name };
  if (halted && halted !== before.halted) log.error('the rollout is halted', { ...fields, cause: halted });
  if (doubt && !before.doubt) log.warn('the rollout waits for what it cannot tell', { ...fields, cause });
  if (admissions[0])
    log.info('the rollout goes on', { ...fields, stage: admissions[0].stage, applications: admissions.length });
  await admit(context, admissions, chain);
  await restage(table, finished, { kind: 'retired', left: false });

  if (after.alarmAt && after.alarmAt !== before.alarmAt) await sendLater(context, next, (after.alarmAt - now) / 1000);
  // The next run makes any further admissions, and sets the alarm for these ones' time-out.
  if (admissions.length > 0) await send(context, [next]);
  if (halted !== before.halted || finished.length > 0) await reviewReports(context, chain);
  if (!ready || doubt) await lookAgain(context, message);
}

/** A cursor is left out if plan wrote it at any time during the read. */
async function readMembers(
  { table }: ApplyContext,
  members: string[],
): Promise<{ records: AppRecord[]; cursorOf: CursorOf }> {
  const state = stateOf(table);
  const versions = new Map((await state.cursors.all()).map(({ id, version }) => [id, version]));
  const records = valuesOf(await state.records.getMany(members));
  const unchanged = (await state.cursors.all()).filter(({ id, version }) => versions.get(id) === version);
  const cursors = new Map(unchanged.map(({ id, value }) => [id, value]));
  return { records, cursorOf: (source) => cursors.get(cursorId(source)) };
}

/** Stores any failures, after which the assessment is out of date. A doubt that is `overdue` is one. */
async function recheck(
  context: ApplyContext,
  { timedOut, recheck, isPromoted }: Assessment,
  overdue: boolean,
): Promise<'healthy' | 'failed' | { doubt: string }> {
  await restage(context.table, timedOut, { kind: 'timed out' });
  if (timedOut.length > 0) return 'failed';
  const checkOne = async (one: Recheck): Promise<'healthy' | 'failed' | { doubt: string }> => {
    const verdict = await lastVerdict(context, one);
    if (verdict === 'healthy' || ('doubt' in verdict && isPromoted)) return 'healthy';
    if ('doubt' in verdict && !overdue) return { doubt: `${one.member.record.app} ${verdict.doubt}` };
    const cause = 'failure' in verdict ? verdict.failure : `past the time-out, it still ${verdict.doubt}`;
    await restage(context.table, [one.member], { kind: 'failed', cause });
    return 'failed';
  };
  const results = await pMap(recheck, checkOne, { concurrency: READS_AT_ONCE });
  return results.includes('failed') ? 'failed' : (results.find((result) => result !== 'healthy') ?? 'healthy');
}

async function lastVerdict(context: ApplyContext, { member: { record }, soaked }: Recheck): Promise<Verdict> {
  try {
    const live = await readLive(context, record);
    if (!('app' in live)) return { doubt: `is ${live.is}` };
    return await informed(context, record, live, (situation) => lastVerdictOn(situation, soaked));
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    return { doubt: `cannot be read: ${error.message}` };
  }
}

/** One that is due in time is kept, so that alarms do not multiply with the messages. */
function nextAlarm({ alarmAt }: RolloutState, { wakeAt = Infinity }: Assessment, now: number): number | undefined {
  if (alarmAt !== undefined && alarmAt > now && alarmAt <= wakeAt) return alarmAt;
  return wakeAt === Infinity ? undefined : Math.min(wakeAt, now + LONGEST_ALARM_MS);
}

async function admit(context: ApplyContext, admissions: Admission[], chain: Chain): Promise<void> {
  const at = context.clock.now();
  const admitted = await storeEvents(
    context.table,
    admissions.map(({ uid, target, stage }) => ({ uid, target, event: { kind: 'admitted', stage, at } })),
  );
  await send(
    context,
    admitted.map((record) => applyMessageFor(record, chain)),
  );
}
