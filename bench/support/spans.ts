import { now } from './clock.js';

/** When a server had requests open. Times are those of `now`. */
export interface Spans {
  during<T>(work: () => Promise<T>): Promise<T>;
  openAt(time: number): number;
  /** When each began that began after this. */
  beganAfter(time: number): number[];
}

export function spans(): Spans {
  const all: { from: number; until: number }[] = [];
  return {
    during(work) {
      const span = { from: now(), until: Number.POSITIVE_INFINITY };
      all.push(span);
      return work().finally(() => {
        span.until = now();
      });
    },
    openAt: (time) => all.filter(({ from, until }) => from <= time && time < until).length,
    beganAfter: (time) => all.flatMap(({ from }) => (from > time ? from : [])),
  };
}
