// How much a run has proved: in what share of its histories each promise was put to the test.

import { EXCEPTIONS, PROMISES, type Tally } from './promises.js';

/** In percent, far enough under the true shares for a run of 400 histories. A change that lowers one makes the model prove less. */
const LEAST_SHARES: Record<keyof typeof PROMISES, number> = {
  unrelated: 18,
  drift: 48,
  keeps: 7,
  noop: 7,
  waits: 6,
  arrives: 94,
  rollback: 3,
  untouched: 83,
  held: 20,
  staged: 11,
  halts: 3,
  outage: 3,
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
