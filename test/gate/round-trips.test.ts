import { describe, expect, it } from 'vitest';
import { NOT_FOUND } from '../rig/github/http.js';
import { fleetOf, type Harness, REPO, startPipeline, watching } from './harness.js';

const vendored = Object.fromEntries(Array.from({ length: 1200 }, (_, index) => [`apps/vendor/${index}`, 'x']));
const TREES = {
  small: {},
  large: { files: vendored },
  cut: { files: vendored, github: { treeLimits: { entries: 1000 } } },
};
const CHANGE = { 'apps/app-1/deep/down/cm.yaml': 'new', 'apps/app-2/cm.yaml': 'new' };
const start = (tree: keyof typeof TREES) => startPipeline(fleetOf(4, watching('.')), TREES[tree]);

/** Plan's longest chain of calls in which each was made after the one before was answered. */
async function roundTrips(pipeline: Harness, payload: object): Promise<number> {
  const { fetch } = globalThis;
  let [underWay, depth] = [[], 0];
  // Answers are given a wave at a time, so the count does not depend on which comes first.
  globalThis.fetch = async (...request) => {
    const wave = underWay;
    if (wave.length === 0) depth++;
    const answer = fetch(...request).then(async (response) => {
      await response.clone().arrayBuffer();
      return response;
    });
    wave.push(answer);
    await answer;
    await Promise.all(wave);
    if (underWay === wave) underWay = [];
    return answer;
  };
  try {
    pipeline.forgetCalls();
    await pipeline.deliver(payload);
    await pipeline.handlers.pushes(pipeline.broker.take(({ queue }) => queue === 'pushes', 10));
  } finally {
    globalThis.fetch = fetch;
  }
  await pipeline.drain(0);
  return depth;
}

describe('the round trips to GitHub that a push waits for', () => {
  it.each(['small', 'large', 'cut'] as const)('are one in a %s tree, warm or cold', async (tree) => {
    const pipeline = await start(tree);
    const counts = [];
    for (const prepare of [() => {}, () => {}, pipeline.coldStart, () => {}]) {
      prepare();
      const text = `${counts.length}`;
      counts.push(
        await roundTrips(pipeline, pipeline.push({ 'apps/app-1/a/cm.yaml': text, 'apps/app-2/cm.yaml': text })),
      );
      expect(pipeline.patched().sort()).toEqual(['app-1', 'app-2']);
    }
    expect(counts).toEqual([1, 1, 1, 1]);
  });

  it('are two if the payload lists no files', async () => {
    const pipeline = await start('small');
    expect(await roundTrips(pipeline, { ...pipeline.push(CHANGE), commits: [] })).toBe(2);
  });

  it('are then one more for each level of a cut tree, however many directories changed', async () => {
    const pipeline = await start('cut');
    pipeline.coldStart();
    const changes = Object.fromEntries(Object.keys(fleetOf(4)).map((name) => [`apps/${name}/cm.yaml`, 'new']));
    expect(await roundTrips(pipeline, { ...pipeline.push(changes), commits: [] })).toBe(4);
    expect(pipeline.patched()).toHaveLength(4);
    expect(pipeline.calls.github.filter(({ path }) => path.includes('recursive'))).toEqual([]);
  });
});

describe('what is fetched on the word of a delivery', () => {
  const isGuess = ({ path }) => path.includes('%3A');

  it.each([
    ['not found', () => NOT_FOUND],
    ['refused', () => ({ status: 422 })],
    ['answered with another directory', (old) => ({ status: 200, body: old })],
  ])('changes nothing if a path is %s', async (_, answer) => {
    const pipeline = await start('cut');
    const old = await (await fetch(`${pipeline.github.apiUrl}/repos/${REPO}/git/trees/main%3Aapps`)).text();
    pipeline.github.intercept((request) => (isGuess(request) ? answer(old) : undefined));
    await roundTrips(pipeline, pipeline.push(CHANGE));
    expect(pipeline.calls.github.some(isGuess)).toBe(true);
    expect(pipeline.patched().sort()).toEqual(['app-1', 'app-2']);
  });

  it('is not asked for by path where that never works', async () => {
    const pipeline = await start('cut');
    pipeline.github.intercept((request) => (isGuess(request) ? NOT_FOUND : undefined));
    for (let push = 0; push < 8; push++)
      await roundTrips(pipeline, pipeline.push({ 'apps/app-1/cm.yaml': `${push}`, 'apps/app-2/cm.yaml': `${push}` }));
    expect([pipeline.patched().length, pipeline.calls.github.filter(isGuess)]).toEqual([2, []]);
  });

  it('permits nothing while the ref is not there', async () => {
    const pipeline = await start('small');
    const payload = pipeline.push(CHANGE);
    pipeline.repository.reset('main', pipeline.first);
    await pipeline.deliver(payload);
    await pipeline.drain();
    expect(pipeline.patched()).toEqual([]);
  });

  it('is asked for again if GitHub did not have it yet', async () => {
    const pipeline = await start('small');
    const payload = pipeline.push(CHANGE);
    let misses = 3;
    pipeline.github.intercept(({ path }) => (path.includes(payload.after) && misses-- > 0 ? NOT_FOUND : undefined));
    await roundTrips(pipeline, payload);
    expect(pipeline.patched().sort()).toEqual(['app-1', 'app-2']);
  });
});
