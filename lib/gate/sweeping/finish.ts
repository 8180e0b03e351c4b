// The end of a whole sweep: the gauges for the alarms, and the report for `status`.

import { type Problem, UnavailableError } from '../../common/errors.js';
import { newest } from '../../common/time.js';
import { isOutOfTime } from '../context.js';
import { isSwept, updateGuard } from '../guard/settings.js';
import { dropFormerItems } from '../migrate/table.js';
import { troubleOf } from '../sets/record.js';
import type { SweptSets } from '../sets/sweep.js';
import { LAST_SWEEP, reposDownToReserve } from '../table/store.js';
import { deliveriesIn, sweepDeliveries } from '../webhook/deliveries.js';
import { webhookProblem } from '../webhook/missed.js';
import type { SweepRun } from './applications.js';
import { addGauges, type Gauges, idleProblem, type SweepReport, sweepReportSchema } from './report.js';

/** The report is one item, and a person needs only the first few. */
const GAPS_KEPT = 20;

const NO_APPLICATIONS: Gauges = {
  Applications: 0,
  ApplicationsWaiting: 0,
  ApplicationsUnserved: 0,
  OldestWaitSeconds: 0,
  ApplicationsHeld: 0,
  OldestHoldSeconds: 0,
};

/** A sweep that has been through all Applications. */
export interface Swept extends SweepRun {
  sets?: SweptSets;
  /** The refs that plan could not read. */
  refs: NonNullable<SweepReport['refs']>;
  /** Why the guard is not in force. */
  unguarded?: Problem;
}

/**
 * Only a sweep with no error stores its report, and so counts as completed. `followed` are the repositories that
 * it began with, and `table` is the name of the DynamoDB table.
 */
export async function finishSweep(
  swept: Swept,
  followed: ReadonlySet<string>,
  table: string | undefined,
  hadErrors: boolean,
): Promise<void> {
  const { context, chain, checkpoint, controls, sets, unguarded, last } = swept;
  const { store, settings, clock, report } = context;
  const { delivery } = chain;
  const at = clock.now();
  const paused = controls.pause?.paused === true;
  // If no namespace could be listed, that is the sweep's failure and not a gap in it.
  const gaps = checkpoint.unlisted.length < settings.namespaces.length ? checkpoint.unlisted.slice(0, GAPS_KEPT) : [];
  const troubles = (sets?.records ?? []).flatMap((record) => {
    const trouble = troubleOf(record, at, settings.dryRun || paused)?.replace(/\.$/, '');
    return trouble ? `Pushes to ${record.repo} may not reach the ApplicationSet ${record.set}: ${trouble}.` : [];
  });
  const [reserved, { lastDelivery, undelivered }] = await Promise.all([
    reposDownToReserve(store, at),
    // After an error `followed` may lack some, so nothing is dropped.
    hadErrors ? store.deliveries.all().then((all) => deliveriesIn(all, at)) : sweepDeliveries(context, followed),
  ]);
  const unwatched = reserved.filter((repo) => followed.has(repo));
  const broken = undelivered.filter(({ isForeign }) => !isForeign);
  const ifAny = <T>(list: T[]): T[] | undefined => (list[0] ? list.slice(0, GAPS_KEPT) : undefined);
  const ofSets = sets && {
    gaps: sets.gaps.slice(0, GAPS_KEPT),
    troubles: ifAny(troubles),
    followsAny: sets.records.length > 0,
  };
  const isWhole = !hadErrors && checkpoint.failure === undefined;
  const idle = idleProblem(
    { sets: ofSets, gaps: ifAny(gaps), scope: settings },
    isWhole ? checkpoint.findings.census : undefined,
  );
  const gauges = addGauges(
    { ...NO_APPLICATIONS, ...checkpoint.gauges },
    {
      // Nobody knows how many Applications each of these hides, but it must raise the alarm.
      ApplicationsUnserved:
        Number(idle !== undefined) +
        gaps.length +
        troubles.length +
        unwatched.length +
        (sets?.gaps.filter(({ set }) => !set).length ?? 0),
      RolloutsHalted: controls.progress.filter(({ halted }) => halted !== undefined).length,
      GuardMissing: Number(unguarded !== undefined),
      WebhooksBroken: broken.length,
      Paused: Number(paused),
    },
  );
  await report({ event: 'sweep measured', gauges });
  for (const gap of gaps) await report({ event: 'sweep left out', delivery, ...gap });
  if (hadErrors) return;
  if (checkpoint.failure !== undefined) throw new UnavailableError(checkpoint.failure);
  if (idle && idle.message !== (last && idleProblem(last, last.findings?.census))?.message)
    await report({ event: 'nothing served', cause: idle.message, fix: idle.fix });
  for (const one of broken.slice(0, GAPS_KEPT)) {
    if (last?.undelivered?.some(({ repo, isForeign }) => repo === one.repo && !isForeign)) continue;
    const { message: cause, fix } = webhookProblem(one, table !== undefined);
    await report({ event: 'webhook broken', repo: one.repo, cause, fix });
  }

  const lastSweep = sweepReportSchema.parse({
    ...{ v: 1, at, afterMs: last && at - last.at, dryRun: settings.dryRun, paused, scope: settings, table },
    ...{ guard: controls.guard?.metadata.uid, unguarded, findings: checkpoint.findings, refs: ifAny(swept.refs) },
    ...{ gaps: ifAny(gaps), unwatched: ifAny(unwatched) },
    isConnected: controls.isConnected,
    sets: ofSets,
    // The Guard's copy outlasts a lost table.
    lastDelivery: newest([controls.guard?.spec.lastSweep?.lastDelivery, last?.lastDelivery, lastDelivery]),
    undelivered: ifAny(undelivered),
    isSweepAlone: context.isSweepAlone || undefined,
  });
  await store.sweeps.update(LAST_SWEEP, () => lastSweep);
  if (isSwept(controls.guard) && !settings.dryRun) {
    await updateGuard(context, (spec) => ({ ...spec, lastSweep, sweepFailure: undefined }));
    if (gaps.length === 0) await dropFormerItems(store.former, () => !isOutOfTime(context));
  }
  await report({ event: 'sweep completed', delivery });
}
