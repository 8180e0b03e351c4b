// Typed values in the table, written under optimistic locking.

import { randomUUID } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { UnavailableError } from '../../common/errors.js';
import type { Collection, Item, Key, Query, Stored, Table } from '../../common/ports.js';
import { isSameValue } from '../../common/values.js';

export const PAGE_SIZE = 1000;
const FORMAT_VERSION = 1;
const UPDATE_ATTEMPTS = 10;

export function decodeBody<T>(body: string, schema: z.ZodType<T>): Pick<Stored<T>, 'value' | 'newer'> {
  try {
    const raw: { v?: unknown } = JSON.parse(body);
    if (typeof raw.v === 'number' && raw.v > FORMAT_VERSION) return { newer: true };
    return { value: schema.safeParse(raw).data };
  } catch {
    return {};
  }
}

/** How values become item bodies. */
export interface Codec<T> {
  /** The fields that this release knows. */
  fields: string[];
  encode(value: T, expiresAt?: number): Promise<string> | string;
  decode(item: Item): Promise<Pick<Stored<T>, 'value' | 'newer'>> | Pick<Stored<T>, 'value' | 'newer'>;
  /** Called for a body that is not in the table any more, or never got there. */
  discard?(body: string): Promise<void>;
}

export type Schema<T> = z.ZodType<T> & { shape: object };

export function jsonCodec<T>(schema: Schema<T>): Codec<T> {
  const decode: Codec<T>['decode'] = ({ body }) => decodeBody(body, schema);
  return { fields: Object.keys(schema.shape), encode: (value) => JSON.stringify(value), decode };
}

/** One partition of the table, holding values of one shape. */
export function collection<T extends object>(table: Table, partition: string, codec: Codec<T>): Collection<T> {
  const decode = async (id: string, item: Item | undefined): Promise<Stored<T>> =>
    item ? { id, version: item.version, ...(await codec.decode(item)) } : { id, version: 0 };
  const query = async (asked: Query): Promise<Stored<T>[]> =>
    Promise.all((await table.query(partition, asked)).map((item) => decode(item.sort, item)));
  const bodyOf = async (id: string): Promise<string | undefined> => (await table.get({ partition, sort: id }))?.body;

  /** A value that was built afresh keeps what a later release added to the one before it. */
  function withAddedFields({ value: before }: Stored<T>, value: T): T {
    const added = Object.entries(before ?? {}).filter(([field]) => !codec.fields.includes(field));
    return added.length > 0 ? { ...Object.fromEntries(added), ...value } : value;
  }

  async function put(item: Item, expected: number): Promise<boolean> {
    if (!codec.discard) return table.put(item, expected);
    let written = false;
    try {
      const old = expected > 0 ? await bodyOf(item.sort) : undefined;
      written = await table.put(item, expected);
      if (written && old) await codec.discard(old);
      return written;
    } finally {
      // After an error the write may have happened all the same.
      if (!written && (await bodyOf(item.sort)) !== item.body) await codec.discard(item.body);
    }
  }

  const self: Collection<T> = {
    get: async (id) => decode(id, await table.get({ partition, sort: id })),
    async getMany(ids) {
      const items = await table.getMany(ids.map((sort) => ({ partition, sort })));
      return Promise.all(ids.map((id, index) => decode(id, items[index])));
    },
    all: (prefix) => query({ prefix }),
    async *pages(limit = PAGE_SIZE, from = undefined) {
      for (let after = from; ; ) {
        const page = await query({ limit, after });
        if (page.length > 0) yield page;
        if (page.length < limit) return;
        after = page.at(-1)?.id;
      }
    },
    async replace(read, given, expiresAt) {
      const { id, version, newer } = read;
      if (newer) throw laterRelease(`${partition}/${id}`);
      const value = withAddedFields(read, given);
      const item = { partition, sort: id, version: version + 1, body: await codec.encode(value, expiresAt), expiresAt };
      return (await put(item, version)) ? { id, version: item.version, value } : undefined;
    },
    save: async (read, value) =>
      read.value === value || isSameValue(read.value, withAddedFields(read, value)) ? read : self.replace(read, value),
    async update(id, change, read) {
      for (let attempt = 0; attempt < UPDATE_ATTEMPTS; attempt++) {
        const stored = (attempt === 0 && read) || (await self.get(id));
        const value = change(stored.value);
        if (value === undefined || value === stored.value) return stored;
        const written = await self.replace(stored, value);
        if (written) return written;
      }
      throw new UnavailableError(`the item ${partition}/${id} keeps changing`);
    },
    async remove({ id, version, newer }) {
      if (newer) return false;
      const old = codec.discard && (await bodyOf(id));
      const removed = await table.delete({ partition, sort: id }, version);
      if (removed && old) await codec.discard?.(old);
      return removed;
    },
  };
  return self;
}

export function laterRelease(item: string): UnavailableError {
  return new UnavailableError(`the item ${item} is from a later release; upgrade pathgate`);
}

export function valuesOf<T>(items: Stored<T>[]): T[] {
  return items.flatMap(({ value }) => (value === undefined ? [] : [value]));
}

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

/**
 * For values that grow with the fleet. They are compressed, and past a small size kept in parts under a short manifest,
 * so that a reader who has the value already pays for the manifest alone.
 */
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
