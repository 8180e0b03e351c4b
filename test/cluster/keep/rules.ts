import { expect, test } from 'vitest';
import { applicationManifest } from '../../rig/manifests.js';
import { OWNERS } from '../guard/scene.js';
import { changeAll, type KeepRig, SERVER_SIDE } from './scene.js';

const SCALED = { replicas: 5 };

/** A sync that respects pathgate's ignore rules would also respect those of the Application, and of Argo CD itself. */
export function rules({ world, shops: open, settle, waitForCache, gate }: KeepRig, { ignoresStatus = true } = {}) {
  test.concurrent("delivers Git's change to a field that the Application ignores, and gives its rules back", async () => {
    const ignoreDifferences = [{ kind: 'ConfigMap', jsonPointers: ['/data/size'] }];
    const { shops, push } = await open(...OWNERS.map((owner) => ({ owner, spec: { ignoreDifferences } })));
    await Promise.all(shops.map((shop) => shop.scale(5)));
    const change = { image: 'web:2', size: 'large' };
    await push(changeAll(shops, change));
    await Promise.all(shops.map((shop) => shop.expectKept(SCALED, change)));
    for (const shop of shops) expect((await shop.get()).spec.ignoreDifferences).toEqual(ignoreDifferences);
  });

  test.concurrent('leaves an ignored field alone if the Application asks for that', async () => {
    const { shop, push } = await open({
      syncOptions: ['RespectIgnoreDifferences=true', ...SERVER_SIDE],
      spec: { ignoreDifferences: [{ kind: 'ConfigMap', jsonPointers: ['/data/size'] }] },
    });
    await shop.scale(5);
    await push(shop.change({ image: 'web:2', size: 'large' }));
    await shop.expectKept(SCALED, { image: 'web:2' });
  });

  test.concurrent("keeps an edit to a child Application, or waits where that would harm the child's status", async () => {
    const fleet = await world.createFleet();
    const [parent, child] = [await fleet.prepareApp(), await fleet.prepareApp()];
    const childWith = (tier: string) => ({
      [`${parent.path}/deployment.yaml`]: JSON.stringify(
        applicationManifest(child.name, fleet.url, {
          paths: null,
          labels: { tier },
          // Argo CD 2 drops `selfHeal: false` from a child, whose parent is then OutOfSync for ever.
          syncPolicy: { automated: { prune: true } },
          spec: { revisionHistoryLimit: 5 },
        }),
      ),
    });
    fleet.commit(childWith('old'));
    const destination = { server: 'https://kubernetes.default.svc', namespace: 'argocd' };
    await world.kubernetes.create(applicationManifest(parent.name, fleet.url, { paths: null, spec: { destination } }));
    await Promise.all([parent.synced(), child.synced()]);
    await settle(parent, fleet);
    await child.patch({ spec: { revisionHistoryLimit: 9 } });
    await parent.poll();
    await parent.waitFor(({ status }) => status.sync.status === 'OutOfSync');
    await gate.deliver(fleet.push(childWith('new')));

    const { standing } = await waitForCache(parent, fleet, (cache) => cache.standing?.blocker ?? cache.decision?.kept);
    if (ignoresStatus)
      expect(standing.reason).toMatch(/spec.revisionHistoryLimit cannot be kept, as .* would damage the status/);
    else await settle(parent, fleet);
    const { metadata, spec, status } = await child.get();
    expect([spec.revisionHistoryLimit, metadata.labels.tier, status.history.length]).toEqual([
      9,
      ignoresStatus ? 'old' : 'new',
      1,
    ]);
  });
}
