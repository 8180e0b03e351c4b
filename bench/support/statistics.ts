export interface Timing {
  median: number;
  p95: number;
  worst: number;
  samples: number;
}

/** By nearest rank, so the answer is always a value that was measured. */
export function percentile(values: number[], percent: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.ceil((percent / 100) * values.length) - 1];
  if (value === undefined) throw new Error('There are no samples.');
  return value;
}

export function timingOf(values: number[]): Timing {
  const [median, p95, worst] = [percentile(values, 50), percentile(values, 95), percentile(values, 100)];
  return { median, p95, worst, samples: values.length };
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, at) => from + at);

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** One after another. */
export async function repeat<T>(count: number, work: (round: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < count) results.push(await work(results.length));
  return results;
}
