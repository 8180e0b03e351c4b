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
