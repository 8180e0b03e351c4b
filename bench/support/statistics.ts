export interface Timing {
  median: number;
  p95: number;
  samples: number;
}

/** By nearest rank, so the answer is always a value that was measured. */
export function percentile(values: number[], percent: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.ceil((percent / 100) * values.length) - 1];
  if (value === undefined) throw new Error('There are no samples.');
  return value;
}

export function timingOf(values: number[]): Timing {
  return { median: percentile(values, 50), p95: percentile(values, 95), samples: values.length };
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, at) => from + at);

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
