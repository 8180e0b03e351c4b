import { describe, expect, test } from 'vitest';
import { rolloutMap, startFleet, webApps } from '../../rig/fleet.js';
import { BOTH, CLUSTER, explainWith, TABLE, VIEWS } from './support.js';

describe('explain', () => {
  test.for(VIEWS)('says what becomes of drift, and who holds it, with %s', async (view) => {
    const rig = await startFleet({ cart: {} });
    await rig.drift('cart');
    await rig.hold(['cart']);
    await rig.sweep();
    expect((await explainWith(view, rig, 'cart')).answer.slice(1)).toEqual([
      'Drift on ConfigMap/cart is kept until its watched files change.',
      'It was held 1s ago by sre (incident), until "pathgate unhold".',
    ]);
  });

  test.for(VIEWS)('names the halted stage that an Application waits for, with %s', async (view) => {
    const configMaps = [rolloutMap([{ name: 'canary', maxTargets: 1 }, { name: 'rest' }])];
    const rig = await startFleet(webApps('a', 'b'), { configMaps });
    await rig.push('a', 'b');
    await rig.health('a', 'Degraded');
    for (const _ of [1, 2]) await rig.step();
    expect(await explainWith(view, rig, 'argocd/b')).toMatchObject({
      blocker: 'stage',
      waitingFor: 'the rollout web, which is halted in the stage "canary"',
      ...(view !== TABLE && { rollout: { name: 'web', stage: 'rest', state: 'waiting' } }),
    });
  });

  test('still tells the story of an Application that was switched off', async () => {
    const rig = await startFleet({ cart: {} });
    await rig.push('cart');
    await rig.step();
    await rig.edit('cart', { metadata: { annotations: { 'pathgate/mode': 'off' } } });
    await rig.sweep();
    for (const [view, cause] of [
      [BOTH, 'pathgate/mode is off'],
      [TABLE, 'it has been deleted, switched off'],
    ]) {
      const answer = [expect.stringContaining(`No push moves it: ${cause}`)];
      expect(await explainWith(view, rig, 'cart')).toMatchObject({
        state: 'not served',
        answer,
        decisions: [{ number: 1 }],
      });
    }
  });

  test('says why an Application is not served', async () => {
    const rig = await startFleet({ cart: { labels: { tier: 'web' } } }, { settings: { selector: 'tier=web' } });
    const cart = await rig.application('cart');
    const reasons = {
      'other-namespace': { metadata: { namespace: 'team' } },
      'not-selected': { metadata: { labels: {} } },
      'other-host': { source: { repoURL: 'https://gitlab.example/acme/fleet' } },
      'fixed-revision': { source: { targetRevision: rig.first } },
      'malformed-application': { source: { repoURL: 7 } },
    };
    for (const [name, changes] of Object.entries(reasons)) {
      const metadata = { ...cart.metadata, name, uid: name, ...changes.metadata };
      rig.cluster.put({ metadata, spec: { ...cart.spec, source: { ...cart.spec.source, ...changes.source } } });
      const { state, problems } = await explainWith(CLUSTER, rig, `${metadata.namespace}/${name}`);
      expect([state, problems[0].code]).toEqual(['not served', name]);
    }
  });

  test.for(VIEWS)('helps with a wrong name, with %s', async (view) => {
    const rig = await startFleet(
      { 'payments-eu': {}, payment: {}, search: {} },
      { settings: { namespaces: ['argocd', 'team'] } },
    );
    const search = await rig.application('search');
    rig.cluster.put({ ...search, metadata: { name: 'search', namespace: 'team', uid: 'twin' } });
    await rig.sweep();
    const helps = {
      payments: /\nDid you mean argocd\/payment, argocd\/payments-eu\?$/,
      zebra: /^There is no Application "zebra"[^\n]*$/,
      search: /Give one of: argocd\/search, team\/search\./,
    };
    for (const [typed, help] of Object.entries(helps))
      await expect(explainWith(view, rig, typed)).rejects.toThrow(help);
  });
});

describe.for([BOTH, CLUSTER])('what Argo CD shows, with %s', (view) => {
  async function explained(status: object, changed: string[] = []) {
    const rig = await startFleet({ cart: {} });
    await rig.push(...changed);
    await rig.edit('cart', { status });
    return explainWith(view, rig, 'cart');
  }
  const outOfSync = (...resources) => ({ sync: { status: 'OutOfSync' }, resources });
  const edited = { kind: 'Deployment', name: 'web', status: 'OutOfSync' };
  const leftOver = { kind: 'ConfigMap', name: 'old', status: 'OutOfSync', requiresPruning: true };

  test('drift is told from what Git has removed', async () => {
    const unpruned = ['ConfigMap/old'];
    expect(await explained(outOfSync(edited, leftOver))).toMatchObject({
      state: 'drifted',
      drift: ['Deployment/web'],
      unpruned,
    });
    expect(await explained(outOfSync(leftOver))).toMatchObject({
      waitingFor: expect.stringContaining('prunes ConfigMap/old'),
      drift: [],
    });
  });

  test('a difference is no drift while a change or a sync is on its way', async () => {
    const syncing = {
      ...outOfSync(edited),
      operationState: { phase: 'Running', operation: { initiatedBy: { username: 'kim' } } },
    };
    expect(await explained(outOfSync(edited), ['cart'])).toMatchObject({ state: 'waiting', drift: [] });
    expect(await explained(syncing)).toMatchObject({ waitingFor: 'an operation by kim to finish', drift: [] });
  });

  test('an error is a failure, unless a change is on its way', async () => {
    const conditions = [
      { type: 'OrphanedResourceWarning', message: 'harmless' },
      { type: 'InvalidSpecError', message: 'it broke' },
    ];
    const problems = [{ code: 'argocd-error', message: 'Argo CD shows InvalidSpecError: it broke' }];
    expect(await explained({ conditions })).toMatchObject({ state: 'failed', problems });
    expect(await explained({ conditions }, ['cart'])).toMatchObject({ state: 'waiting', problems });
  });
});
