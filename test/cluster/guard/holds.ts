import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import { filesOf } from '../../rig/applications.js';
import { runPathgate } from '../../rig/cli.js';
import { type GuardRig, holdOn, noteOn, OWNERS, refusalOn } from './scene.js';

const WAITS_FOR_DRIFT = { annotations: { [ANNOTATIONS.onDrift]: 'hold' } };

/** Holds, and changes that wait for drift. Each command has only a kubeconfig, and GitHub here is not github.com. */
export function holds({ world, gate, scene, run, succeeds, json, waitForCache }: GuardRig) {
  test.concurrent('holds owned and self-healing Applications at once, and shows who and why', async () => {
    const selfHealing = { syncPolicy: { automated: { selfHeal: true } } };
    const { apps, fleet, afterPoll, settled } = await scene(...OWNERS.map((owner) => ({ owner })), selfHealing);
    const names = apps.map(({ name }) => name);
    await succeeds('hold', ...names, '--reason', 'INC-7 "db"');
    fleet.commit(filesOf(apps, 2));
    expect(await Promise.all(apps.map(afterPoll))).toEqual([1, 1, 1, 1]);
    for (const app of apps) {
      const live = await app.waitFor((found) => noteOn(found, 'held'));
      for (const shown of [refusalOn(live), noteOn(live, 'held')]) expect(shown).toMatch(/held by \S+.*INC-7 "db"/);
      expect(live.spec.syncPolicy.automated).toBeDefined();
    }
    await succeeds('unhold', ...names);
    for (const app of apps) await app.waitForReplicas(2);
    await settled();
    for (const app of apps) expect([noteOn(await app.synced(), 'held'), await app.syncs()]).toEqual([undefined, 2]);
  });

  test.concurrent('keeps drift, lists the commits that wait, and ends when its time is up', async ({ expect }) => {
    const { app, fleet, push, blockedBy, atRest, events } = await scene();
    await app.scale(5);
    // Once a change waits, Argo CD cannot show which differences are drift.
    await waitForCache(app, fleet, ({ drift }) => drift);
    await succeeds('hold', app.name, '--reason', 'incident 42');
    const waiting = [];
    for (const replicas of [2, 3]) {
      waiting.push(await push(app.files({ replicas })));
      await blockedBy('hold');
    }
    expect(await atRest()).toBe(5);
    expect((await json('explain', app.name)).hold).toMatchObject({ reason: 'incident 42', waiting });
    expect(await events('Held')).toMatchObject([{ message: expect.stringContaining('incident 42') }]);

    const { until } = JSON.parse((await run('hold', app.name, '--reason', 'a moment', '--for', '5s', '--json')).stdout);
    await app.waitForReplicas(3);
    await expect.poll(() => events('DriftOverwritten')).toHaveLength(1);
    const [{ writes }] = await gate.decisions(app);
    expect(writes.find(({ kind }) => kind === 'permit').at).toBeGreaterThanOrEqual(until);
  });

  test.concurrent('obeys a hold made by hand that cannot be read, and says so', async () => {
    const { app, push, blockedBy, atRest } = await scene();
    await world.kubernetes.create({ ...holdOn(app), data: { applications: app.name, until: 'noon' } });
    await push(app.files({ replicas: 2 }));
    await blockedBy('hold');
    expect(await atRest()).toBe(1);
    expect((await json('explain', app.name)).problems).toMatchObject([
      { code: 'hold-unreadable', message: expect.stringContaining('"noon"') },
    ]);
    await world.kubernetes.delete('ConfigMap', app.name);
    await app.waitForReplicas(2);
  });

  test.concurrent('stays held when its namesake in another namespace is let go', async () => {
    const { app, push, atRest } = await scene();
    await world.kubernetes.create(holdOn(app));
    await gate.sweep();
    await push(app.files({ replicas: 2 }));
    await world.kubernetes.ensureNamespace('team-b');
    const { metadata, spec } = await app.get();
    await world.kubernetes.create({
      kind: 'Application',
      metadata: { name: metadata.name, namespace: 'team-b' },
      spec,
    });
    await succeeds('unhold', `team-b/${app.name}`, '-n', 'argocd', '-n', 'team-b');
    expect(await atRest()).toBe(1);
    await succeeds('unhold', app.key);
    await app.waitForReplicas(2);
  });

  test.concurrent('says so when a person has synced a held Application', async () => {
    const { app, fleet, push, blockedBy, settled } = await scene();
    await succeeds('hold', app.name, '--reason', 'test');
    await push(app.files({ replicas: 2 }));
    await blockedBy('hold');
    await app.sync({ revision: fleet.head() });
    await app.waitForReplicas(2);
    await settled();
    expect((await json('explain', app.name)).answer.join(' ')).toMatch(/admin synced \w+, although it is held/i);
  });

  test.concurrent('lets a change wait for drift, until the drift is gone or a person says so', async () => {
    const { apps, fleet, push, afterPoll } = await scene(
      { owner: 'generated', ...WAITS_FOR_DRIFT },
      { owner: 'parent-owned', paths: '.', ...WAITS_FOR_DRIFT },
    );
    for (const app of apps) await app.scale(5);
    await push(filesOf(apps, 2));
    for (const app of apps) {
      await waitForCache(app, fleet, ({ standing }) => standing?.reason.includes('drift on Deployment/web'));
      expect(await afterPoll(app)).toBe(5);
    }
    await world.kubernetes.patch('Deployment', `${apps[0].name}/web`, { spec: { replicas: 1 } });
    await succeeds('unhold', apps[1].name);
    for (const app of apps) await app.waitForReplicas(2);
  });

  test.concurrent("does not wait for drift that is only Git's change, seen first by Argo CD's poll", async () => {
    const { app, fleet } = await scene(WAITS_FOR_DRIFT);
    const payload = fleet.push(app.files({ replicas: 2 }));
    await app.poll();
    await gate.deliver(payload);
    await app.waitForReplicas(2);
    expect(await app.syncs()).toBe(2);
  });

  test.concurrent('does not keep the fix for a commit that does not render waiting for drift', async () => {
    const { app, fleet, push, deploy } = await scene(WAITS_FOR_DRIFT);
    await push({ [`${app.path}/deployment.yaml`]: 'apiVersion: v1\nkind: [\nmetadata:' });
    await waitForCache(app, fleet, ({ decision }) => decision?.end?.outcome === 'failed to render');
    await deploy(2);
  });

  test.concurrent('warns in affected of the drift that a change would overwrite', async () => {
    const { app, fleet } = await scene({ labels: { previewed: 'yes' } });
    await app.scale(5);
    const proposed = fleet.commit(app.files({ replicas: 2 }), { branch: 'proposal' });
    const env = { KUBECONFIG: world.kubernetes.adminKubeconfig, GITHUB_SERVER_URL: world.github.url };
    const args = ['affected', 'main', proposed, '--repo', fleet.dir, '--selector', 'previewed=yes'];
    expect((await runPathgate(args, { env })).stdout).toContain(`${app.name}: would overwrite drift on Deployment/web`);
  });

  test.concurrent('waits where it cannot tell whether there is drift', async () => {
    const { app, push, blockedBy, atRest } = await scene({ ...WAITS_FOR_DRIFT, spec: { revisionHistoryLimit: 0 } });
    await world.kubernetes.patch('Deployment', `${app.name}/web`, { spec: { replicas: 5 } });
    await app.waitFor(({ status }) => status.sync.status === 'OutOfSync');
    await app.sync({ dryRun: true });
    await app.idle();
    await push(app.files({ replicas: 2 }));
    await blockedBy('drift');
    expect(await atRest()).toBe(5);
  });
}
