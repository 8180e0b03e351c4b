import { expect, test } from 'vitest';
import { formatPinned } from '../../lib/core/config/pin-annotations.js';
import { runPathgate } from '../rig/cli.js';
import { applicationManifest } from '../rig/manifests.js';
import { useWorld } from './set-up.js';

const world = useWorld();

async function pathgate(...args) {
  const env = { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url };
  return JSON.parse((await runPathgate([...args, '--yes', '--json'], { env })).stdout).applications[0];
}

const pinAnnotations = (sha) => ({ 'pathgate/track': 'main', 'pathgate/pinned': formatPinned('1', [sha]) });

/** Synced at its first commit, while `main` has a second one with two replicas. */
async function pinnedApp(lastPinned: 'first' | 'second') {
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp();
  const commits = { first: fleet.head(), second: lastPinned === 'second' && fleet.commit(app.files({ replicas: 2 })) };
  const annotations = pinAnnotations(commits[lastPinned]);
  await world.kubernetes.create(
    applicationManifest(app.name, fleet.url, { mode: 'pin', targetRevision: commits.first, annotations }),
  );
  await app.synced();
  return app;
}

test.concurrent('release warns of drift, which Argo CD then does revert', async () => {
  const app = await pinnedApp('first');
  await app.scale(5);
  await app.poll();
  await app.idle();
  expect(await app.replicas()).toBe(5);
  expect(await pathgate('release', app.name)).toMatchObject({
    outcome: 'done',
    warnings: [expect.stringContaining('drift')],
  });
  await app.waitForReplicas(1);
});

test.concurrent('release warns of a held rollback, which Argo CD then does undo', async () => {
  const app = await pinnedApp('second');
  expect(await app.replicas()).toBe(1);
  expect((await pathgate('release', app.name)).warnings).toEqual([expect.stringContaining('rollback')]);
  await app.waitForReplicas(2);
});

test.concurrent('release of an Application that is in sync warns of nothing, and starts no sync', async () => {
  const app = await pinnedApp('first');
  expect(await pathgate('release', app.name)).toMatchObject({ outcome: 'done', warnings: [] });
  await app.waitFor(({ status }) => status.sync.comparedTo.source.targetRevision === 'main');
  await app.synced();
  expect(await app.syncs()).toBe(1);
});
