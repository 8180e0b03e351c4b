import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { playBundled } from './bundle.js';
import { play } from './history.js';
import { EXCEPTIONS } from './promises.js';
import { newShares } from './shares.js';

const SEEDS = 400;

describe('random histories', () => {
  it('keep every promise, and put each to the test often enough', async () => {
    const shares = newShares();
    const failures: string[] = [];
    await playBundled({ first: 0, count: SEEDS }, 1, ({ seed, tally, failure }) => {
      shares.add(tally);
      if (failure) failures.push(`seed ${seed}: ${failure}`);
    });
    console.log(shares.lines().join('\n'));
    expect(failures).toEqual([]);
    expect(shares.tooLow()).toEqual([]);
  });

  it.for([
    ['a change inside the annotation, then one outside it that Argo CD compares', 108075467],
    ['the same, where the old manifests look like a no-op', 108074421],
    ['a fix after a rollback from a commit that does not render', 108068189],
    ['a rollback, a dry run, and then a commit that renders as the bad one', 218332415],
  ] as const)('keep every promise in a rare one: %s', async ([, seed]) => {
    expect((await play(seed)).failure).toBeUndefined();
  });

  it('go the same way without the caches of the bundle', async () => {
    const bundled = [];
    await playBundled({ first: 0, count: 10 }, 1, ({ seed, tally }) => {
      bundled[seed] = tally;
    });
    for (let seed = 0; seed < 10; seed++) expect((await play(seed)).tally).toEqual(bundled[seed]);
  });

  it.for(Object.values(EXCEPTIONS))('excuse nothing that the manual does not state: %s', (words) => {
    const [, exceptions] = readFileSync(new URL('../../docs/guard.md', import.meta.url), 'utf8').split('## Exceptions');
    expect(exceptions.replace(/\s+/g, ' ')).toContain(words);
  });
});
