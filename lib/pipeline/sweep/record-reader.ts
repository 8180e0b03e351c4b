import type { AppRecord } from '../../core/record/schema.js';
import { chunked } from '../../core/util/chunked.js';
import { type Collection, PAGE_SIZE, type Stored } from '../store/collection.js';

// DynamoDB bills a record that is read by its key about five times as much as one that a query gives. So the sweep
// reads as many as it may hold in one go, and only the others by key.

export interface RecordReader<T = AppRecord> {
  get(uids: string[]): Promise<Read<T>[]>;
  letGo(uid: string): void;
  /** In the order of their UIDs, and none empty. It may leave out those that it has let go of. */
  pages(after: string | undefined): AsyncIterable<Read<T>[]>;
}

export interface Read<T = AppRecord> {
  stored: Stored<T>;
  /** It was read before this leg read the cluster. */
  isEarly: boolean;
}

export async function recordReader<T>(records: Collection<T>, most: number): Promise<RecordReader<T>> {
  const size = Math.min(PAGE_SIZE, most);
  const ahead = new Map<string, Stored<T>>();
  for await (const page of records.pages(size)) {
    for (const stored of page) ahead.set(stored.id, stored);
    if (ahead.size > most) break;
  }
  const isWhole = ahead.size <= most;

  return {
    async get(uids) {
      const others = isWhole ? [] : await records.getMany(uids.filter((uid) => !ahead.has(uid)));
      const late = new Map(others.map((stored) => [stored.id, stored]));
      return uids.map((id) => ({
        stored: late.get(id) ?? ahead.get(id) ?? { id, version: 0 },
        isEarly: !late.has(id),
      }));
    },
    letGo: (uid) => void ahead.delete(uid),
    async *pages(after) {
      if (isWhole) {
        const left = [...ahead.values()].filter(({ id }) => after === undefined || id > after);
        yield* chunked(
          left.map((stored) => ({ stored, isEarly: true })),
          size,
        );
        return;
      }
      ahead.clear();
      for await (const page of records.pages(size, after)) yield page.map((stored) => ({ stored, isEarly: false }));
    },
  };
}
