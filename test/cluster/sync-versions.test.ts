import { describe, expect, test } from 'vitest';
import { configMapYaml } from '../rig/manifests.js';
import { ARGO_VERSIONS } from '../rig/tools.js';
import { playStory, STORIES } from './stories.js';
import { deployments, ENDLESS_RETRY, emptied, useSyncWorld, waitsToRetry } from './sync-support.js';

const withSettings = (app) => ({ [`${app.path}/settings.yaml`]: configMapYaml('settings') });

describe.each(ARGO_VERSIONS)('generated Applications in mode sync, on Argo CD %s', (version) => {
  const rig = useSyncWorld({ version });
  const settingsOf = (app) => rig.world.kubernetes.find('ConfigMap', `${app.name}/settings`);

  async function createFleet() {
    const fleet = await rig.world.createFleet();
    return { ...fleet, createApp: (options) => rig.generate(fleet, options) };
  }

  test.concurrent.for(Object.values(STORIES))('end right: $name', async (story) => {
    const { outcome } = await playStory({ ...rig.world, createFleet }, rig.gate.driver(rig.pruning()), story);
    expect(outcome).toEqual(story.right);
  });

  test.concurrent('are not pruned unless they ask for it', async () => {
    const { app, push, settle, operations } = await rig.deployed({ files: withSettings });
    await push({ [`${app.path}/settings.yaml`]: null });
    expect((await settle()).end).toMatchObject({
      outcome: 'nothing to sync',
      message: expect.stringContaining('pruning is off'),
    });
    expect(await operations()).toEqual([]);

    await push(app.files({ replicas: 2 }));
    expect((await settle()).end.outcome).toBe('synced');
    expect(await app.replicas()).toBe(2);
    expect(await settingsOf(app)).toBeDefined();
  });

  test.concurrent('are pruned when they ask for it', async () => {
    const { app, push, settle } = await rig.deployed({ files: withSettings, ...rig.pruning() });
    expect(await settingsOf(app)).toBeDefined();
    await push({ [`${app.path}/settings.yaml`]: null });
    expect((await settle()).end.outcome).toBe('synced');
    expect(await settingsOf(app)).toBeUndefined();
    expect(await app.replicas()).toBe(1);
  });

  test.concurrent('lose all their resources only once allowEmpty is set', async ({ expect }) => {
    const { app, push, settle, operations, reports, editTemplate } = await rig.deployed(rig.pruning());
    await push(emptied(app));
    expect((await settle()).end.outcome).toBe('refused');
    await rig.gate.sweep();
    expect(reports()).toMatchObject([{ outcome: 'refused', fix: expect.stringContaining('allowEmpty') }]);
    expect(await operations()).toEqual([]);
    expect(await app.replicas()).toBe(1);

    const { annotations, syncPolicy } = rig.pruning({ allowEmpty: true });
    await editTemplate({ metadata: { annotations }, spec: { syncPolicy } });
    await expect.poll(app.replicas).toBeUndefined();
    expect((await settle()).end.outcome).toBe('synced');
  });

  test.concurrent('take a fix in place of a commit that is retried without limit, which ends as failed', async ({
    expect,
  }) => {
    const { app, first, push, settle, waitingFor } = await rig.deployed(ENDLESS_RETRY);
    const broken = await push(app.files({ replicas: -1 }));
    await app.waitFor(waitsToRetry);
    await waitingFor(/a retry of the sync/);

    const fix = await push(app.files({ replicas: 3 }));
    await settle();
    expect(await app.replicas()).toBe(3);
    expect(await deployments(app)).toEqual([first, fix]);
    const [newest, older] = await rig.gate.decisions(app);
    expect(newest).toMatchObject({ commit: fix, end: { outcome: 'synced' } });
    expect(newest.writes[0]).toMatchObject({ kind: 'terminate', detail: expect.stringContaining(broken.slice(0, 7)) });
    expect(older).toMatchObject({
      commit: broken,
      end: { outcome: 'failed to sync', message: expect.stringContaining('spec.replicas') },
    });
    const events = async () => (await rig.world.kubernetes.list('Event')).map(({ message }) => message);
    await expect.poll(events).toContainEqual(expect.stringContaining(`Sync operation to ${broken} failed`));
  });
});
