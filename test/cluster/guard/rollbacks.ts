import { expect, test } from 'vitest';
import { configMapYaml } from '../../rig/manifests.js';
import { UNRELATED } from '../set-up.js';
import { ENDLESS_RETRY, type GuardRig, OWNERS } from './scene.js';

export function rollbacks({ world, scene, run, succeeds, json }: GuardRig) {
  const kustomize = (app, fleet) =>
    void fleet.commit({ [`${app.path}/kustomization.yaml`]: 'resources: [deployment.yaml]\n' });

  test.concurrent.for(OWNERS)('rolls a %s Application back until its files change', async (owner) => {
    const { app, push, deploy, atRest, settled } = await scene({ owner, prepare: kustomize });
    await deploy(2);
    await succeeds('rollback', app.name, '--yes');
    expect(await atRest()).toBe(1);
    await succeeds('unhold', app.name);
    await push({ ...UNRELATED, [`${app.path}/kustomization.yaml`]: '# A comment.\nresources: [deployment.yaml]\n' });
    await settled();
    expect(await atRest()).toBe(1);
    expect((await json('explain', app.name)).state).toBe('rolled back');
    await deploy(3);
  });

  test.concurrent("leaves a rollback in Argo CD's UI standing while auto-sync is off", async () => {
    const { app, push, deploy, atRest } = await scene();
    await deploy(2);
    await app.patch({ spec: { syncPolicy: { automated: null } } });
    await app.rollback();
    await app.waitForReplicas(1);
    await push({ [`${app.path}/README.md`]: 'Renders nothing.\n' });
    expect(await atRest()).toBe(1);
    expect((await json('explain', app.name)).state).toBe('rolled back');
  });

  test.concurrent('asks first, takes a short SHA, moves all sources, and loses no change that waits', async () => {
    const { app, fleet, push, deploy, settled, blockedBy, atRest } = await scene({ several: true });
    const first = fleet.head();
    await push({ [`settings/${app.name}/map.yaml`]: configMapYaml('settings', { value: 'new' }) });
    await settled();
    await deploy(2);
    expect(await run('rollback', app.name)).toMatchObject({ status: 1, stderr: expect.stringContaining('--yes') });

    const { stdout } = await run('rollback', app.name, '--to', first.slice(0, 7).toUpperCase(), '--yes', '--json');
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'done', to: [first, first], held: true });
    expect((await world.kubernetes.get('ConfigMap', `${app.name}/settings`)).data).toBeUndefined();
    await push(app.files({ replicas: 3 }));
    await blockedBy('hold');
    expect(await atRest()).toBe(1);
    await succeeds('unhold', app.name);
    await app.waitForReplicas(3);
  });

  test.concurrent('brings back files that the paths annotation leaves out', async () => {
    const { app, deploy, atRest } = await scene({ paths: '/README.md' });
    await deploy(2);
    await app.poll();
    await succeeds('rollback', app.name, '--yes');
    expect((await run('unhold', app.name)).stdout).toContain('it stays rolled back');
    expect(await atRest()).toBe(1);
  });

  test.concurrent('ends a sync that keeps failing, and goes to the last that worked', async () => {
    const { app, fleet, push, deploy, atRest } = await scene(ENDLESS_RETRY);
    await deploy(2);
    const good = fleet.head();
    await push(app.files({ replicas: -1 }));
    await app.waitFor(({ status }) => status.operationState?.retryCount > 0);
    const { stdout } = await run('rollback', app.name, '--yes', '--json');
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'done', to: [good] });
    await succeeds('unhold', app.name);
    expect([await atRest(), (await app.get()).status.operationState.phase]).toEqual([2, 'Succeeded']);
  });

  test.concurrent('fails loudly, and leaves a hold, if the old version does not come back', async () => {
    const { app, fleet, deploy } = await scene();
    const invalid = fleet.commit(app.files({ replicas: -1 }), { branch: 'invalid' });
    await deploy(2);
    const causes = { [fleet.commit(UNRELATED)]: 'nothing changed in the cluster', [invalid]: 'the sync failed' };
    for (const [commit, cause] of Object.entries(causes)) {
      const stderr = expect.stringMatching(new RegExp(`THE ROLLBACK FAILED.*${cause}.*\\nIt is held until`));
      expect(await run('rollback', app.name, '--to', commit, '--yes')).toMatchObject({ status: 1, stderr });
    }
    expect((await json('explain', app.name)).hold).toBeDefined();
  });
}
