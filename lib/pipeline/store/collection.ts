import type { z } from 'zod';
import { UnavailableError } from '../../core/errors.js';
import type { Item, Table } from '../../core/ports.js';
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
  all(): Promise<Stored<T>[]>;
  /** The stored item, or undefined if someone else wrote first. */
  replace(read: Stored<T>, value: T, expiresAt?: number): Promise<Stored<T> | undefined>;
  /** Reads, changes and writes until nobody is in between. `change` gives back its argument to write nothing. */
  update(id: string, change: (value: T | undefined) => T | undefined, read?: Stored<T>): Promise<Stored<T>>;
  remove(id: string): Promise<void>;
}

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
  encode(value: T, expiresAt?: number): Promise<string> | string;
  decode(item: Item): Promise<Pick<Stored<T>, 'value' | 'newer'>> | Pick<Stored<T>, 'value' | 'newer'>;
  /** Called once an item has been replaced or removed. */
  discard?(item: Item): Promise<void>;
}

export function jsonCodec<T>(schema: z.ZodType<T>): Codec<T> {
  return { encode: (value) => JSON.stringify(value), decode: ({ body }) => decodeBody(body, schema) };
}

/** One partition of the table, holding values of one shape. */
export function collection<T>(table: Table, partition: string, codec: Codec<T>): Collection<T> {
  const decode = async (id: string, item: Item | undefined): Promise<Stored<T>> =>
    item ? { id, version: item.version, ...(await codec.decode(item)) } : { id, version: 0 };
  const previous = (id: string): Promise<Item | undefined> | undefined =>
    codec.discard && table.get({ partition, sort: id });

  const self: Collection<T> = {
    get: async (id) => decode(id, await table.get({ partition, sort: id })),
    async getMany(ids) {
      const items = await table.getMany(ids.map((sort) => ({ partition, sort })));
      return Promise.all(ids.map((id, index) => decode(id, items[index])));
    },
    all: async () => Promise.all((await table.query(partition)).map((item) => decode(item.sort, item))),
    async replace({ id, version, newer }, value, expiresAt) {
      if (newer) throw new UnavailableError(`the item ${partition}/${id} is from a later release; upgrade pathgate`);
      const old = version > 0 ? await previous(id) : undefined;
      const item = { partition, sort: id, version: version + 1, body: await codec.encode(value, expiresAt), expiresAt };
      if (!(await table.put(item, version))) return undefined;
      if (old && old.body !== item.body) await codec.discard?.(old);
      return { id, version: item.version, value };
    },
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
    async remove(id) {
      const old = await previous(id);
      await table.delete({ partition, sort: id });
      if (old) await codec.discard?.(old);
    },
  };
  return self;
}
