import type { AppRecord } from '../../core/record/schema.js';
import { memoize } from '../../core/util/memoize.js';
import {
  type Indexed,
  isOutdated,
  type RepositoryIndex,
  type Served,
  withEntries,
} from '../../core/watch/repository-index.js';
import type { BaseContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import type { Tolerate } from './tolerate.js';

/** Collects what the indexes lack, so that each is written once, and only if it has changed. */
export interface IndexNews {
  add(records: AppRecord[]): void;
  /** Adds the entries that the sweep has not met. Gives the records that some have all the same, from apply. */
  addUnseen(isSeen: (uid: string) => boolean): Promise<AppRecord[]>;
  /** Gives the repositories whose index has changed. */
  store(tolerate: Tolerate): Promise<string[]>;
}

/** `indexes` must be read before any record. */
export function indexNews({ store, clock }: BaseContext, indexes: Stored<RepositoryIndex>[]): IndexNews {
  /** By UID. */
  const entries = new Map<string, [repo: string, entry: Indexed][]>();
  for (const { id, value } of indexes) {
    for (const entry of value?.apps ?? []) memoize(entries, entry.uid, () => []).push([id, entry]);
  }
  const news = new Map<string, Served[]>();

  function add(records: Served[]): void {
    for (const { uid, app, seenAt, sources, refusal } of records) {
      const served = { uid, app, seenAt, sources, refusal };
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
      const unseen = await store.records.getMany([...entries.keys()].filter((uid) => !isSeen(uid)));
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
