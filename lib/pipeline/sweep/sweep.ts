import { randomUUID } from 'node:crypto';
import { messageOf, UnavailableError } from '../../core/errors.js';
import { startChain } from '../../core/messages.js';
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

  const leg = await Leg.open({ context, chain, news: indexNews(context, indexes), tolerate });
  const isWhole = (await sweepRecords(leg, options.recordsHeld ?? RECORDS_HELD)) && !leg.mustStop;
  await reportOtherNamespaces(leg);
  const sets = isWhole ? await finish(leg) : await interrupt(leg);
  const states = await store.rolloutStates.all().catch(tolerate);
  const unfinished = { staging: leg.staging, states: states ?? [], sets: sets?.records ?? knownSets };
  await remind(context, unfinished, chain, tolerate).catch(tolerate);

  const gaps = isWhole ? gapsOf(leg).all : [];
  if (isWhole) await measure(leg, sets, states);
  for (const gap of gaps) await report({ event: 'sweep left out', delivery, ...gap });
  const { failure } = leg.bookmark;
  if (isWhole && failure !== undefined && errors.length === 0) tolerate(new UnavailableError(failure));
  for (const cause of new Set(errors.map(messageOf))) await report({ event: 'sweep incomplete', delivery, cause });
  if (errors.length > 0) throw errors[0];
  if (gaps[0] && !options.leavesGaps) throw new UnavailableError(gaps[0].cause);
  if (!isWhole) return;
  await beat(context, { gaps, sets, resting: options.resting });
  await report({ event: 'sweep completed', delivery });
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
