import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadFleet } from '../../lib/check/fleet/fleet.js';
import { runPathgate } from '../rig/cli.js';
import { pushPayload } from '../rig/deliveries.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { manifest } from './doctor/support.js';
import { folderWith } from './files/scratch.js';
import { inCluster, inFile, listOf, outcomes, owned, shops, twoCommits } from './support.js';

test('replay plays generated Applications, and says what it cannot play', async () => {
  const files = { 'apps/cart/a.yaml': 'a: 1', 'apps/mail/a.yaml': 'a: 2' };
  const { repository, range } = await twoCommits(files, { 'apps/cart/a.yaml': 'a: 3', 'apps/new/a.yaml': 'a: 4' });
  const push = { name: 'acme/fleet', ref: 'refs/heads/main', before: range.base, after: range.head };
  const event = join(folderWith({ 'push.json': JSON.stringify(pushPayload(repository, push)) }), 'push.json');
  const replayed = async (sets, ...args) => {
    const { stdout } = await runPathgate(['replay', event, '--apps', inFile(...sets).path, '--json', ...args]);
    const { decisions, warnings, assumptions } = JSON.parse(stdout);
    return [outcomes({ impacts: decisions }), warnings.map(({ message }) => message), assumptions.at(-1)];
  };
  expect(await replayed([shops()], '--repo', repository.dir)).toEqual([
    { cart: 'moves', mail: 'stays' },
    [expect.stringContaining('makes this ApplicationSet create argocd/new.')],
    expect.stringContaining('before the first push'),
  ]);
  const listed = { ...shops({ generators: [listOf('cart')] }), metadata: { name: 'listed' } };
  expect((await replayed([shops(), listed])).slice(0, 2)).toEqual([
    { cart: 'moves' },
    [expect.stringContaining('are not at hand'), expect.stringContaining('could not be compared')],
  ]);
});

test('with --apply, a set in the files chooses its live Applications and no others', async () => {
  const live = await loadFleet(inCluster([owned('cart'), manifest({ name: 'mail' })], shops()), REFRESH_SETTINGS);
  const { apps, findings } = chosenByFiles(live, await loadFleet(inFile(shops()), REFRESH_SETTINGS));
  expect([apps.map(({ app }) => app), findings]).toEqual([['argocd/cart'], []]);
});
