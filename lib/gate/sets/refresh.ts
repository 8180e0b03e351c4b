// Having an ApplicationSet generate afresh, and taking in the Applications that it creates without waiting for a sweep.

import pMap from 'p-map';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { parseApplication, splitName } from '../../argocd/application.js';
import { ForbiddenError, RejectedError } from '../../common/errors.js';
import type { ApplicationChange, Stored } from '../../common/ports.js';
import { clipped } from '../../common/text.js';
import { fieldsOf, mapsOf, metadataOf } from '../../common/values.js';
import { followed, isInScope } from '../config.js';
import type { ApplyContext, SweepContext } from '../context.js';
import { readControls } from '../controls.js';
import { type Hint, type Requeue, type SetMessage, startChain } from '../messages.js';
import { formerRecords, indexUpdates, keepCache } from '../sweeping/caches.js';
import type { AppCache } from '../table/cache.js';
import { setId } from '../table/store.js';
import { afterTakingIn, afterWrite, nextRefreshStep, type Refresh, type SetRecord } from './record.js';

/** A busy controller writes the set's status all the time, so conflicts are common. */
const STEPS_AT_ONCE = 8;

/** Takes the next steps of one ApplicationSet's refresh. The sweep sends it again while that is unfinished. */
export async function refreshSet(context: ApplyContext, message: SetMessage): Promise<Requeue[]> {
  const { store, settings } = context;
  if (!settings.applicationSets || settings.dryRun) return [];
  for (let steps = 0; steps < STEPS_AT_ONCE; steps++) {
    const record = (await store.sets.get(setId(message))).value;
    if (!record?.refresh) return [];
    try {
      const requeues = await takeStep(context, message, record, record.refresh);
      if (requeues) return requeues;
    } catch (error) {
      if (!(error instanceof ForbiddenError || error instanceof RejectedError)) throw error;
      await noteCause(context, record, clipped(error.message));
      return [];
    }
  }
  return [{ requeue: message }];
}

/** Undefined if another step can follow at once. */
async function takeStep(
  context: ApplyContext,
  message: SetMessage,
  record: SetRecord,
  refresh: Refresh,
): Promise<Requeue[] | undefined> {
  const { cluster, clock, report } = context;
  const [namespace, name] = splitName(record.set);
  const set = await cluster.getApplicationSet(namespace, name);
  const { uid, resourceVersion } = metadataOf(set);
  if (uid !== record.uid) return [];

  const step = nextRefreshStep(refresh, set, clock.now());
  switch (step.kind) {
    case 'delay':
      return message.swept ? [] : [{ message, requeueAfter: step.seconds }];
    case 'wait':
      if (step.cause) await noteCause(context, record, step.cause);
      return [{ requeue: message }];
    case 'take in': {
      const hadEffect = await takeInChanged(context, record, step.from, refresh.delivery);
      if (!hadEffect && step.mayBeLate) await takeInMembers(context, record, set, refresh.delivery);
      await revise(context, record, (stored) => afterTakingIn(stored, refresh, hadEffect, clock.now()));
      return undefined;
    }
    case 'write': {
      const watchFrom = refresh.watchFrom ?? (await cluster.applicationsVersion(namespace));
      if ((await readControls(context)).pause?.paused) return [];
      const patch = { metadata: { annotations: { [ANNOTATIONS.setRefresh]: step.value } } };
      const outcome = await cluster.patchApplicationSet(namespace, name, String(resourceVersion), patch);
      if (outcome !== 'written') return undefined;
      await revise(context, record, (stored) =>
        afterWrite(stored, refresh, { counts: step.counts, watchFrom, now: clock.now() }),
      );
      await report({ event: 'set refreshed', delivery: refresh.delivery, set: record.set, repo: record.repo });
      return [{ requeue: message, news: true }];
    }
  }
}

function revise(
  { store }: ApplyContext,
  record: SetRecord,
  change: (stored: Refresh) => Refresh | undefined,
): Promise<unknown> {
  return store.sets.update(
    setId(record),
    (stored) => stored?.refresh && { ...stored, refresh: change(stored.refresh) },
  );
}

async function noteCause(context: ApplyContext, record: SetRecord, cause: string): Promise<void> {
  const { set, repo, refresh } = record;
  if (refresh?.cause === cause) return;
  await revise(context, record, (stored) => ({ ...stored, cause }));
  await context.report({ event: 'set unserved', delivery: refresh?.delivery, set, repo, cause });
}

const AT_ONCE = 16;
const MOST_MEMBERS = 250;
/**
 * The message group of the hints for new Applications. A push is behind them, so they do not queue with the sweep's.
 */
const HINT_GROUP = 'generated';

/**
 * Takes in those that have changed since the version `from`. Says whether the set was seen to create, edit or delete
 * one.
 */
async function takeInChanged(context: SweepContext, set: SetRecord, from: string, delivery: string): Promise<boolean> {
  const changes = await changesOf(context, set, from);
  const edited = await takeInAll(
    context,
    set,
    changes.map(({ metadata }) => metadata),
    delivery,
  );
  return edited > 0 || changes.some(({ type, metadata }) => type !== 'MODIFIED' || metadata.deletionTimestamp);
}

/** Takes in those that the `live` set names in its status. Of a large set, first those that are not in the index. */
async function takeInMembers(context: SweepContext, set: SetRecord, live: unknown, delivery: string): Promise<void> {
  const { cluster, store, settings } = context;
  const [namespace] = splitName(set.set);
  const indexed = new Set((await store.indexes.get(set.repo)).value?.apps.map(({ app }) => app));
  const isKnown = (name: string): number => Number(indexed.has(`${namespace}/${name}`));
  const names = mapsOf(fieldsOf(fieldsOf(live).status).resources).map(({ name }) => String(name));
  const chosen = names.sort((a, b) => isKnown(a) - isKnown(b)).slice(0, MOST_MEMBERS);
  const read = await pMap(chosen, (name) => cluster.getApplication(namespace, name), { concurrency: AT_ONCE });
  const served = read.map(parseApplication).flatMap((parsed) => ('application' in parsed ? parsed.application : []));
  const members = served.filter((app) => isInScope(app, settings)).map(({ metadata }) => metadata);
  await takeInAll(context, set, members, delivery);
}

/**
 * Gives them caches, enters them in the indexes and has them planned, as a sweep would. Gives how many were new or
 * edited.
 */
async function takeInAll(
  context: SweepContext,
  set: SetRecord,
  found: { uid?: unknown; name?: unknown }[],
  delivery: string,
): Promise<number> {
  const { cluster, store, settings, report } = context;
  const [namespace] = splitName(set.set);
  const names = new Map(found.map(({ uid, name }) => [String(uid), String(name)]));
  if (names.size === 0) return 0;

  const indexes = indexUpdates(context, await store.indexes.all());
  const before = await store.caches.getMany([...names.keys()]);
  const former = await formerRecords(store, before);
  const hints = new Map<string, Hint>();
  const errors: unknown[] = [];
  let edited = 0;
  const takeIn = async (known: Stored<AppCache>): Promise<void> => {
    const live = followed(await cluster.getApplication(namespace, names.get(known.id) ?? ''), settings);
    const cache =
      live?.config.uid === known.id
        ? await keepCache(context, live, known, { former: former.get(known.id) })
        : undefined;
    if (!cache) return;
    if (cache.key !== known.value?.key) edited++;
    indexes.add(cache);
    for (const { repo, ref } of cache.sources.filter((source) => source !== null)) {
      // A chain of its own, since the wait for the controller may have used up most of the set's hops.
      hints.set(`${repo} ${ref}`, { ...startChain(delivery), kind: 'hint', repo, lane: HINT_GROUP, tracked: ref });
    }
  };
  await pMap(before, (known) => takeIn(known).catch((error: unknown) => errors.push(error)), { concurrency: AT_ONCE });
  await indexes.store();
  await context.outbox.send([...hints.values()]);
  if (edited > 0) await report({ event: 'set taken in', delivery, set: set.set, applications: edited });
  if (errors.length > 0) throw errors[0];
  return edited;
}

async function changesOf(
  { cluster, settings }: SweepContext,
  set: SetRecord,
  from: string,
): Promise<ApplicationChange[]> {
  const [namespace] = splitName(set.set);
  const isOwned = ({ metadata }: ApplicationChange): boolean =>
    mapsOf(metadata.ownerReferences).some(({ uid }) => uid === set.uid);
  const watched = await cluster.watchApplications(namespace, from, settings.selector);
  if (watched) return watched.filter(isOwned);
  // The server does not remember that far back, as after its restart.
  const listed: ApplicationChange[] = [];
  for await (const page of cluster.listApplications(namespace, settings.selector)) {
    const changes = page.map((raw): ApplicationChange => ({ type: 'MODIFIED', metadata: metadataOf(raw) }));
    listed.push(...changes.filter(isOwned));
  }
  return listed;
}
