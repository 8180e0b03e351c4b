import { expect, test } from 'vitest';
import { OWNERS } from '../guard/scene.js';
import { type KeepRig, running, SERVER_SIDE } from './scene.js';

const EDITS = { replicas: 5, level: 'debug' };

export function rollbacks({ gate, shops, succeeds }: KeepRig) {
  test.concurrent.for(OWNERS)(
    'rolls a %s Application back with its edits, and a no-op does not end that',
    async (owner) => {
      const { shop, push } = await shops({ owner, syncOptions: owner === 'generated' ? SERVER_SIDE : undefined });
      await push(shop.change({ image: 'web:2', mode: 'busy' }));
      await shop.rested();
      await shop.kubectl(['set', 'env', 'deployment/web', '--containers=web', 'LEVEL=debug']);
      await shop.scale(5);
      const replicasSeen = await shop.watchReplicas();
      await succeeds('rollback', shop.name, '--yes');
      await shop.expectKept(EDITS);

      await succeeds('unhold', shop.name);
      await push(shop.change({ edition: 2 }));
      await gate.sweep();
      await shop.poll();
      expect([await shop.syncs(), await shop.live()]).toEqual([3, running(EDITS)]);
      // It has a Secret, so nobody can tell that this commit is no fix.
      expect(await shop.blockedBy('drift')).toMatch(/differs from what was rolled back, as Argo CD hides its Secrets/);

      await push(shop.change({ image: 'web:3' }));
      await shop.waitFor(({ status }) => status.history.length === 4);
      await shop.expectKept(EDITS, { image: 'web:3', mode: 'busy' });
      expect(await replicasSeen()).toEqual([5]);
    },
  );
}
