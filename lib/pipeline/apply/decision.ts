import { messageOf, RejectedError } from '../../core/errors.js';
import { type ApplyMessage, continueChain } from '../../core/messages.js';
import { reopened, withFirstLook } from '../../core/modes/next-step.js';
import { logEntry } from '../../core/record/decision-log.js';
import { onDryRun, onStep, withProgress } from '../../core/record/on-step.js';
import { type AppRecord, awaitsItsStage, isFailure, isPlanned } from '../../core/record/schema.js';
import { type Step, type WriteStep, wait } from '../../core/record/step.js';
import { isUnderWatch, judged } from '../../core/rollout/verdict.js';
import { clipped } from '../../core/util/clipped.js';
import type { ApplyContext } from '../context.js';
import { applyMessageFor, lookAgain, rolloutMessages, send } from '../outbox.js';
import { reportProblem } from '../problems.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { logDecision } from '../store/decision-log.js';
import { CONTROL_ID, stateOf } from '../store/store.js';
import { decideStep, informed, type Live, readLive, splitName } from './live.js';

const ATTEMPTS = 5;

/** `conflict`: something changed under us, so read and decide again. `news`: look again soon. */
type Result = 'done' | 'conflict' | 'waiting' | 'news';

/** One step toward the stored target of one Application. */
export async function applyDecision(context: ApplyContext, message: ApplyMessage): Promise<void> {
  let result: Result = 'conflict';
  for (let attempt = 0; result === 'conflict' && attempt < ATTEMPTS; attempt++)
    result = await attemptStep(context, message);
  if (result !== 'done')
    await lookAgain(context, result === 'news' ? { ...message, swept: undefined, looks: 0 } : message);
}

interface Attempt {
  context: ApplyContext;
  message: ApplyMessage;
  stored: Stored<AppRecord>;
  live: Live;
}

async function attemptStep(context: ApplyContext, message: ApplyMessage): Promise<Result> {
  // The record is read before the Application and checked again before a write, so neither can be behind the other.
  const stored = await stateOf(context.table).records.get(message.uid);
  const before = stored.value;
  if (!before || before.refusal || !isPlanned(before)) return 'done';
  const outrun = message.looks !== undefined && message.number < before.target.number;
  if (outrun || (before.target.end && !message.swept && !isUnderWatch(before))) return 'done';

  const live = await readLive(context, before);
  if (live.is !== 'current') return 'done';
  const attempt = { context, message, stored, live };
  const record = reopened(before, live.app, live.config, context.clock.now());
  if (record.target.end) return conclude(attempt, record);
  if (context.settings.dryRun) return rehearse(attempt, record);
  // A new target is stored before anything is written in its name.
  if (record !== before) {
    if (await save(attempt, record)) await send(context, [applyMessageFor(record, continueChain(message))]);
    return 'done';
  }

  const seen = withFirstLook(record, live.app, live.config);
  if (awaitsItsStage(seen)) return (await save(attempt, seen)) ? 'done' : 'conflict';
  return take(attempt, seen, await decideStep(context, seen, live));
}

async function take(attempt: Attempt, record: AppRecord, step: Step): Promise<Result> {
  if (step.kind === 'write') return write(attempt, record, step);
  const { context, message } = attempt;
  const after = onStep(record, step, context.clock.now());
  if (step.kind === 'wait') return (await save(attempt, after)) ? 'waiting' : 'conflict';

  await logDecision(context, logEntry(after));
  const result = await conclude(attempt, after);
  if (result === 'conflict') return result;
  const fields = { ...fieldsOf(message, after), outcome: step.outcome, cause: step.message, fix: step.fix };
  const repeated = step.outcome === 'failed to render' && record.target.progress.failedToRender;
  if (isFailure(step.outcome) && !repeated) {
    context.log.error('a change was not deployed', fields);
    context.metrics.record('Failures', 1);
  } else {
    context.log.info('ended', fields);
  }
  return result === 'waiting' ? 'news' : result;
}

/** Stores an ended target, with what its rollout needs to know. */
async function conclude(attempt: Attempt, ended: AppRecord): Promise<Result> {
  const { context, message, live } = attempt;
  const record = await informed(context, ended, live, judged);
  if (!(await save(attempt, record))) return 'conflict';
  if (record !== ended) await send(context, rolloutMessages([record], continueChain(message)));
  return isUnderWatch(record) && record.target.staging?.passedAt === undefined ? 'waiting' : 'done';
}

async function write(attempt: Attempt, seen: AppRecord, step: WriteStep): Promise<Result> {
  const { context, message, live } = attempt;
  const { records, control } = stateOf(context.table);
  const record = withProgress(seen, step.before);
  const [stop, current] = await Promise.all([
    control.get(CONTROL_ID),
    step.before ? undefined : records.get(record.uid),
  ]);
  // A stop that cannot be read is a stop.
  if (stop.version > 0 && stop.value?.paused !== false) return take(attempt, seen, wait('"pathgate resume"'));
  const checked = current ?? (await records.replace(attempt.stored, record));
  if (!checked || (current && current.version !== attempt.stored.version)) return 'conflict';
  const sameTarget = (change: (record: AppRecord) => AppRecord): Promise<unknown> =>
    records.update(
      record.uid,
      (present) =>
        present?.target.id === record.target.id
          ? change(withProgress(present, { progress: { first: record.target.progress.first } }))
          : present,
      checked,
    );

  try {
    const written = await context.cluster.patchApplication(
      ...splitName(record.app),
      live.app.metadata.resourceVersion ?? '',
      step.patch,
    );
    if (written === 'gone') return 'done';
    if (written === 'conflict') {
      // What caused the conflict may be a person's rollback, which the next look must see as coming after this one.
      if (!checked.value?.target.progress.first) await sameTarget((present) => present);
      return 'conflict';
    }
  } catch (error) {
    if (!(error instanceof RejectedError)) throw error;
    const problem = {
      code: 'write-rejected',
      message: clipped(messageOf(error)),
      fix: "allow pathgate's patch; each sweep tries it again",
    };
    if (record.problem?.code !== problem.code)
      reportProblem(context.log, record.app, problem, fieldsOf(message, record));
    await sameTarget((present) => ({ ...present, problem }));
    return 'done';
  }
  context.log.info('wrote', { ...fieldsOf(message, record), write: step.write, detail: step.detail });
  context.metrics.record('Writes', 1);
  await sameTarget((present) => onStep(present, step, context.clock.now()));
  return record.target.writes.some(({ kind }) => kind === step.write) && !message.swept ? 'waiting' : 'news';
}

async function rehearse(attempt: Attempt, record: AppRecord): Promise<Result> {
  const { context, message, live } = attempt;
  if (record.target.rehearsed) return 'done';
  const after = onDryRun(record, await decideStep(context, withFirstLook(record, live.app, live.config), live));
  if (!(await save(attempt, after))) return 'conflict';
  const { rehearsed } = after.target;
  if (rehearsed)
    context.log.info('dry run', { ...fieldsOf(message, after), files: after.target.files, detail: rehearsed });
  return 'done';
}

/** False if someone else has written the record since it was read. */
async function save({ context, stored }: Attempt, record: AppRecord): Promise<boolean> {
  if (isSameValue(record, stored.value)) return true;
  return (await stateOf(context.table).records.replace(stored, record)) !== undefined;
}

function fieldsOf({ delivery }: ApplyMessage, { app, mode, target }: AppRecord): Record<string, unknown> {
  return { delivery: target.delivery ?? delivery, app, mode, number: target.number, commit: target.commit };
}
