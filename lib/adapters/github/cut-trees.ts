import { LRUCache } from 'lru-cache';
import type { GitHost, Key, Table } from '../../core/ports.js';

/** After this it is tried again, in case the repository has shrunk. */
const KEPT_SECONDS = 7 * 24 * 3600;

/** Only a saving: the table is read once for a repository, its faults are ignored, and nobody waits for a write. */
export function cutTrees(table: Table): NonNullable<GitHost['cutTrees']> {
  const keyOf = (repo: string): Key => ({ partition: 'github-cut', sort: repo });
  const expiries = new LRUCache<string, Promise<number>>({
    max: 1000,
    memoMethod: async (repo) => {
      try {
        const { v, until } = JSON.parse((await table.get(keyOf(repo)))?.body ?? '{}') as Record<string, unknown>;
        return v === 1 && typeof until === 'number' ? until : 0;
      } catch {
        return 0;
      }
    },
  });
  return {
    has: async (repo) => Date.now() < (await expiries.memo(repo)),
    add(repo) {
      const until = Date.now() + KEPT_SECONDS * 1000;
      const body = JSON.stringify({ v: 1, until });
      table.put({ ...keyOf(repo), version: 1, body, expiresAt: Math.ceil(until / 1000) }).catch(() => undefined);
    },
  };
}
