import { join } from 'node:path';
import { expect, test } from 'vitest';
import { callPathgate } from '../cases/in-process.js';
import { pushPayload } from '../rig/deliveries.js';
import { folderWith } from './files/scratch.js';
import { directories, inFile, listOf, outcomes, shops, twoCommits } from './support.js';

test('replay plays generated Applications, and says what it cannot play', async () => {
  const files = { 'apps/cart/a.yaml': 'a: 1', 'apps/mail/a.yaml': 'a: 2' };
  const { repository, range } = await twoCommits(files, { 'apps/cart/a.yaml': 'a: 3', 'apps/new/a.yaml': 'a: 4' });
  const push = { name: 'acme/fleet', ref: 'refs/heads/main', before: range.base, after: range.head };
  const event = join(folderWith({ 'push.json': JSON.stringify(pushPayload(repository, push)) }), 'push.json');
  const replayed = async (sets, ...args) => {
    const { stdout } = await callPathgate(['replay', event, '--apps', inFile(...sets).path, '--json', ...args]);
    const { decisions, warnings, assumptions } = JSON.parse(stdout);
    return [outcomes({ impacts: decisions }), warnings.map(({ message }) => message), assumptions.at(-1)];
  };
  expect(await replayed([shops()], '--repo', repository.dir)).toEqual([
    { cart: 'moves', mail: 'stays' },
    [expect.stringContaining('makes this ApplicationSet create argocd/new.')],
    expect.stringContaining('before the first push'),
  ]);
  const listed = { ...shops({ generators: [listOf('cart')] }), metadata: { name: 'listed' } };
  const elsewhere = shops({ generators: [directories({ repoURL: 'https://github.com/acme/other' })] });
  expect((await replayed([elsewhere, listed], '--repo', repository.dir)).slice(0, 2)).toEqual([
    { cart: 'moves' },
    [expect.stringContaining('are not at hand')],
  ]);
});
