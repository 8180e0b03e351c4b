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
