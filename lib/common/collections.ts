// Helpers for lists, sorted texts and caches.

interface Cache<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

export function memoize<Key, Value>(cache: Cache<Key, Value>, key: Key, compute: () => Value): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const value = compute();
  cache.set(key, value);
  return value;
}

/** Gives the value if it is younger than `maxAgeMs`, and loads it otherwise. */
export type Cached<T> = (maxAgeMs: number) => Promise<T>;

/** Callers share a load that is under way. A failed load is not kept, and leaves the last good value in place. */
export function cached<T>(load: () => Promise<T>, clock: { now(): number } = Date): Cached<T> {
  let last: { value: T; at: number } | undefined;
  let loading: Promise<T> | undefined;

  async function reload(): Promise<T> {
    const at = clock.now();
    const value = await load();
    last = { value, at };
    return value;
  }

  return async (maxAgeMs) => {
    if (last && clock.now() - last.at < maxAgeMs) return last.value;
    loading ??= reload().finally(() => {
      loading = undefined;
    });
    return loading;
  };
}

export function chunked<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** All the items, with another `size` of them first each minute. So none is always left out by work that stops early. */
export function inTurns<T>(items: T[], size: number, now: number): T[] {
  const start = (Math.floor(now / 60_000) % Math.ceil(items.length / size)) * size;
  return [...items.slice(start), ...items.slice(0, start)];
}

/** The first index from which `holds` is true to the end, or the length if it is true nowhere. */
export function firstWhere<T>(sorted: readonly T[], holds: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(sorted[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Where the texts that start with `prefix` are, as `slice` takes it. */
export function rangeOf(sorted: readonly string[], prefix: string): [start: number, end: number] {
  return [
    firstWhere(sorted, (text) => text >= prefix),
    firstWhere(sorted, (text) => text > prefix && !text.startsWith(prefix)),
  ];
}

export function startingWith(sorted: string[], prefix: string): string[] {
  return prefix === '' ? sorted : sorted.slice(...rangeOf(sorted, prefix));
}

export function commonPrefix(sorted: readonly string[]): string {
  const [first = '', last = ''] = [sorted[0], sorted.at(-1)];
  let length = 0;
  while (length < first.length && first[length] === last[length]) length++;
  return first.slice(0, length);
}

/** First in, first out, in constant time. `Array.shift` copies the array once it is large. */
export class Line<T> {
  #arrivals: T[] = [];
  /** Reversed: the next to leave is last. */
  #departures: T[] = [];

  get length(): number {
    return this.#arrivals.length + this.#departures.length;
  }

  push(item: T): void {
    this.#arrivals.push(item);
  }

  shift(): T | undefined {
    if (this.#departures.length === 0) {
      this.#departures = this.#arrivals.reverse();
      this.#arrivals = [];
    }
    return this.#departures.pop();
  }
}
