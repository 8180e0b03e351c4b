// Keeping the caches and the indexes in line with the cluster's Applications.

import pMap from 'p-map';
import type { Application } from '../../argocd/application.js';
import { chunked, memoize } from '../../common/collections.js';
import { mapToTheEnd } from '../../common/concurrency.js';
import type { Stored } from '../../common/ports.js';
import {
  followersOf,
  type Indexed,
  isOutdated,
  type RepositoryIndex,
  type Served,
  withEntries,
} from '../../watch/repository-index.js';
import type { AppConfig } from '../config.js';
import { type BaseContext, isOutOfTime } from '../context.js';
import { carriedFrom } from '../migrate/application.js';
import { decisionIn, type FormerRecord } from '../migrate/table.js';
import { type AppCache, cacheFor, openDecision, passedOver, superseded } from '../table/cache.js';
import { PAGE_SIZE, valuesOf } from '../table/collection.js';
import { type Cursor, cursorId } from '../table/cursor.js';
import { readListPrefix, type Store } from '../table/store.js';

const AT_ONCE = 16;

export type ReadCaches = (uids: string[]) => Promise<Stored<AppCache>[]>;

/**
 * DynamoDB bills an item that is read by its key five times as much as one from a query. So up to `most` are read
 * ahead.
 */
export async function cacheReader({ caches }: Store, most: number): Promise<ReadCaches> {
  const ahead = new Map<string, Stored<AppCache>>();
  for await (const page of caches.pages(Math.min(PAGE_SIZE, most))) {
    for (const stored of page) ahead.set(stored.id, stored);
    if (ahead.size > most) break;
  }
  const isWhole = ahead.size <= most;
  return async (uids) => {
    for (const stored of isWhole ? [] : await caches.getMany(uids.filter((uid) => !ahead.has(uid))))
      ahead.set(stored.id, stored);
    const found = uids.map((id) => ahead.get(id) ?? { id, version: 0 });
    for (const uid of uids) ahead.delete(uid);
    return found;
  };
}

/** Undefined if a later release has written its cache. `former` is its record of release 0d87c60, if it is new here. */
export async function keepCache(
  { store, clock }: BaseContext,
  { app, config }: { app: Application; config: AppConfig },
  known: Stored<AppCache>,
  { former, isFirstSweep }: { former?: FormerRecord; isFirstSweep?: boolean },
): Promise<AppCache | undefined> {
  if (known.newer) return undefined;
  const change = (present: AppCache | undefined): AppCache => {
    const cache = cacheFor(present, app, config, clock.now());
    if (present) return cache;
    // Later, a missing cache means that the table was lost, and that must make no change wait.
    const inherited = isFirstSweep ? passedOver(app, config) : undefined;
    return { ...cache, inherited, carried: carriedFrom(app, former), decision: decisionIn(former) };
  };
  if (known.value?.renderSpec && !config.renderSpec) await dropReadLists(store, known.id);
  return (await store.caches.update(known.id, change, known)).value;
}

/** By UID, for those that have no cache yet. */
export async function formerRecords(
  { former }: Store,
  stored: Stored<AppCache>[],
): Promise<Map<string, FormerRecord | undefined>> {
  const uids = stored.filter(({ version }) => version === 0).map(({ id }) => id);
  return new Map((uids[0] ? await former.records.getMany(uids) : []).map(({ id, value }) => [id, value]));
}

async function dropReadLists({ readLists }: Store, uid: string): Promise<void> {
  for (const stored of await readLists.all(readListPrefix(uid))) await readLists.remove(stored);
}

/** For an Application that is gone, or is not followed any more. */
async function dropCache({ store, report, clock }: BaseContext, stored: Stored<AppCache>): Promise<void> {
  const open = stored.value && openDecision(stored.value);
  if (open) await report({ event: 'closing', entry: superseded(open, undefined, clock.now()), displaced: true });
  await dropReadLists(store, stored.id);
  if (stored.version > 0) await store.caches.remove(stored);
}

/** Collects what the indexes lack, so that each is written once, and only if it has changed. */
export interface IndexUpdates {
  add(served: Served): void;
  /** Drops the Applications that are gone, with their caches. False if it ran out of time. */
  dropGone(isGone: (entry: Indexed) => boolean): Promise<boolean>;
  /** Gives the repositories whose index has changed. */
  store(): Promise<string[]>;
}

/** `indexes` must have been read before any cache. */
export function indexUpdates(context: BaseContext, indexes: Stored<RepositoryIndex>[]): IndexUpdates {
  const { store, clock } = context;
  /** By UID, and then by repository. */
  const entries = new Map<string, Map<string, Indexed>>();
  for (const { id, value } of indexes) {
    for (const entry of value?.apps ?? []) memoize(entries, entry.uid, () => new Map()).set(id, entry);
  }
  const updates = new Map<string, Served[]>();

  function add({ uid, app, seenAt, sources }: Served): void {
    const served = { uid, app, seenAt, sources };
    const known = entries.get(uid);
    for (const repo of new Set([...(known?.keys() ?? []), ...sources.flatMap((source) => source?.repo ?? [])])) {
      if (isOutdated(known?.get(repo), served, repo)) memoize(updates, repo, () => []).push(served);
    }
  }

  return {
    add,
    async dropGone(isGone) {
      const gone = [...entries.values()].map((byRepo) => [...byRepo.values()]).filter((own) => own.every(isGone));
      for (const [at, some] of chunked(gone, PAGE_SIZE / 4).entries()) {
        if (at > 0 && isOutOfTime(context)) return false;
        const caches = await store.caches.getMany(some.map(([entry]) => entry?.uid ?? ''));
        await pMap(caches, (stored) => dropCache(context, stored), { concurrency: AT_ONCE });
        for (const entry of some.flat()) add({ ...entry, sources: [] });
      }
      return true;
    },
    async store() {
      const storeOne = async ([repo, all]: [string, Served[]]): Promise<string> => {
        const stored = await store.indexes.update(repo, (index) => withEntries(index, repo, all, clock.now()));
        if (stored.version > 0 && !stored.value?.apps.length) await store.indexes.remove(stored);
        return repo;
      };
      return mapToTheEnd([...updates], storeOne, 1);
    },
  };
}

/** Drops the cursors of refs that nobody follows any more. `cursors` must have been read before the indexes are. */
export async function dropCursors(
  { indexes, inferred, cursors: all }: Store,
  cursors: Stored<Cursor>[],
): Promise<void> {
  const stored = await indexes.all();
  const followed = new Set(
    valuesOf(stored).flatMap((index) =>
      [...followersOf(index).keys()].map((ref) => cursorId({ repo: index.repo, ref })),
    ),
  );
  const unreadable = stored.filter(({ newer }) => newer).map(({ id }) => id);
  for (const { id, value } of cursors) {
    if (followed.has(id) || unreadable.includes(value?.repo ?? '')) continue;
    // The cursor goes last, since it is how the next sweep finds the paths.
    if (await inferred.remove(await inferred.get(id))) await all.remove(await all.get(id));
  }
}
