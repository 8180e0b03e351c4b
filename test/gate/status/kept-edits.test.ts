import { describe, expect, test } from 'vitest';
import { driftOn } from '../../../lib/drift/drift.js';
import { withEdits } from '../../../lib/gate/commit-status/edits.js';
import { kubernetesEventOf } from '../../../lib/gate/reporting/kubernetes-events.js';
import { HOUR, REPO, startFleet } from '../../rig/fleet.js';
import { startOperator } from '../../rig/operator.js';
import { BOTH, explainWith, statusWith, VIEWS } from './support.js';

/** No test here has a change that meets drift while it is connected, so nothing asks it. */
const argo = {};
const REPLICAS = 'Deployment/cart spec.replicas';
const MEMORY = 'Deployment/cart spec.template.spec.containers[cart].resources.limits.memory';
const onDrift = (policy: string) => ({ annotations: { 'pathgate/on-drift': policy } });

describe('the first lines of status', () => {
  const headOf = async (rig, ...flags) => (await rig.pathgate('status', ...flags)).stdout.split('\n\n')[0];

  test("say how to connect, whatever the caller's own environment has", async () => {
    const env = { ARGOCD_SERVER: 'http://127.0.0.1:1', ARGOCD_AUTH_TOKEN: 'token' };
    const rig = await startOperator({ cart: {} }, { env });
    expect(await headOf(rig)).toMatch(/own files syncs it whole.*"pathgate install" and docs\/deployment.md/s);
    expect((await rig.json('status')).connected).toBe(false);
  });

  test('say that edits are kept, also to someone who cannot read the Guard', async () => {
    const rig = await startOperator({ cart: {} }, { argo, onDisk: true });
    expect(await headOf(rig)).toContain('so hand edits are kept through deployments');
    rig.failing.guards = 403;
    expect((await rig.json('status', ...rig.state)).connected).toBe(true);
  });

  test.for([
    ['revert', 'syncs it whole, and overwrites'],
    ['hold', 'waits while it has hand edits'],
  ])('do not promise that where the default is %s', async ([defaultOnDrift, fate]) => {
    const rig = await startOperator({ cart: {} }, { argo, settings: { defaultOnDrift } });
    expect(await headOf(rig)).toMatch(new RegExp(`but by default .*${fate}`));
  });

  test('count an Application that watches everything, if deployments keep its edits', async () => {
    const watchingAll = (policy: string) => ({
      annotations: { ...onDrift(policy).annotations, 'pathgate/paths': 'annotation' },
    });
    const rig = await startFleet({ cart: watchingAll('keep'), mail: watchingAll('revert') }, { argo });
    const exceptions = [{ code: 'watches-everything', apps: ['argocd/mail'] }];
    expect((await statusWith(BOTH, rig)).coverage).toMatchObject({ kept: 1, exceptions });
  });
});

describe('drift of three days', () => {
  async function drifted(names: string[]) {
    const logged = [];
    const sinks = [(event) => void (event.event === 'old drift' && logged.push(event.app))];
    const rig = await startFleet(Object.fromEntries([...names, 'clean'].map((name) => [name, {}])), { sinks });
    for (const name of names) await rig.drift(name);
    await rig.sweep();
    return { ...rig, logged };
  }
  const messages = ({ notices }) => notices.flatMap(({ code, message }) => (code === 'old-drift' ? message : []));

  test.for(VIEWS)('raises a notice with both ways out until it has gone, with %s', async (view) => {
    const rig = await drifted(['cart']);
    await rig.sweep(71 * HOUR);
    expect(messages(await statusWith(view, rig))).toEqual([]);
    await rig.sweep(HOUR);
    const notice = expect.stringMatching(/for 3d\. .*"pathgate drift argocd\/cart --patch".*sync it by hand/);
    expect(messages(await statusWith(view, rig))).toEqual([notice]);
    expect(messages(await explainWith(view, rig, 'cart'))).toEqual([notice]);
    expect(messages(await explainWith(view, rig, 'clean'))).toEqual([]);
    await rig.syncByHand('cart', rig.first);
    await rig.sweep();
    expect(messages(await statusWith(view, rig))).toEqual([]);
  });

  test('is logged once for each Application, also past those that the report names', async () => {
    const names = Array.from({ length: 30 }, (_, at) => `app-${at}`);
    const rig = await drifted(names);
    await rig.sweep(24 * HOUR);
    await rig.drift('clean');
    await rig.sweep();
    for (const hours of [48, 1, 1]) await rig.sweep(hours * HOUR);
    expect(rig.logged.toSorted()).toEqual(names.map((name) => `argocd/${name}`).sort());
    expect(messages(await statusWith(BOTH, rig))).toEqual([expect.stringContaining('and 27 more have had drift')]);
    for (const hours of [24, 1]) await rig.sweep(hours * HOUR);
    expect(rig.logged.slice(30)).toEqual(['argocd/clean']);
  });
});

describe('once connected', () => {
  test.for([
    ['keep', 'is kept, also through deployments', 'it keeps the hand edits'],
    ['revert', 'is kept until a change', 'it overwrites drift on ConfigMap/cart'],
    ['hold', 'waits for it', 'it overwrites drift on ConfigMap/cart'],
  ])('explain and unhold say what on-drift %s does', async ([defaultOnDrift, fate, warning]) => {
    const rig = await startOperator({ cart: {} }, { argo, settings: { defaultOnDrift } });
    await rig.drift('cart');
    await rig.sweep();
    expect((await rig.json('explain', 'cart')).answer.at(-1)).toContain(fate);
    expect((await rig.json('unhold', 'cart')).applications[0].warnings).toEqual([expect.stringContaining(warning)]);
  });
});

describe('what a sync kept and overwrote', () => {
  const edits = { kept: driftOn([REPLICAS]), overwritten: driftOn(['ConfigMap/cart data.mode']) };

  test('is in the commit status and in explain', async () => {
    const rig = await startOperator({ cart: {} }, { settings: { commitStatus: true }, onDisk: true });
    const commit = await rig.push('cart');
    const end = { outcome: 'synced', at: rig.clock.now(), message: 'synced' };
    await rig.argo();
    await rig.store.caches.update('uid-cart', (cache) => ({
      ...cache,
      decision: { ...cache.decision, ...edits, end },
    }));
    await rig.dispatch({ v: 1, delivery: 'test', hops: 0, kind: 'status', repo: REPO, commit });
    expect(rig.statusesOf(commit).at(-1)).toBe(
      `success: 1 of 1 Application synced; overwrote drift on ConfigMap/cart data.mode; kept drift on ${REPLICAS}`,
    );
    const { stdout } = await rig.pathgate('explain', 'cart', ...rig.state);
    expect(stdout).toContain(`That sync overwrote drift on ConfigMap/cart data.mode.\nIt kept drift on ${REPLICAS}.`);
    expect(stdout).toMatch(/ {2}kept +drift on Deployment\/cart spec.replicas\n/);
  });

  test.for([
    [
      [{ kept: driftOn([MEMORY, REPLICAS, MEMORY]) }, edits],
      'overwrote drift on ConfigMap/cart data.mode; kept 4 edits',
    ],
    [[{ kept: driftOn([MEMORY, `${MEMORY}2`]) }], `kept drift on ${MEMORY} and 1 more`],
    [[{ overwritten: driftOn([MEMORY + MEMORY]) }], 'overwrote 1 edit'],
    [[{ overwritten: driftOn(['ConfigMap/cart'], 'a sync is running') }], 'may have overwritten drift'],
  ])("fits GitHub's 140 characters, case %#", ([ended, text]) => {
    expect(withEdits('2 of 412 Applications synced', ended)).toBe(`2 of 412 Applications synced; ${text}`);
  });

  test('is a Normal Event, with one name however often it is reported', () => {
    const event = {
      event: 'kept drift',
      app: 'argocd/cart',
      uid: 'u',
      number: 1,
      commit: 'a'.repeat(40),
      ...edits.kept,
    };
    const message = `Deploying the change in aaaaaaa kept drift on ${REPLICAS}`;
    const { metadata } = kubernetesEventOf(event, 0);
    expect(kubernetesEventOf(event, 5000)).toMatchObject({ metadata, reason: 'DriftKept', type: 'Normal', message });
  });
});
