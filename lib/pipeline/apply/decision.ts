import type { Application } from '../../core/argocd/application.js';
import type { Facts } from '../../core/blockers.js';
import { RejectedError, UnavailableError } from '../../core/errors.js';
import { ofTarget, unserved } from '../../core/events.js';
import type { Again, FollowUp } from '../../core/follow-up.js';
import { obeysHolds } from '../../core/hold/reach.js';
import { type ApplyMessage, continueChain, rolloutMessages, subjectOf } from '../../core/messages.js';
import { logEntry } from '../../core/record/decision-log.js';
import { onHolds } from '../../core/record/on-hold.js';
import { onFault, onStep, withProgress } from '../../core/record/on-step.js';
import { type AppRecord, isPlanned } from '../../core/record/schema.js';
import { onSlowFailure, SLOW_MS, withoutSlowness } from '../../core/record/slow.js';
import type { WriteStep } from '../../core/record/step.js';
import { dependsOnHolds, nextTurn, type Turn } from '../../core/turn.js';
import type { ApplyContext } from '../context.js';
import { listHolds } from '../holds.js';
import { readLive, splitName } from '../live.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { readPause } from '../store/store.js';
import { decider } from './questions.js';
import { eventsOf } from './turn-events.js';
import { readWindow } from './windows.js';

// A message's way through apply: read the record and the Application, decide, write if that is allowed, and store.

const ATTEMPTS = 5;

/** One look at one Application. */
interface Look {
  context: ApplyContext;
  message: ApplyMessage;
  stored: Stored<AppRecord>;
  startedAt: number;
  /** It may see an older state. So nothing comes of it but a write, whose precondition proves that it did not. */
  isCached: boolean;
}

/** One step toward the stored target of one Application. */
export async function applyDecision(context: ApplyContext, received: ApplyMessage): Promise<FollowUp[]> {
  let message = received;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    // The record is read before the Application and checked again before a write, so neither can be behind the other.
    const stored = await context.store.records.get(message.uid);
    const record = stored.value;
    // A newer target has messages of its own.
    if (!record || record.refusal || !isPlanned(record) || message.number < record.target.number) return [];
    // So has a try that failed after this message was sent.
    if ((received.slow ?? 0) < (record.slow?.failures ?? 0)) return [];
    // This look nearly always ends in a write, and the read before it would add a fifth to the API server's work.
    const { cause, progress } = record.target;
    const isCached = attempt === 0 && record.mode === 'refresh' && cause === 'changed' && !progress.first;
    const look = { context, message, stored, startedAt: context.clock.now(), isCached };
    const turn = await takeTurn(look, record).catch((error: unknown) => noteFault(look, record, error));
    if (turn === 'conflict') continue;
    if ('again' in turn) return [turn];
    message = { ...message, number: turn.record.target.number, slow: undefined };
    if (turn.next === 'at once') continue;
    if (record.slow) await context.store.records.update(record.uid, withoutSlowness);
    return turn.next === 'never' ? [] : [{ again: message, news: turn.next === 'soon' }];
  }
  return [{ again: message }];
}

/** `conflict`: the record or the Application changed meanwhile, so read and decide again. */
async function takeTurn(look: Look, record: AppRecord): Promise<Turn | 'conflict'> {
  const { context, stored, isCached } = look;
  const live = await readLive(context, record, isCached);
  if (live.is !== 'current') return isCached ? 'conflict' : { record, next: 'never' };
  const { app, config } = live;
  const facts: Facts = { app, now: context.clock.now(), dryRun: context.settings.dryRun };
  const decide = decider(context, { record, app, config, now: facts.now });

  const proposed = await decide((situation) => nextTurn(situation, facts));
  const { step } = proposed;
  if (!dependsOnHolds(step)) return store(look, proposed);
  const isWrite = step?.kind === 'write';
  // Holds are read after the Application. `hold` writes them in the other order, so a write that misses one conflicts.
  const [holds, window, { paused }, current] = await Promise.all([
    obeysHolds(record.mode) ? listHolds(context) : undefined,
    isWrite && (record.mode === 'sync' || 'operation' in step.patch) ? readWindow(context, app) : undefined,
    readPause(context.store),
    // Storing what comes before the write checks the record as well.
    isWrite && !step.before ? context.store.records.get(record.uid) : stored,
  ]);
  if (current.version !== stored.version) return 'conflict';
  const noted = holds ? onHolds(record, app, config, holds) : record;
  if (noted !== record) return store(look, { record: noted, next: 'at once' });
  if (!isWrite) return store(look, proposed);

  const forWrite = { step, window, consentAt: holds?.consentAt(record.app) };
  const turn = await decide((situation) => nextTurn(situation, { ...facts, paused, write: forWrite }));
  return turn.step?.kind === 'write' ? write(look, turn, turn.step, app) : store(look, turn);
}

async function write(look: Look, turn: Turn, step: WriteStep, app: Application): Promise<Turn | 'conflict'> {
  const { context, message } = look;
  const { record } = turn;
  const { records } = context.store;
  const { first } = record.target.progress;
  if (look.isCached && step.before) return 'conflict';
  // What a crash must not lose is stored first. Otherwise the patch does not wait for the table.
  const stored = step.before ? await records.replace(look.stored, withProgress(record, step.before)) : look.stored;
  if (!stored) return 'conflict';

  const version = app.metadata.resourceVersion ?? '';
  const written = await context.cluster.patchApplication(...splitName(record.app), version, step.patch);
  if (look.isCached && written !== 'written') return 'conflict';
  if (written === 'gone') return { record, next: 'never' };
  if (written === 'written') {
    await context.report({
      event: 'wrote',
      ...ofTarget(record, message.delivery),
      write: step.write,
      detail: step.detail,
    });
  }
  const now = context.clock.now();
  // The first look is kept after a conflict too: its cause may be a rollback, which must count as coming later.
  const revise = (present: AppRecord): AppRecord => {
    const seen = present.target.progress.first ? present : withProgress(present, { progress: { first } });
    return written === 'written' ? onStep(seen, step, now) : seen;
  };
  await records.update(
    record.uid,
    (present) => (present?.target.id === record.target.id ? revise(present) : present),
    stored,
  );
  return written === 'written' ? turn : 'conflict';
}

async function store({ context, message, stored, isCached }: Look, turn: Turn): Promise<Turn | 'conflict'> {
  if (isCached) return 'conflict';
  const { record, step } = turn;
  if (step?.kind === 'end') await context.report({ event: 'closing', entry: logEntry(record) });
  if (!(await context.store.records.save(stored, record))) return 'conflict';

  for (const event of eventsOf(stored.value, turn, message.delivery)) await context.report(event);
  if (record.target.staging !== stored.value?.target.staging)
    await context.outbox.send(rolloutMessages([record], continueChain(message)));
  return turn;
}

/** Puts what a service said on the record, where `status` and the metrics see it. What may pass is tried again. */
async function noteFault(look: Look, record: AppRecord, error: unknown): Promise<Turn | Again> {
  if (!(error instanceof RejectedError || error instanceof UnavailableError)) throw error;
  const { context, message, startedAt } = look;
  const now = context.clock.now();
  const isSlow = error instanceof UnavailableError && now - startedAt >= SLOW_MS;
  const noted = await context.store.records
    .update(record.uid, (present) => {
      if (present?.target.id !== record.target.id) return present;
      const faulted = present.target.end ? present : onFault(present, error);
      const after = isSlow ? onSlowFailure(faulted, now) : faulted;
      return isSameValue(after, present) ? present : after;
    })
    // The table may be the service that is away.
    .catch(() => undefined);
  const problem = noted?.value?.problem;
  if (problem && problem.code !== record.problem?.code) {
    await context.report(unserved(record.app, problem, ofTarget(record, message.delivery)));
  }
  if (error instanceof RejectedError) return { record, next: 'never' };
  const slow = noted?.value?.slow;
  if (!isSlow || !slow) throw error;
  await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
  const notBeforeSeconds = Math.max(error.retryAfterSeconds ?? 0, (slow.retryAt - now) / 1000);
  return { again: { ...message, slow: slow.failures }, notBeforeSeconds };
}
