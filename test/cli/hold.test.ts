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

test('--all and --selector reach each namespace that is served, unless one is named', async () => {
  const rig = await startOperator(
    { cart: { labels: { tier: 'db' } } },
    { settings: { namespaces: ['argocd', 'shop'] } },
  );
  const cart = await rig.application('cart');
  rig.cluster.put({ ...cart, metadata: { ...cart.metadata, namespace: 'shop', uid: 'other' } });
  const outcomes = async (...args: string[]) =>
    (await rig.json(...args)).applications.map(({ app, outcome }) => `${app} ${outcome}`);

  expect(await outcomes('hold', '--selector', 'tier=db', '--reason', 'x')).toEqual([
    'argocd/cart held',
    'shop/cart held',
  ]);
  expect(await outcomes('unhold', '--all')).toEqual(['argocd/cart unheld', 'shop/cart unheld']);
  expect(await outcomes('hold', '--all', '--namespace', 'shop', '--reason', 'x')).toEqual(['shop/cart held']);
  expect(await outcomes('hold', 'cart', '--reason', 'x')).toEqual(['argocd/cart held']);
});
