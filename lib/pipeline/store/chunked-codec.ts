import { randomUUID } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { UnavailableError } from '../../core/errors.js';
import type { Key, Table } from '../../core/ports.js';
import { type Codec, decodeBody, type Schema } from './collection.js';

// Values that grow with the fleet. They are compressed, and past a small size kept in parts under a short manifest,
// so that a reader who has the value already pays for the manifest alone.

const INLINE_CHARACTERS = 3000;
const PART_CHARACTERS = 300_000;

const manifestSchema = z.object({
  v: z.literal(1),
  gzip: z.string().optional(),
  parts: z.object({ id: z.string(), count: z.number() }).optional(),
});
type Manifest = z.infer<typeof manifestSchema>;

function partKeys({ parts }: Manifest): Key[] {
  return Array.from({ length: parts?.count ?? 0 }, (_, index) => ({
    partition: `part#${parts?.id}`,
    sort: `${index}`,
  }));
}

export function chunkedCodec<T extends object>(table: Table, schema: Schema<T>): Codec<T> {
  /** By id, the last value alone: one can take tens of megabytes. */
  const decoded = new LRUCache<string, { body: string; value: T }>({ max: 200 });
  const codec: Codec<T> = {
    fields: Object.keys(schema.shape),

    async encode(value, expiresAt) {
      const gzip = gzipSync(JSON.stringify(value)).toString('base64');
      if (gzip.length <= INLINE_CHARACTERS) return JSON.stringify({ v: 1, gzip } satisfies Manifest);
      const manifest: Manifest = { v: 1, parts: { id: randomUUID(), count: Math.ceil(gzip.length / PART_CHARACTERS) } };
      const part = (index: number): string => gzip.slice(index * PART_CHARACTERS, (index + 1) * PART_CHARACTERS);
      const puts = partKeys(manifest).map((key, index) =>
        table.put({ ...key, version: 1, body: part(index), expiresAt }),
      );
      const failed = (await Promise.allSettled(puts)).find((put) => put.status === 'rejected');
      if (!failed) return JSON.stringify(manifest);
      await codec.discard?.(JSON.stringify(manifest));
      throw failed.reason;
    },

    async decode({ partition, sort, body }) {
      const known = decoded.get(sort);
      if (known?.body === body) return { value: known.value };
      const { value: manifest, newer } = decodeBody(body, manifestSchema);
      if (!manifest) return { newer };
      const parts = manifest.parts ? await table.getMany(partKeys(manifest)) : [];
      if (parts.includes(undefined)) {
        // Under an unchanged manifest the parts are gone for good, and the value is as good as absent.
        if ((await table.get({ partition, sort }))?.body === body) return {};
        throw new UnavailableError(`the item ${partition}/${sort} was replaced while it was being read`);
      }
      const result = decodeBody(unzip(manifest.gzip ?? parts.map((part) => part?.body).join('')), schema);
      if (result.value) decoded.set(sort, { body, value: result.value });
      return result;
    },

    async discard(body) {
      const { value: manifest } = decodeBody(body, manifestSchema);
      await Promise.all((manifest ? partKeys(manifest) : []).map((key) => table.delete(key)));
    },
  };
  return codec;
}

function unzip(base64: string): string {
  try {
    return gunzipSync(Buffer.from(base64, 'base64')).toString('utf8');
  } catch {
    return '';
  }
}
