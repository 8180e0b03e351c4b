import { describe, expect, test } from 'vitest';
import { manifest } from '../../analysis/doctor/support.js';
import { seededRandom } from '../../model/random.js';
import { AWKWARD, editAtRandom } from '../../watch/auto/awkward.js';
import { judge } from '../../watch/auto/support.js';
import { inRoot, render } from './render.js';

// PATHGATE_TEST_SEEDS=300 tries more.
const SEEDS = [...Array(Number(process.env.PATHGATE_TEST_SEEDS ?? 8)).keys()];
const EDITS = 40;
/** The tool runs after this many harmless edits. */
const AT_ONCE = 5;

describe.for(Object.entries(AWKWARD))('with real %s', ([, { files: first, source, command }]) => {
  test('an edit that pathgate calls harmless never changes the output', async () => {
    const output = (files) => render(files, inRoot(command)).catch((error) => error.stderr);
    const before = await render(first, inRoot(command));
    const tally = { harmless: 0, caught: 0 };
    for (const seed of SEEDS) {
      const random = seededRandom(seed);
      let files = first;
      let counted: object | undefined;
      for (let edits = 0; edits < EDITS; edits++) {
        const path = random.pick(Object.keys(files));
        const change = { [path]: editAtRandom(random, files[path]) };
        if ((await judge(files, manifest({ paths: null, source }), change)).affected) {
          counted = { ...files, ...change };
          continue;
        }
        files = { ...files, ...change };
        if (++tally.harmless % AT_ONCE === 0) expect(await output(files), `seed ${seed}, edit ${edits}`).toBe(before);
      }
      expect(await output(files), `seed ${seed}`).toBe(before);
      if ((await output(counted)) !== before) tally.caught++;
    }
    // Both kinds of edit are common, or this would prove nothing.
    expect(tally.harmless).toBeGreaterThan(SEEDS.length * 5);
    expect(tally.caught).toBeGreaterThan(SEEDS.length / 4);
  });
});

test('a replacement can copy a comment into the output, so there it counts', async () => {
  const resources = (comment) =>
    `kind: A\nmetadata: {name: a}\nspec:\n  x: 1${comment}\n---\nkind: B\nmetadata: {name: b}\ndata: {text: 'inner: {}'}\n`;
  const replacement =
    '{source: {name: a, fieldPath: spec}, targets: [{select: {name: b}, fieldPaths: [data.text.inner]}]}';
  const files = {
    'apps/cart/kustomization.yaml': `resources: [a.yaml]\nreplacements: [${replacement}]\n`,
    'apps/cart/a.yaml': resources(''),
  };
  const change = { 'apps/cart/a.yaml': resources(' # why') };
  expect(await render({ ...files, ...change }, inRoot('kustomize build apps/cart'))).toContain('# why');
  expect((await judge(files, manifest({ paths: null }), change)).affected).toBe(true);
});
