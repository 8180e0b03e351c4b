import pMap from 'p-map';
import { type Cursor, GITHUB_UNAVAILABLE } from '../../core/cursor.js';
import { type Chain, continueChain, type RolloutMessage } from '../../core/messages.js';
import { type AppRecord, isPlanned, type Staging } from '../../core/record.js';
import { type Assessment, assess, memberState } from '../../core/rollout/assess.js';
import { type Grant, NEW_ROLLOUT_STATE, type RolloutState } from '../../core/rollout/rollout.js';
import type { Participant } from '../../core/rollout/stages.js';
import { judged } from '../../core/rollout/verdict.js';
import type { ApplyContext } from '../context.js';
import { decisionFor, lookAgain, send, sendLater } from '../outbox.js';
import type { Stored } from '../state/collection.js';
import { changeStaging } from '../state/staging.js';
import { CONTROL_ID, cursorId, stateOf, valuesOf } from '../state/state.js';
import { readLive } from './live.js';

const AT_ONCE = 8;
/** Further off, the sweep comes first anyway. */
const LONGEST_WAKE_MS = 70_000;

/** Lets the next Applications of a rollout go, if it is their turn. Any number of these may run at once. */
export async function advanceRollout(context: ApplyContext, message: RolloutMessage): Promise<void> {
  const { name } = message;
  const state = stateOf(context.table);
  const chain = continueChain(message);
  const { spec, members = [] } = (await state.rollouts.get(name)).value ?? {};
  if (!spec || context.settings.dryRun) return;

  const stored = await state.rolloutStates.get(name);
  const progress = stored.value ?? NEW_ROLLOUT_STATE;
  await admit(context, progress.granting, chain);

  const records = await readWhilePlanned(context, members);
  if (!records) return lookAgain(context, message);
  const control = (await state.control.get(CONTROL_ID)).value;
  const resumedAt = Math.max(progress.resumedAt, control?.changedAt ?? 0);
  const now = context.clock.now();
  const assessment = assess(
    name,
    spec,
    records,
    { ...progress, resumedAt, paused: progress.paused || control?.paused === true },
    now,
  );

  const late = { failure: 'the stage is past its time-out' };
  if (assessment.timedOut.length > 0 || (await findsNewFailure(context, assessment))) {
    await restage(context, assessment.timedOut, (staging) => (staging.passedAt === undefined ? late : {}));
    return send(context, [{ ...message, ...chain, looks: undefined }]);
  }
  if (!(await store(context, message, stored, assessment))) return lookAgain(context, message);
  await admit(context, assessment.grants, chain);
  await restage(context, assessment.finished, (staging) => (staging.failure === undefined ? { retired: true } : {}));

  if (assessment.grants.length > 0) return send(context, [{ ...message, ...chain, looks: undefined }]);
  // Only the message that reports news sets an alarm clock, or they would multiply.
  const { wakeAt = Number.POSITIVE_INFINITY } = assessment;
  if (wakeAt - now <= LONGEST_WAKE_MS && !message.looks)
    await sendLater(context, { ...message, ...chain, looks: 1 }, (wakeAt - now) / 1000);
}

/**
 * The members' records, unless plan is part-way through a push. It writes targets one by one,
 * and production must not be let go because the canary's target is not there yet.
 */
async function readWhilePlanned({ table }: ApplyContext, members: string[]): Promise<AppRecord[] | undefined> {
  const state = stateOf(table);
  const before = new Map((await state.cursors.all()).map(({ id, version }) => [id, version]));
  const records = valuesOf(await state.records.getMany(members)).filter((record) => !record.refusal);
  const after = new Map((await state.cursors.all()).map((cursor) => [cursor.id, cursor]));

  const isStuck = (cursor: Cursor | undefined): boolean =>
    cursor?.problem !== undefined && cursor.problem.code !== GITHUB_UNAVAILABLE;
  const isSettled = (record: AppRecord): boolean => {
    const cursors = record.sources.flatMap((source) => (source ? [after.get(cursorId(source))] : []));
    if (record.problem || cursors.some((cursor) => isStuck(cursor?.value))) return true;
    const still = cursors.every(
      (cursor) =>
        cursor?.value?.settled &&
        !cursor.value.problem &&
        !cursor.value.doubtUntil &&
        before.get(cursor.id) === cursor.version,
    );
    return still && isPlanned(record);
  };
  return records.every(isSettled) ? records : undefined;
}

/** Before a stage opens, the earlier ones are read once more: a canary can go Degraded in the last second of its soak. */
async function findsNewFailure(context: ApplyContext, { stages, current, grants }: Assessment): Promise<boolean> {
  if (!current || grants.length === 0 || current.members.some(({ staging }) => staging.admittedAt !== undefined))
    return false;
  const earlier = stages.slice(0, stages.indexOf(current)).flatMap(({ members }) => members);
  const failed = await pMap(
    earlier.filter((member) => memberState(member) === 'passed'),
    async (member) => {
      const live = await readLive(context, member.record);
      const failure = live && judged(member.record, live.app, live.entry, context.clock.now()).target.staging?.failure;
      if (failure) await restage(context, [member], () => ({ failure }));
      return Boolean(failure);
    },
    { concurrency: AT_ONCE },
  );
  return failed.includes(true);
}

/** False if another run has decided in the meantime. */
async function store(
  context: ApplyContext,
  message: RolloutMessage,
  stored: Stored<RolloutState>,
  { grants, halted }: Assessment,
): Promise<boolean> {
  const progress = stored.value ?? NEW_ROLLOUT_STATE;
  if (grants.length === 0 && progress.granting.length === 0 && halted === progress.halted) return true;
  if (!(await stateOf(context.table).rolloutStates.replace(stored, { ...progress, granting: grants, halted })))
    return false;
  const fields = { delivery: message.delivery, rollout: message.name };
  if (halted && halted !== progress.halted) context.log.error('the rollout is halted', { ...fields, cause: halted });
  if (grants[0])
    context.log.info('the rollout goes on', { ...fields, stage: grants[0].stage, applications: grants.length });
  return true;
}

async function admit(context: ApplyContext, grants: Grant[], chain: Chain): Promise<void> {
  const admittedAt = context.clock.now();
  const admitted = await pMap(
    grants,
    ({ uid, target, stage }) =>
      changeStaging(context.table, uid, target, (staging) =>
        staging.admittedAt === undefined ? { stage, admittedAt } : {},
      ),
    { concurrency: AT_ONCE },
  );
  await send(
    context,
    admitted.flatMap((record) => (record ? [decisionFor(record, chain)] : [])),
  );
}

async function restage(
  { table }: ApplyContext,
  members: Participant[],
  change: (staging: Staging) => Partial<Staging>,
): Promise<void> {
  await pMap(members, ({ record }) => changeStaging(table, record.uid, record.target.id, change), {
    concurrency: AT_ONCE,
  });
}
