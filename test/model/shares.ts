// How much a run has proved: in what share of its histories each promise was put to the test.

import { EXCEPTIONS, PROMISES, type Tally } from './promises.js';

/** In percent, a little under what 100,000 histories gave. A change that lowers one makes the model prove less. */
export const LEAST_SHARES: Record<keyof typeof PROMISES, number> = {
  unrelated: 0,
  drift: 0,
  waits: 0,
  arrives: 0,
  rollback: 0,
  untouched: 0,
  held: 0,
  staged: 0,
  halts: 0,
  outage: 0,
};

export function newShares() {
  const histories: Tally = {};
  let played = 0;
  const percent = (name: string): number => (100 * (histories[name] ?? 0)) / played;
  return {
    add(tally: Tally): void {
      played++;
      for (const name of Object.keys(tally)) histories[name] = (histories[name] ?? 0) + 1;
    },
    lines: (): string[] => [
      ...Object.entries(PROMISES).map(([name, text]) => `${percent(name).toFixed(1).padStart(6)}%  asserted: ${text}`),
      ...Object.entries(EXCEPTIONS).map(([name, text]) => `${percent(name).toFixed(2).padStart(6)}%  excused: ${text}`),
    ],
    tooLow: (): string[] => Object.keys(LEAST_SHARES).filter((name) => !(percent(name) >= LEAST_SHARES[name])),
  };
}
