import { expect, test } from 'vitest';
import { OWNERS } from '../guard/scene.js';
import { changeAll, type KeepRig, SERVER_SIDE } from './scene.js';

const SCALED = { replicas: 5 };

/** A sync that respects pathgate's ignore rules would also respect those of the Application, and of Argo CD itself. */
export function rules({ shops: open }: KeepRig) {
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
}
