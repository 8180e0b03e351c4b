import { describe, test } from 'vitest';
import { configMapYaml } from '../rig/manifests.js';
import { ARGO_VERSIONS } from '../rig/tools.js';
import { HOLD_ON_DRIFT, incidentScene, KINDS, reasonsOf } from './incident-scene.js';
import { UNRELATED } from './set-up.js';
import { ENDLESS_RETRY, useSyncWorld, waitsToRetry } from './sync-support.js';

const short = (commit: string) => commit.slice(0, 7);
const settings = (app, value: string) => ({ [`env/${app.name}/settings.yaml`]: configMapYaml('settings', { value }) });
const TWO_SOURCES = {
  files: (app) => settings(app, 'old'),
  specFor: (app, fleet) => ({
    source: undefined,
    sources: [app.path, `env/${app.name}`].map((path) => ({ repoURL: fleet.url, path, targetRevision: 'main' })),
  }),
};

describe.each(ARGO_VERSIONS)('on Argo CD %s', (version) => {
  const isNewest = version === ARGO_VERSIONS[0];
  const rig = useSyncWorld({ version, server: true, validated: isNewest ? undefined : [] });
  const { gate } = rig;

  describe.concurrent.each(KINDS)('a rollback of $kind', ({ mode }) => {
    test('runs the old version and outlasts the next push, which unhold delivers', async ({ expect }) => {
      const { app, first, run, json, deploy, push, blockedBy, atRest } = await incidentScene(rig, mode);
      const bad = await deploy(2);
      expect(await run('rollback', app.name)).toMatchObject({ status: 1, stderr: expect.stringContaining('--yes') });
      expect(await atRest()).toBe(2);

      const { status, stdout } = await run('rollback', app.name, '--yes');
      expect([status, await app.replicas()]).toEqual([0, 1]);
      expect(stdout).toContain(`${short(bad)} -> ${short(first)}`);
      expect(await json('explain', app.name)).toMatchObject({
        state: 'rolled back',
        hold: { reason: expect.stringMatching(/^rollback from/) },
      });
      const again = await run('rollback', app.name, '--yes');
      expect(again).toMatchObject({ status: 1, stderr: expect.stringContaining('Name a commit with --to') });

      await push(app.files({ replicas: 3 }));
      await blockedBy('hold');
      expect(await atRest()).toBe(1);
      await run('unhold', app.name);
      await app.waitForReplicas(3);
    });

    test('takes a short SHA, moves all sources, and loses no change that waits', async ({ expect }) => {
      const scene = await incidentScene(rig, mode, TWO_SOURCES);
      const { app, first, run, deploy, push, pushAndSettle, blockedBy, configMap } = scene;
      await pushAndSettle({ ...settings(app, 'new'), ...app.files({ replicas: 2 }) });
      await deploy(3);
      await run('hold', app.name, '--reason', 'looking');
      await push(app.files({ replicas: 4 }));
      await blockedBy('hold');
      const { stdout } = await run('rollback', app.name, '--to', short(first).toUpperCase(), '--yes', '--json');
      expect(JSON.parse(stdout)).toMatchObject({ outcome: 'done', to: [first, first], held: true });
      expect([await scene.atRest(), (await configMap('settings')).data.value]).toEqual([1, 'old']);
      await run('unhold', app.name);
      await app.waitForReplicas(4);
    });

    test.runIf(isNewest)(
      'brings back files that the annotation leaves out, and stands after unhold',
      async ({ expect }) => {
        const options = { paths: '/README.md', annotations: { 'pathgate/paths': 'auto' } };
        const { app, run, deploy, atRest } = await incidentScene(rig, mode, options);
        await deploy(2);
        await app.poll();
        expect([(await run('rollback', app.name, '--yes')).status, await app.replicas()]).toEqual([0, 1]);
        expect((await run('unhold', app.name)).stdout).toContain('it stays rolled back');
        expect(await atRest()).toBe(1);
      },
    );

    test.runIf(isNewest)('ends a sync that keeps failing, and goes to the last that worked', async ({ expect }) => {
      const { app, run, deploy, push, events } = await incidentScene(rig, mode, ENDLESS_RETRY);
      const good = await deploy(2);
      await push(app.files({ replicas: -1 }));
      await app.waitFor(waitsToRetry);
      const { stdout } = await run('rollback', app.name, '--yes', '--json');
      expect(JSON.parse(stdout)).toMatchObject({ outcome: 'done', to: [good] });
      await gate.waitForRecord(app, ({ target }) => target.end);
      await run('unhold', app.name);
      await gate.sweep();
      expect([(await app.get()).operation, await app.replicas()]).toEqual([undefined, 2]);
      expect(reasonsOf(await events())).toContain('Held');
    });

    test.runIf(isNewest)('fails loudly if the old version does not come back', async ({ expect }) => {
      const { app, fleet, run, json, deploy } = await incidentScene(rig, mode);
      const invalid = fleet.commit(app.files({ replicas: -1 }), { branch: 'invalid' });
      const present = await deploy(2);
      const same = fleet.commit(UNRELATED);
      const causes = [
        ['0'.repeat(39) + 1, /cannot render it|sync failed/],
        [same, /nothing changed in the cluster/],
        [invalid, /the sync failed/],
      ];
      for (const [commit, cause] of causes) {
        const { status, stderr } = await run('rollback', app.name, '--to', commit, '--yes');
        expect([status, stderr]).toEqual([1, expect.stringMatching(cause)]);
        expect(stderr).toMatch(/THE ROLLBACK FAILED.*\nIt is held until/);
        if (commit !== invalid && commit !== same)
          expect(await run('rollback', app.name, '--to', present, '--yes')).toMatchObject({ status: 0 });
      }
      expect((await json('explain', app.name)).hold).toBeDefined();
    });
  });

  test.runIf(isNewest)(
    "Argo CD's own rollback misses what the annotation leaves out, and spoils ours",
    async ({ expect }) => {
      const options = { paths: '/README.md', annotations: { 'pathgate/paths': 'auto' } };
      const { app, first, run, deploy } = await incidentScene(rig, 'sync', options);
      await deploy(2);
      await app.poll();
      await app.rollback();
      const { status } = await app.waitFor((found) => !found.operation && found.status.history.length === 3);
      expect([status.history.at(-1).revision, status.operationState.phase, await app.replicas()]).toEqual([
        first,
        'Succeeded',
        2,
      ]);

      const ours = await run('rollback', app.name, '--to', first, '--yes');
      expect([ours.status, await app.replicas()]).toEqual([1, 2]);
      expect(ours.stderr).toContain('nothing changed in the cluster');
    },
  );

  describe.concurrent.each(KINDS)('drift on $kind', ({ mode }) => {
    const named = (events, wanted: string) => events.filter(({ reason }) => reason === wanted);

    test('keeps a change waiting until it is gone, and nothing else does', async ({ expect }) => {
      const { app, deploy, push, pushAndSettle, blockedBy, events } = await incidentScene(rig, mode, HOLD_ON_DRIFT);
      await deploy(2);
      await pushAndSettle(UNRELATED);
      await app.poll();
      await app.scale(5);
      await push(app.files({ replicas: 3 }));
      expect(await blockedBy('drift')).toBe('the drift on Deployment/web to go, or for "pathgate unhold"');
      await gate.sweep();
      expect(await app.replicas()).toBe(5);

      await rig.world.kubernetes.patch('Deployment', `${app.name}/web`, { spec: { replicas: 2 } });
      await app.waitForReplicas(3);
      await gate.sweep();
      expect(named(await events(), 'WaitingForDrift')).toMatchObject([
        { message: expect.stringMatching(/Deployment\/web/) },
      ]);
      expect(named(await events(), 'DriftOverwritten')).toEqual([]);
    });

    test('is told from a change that Argo CD has seen first, and goes with unhold alone', async ({ expect }) => {
      const { app, fleet, run, ask, deploy, blockedBy, atRest, events } = await incidentScene(rig, mode, HOLD_ON_DRIFT);
      async function pushAfterPoll(replicas: number) {
        await run('hold', app.name, '--reason', 'until Argo CD has polled');
        await gate.deliver(fleet.push(app.files({ replicas })));
        await blockedBy('hold');
        await app.poll();
        await rig.world.kubernetes.delete('ConfigMap', `pathgate-hold.argocd.${app.name}`);
      }
      await pushAfterPoll(2);
      await app.waitForReplicas(2);
      await app.synced();
      await app.scale(5);
      await pushAfterPoll(3);
      expect(await blockedBy('drift')).toMatch(
        mode === 'sync' ? /^"pathgate unhold": there was drift on Deployment\/web/ : /to go/,
      );
      expect(await atRest()).toBe(5);

      await run('unhold', app.name);
      await app.waitForReplicas(3);
      await gate.settle(app, fleet);
      expect((await ask('explain', app.name)).stdout).toMatch(/overwrote +drift on Deployment\/web/);
      await expect.poll(async () => named(await events(), 'DriftOverwritten')).toHaveLength(1);

      await app.synced();
      await app.scale(6);
      await gate.deliver(fleet.push(app.files({ replicas: 4 })));
      await blockedBy('drift');
      await run('unhold', app.name);
      await app.waitForReplicas(4);
      await deploy(1);
    });

    test.runIf(isNewest)('does not keep the fix for a broken commit waiting', async ({ expect }) => {
      const { app, deploy, pushAndSettle, events } = await incidentScene(rig, mode, HOLD_ON_DRIFT);
      const { end } = await pushAndSettle({ [`${app.path}/deployment.yaml`]: 'apiVersion: v1\nkind: [\nmetadata:' });
      expect(end.outcome).toBe('failed to render');
      await deploy(2);
      expect(named(await events(), 'DeployFailed')).toMatchObject([
        { type: 'Warning', message: expect.stringMatching(/failed to render/) },
      ]);
    });

    test.runIf(isNewest)('is overwritten by default, with a warning before and a record after', async ({ expect }) => {
      const { app, fleet, run, pushAndSettle, events } = await incidentScene(rig, mode, {
        labels: { previewed: mode },
      });
      await pushAndSettle({ [`${app.path}/README.md`]: 'No manifest.' });
      await app.scale(5);
      const proposed = fleet.commit(app.files({ replicas: 2 }), { branch: 'proposal' });
      const affected = async (...args) =>
        (await run('affected', 'main', proposed, '--repo', fleet.dir, '--selector', `previewed=${mode}`, ...args))
          .stdout;
      expect(await affected()).toMatch(new RegExp(`${app.name}: would overwrite (any )?drift on Deployment/web`));
      expect(await affected('--markdown')).toContain('drift on Deployment/web');

      await pushAndSettle(app.files({ replicas: 2 }));
      const [{ overwritten }] = await gate.decisions(app);
      expect([overwritten, await app.replicas()]).toEqual([{ resources: ['Deployment/web'], count: 1 }, 2]);
      await expect
        .poll(async () => named(await events(), 'DriftOverwritten'))
        .toMatchObject([{ message: expect.stringMatching(/overwrote drift on Deployment\/web$/) }]);
    });
  });
});
