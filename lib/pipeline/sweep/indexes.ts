import { memoize } from '../../core/util/memoize.js';
import {
  type Indexed,
  isOutdated,
  type RepositoryIndex,
  type Served,
  withEntries,
} from '../../core/watch/repository-index.js';
import { asIndexed } from '../../gate/cache.js';
import { keepOrForget } from '../../gate/sweep.js';
import type { SweepContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import type { Tolerate } from './tolerate.js';

/** Collects what the indexes lack, so that each is written once, and only if it has changed. */
export interface IndexNews {
  add(records: Served[]): void;
  /** Adds the entries that the sweep has not met. Gives the records that some have all the same, from apply. */
  addUnseen(isSeen: (uid: string) => boolean): Promise<Served[]>;
  /** Gives the repositories whose index has changed. */
  store(tolerate: Tolerate): Promise<string[]>;
}

/** `indexes` must be read before any record. */
export function indexNews(context: SweepContext, indexes: Stored<RepositoryIndex>[]): IndexNews {
  const { store, clock } = context;
  /** By UID. */
  const entries = new Map<string, [repo: string, entry: Indexed][]>();
  for (const { id, value } of indexes) {
    for (const entry of value?.apps ?? []) memoize(entries, entry.uid, () => []).push([id, entry]);
  }
  const news = new Map<string, Served[]>();

  function add(records: Served[]): void {
    for (const { uid, app, seenAt, sources, refusal, guarded } of records) {
      const served = { uid, app, seenAt, sources, refusal, guarded };
      const known = new Map(entries.get(uid));
      for (const repo of new Set([...known.keys(), ...sources.flatMap((source) => source?.repo ?? [])])) {
        if (isOutdated(known.get(repo), served, repo)) memoize(news, repo, () => []).push(served);
      }
    }
  }

  async function storeOne(repo: string): Promise<void> {
    const change = (index?: RepositoryIndex): RepositoryIndex | undefined =>
      withEntries(index, repo, news.get(repo) ?? [], clock.now());
    const stored = await store.indexes.update(repo, change);
    if (stored.version > 0 && !stored.value?.apps.length) await store.indexes.remove(stored);
  }

  return {
    add,
    async addUnseen(isSeen) {
      const uids = [...entries.keys()].filter((uid) => !isSeen(uid));
      const guarded = uids.filter((uid) => entries.get(uid)?.some(([, entry]) => entry.guarded));
      const kept = new Map<string, Served>();
      for (const stored of guarded[0] ? await store.appCaches.getMany(guarded) : []) {
        // One that cannot be read stays.
        const cache = await keepOrForget(context, stored).catch(() => stored.value);
        if (cache) kept.set(cache.uid, asIndexed(cache));
      }
      const unseen = (await store.records.getMany(uids)).map(({ id, value }) => ({ id, value: value ?? kept.get(id) }));
      const gone = (uid: string): Served[] => entries.get(uid)?.map(([, entry]) => ({ ...entry, sources: [] })) ?? [];
      add(unseen.flatMap(({ id, value }) => value ?? gone(id)));
      for (const { id, value } of indexes) if (!value?.apps.length) memoize(news, id, () => []);
      return unseen.flatMap(({ value }) => value ?? []);
    },
    async store(tolerate) {
      for (const repo of news.keys()) await storeOne(repo).catch(tolerate);
      return [...news.keys()];
    },
  };
}
