import { expect, test } from 'vitest';
import { COSTLY, costlyRepository } from './repositories.js';
import { times } from './shapes.js';
import { readingsOf, sourceCase } from './sources.js';
import { templates } from './templates.js';

// A short, seeded run of the fuzzer. `npm run test:fuzz` runs it at length, and measures time and memory.

test('a damaged repository gives a result or a clean refusal, and its neighbour is read', async () => {
  const fellBack = [];
  for (const seed of times(200, Number)) {
    const { steps, result } = sourceCase(seed, 0.03);
    for (const run of Object.values(steps)) await expect(run(), `seed ${seed}`).resolves.not.toBeInstanceOf(Error);
    fellBack.push(result.seen.fallback !== undefined);
  }
  // Both are common, or the cases would test little.
  for (const one of [true, false]) expect(fellBack.filter((other) => other === one).length).toBeGreaterThan(40);
});

test('a damaged ApplicationSet is expanded or refused, and no cause quotes its secret', async () => {
  for (const seed of times(500, (at) => 1000 + at))
    await expect(templates.run(seed), `seed ${seed}`).resolves.toBeUndefined();
});

const ARE_CHEAP = ['names that double', 'unclosed comments in Jsonnet', 'value files with wildcards, in one directory'];

test.for(Object.keys(COSTLY))('%s: the source watches more and names the limit, unless it is read', async (name) => {
  const { result, steps } = readingsOf(costlyRepository(name, 3010, 3010));
  await steps.gate();
  await steps['gate, with full caches']();
  const fallback = { cause: expect.stringContaining('the limit'), whole: true };
  expect(result.seen.fallback).toEqual(ARE_CHEAP.includes(name) ? undefined : fallback);
});

test('a chain of 2,000 bases is within the limit', async () => {
  const { result, steps } = readingsOf(costlyRepository('a chain of bases', 1000, 0));
  await steps.gate();
  expect([result.seen.fallback, result.seen.paths]).toEqual([undefined, expect.arrayContaining(['apps/1999'])]);
});
