import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../rig/lambda-template.js';

const LIB = join(ROOT, 'lib');
const IMPORTS = readdirSync(LIB, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    [...readFileSync(join(LIB, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']*)\.js'/g)].map(([, path]) => [
      file,
      `${join(dirname(file), path)}.ts`,
    ]),
  );

const MAY_IMPORT = {
  core: [],
  adapters: ['core'],
  doctor: ['core'],
  pipeline: ['core'],
  services: ['core', 'adapters', 'doctor', 'pipeline'],
  cli: ['core', 'adapters', 'doctor', 'pipeline', 'services'],
  cdk: ['core', 'adapters'],
  'index.ts': ['core', 'cdk'],
};

/** The guard's files stand beside the pipeline's folders. The next test keeps them out of cycles with those. */
const layerOf = (file: string): string => file.split('/')[0].replace('gate', 'pipeline');

test('imports point one way', () => {
  const wrong = IMPORTS.filter((pair) => {
    const [from, to] = pair.map(layerOf);
    return from !== to && !MAY_IMPORT[from].includes(to);
  });
  expect(IMPORTS.length).toBeGreaterThan(500);
  expect(wrong).toEqual([]);
});

test('no folders import each other, also by way of others', () => {
  let left = IMPORTS.map((pair) => pair.map((file) => file.split('/').slice(0, 2).join('/'))).filter(
    ([a, b]) => a !== b,
  );
  // Whatever imports nothing is in no cycle.
  for (let before = 0; before !== left.length; ) {
    before = left.length;
    const importers = new Set(left.map(([from]) => from));
    left = left.filter(([, to]) => importers.has(to));
  }
  expect([...new Set(left.map((pair) => pair.join(' -> ')))]).toEqual([]);
});
