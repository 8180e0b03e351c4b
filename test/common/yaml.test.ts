import { expect, test } from 'vitest';
import { loadDocuments } from '../../lib/common/yaml.js';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).join('');
const LONG = `a: &a ${'x'.repeat(100_000)}\n`;

test.for([
  [
    'lists that multiply',
    `k0: &k0 [x]\n${times(10, (at) => `k${at + 1}: &k${at + 1} [${times(9, () => `*k${at},`)}]\n`)}`,
  ],
  ['a long text, named often', `${LONG}b: [${times(1000, () => '*a,')}]`],
  ['a long text in many keys', `${LONG}b:\n${times(1000, () => '- ? [*a]\n  : 1\n')}`],
  ['a large map, merged often', `a: &a {${times(1000, (at) => `k${at}: 1,`)}}\nb: [${times(1000, () => '{<<: *a},')}]`],
  ['a list that holds itself', 'a: &a [*a, *a]'],
  ['a map that holds itself', '&a {b: {c: *a}}'],
  ['deep brackets', '['.repeat(100_000)],
  [
    'aliases that add depth',
    `k0: &k0 x\n${times(9, (at) => `k${at + 1}: &k${at + 1} ${'['.repeat(30)}*k${at}${']'.repeat(30)}\n`)}`,
  ],
])('YAML is refused for %s', ([, text]) => {
  expect(loadDocuments(text)).toMatchObject({ isPastLimit: true, reason: expect.stringContaining('limit') });
});

test('a fleet that shares one anchor is read whole', () => {
  const shared = `shared: &shared\n${times(30, (at) => `  key${at}: a value of usual length\n`)}`;
  const [{ apps }] = loadDocuments(
    `${shared}apps:\n${times(5000, (at) => `- <<: *shared\n  name: application-${at}\n  path: apps/${at}\n`)}`,
  );
  expect([apps.length, apps[4999].key29]).toEqual([5000, 'a value of usual length']);
});

test.for([
  '*hunter2',
  '!hunter2',
  '!hunter2!x y',
  '!hunter2{ x',
  '!%hunter2',
  '!!int hunter2',
  '"hunter2',
  '!<hunter2"> x',
])('a fault does not quote the password %s', (password) => {
  const { line, reason } = loadDocuments(`user: a\npassword: ${password}\n`);
  expect([line, reason]).toEqual([2, expect.not.stringContaining('hunter2')]);
});
