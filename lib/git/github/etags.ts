// Remembers GitHub's answers with their ETags, since a 304 costs nothing of the hourly limit.

import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { BODY_BYTES } from '../../common/limits.js';
import type { Key, Table } from '../../common/ports.js';

/** What was read from an answer, to be used again when GitHub says that it has not changed. */
export interface Tagged {
  etag: string;
  value: unknown;
}

export interface ETags {
  get(repo: string, url: string): Promise<Tagged | undefined>;
  set(repo: string, url: string, tagged: Tagged): void;
}

const MEMORY_BYTES = 16 * 1024 * 1024;
const KEPT_SECONDS = 7 * 24 * 3600;

/** Only a saving: the table's faults are ignored, and nobody waits for a write to it. */
export function etags(table: Table | undefined): ETags {
  // Kept as text, so that no caller can change what the next one gets.
  const memory = new LRUCache<string, string>({ maxSize: MEMORY_BYTES, sizeCalculation: (text) => text.length });

  function keyOf(repo: string, url: string): Key {
    return { partition: `etag#${repo}`, sort: createHash('sha256').update(url).digest('hex') };
  }

  return {
    async get(repo, url) {
      try {
        const body = memory.get(url) ?? (await table?.get(keyOf(repo, url)))?.body;
        if (!body) return undefined;
        const { v, etag, value } = JSON.parse(body) as Partial<Tagged> & { v?: unknown };
        if (v !== 1 || typeof etag !== 'string' || value === undefined) return undefined;
        if (!memory.has(url)) memory.set(url, body);
        return { etag, value };
      } catch {
        return undefined;
      }
    },

    set(repo, url, { etag, value }) {
      const body = JSON.stringify({ v: 1, etag, value });
      if (memory.get(url) === body) return;
      memory.set(url, body);
      if (Buffer.byteLength(body) > BODY_BYTES) return;
      const expiresAt = Math.floor(Date.now() / 1000) + KEPT_SECONDS;
      table?.put({ ...keyOf(repo, url), version: 1, body, expiresAt }).catch(() => undefined);
    },
  };
}
