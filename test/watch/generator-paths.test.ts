import { expect, test } from 'vitest';
import { directorySelector, fileSelector } from '../../lib/watch/generators/match.js';

test.each([
  ['apps/*/config.json', 'apps/a/config.json', true, true],
  ['apps/*/config.json', 'apps/a/b/config.json', true, false],
  ['apps/**/config.json', 'apps/config.json', false, true],
  ['apps/**/config.json', 'apps/a/b/config.json', true, true],
  ['apps/**.json', 'apps/a/config.json', true, false],
  ['apps/{a,b}.json', 'apps/b.json', false, true],
  ['./apps/[!a].json', 'apps/b.json', true, true],
  ['apps', 'apps/a.json', true, false],
  ['apps', 'apps-old/a.json', false, false],
])('%s and the file %s: %s by default, %s with the new globbing', (pattern, path, legacy, modern) => {
  const items = [{ path: pattern }];
  expect([fileSelector(items, 'legacy')(path), fileSelector(items, 'new')(path)]).toEqual([legacy, modern]);
});

test('excluding a directory does not exclude those within it', () => {
  const items = [{ path: 'apps/old', exclude: true }, { path: '*' }, { path: 'apps/*' }, { path: 'apps/*/*' }];
  const dirs = ['', 'apps/new', 'apps/old', 'apps/old/dev', 'apps/.git/dev'];
  expect(dirs.filter(directorySelector(items))).toEqual(['apps/new', 'apps/old/dev']);
});
