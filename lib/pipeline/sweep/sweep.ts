import { randomUUID } from 'node:crypto';
import { messageOf, UnavailableError } from '../../core/errors.js';
import { startChain } from '../../core/messages.js';
import type { Problem } from '../../core/problem.js';
import { keepGuard, sweepProgress } from '../../gate/sweep.js';
import type { SweepContext } from '../context.js';
import { valuesOf } from '../store/collection.js';
import { beat, gapsOf, measure, pruneCursors } from './finish.js';
import { indexNews } from './indexes.js';
import { GAPS_KEPT, Leg } from './leg.js';
import { sweepRecords } from './records.js';
import { lookAt, remind } from './reminders.js';
import { storeRollouts } from './rollouts.js';
import { reportNewSetGaps, type SweptSets, sweepSets } from './sets.js';
import type { Tolerate } from './tolerate.js';

/** About 50 MB. */
const RECORDS_HELD = 10_000;

export interface SweepOptions {
  /** A namespace or Application that cannot be read is noted in the heartbeat, and is no failure of the whole. */
  leavesGaps?: boolean;
  /** For the heartbeat, from queues that know. */
  resting?: string[];
  /** How many records may be in memory at once, beside a page. */
  recordsHeld?: number;
  /** The time between sweeps, by which the guard tells an outage. A minute unless given. */
  intervalMs?: number;
  /** It sees only part of the fleet, so it leaves the guard's settings alone. */
  isPartial?: boolean;
}

/**
 * Queues a look at every repository, reads the fleet into the table, and queues everything unfinished. At the context's
 * deadline it leaves a bookmark, from which the next call goes on. It does all that it can before it throws for what
 * it could not.
 */
export async function sweep(context: SweepContext, options: SweepOptions = {}): Promise<void> {
  const { store, report, settings } = context;
  const chain = startChain(`sweep-${randomUUID()}`);
  const { delivery } = chain;
  const errors: unknown[] = [];
  const tolerate: Tolerate = (error) => void errors.push(error);

  // The hints go first, so that a lost delivery is found as soon in a large fleet as in a small one.
  const indexes = (await store.indexes.all().catch(tolerate)) ?? [];
  const knownSets = valuesOf((settings.applicationSets && (await store.sets.all().catch(tolerate))) || []);
  await lookAt(context, [...indexes.map(({ id }) => id), ...knownSets.map(({ repo }) => repo)], chain).catch(tolerate);

  const { recordsHeld = RECORDS_HELD, intervalMs = 60_000, isPartial } = options;
  const startedAt = context.clock.now();
  const isInUse =
    settings.defaultMode === 'guard' || indexes.some(({ value }) => value?.apps.some(({ guarded }) => guarded));
  const gate = { isInUse, keepsGuard: !settings.dryRun && !isPartial, cachesHeld: recordsHeld };
  const leg = await Leg.open({ context, chain, news: indexNews(context, indexes), gate, tolerate });
  const isWhole = (await sweepRecords(leg, recordsHeld)) && !leg.mustStop;
  // `serve` rests for as long as a sweep took, if that is longer than its interval.
  const unguarded = await lookAfterGuard(
    leg,
    isWhole,
    Math.max(intervalMs, 2 * (context.clock.now() - startedAt)),
  ).catch(tolerate);
  await reportOtherNamespaces(leg);
  const sets = isWhole ? await finish(leg) : await interrupt(leg);
  await lookAfterRollouts(leg).catch(tolerate);
  const states = await store.rolloutStates.all().catch(tolerate);
  const unfinished = { staging: leg.staging, states: states ?? [], sets: sets?.records ?? knownSets };
  await remind(context, unfinished, chain, tolerate).catch(tolerate);

  const gaps = isWhole ? gapsOf(leg).all : [];
  if (isWhole) await measure(leg, sets, states, unguarded);
  for (const gap of gaps) await report({ event: 'sweep left out', delivery, ...gap });
  const { failure } = leg.bookmark;
  if (isWhole && failure !== undefined && errors.length === 0) tolerate(new UnavailableError(failure));
  for (const cause of new Set(errors.map(messageOf))) await report({ event: 'sweep incomplete', delivery, cause });
  if (errors.length > 0) throw errors[0];
  if (gaps[0] && !options.leavesGaps) throw new UnavailableError(gaps[0].cause);
  if (!isWhole) return;
  const guard = (await leg.pass.gate.opened())?.controls.guard?.metadata.uid;
  await beat(context, { gaps, sets, resting: options.resting, guard, unguarded });
  await report({ event: 'sweep completed', delivery });
}

/** Says why the guard is not in force, if it is not. */
async function lookAfterGuard(leg: Leg, isListed: boolean, intervalMs: number): Promise<Problem | undefined> {
  const { context, chain, gate } = leg.start;
  const { probe, unlisted, failure, rollouts } = leg.bookmark;
  if (!gate.keepsGuard || !rollouts || !(await leg.pass.gate.opened())) return undefined;
  const isWhole = isListed && unlisted.length === 0 && failure === undefined;
  const problem = await keepGuard(context, { repositories: leg.repositories, isWhole, probe, intervalMs }, chain);
  if (problem)
    await context.report({
      event: 'guard missing',
      delivery: chain.delivery,
      cause: problem.message,
      fix: problem.fix,
    });
  return problem;
}

async function lookAfterRollouts(leg: Leg): Promise<void> {
  const { context, chain, gate } = leg.start;
  const opened = gate.keepsGuard && leg.bookmark.rollouts && (await leg.pass.gate.opened());
  if (opened) await sweepProgress(context, opened, leg.joined, chain);
}

async function interrupt(leg: Leg): Promise<undefined> {
  const { context, chain, news, tolerate } = leg.start;
  // Before the bookmark, after which this sweep does not look at these records again.
  await lookAt(context, await news.store(leg.spoil), chain).catch(tolerate);
  await leg.leaveBookmark().catch(tolerate);
  const applications = leg.bookmark.gauges.Applications ?? 0;
  await context.report({ event: 'sweep interrupted', delivery: chain.delivery, applications });
}

async function finish(leg: Leg): Promise<SweptSets | undefined> {
  const { context, chain, news, tolerate } = leg.start;
  const { rollouts } = leg.bookmark;
  const sets = context.settings.applicationSets ? await sweepSets(context, tolerate).catch(tolerate) : undefined;
  if (sets?.gaps[0]) await reportNewSetGaps(context, sets.gaps.slice(0, GAPS_KEPT)).catch(tolerate);
  if (rollouts) await storeRollouts(context, rollouts, tolerate).catch(tolerate);
  const others = await news.addUnseen((uid) => leg.has(uid)).catch(tolerate);
  const unread = sets?.records.filter(({ generators }) => generators.some((one) => !one.fingerprint && !one.problem));
  const repos = [...(await news.store(tolerate)), ...(unread ?? []).map(({ repo }) => repo)];
  await lookAt(context, repos, chain).catch(tolerate);
  if (others) await pruneCursors(leg, others);
  await leg.dropBookmark().catch(tolerate);
  return sets;
}

async function reportOtherNamespaces({ pass: { context, controllers } }: Leg): Promise<void> {
  const expected = context.settings.argocdNamespace;
  for (const found of controllers) {
    if (found === expected) continue;
    await context.report({
      event: 'other namespace',
      found,
      expected,
      fix: 'set argocdNamespace, or --argocd-namespace',
    });
  }
}
