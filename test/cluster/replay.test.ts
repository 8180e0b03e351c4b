import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openDiskTable } from '../../lib/adapters/embedded/disk-table.js';
import { byName, moved, rollout } from '../cases/support.js';
import { filesOf } from '../rig/applications.js';
import { runPathgate } from '../rig/cli.js';
import { useWorld } from './set-up.js';

const world = useWorld({ validated: [] });

function save(fleet, name, content) {
  writeFileSync(join(fleet.dir, name), JSON.stringify(content));
  return join(fleet.dir, name);
}

async function replay(fleet, payload, ...args) {
  const { github, kubernetes } = world;
  const env = {
    KUBECONFIG: kubernetes.kubeconfig,
    GITHUB_SERVER_URL: github.url,
    GITHUB_API_URL: github.apiUrl,
    GITHUB_TOKEN: 'token',
  };
  const { status, stdout, stderr } = await runPathgate(
    ['replay', save(fleet, 'event.json', payload), '--json', ...args],
    { env },
  );
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout).decisions;
}

describe.concurrent('pathgate replay on a real Argo CD', () => {
  test('writes nothing until --apply, which then moves the touched Applications to the present head', async () => {
    const fleet = await world.createFleet();
    const [pinned, synced, untouched] = [
      await fleet.createApp({ mode: 'pin' }),
      await fleet.createApp({ mode: 'sync' }),
      await fleet.createApp({ mode: 'pin' }),
    ];
    await synced.waitFor(({ status }) => status?.sync?.status === 'OutOfSync');
    await synced.sync();
    await Promise.all([pinned, synced, untouched].map((app) => app.synced()));
    const scaled = (replicas) => ({ ...pinned.files({ replicas }), ...synced.files({ replicas }) });
    const payload = fleet.push(scaled(2));
    const head = fleet.commit(scaled(3));

    const rehearsed = await replay(fleet, payload);
    expect(moved(rehearsed)).toEqual([pinned.name, synced.name]);
    expect(rehearsed[0].revision).toBe(payload.after);
    expect([pinned, synced].flatMap(({ key }) => world.kubernetes.writes(key))).toEqual([]);

    const applied = await replay(fleet, payload, '--apply', '--wait', '90');
    expect(applied).toMatchObject([
      { app: pinned.key, revision: head, outcome: 'synced' },
      { app: synced.key, revision: head, outcome: 'synced' },
      { app: untouched.key, affected: false },
    ]);
    expect([await pinned.replicas(), await synced.replicas()]).toEqual([3, 3]);
    expect(world.kubernetes.writes(untouched.key)).toEqual([]);

    // A clone that has not been pulled must not take them back.
    fleet.git(['update-ref', 'refs/heads/main', payload.after]);
    const stale = await replay(fleet, payload, '--apply', '--repo', fleet.dir);
    expect(byName(stale)[pinned.name]).toMatchObject({ affected: false, code: 'clone-behind' });
    expect((await pinned.get()).spec.source.targetRevision).toBe(head);
  });

  test('--apply obeys the pause of the installation that it is given', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.createApp({ mode: 'pin' });
    await app.synced();
    const payload = fleet.push(app.files({ replicas: 2 }));
    const state = join(fleet.dir, 'state');
    await openDiskTable(state).close();
    await runPathgate(['pause', '--state', state]);
    const paused = await replay(fleet, payload, '--apply', '--wait', '0', '--state', state);
    expect(paused).toMatchObject([{ affected: true, patch: null, waitingFor: '"pathgate resume"' }]);
    expect(world.kubernetes.writes(app.key)).toEqual([]);

    await runPathgate(['resume', '--state', state]);
    await replay(fleet, payload, '--apply', '--wait', '90', '--state', state);
    expect(await app.replicas()).toBe(2);
  });

  test('--apply leaves alone those that --apps does not name, and those in a rollout', async () => {
    const fleet = await world.createFleet();
    const labels = { app: 'staged' };
    await world.kubernetes.create(
      rollout('selector: {matchLabels: {app: staged}}\nstages: [{name: all, selector: {}}]'),
    );
    const apps = [await fleet.createApp(), await fleet.createApp({ mode: 'pin', labels }), await fleet.createApp()];
    const [named, staged, unnamed] = apps;
    await Promise.all(apps.map((app) => app.synced()));
    const payload = fleet.push(filesOf(apps, 2));
    const file = save(fleet, 'apps.json', [await named.get(), await staged.get()]);

    expect(await replay(fleet, payload, '--apply', '--wait', '90', '--apps', file)).toMatchObject([
      { app: named.key, mode: 'guard', outcome: 'synced' },
      { app: staged.key, affected: true, stage: 'all', code: 'rollout-not-applied', patch: null },
    ]);
    await named.waitForReplicas(2);
    expect([staged, unnamed].flatMap(({ key }) => world.kubernetes.writes(key))).toEqual([]);
  });
});
