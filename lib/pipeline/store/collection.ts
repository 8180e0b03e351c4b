import type { z } from 'zod';
import { UnavailableError } from '../../core/errors.js';
import type { Item, Query, Table } from '../../core/ports.js';
import { isPlainObject } from '../../core/util/plain-object.js';

/** An item as it was read. Writing with its `version` succeeds only if nobody has written since. */
export interface Stored<T> {
  id: string;
  version: number;
  /** Absent if there is no item, or it cannot be read. */
  value?: T;
  /** A later release wrote it. It must be left alone, so that going back a release loses nothing. */
  newer?: true;
}

export interface Collection<T> {
  get(id: string): Promise<Stored<T>>;
  getMany(ids: string[]): Promise<Stored<T>[]>;
  /** With `prefix`, those whose ids start with it. */
  all(prefix?: string): Promise<Stored<T>[]>;
  /** As `all`, for what may not fit into memory: in the order of their ids, and with no empty page. */
  pages(size?: number, after?: string): AsyncIterable<Stored<T>[]>;
  /** The stored item, or undefined if someone else wrote first. */
  replace(read: Stored<T>, value: T, expiresAt?: number): Promise<Stored<T> | undefined>;
  /** As `replace`, but writes nothing if the item says the same already. */
  save(read: Stored<T>, value: T): Promise<Stored<T> | undefined>;
  /** Reads, changes and writes until nobody is in between. `change` gives back its argument to write nothing. */
  update(id: string, change: (value: T | undefined) => T | undefined, read?: Stored<T>): Promise<Stored<T>>;
  /** False if someone else wrote first, or a later release did. */
  remove(read: Stored<T>): Promise<boolean>;
}

export const PAGE_SIZE = 1000;
const FORMAT_VERSION = 1;
const UPDATE_ATTEMPTS = 10;

/** Whether two values would be stored alike: the order of fields and absent fields do not count. */
export function isSameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, at) => isSameValue(item, b[at]));
  return (
    isPlainObject(a) && isPlainObject(b) && Object.keys({ ...a, ...b }).every((key) => isSameValue(a[key], b[key]))
  );
}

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
