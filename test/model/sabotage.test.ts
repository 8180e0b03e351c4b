// A checker that cannot fail proves nothing.

import { expect, it } from 'vitest';
import { playBundled } from './bundle.js';
import { PROMISES } from './promises.js';

/** The search ends at the first history that shows it. */
const SEARCHED = 3000;

it.for(Object.entries(PROMISES))(
  'notices a sabotage of the promise %s',
  { timeout: 600_000 },
  async ([sabotage, text]) => {
    const failures = [];
    await playBundled({ first: 0, count: SEARCHED, sabotage }, 1, ({ failure }) => failures.push(failure));
    expect(failures.at(-1)).toContain(text);
  },
);
