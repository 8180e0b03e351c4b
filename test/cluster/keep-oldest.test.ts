import { expect, test } from 'vitest';
import { ARGO_VERSIONS } from '../rig/tools.js';
import { crashes } from './keep/crashes.js';
import { pushes } from './keep/pushes.js';
import { rollbacks } from './keep/rollbacks.js';
import { rules } from './keep/rules.js';
import type { KeepRig } from './keep/scene.js';
import { secrets } from './keep/secrets.js';
import { describeKeeping } from './keep/subjects.js';
import { syncs } from './keep/syncs.js';
import { waits } from './keep/waits.js';

const [, oldest] = ARGO_VERSIONS;

function severalSources({ shops }: KeepRig) {
  test('cannot keep an edit, so the change waits and says why', async () => {
    const { shop, push } = await shops({ layout: 'multi-source' });
    await shop.scale(5);
    await push(shop.change({ image: 'web:2' }));
    expect(await shop.blockedBy('drift')).toMatch(/cannot safely render .* Upgrade it to 2.14.6/);
    expect(await shop.live()).toMatchObject({ replicas: 5, image: 'web:1' });
  });
}

describeKeeping(oldest, {
  ...{ crashes, waits, syncs, rollbacks, secrets, severalSources },
  rules: (rig) => rules(rig, { ignoresStatus: false }),
  pushes: (rig) => pushes(rig, ['Helm', 'Kustomize', 'plain']),
});
