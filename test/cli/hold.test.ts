import { expect, test } from 'vitest';
import { startOperator } from '../rig/operator.js';

async function refusalsOfUnhold(settings: object) {
  const rig = await startOperator({ cart: {} }, { settings });
  await rig.edit('cart', { status: { controllerNamespace: 'elsewhere' } });
  return (await rig.json('unhold', 'cart')).applications[0].problems;
}

test("unhold goes by where the Guard is, since the controller of EKS's managed Argo CD runs outside the cluster", async () => {
  expect(await refusalsOfUnhold({})).toEqual([]);
});

test('unhold is refused if the installation looks for holds in another namespace', async () => {
  expect(await refusalsOfUnhold({ argocdNamespace: 'elsewhere' })).toMatchObject([
    { code: 'other-namespace', fix: expect.stringMatching(/usually elsewhere\b/) },
  ]);
});
