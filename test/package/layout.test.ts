import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../rig/lambda-template.js';

const LIB = join(ROOT, 'lib');

/** Each may import only those in earlier rows. */
const ORDER = [
  ['common'],
  ['git'],
  ['argocd'],
  ['drift'],
  ['watch'],
  ['gate'],
  ['hosts'],
  ['analysis'],
  ['cli', 'cdk'],
  ['index.ts'],
];

const folderOf = (file: string): string => file.split('/')[0];
const rankOf = (file: string): number => ORDER.findIndex((row) => row.includes(folderOf(file)));

test("imports between lib's folders point one way", () => {
  expect(readdirSync(LIB).sort()).toEqual(ORDER.flat().sort());
  const imports = readdirSync(LIB, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) =>
      [...readFileSync(join(LIB, file), 'utf8').matchAll(/(?:from |import[ (])'(\.[^']*)'/g)].map(([, path]) => [
        file,
        join(dirname(file), path),
      ]),
    )
    .filter(([from, to]) => folderOf(from) !== folderOf(to));
  expect(imports.length).toBeGreaterThan(500);
  expect(imports.filter(([from, to]) => rankOf(to) < 0 || rankOf(to) >= rankOf(from))).toEqual([]);
});
