import { describe, expect, it } from 'vitest';
import { playHistory } from './history.js';
import type { Sabotage } from './world.js';

// The rarest of these shows in about one history of 100, and the search ends at the first.
const SEARCHED = 1000;

describe('random histories', { timeout: 600_000 }, () => {
  const withoutRefresh = (patch) => {
    delete patch.metadata?.annotations?.['argocd.argoproj.io/refresh'];
    return patch;
  };
  const sabotages: [string, Sabotage, RegExp][] = [
    [
      'a pin does not move syncResult',
      { patch: ({ status, ...rest }) => (rest.spec ? rest : { status, ...rest }) },
      /^P2/,
    ],
    ['a pin asks for no hard refresh', { patch: (patch) => (patch.spec ? withoutRefresh(patch) : patch) }, /^P3/],
    [
      'an operation keeps the last one’s state',
      { patch: ({ status, ...rest }) => (rest.operation ? rest : { status, ...rest }) },
      /^whole/,
    ],
    ['writes have no precondition', { ignoresResourceVersion: true }, /^P5/],
    ['there is no sweep', { neverSweepsAgain: true }, /^P3/],
    ['the sweep prunes after a partial pass', { endsListsEarly: true }, /^(P[1-4]|settles)/],
    ['a stale head is believed', { lagMs: 200_000 }, /^P4/],
    ['rollouts are not read', { ignoresRollouts: true }, /^stages/],
    ['holds are not read', { ignoresHolds: true }, /^P6/],
    ['a hold lets a write through that has begun', { skipsFence: true }, /^P6/],
    ['on-drift is not read', { ignoresOnDrift: true }, /^on-drift/],
  ];

  it.for(sabotages)('break a promise when %s', async ([, sabotage, promise]) => {
    let broken = '';
    for (let seed = 0; seed < SEARCHED && !promise.test(broken); seed++) {
      broken = await playHistory(seed, sabotage).then(
        () => '',
        (error) => error.message,
      );
    }
    expect(broken).toMatch(promise);
  });
});
