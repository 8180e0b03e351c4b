import { expect, test } from 'vitest';
import { ENDLESS_RETRY } from '../guard/scene.js';
import { hasKeepRules, type KeepRig, running } from './scene.js';

const NEW_IMAGE = { image: 'web:2' };
const SCALED = { replicas: 5 };

/** A sync that keeps edits is a full one, and happens only where there are some. */
export function syncs({ world, gate, api, shops }: KeepRig) {
  test.concurrent('runs hooks and waves in their order', async () => {
    const { shop, push } = await shops({ owner: 'generated' });
    const marked = (name: string, key: string, value: string) => ({
      [`${shop.path}/${name}.yaml`]: JSON.stringify({
        ...{ apiVersion: 'v1', kind: 'ConfigMap' },
        metadata: { name, annotations: { [`argocd.argoproj.io/${key}`]: value } },
      }),
    });
    const later = async () =>
      (await world.kubernetes.list('ConfigMap', shop.name)).map(({ metadata }) => metadata.name).toSorted();
    await shop.scale(5);
    const replicasSeen = await shop.watchReplicas();
    const extras = { ...shop.hook, ...marked('wave', 'sync-wave', '1'), ...marked('post', 'hook', 'PostSync') };
    await push({ ...shop.change(NEW_IMAGE), ...extras });

    await shop.hookRuns();
    expect(await shop.live()).toEqual(running(SCALED));
    await shop.endHook();
    await shop.waitFor(({ status }) => /waiting for healthy state/.test(status.operationState.message));
    expect([await shop.live(), await later()]).toEqual([running(SCALED, NEW_IMAGE), ['settings']]);
    await shop.markHealthy();
    await shop.expectKept(SCALED, NEW_IMAGE);
    expect([await later(), await shop.syncs(), await replicasSeen()]).toEqual([['post', 'settings', 'wave'], 2, [5]]);
  });

  test.concurrent('leaves the Application alone until its sync window opens', async () => {
    const { spec } = await world.kubernetes.get('AppProject', 'default');
    await world.kubernetes.create({ kind: 'AppProject', metadata: { name: 'windowed' }, spec });
    const { shop, push } = await shops({ spec: { project: 'windowed' } });
    const setWindows = (syncWindows) => world.kubernetes.patch('AppProject', 'windowed', { spec: { syncWindows } });
    await shop.scale(5);
    await setWindows([{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'], manualSync: true }]);
    await gate.sweep();
    await push(shop.change(NEW_IMAGE));
    await shop.blockedBy('sync-window');
    await gate.sweep();
    const waiting = await shop.poll();
    expect([waiting.operation, waiting.spec, await shop.live()]).toEqual([undefined, shop.spec, running(SCALED)]);
    await setWindows(null);
    await shop.expectKept(SCALED, NEW_IMAGE);
  });

  test.concurrent.for([
    ['waits to retry', ENDLESS_RETRY],
    ['has failed for good', { syncPolicy: { retry: { limit: 1, backoff: { duration: '1s' } } } }],
  ] as const)('keeps the edits through the fix of a sync that %s', async ([, options]) => {
    const { shop, push } = await shops(options);
    await shop.scale(5);
    const replicasSeen = await shop.watchReplicas();
    await push(shop.change({ ...NEW_IMAGE, size: 'large', port: -1 }));
    await shop.waitFor(({ status }) => status.operationState?.retryCount > 0);
    if (options === ENDLESS_RETRY) expect(hasKeepRules(await shop.get())).toBe(true);
    else expect((await shop.rested()).status.operationState.phase).toBe('Failed');
    const fix = { image: 'web:3', size: 'small', port: 8080 };
    await push(shop.change(fix));
    await shop.expectKept(SCALED, fix);
    expect(await replicasSeen()).toEqual([5]);
  });

  test.concurrent('asks the API nothing about an Application that is Synced', async () => {
    const { shop, push } = await shops();
    for (const change of [NEW_IMAGE, { edition: 2 }]) {
      await push(shop.change(change));
      await shop.rested();
    }
    await gate.sweep();
    expect([await shop.live(), await shop.syncs(), api.callsFor(shop)]).toEqual([running(NEW_IMAGE), 2, 0]);
  });
}
