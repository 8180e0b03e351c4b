import { describe, expect, it } from 'vitest';
import { startPipeline } from './harness.js';

// The Applications that the guard leaves alone. Argo CD decides whether to sync them, and pathgate only has it compare.

const CART = { 'apps/cart/cm.yaml': 'new' };
const REFRESH = 'argocd.argoproj.io/refresh';
const patches = ({ calls }) =>
  calls.cluster.flatMap(([name, , , , patch]) => (name === 'patchApplication' ? patch : []));

describe.each([
  ['in mode refresh', { mode: 'refresh' }, {}],
  ['with selfHeal', { syncPolicy: { automated: { selfHeal: true } } }, {}],
  ['without auto-sync', { autoSync: false }, {}],
  ['where the guard is not installed', {}, { unguarded: true }],
])('an Application %s', (_, app, options) => {
  it('is refreshed once for a change to its files, and hard only beside a paths annotation', async () => {
    const pipeline = await startPipeline({ cart: app, mail: { ...app, paths: null } }, options);
    await pipeline.pushed({ 'docs/notes.md': 'more' }, 60);
    await pipeline.pushed(CART, 60);
    await pipeline.pushed({ 'apps/mail/cm.yaml': 'new' }, 60);
    await Promise.all([pipeline.sync('cart'), pipeline.compare('mail')]);
    await pipeline.sweep();
    expect(patches(pipeline)).toEqual(
      ['hard', 'normal'].map((type) => ({ metadata: { annotations: { [REFRESH]: type } } })),
    );
    const ends = [await pipeline.cache('cart'), await pipeline.cache('mail')].map(
      ({ decision }) => decision.end.outcome,
    );
    expect(ends).toEqual(['synced', 'nothing to sync']);
  });
});

it('mode refresh asks again if Argo CD has compared an older commit', async () => {
  const { pushed, edit, drain, patched } = await startPipeline({ cart: { mode: 'refresh' } });
  await pushed(CART);
  await edit('cart', { metadata: { annotations: { [REFRESH]: null } } });
  await drain(5);
  expect(patched()).toEqual(['cart', 'cart']);
});
