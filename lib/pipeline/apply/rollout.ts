import pMap from 'p-map';
import { type Chain, continueChain, type RolloutMessage } from '../../core/messages.js';
import type { AppRecord } from '../../core/record.js';
import { type Assessment, assess } from '../../core/rollout/assess.js';
import { agreeOnStages, areAllPlanned } from '../../core/rollout/readiness.js';
import { type Grant, NEW_ROLLOUT_STATE, type RolloutState } from '../../core/rollout/rollout.js';
import type { Participant } from '../../core/rollout/stages.js';
import { judged } from '../../core/rollout/verdict.js';
import { reviewReports } from '../commit-status.js';
import type { ApplyContext } from '../context.js';
import { decisionFor, lookAgain, send, sendLater } from '../outbox.js';
import { isSameValue } from '../state/collection.js';
import { changeStaging, restage } from '../state/staging.js';
import { CONTROL_ID, cursorId, stateOf, valuesOf } from '../state/state.js';
import { readLive } from './live.js';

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

  // Whoever stored these grants may not have made them yet. They must count among those on their way.
  const stored = await rolloutStates.get(name);
  const before = stored.value ?? NEW_ROLLOUT_STATE;
  await admit(context, before.granting, chain);

  const { records, planned } = await readMembers(context, members);
  const isReady = planned && agreeOnStages(name, spec, records);
  const stop = (await control.get(CONTROL_ID)).value;
  const paused = before.paused || stop?.paused === true;
  const resumedAt = Math.max(before.resumedAt, stop?.changedAt ?? 0);
  const now = context.clock.now();
  // With part of the picture missing nobody may start, but a failure must still raise the alarm.
  const withheld = isReady ? {} : { grants: [], recheck: [], finished: [] };
  const assessment = { ...assess(name, spec, records, { paused, resumedAt }, now), ...withheld };
  if (await storeFailures(context, assessment)) return send(context, [next]);

  const { grants, halted, finished } = assessment;
  const after = { ...before, granting: grants, halted, alarmAt: nextAlarm(before, assessment, now) };
  // Only one of the runs that read this state gets past here with grants.
  if (!isSameValue(before, after) && !(await rolloutStates.replace(stored, after))) return lookAgain(context, message);
  const fields = { delivery, rollout: name };
  if (halted && halted !== before.halted) log.error('the rollout is halted', { ...fields, cause: halted });
  if (grants[0]) log.info('the rollout goes on', { ...fields, stage: grants[0].stage, applications: grants.length });
  await admit(context, grants, chain);
  await restage(table, finished, ({ failure }) => (failure === undefined ? { retired: true } : undefined));

  if (after.alarmAt && after.alarmAt !== before.alarmAt) await sendLater(context, next, (after.alarmAt - now) / 1000);
  // The next run makes any further grants, and sets the alarm for these ones' time-out.
  if (grants.length > 0) await send(context, [next]);
  if (halted !== before.halted || finished.length > 0) await reviewReports(context, chain);
  if (!isReady) await lookAgain(context, message);
}

/** `planned` is false if plan was part-way through a push at any time during the read. */
async function readMembers(
  { table }: ApplyContext,
  members: string[],
): Promise<{ records: AppRecord[]; planned: boolean }> {
  const state = stateOf(table);
  const versions = new Map((await state.cursors.all()).map(({ id, version }) => [id, version]));
  const records = valuesOf(await state.records.getMany(members)).filter((record) => !record.refusal);
  const unchanged = (await state.cursors.all()).filter(({ id, version }) => versions.get(id) === version);
  const cursors = new Map(unchanged.map(({ id, value }) => [id, value]));
  return { records, planned: areAllPlanned(records, (source) => cursors.get(cursorId(source))) };
}

/** True if there were any, in which case the assessment is out of date. */
async function storeFailures(context: ApplyContext, { timedOut, recheck }: Assessment): Promise<boolean> {
  const failsNow = async (member: Participant): Promise<boolean> => {
    const live = await readLive(context, member.record);
    const failure = live && judged(member.record, live.app, live.entry, context.clock.now()).target.staging?.failure;
    if (failure) await restage(context.table, [member], ({ promoted }) => (promoted ? undefined : { failure }));
    return Boolean(failure);
  };
  await restage(context.table, timedOut, ({ passedAt, promoted, failure }) =>
    passedAt === undefined && !promoted && !failure ? { failure: 'its stage is past the time-out' } : undefined,
  );
  return timedOut.length > 0 || (await pMap(recheck, failsNow, { concurrency: READS_AT_ONCE })).includes(true);
}

/** One that is due in time is kept, so that alarms do not multiply with the messages. */
function nextAlarm({ alarmAt }: RolloutState, { wakeAt = Infinity }: Assessment, now: number): number | undefined {
  if (alarmAt !== undefined && alarmAt > now && alarmAt <= wakeAt) return alarmAt;
  return wakeAt === Infinity ? undefined : Math.min(wakeAt, now + LONGEST_ALARM_MS);
}

async function admit(context: ApplyContext, grants: Grant[], chain: Chain): Promise<void> {
  const admittedAt = context.clock.now();
  const admitted = await changeStaging(
    context.table,
    grants.map(({ uid, target, stage }) => ({
      uid,
      target,
      change: (staging) => (staging.admittedAt === undefined ? { stage, admittedAt } : undefined),
    })),
  );
  await send(
    context,
    admitted.map((record) => decisionFor(record, chain)),
  );
}
