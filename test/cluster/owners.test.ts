import { dump as stringify } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { mergePatch } from '../../lib/core/kubernetes/merge-patch.js';
import { applicationHandle } from '../rig/applications.js';
import { chartFiles } from '../rig/charts.js';
import { applicationManifest } from '../rig/manifests.js';
import { blocksOf, operatorCommands } from './operator-commands.js';
import { UNRELATED, useGate, useWorld } from './set-up.js';

const world = useWorld({ applicationSet: true, validated: ['Application', 'ApplicationSet'] });
const gate = useGate(world);
const pathgate = operatorCommands(world, gate);

const HIDES = 'owner-hides-edits';
const SWORN = { metadata: { annotations: { 'pathgate/mode': 'pin', 'pathgate/owner-ignores-pin': 'true' } } };
const ours = ({ metadata }) => Object.keys(metadata.annotations).filter((key) => key.startsWith('pathgate/'));
const isPinned = ({ spec }) => /^[0-9a-f]{40}$/.test(spec.source.targetRevision);
const adviceOf = (result) => blocksOf(result.problems[0].fix);

/** A parent's rule that names no child. */
const unnamedRule = (path) => ({
  spec: {
    ignoreDifferences: [{ group: 'argoproj.io', kind: 'Application', jqPathExpressions: [path] }],
    syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] },
  },
});

/** `root` deploys `cart`, which follows main, and `ledger` at the tag v1. The tag v2 has two replicas of it. */
async function appOfApps(cartOptions = () => ({})) {
  const fleet = await world.createFleet();
  const [cart, ledger] = [await fleet.prepareApp(), await fleet.prepareApp()];
  fleet.tag('v1');
  fleet.tag('v2', fleet.commit(ledger.files({ replicas: 2 })));
  const root = applicationHandle(world.kubernetes, `root-of-${cart.name}`);
  const manifests = {
    [cart.name]: applicationManifest(cart.name, fleet.url, cartOptions(fleet)),
    [ledger.name]: applicationManifest(ledger.name, fleet.url, { targetRevision: 'v1' }),
  };
  const file = (name) => ({ [`${root.path}/${name}.yaml`]: stringify(JSON.parse(JSON.stringify(manifests[name]))) });
  fleet.commit({ ...file(cart.name), ...file(ledger.name) });
  const destination = { server: 'https://kubernetes.default.svc', namespace: 'argocd' };
  await world.kubernetes.create(applicationManifest(root.name, fleet.url, { spec: { destination } }));
  await Promise.all([root, cart, ledger].map((app) => app.synced()));
  await gate.settle(root, fleet);

  /** Merges a change into a child's manifest in Git, and waits until the parent has dealt with it. */
  async function commit(child, patch) {
    manifests[child.name] = mergePatch(manifests[child.name], patch);
    await gate.deliver(fleet.push(file(child.name)));
    await gate.settle(root, fleet);
    await root.idle();
  }
  return { fleet, root, cart, ledger, commit };
}

async function keepsDriftAndDeploys(fleet, app) {
  await gate.sweep();
  await gate.settle(app, fleet);
  await app.scale(5);
  await gate.deliver(fleet.push(UNRELATED));
  await gate.settle(app, fleet);
  await app.poll();
  await app.idle();
  expect(await pathgate.explain(app.name)).toMatchObject({ state: 'drifted', drift: ['Deployment/web'] });
  await gate.deliver(fleet.push(app.files({ replicas: 3 })));
  await app.waitForReplicas(3);
  await gate.settle(app, fleet);
}

describe.concurrent('under a parent', () => {
  test.for(['sync', 'pin'])('from doctor to leaving in mode %s, a sibling keeps getting its edits', async (mode) => {
    const { fleet, root, cart, ledger, commit } = await appOfApps();
    const before = await Promise.all([root, cart].map(async (app) => (await app.get()).spec));
    const findings = () => pathgate.doctor(fleet, root.name, cart.name, ledger.name);
    expect(await findings()).toEqual([[], [], []]);

    const enrolment = await pathgate.enroll(fleet, cart.name, ...(mode === 'pin' ? ['--mode', 'pin'] : []));
    expect(enrolment.problems[0].message).toContain(mode === 'pin' ? 'will no longer arrive' : 'ends selfHeal');
    const [inManifest, inParent] = adviceOf(enrolment);
    if (inParent) await root.patch(inParent);
    await commit(cart, inManifest);
    await gate.waitForRecord(cart, (record) => record.mode === mode);
    await keepsDriftAndDeploys(fleet, cart);
    await commit(ledger, { spec: { source: { targetRevision: 'v2' } } });
    await ledger.waitForReplicas(2);
    expect(isPinned(await cart.get())).toBe(mode === 'pin');
    expect(await findings()).toEqual([[], [], []]);

    const refusal = await pathgate.release(cart.name);
    expect(refusal.outcome).toBe('refused');
    const [outOfManifest, outOfParent] = adviceOf(refusal);
    await commit(cart, outOfManifest);
    if (outOfParent) await root.patch(outOfParent);
    expect(await pathgate.release(cart.name)).toMatchObject({ outcome: mode === 'pin' ? 'done' : 'unchanged' });
    await commit(cart, { metadata: { annotations: { 'pathgate/mode': null } } });
    expect(ours(await cart.get())).toEqual([]);
    expect((await root.get()).spec).toEqual(before[0]);
    expect((await cart.get()).spec).toEqual(
      mergePatch(before[1], mode === 'sync' ? { syncPolicy: { automated: { enabled: true } } } : {}),
    );
    await commit(cart, { spec: { source: { targetRevision: 'v1' } } });
    await cart.waitForReplicas(1);
  });

  test('a rule for all children does hide an edit, which every command then says', async () => {
    const { fleet, root, cart, ledger, commit } = await appOfApps();
    await root.patch(unnamedRule('.spec.source.targetRevision'));
    await commit(cart, SWORN);
    await cart.waitFor(isPinned);
    await commit(ledger, { spec: { source: { targetRevision: 'v2' } } });
    expect((await ledger.get()).spec.source.targetRevision).toBe('v1');

    expect(await pathgate.doctor(fleet, root.name, ledger.name)).toEqual([[HIDES], [HIDES]]);
    const reported = { state: 'failed', problems: [{ code: HIDES }] };
    expect(await pathgate.explain(ledger.name)).toMatchObject(reported);
    expect(await pathgate.status(ledger.key)).toMatchObject(reported);

    const [rule] = (await root.get()).spec.ignoreDifferences;
    await root.patch({ spec: { ignoreDifferences: [{ ...rule, name: cart.name }] } });
    await root.waitFor(({ status }) => status.sync.status === 'OutOfSync');
    await root.idle();
    await root.sync();
    await ledger.waitForReplicas(2);
    expect(await pathgate.doctor(fleet, root.name, cart.name, ledger.name)).toEqual([[], [], []]);
    expect(isPinned(await cart.get())).toBe(true);
  });

  describe('with a chart and a values source', () => {
    const sourcesOf = (fleet, parameters) => [
      {
        repoURL: fleet.url,
        targetRevision: 'main',
        path: 'chart',
        helm: { valueFiles: ['$values/env.yaml'], parameters },
      },
      { repoURL: fleet.url, targetRevision: 'main', ref: 'values' },
    ];
    const withChart = (fleet) => {
      fleet.commit({ ...chartFiles('chart'), 'env.yaml': 'replicas: 1\n' });
      return { paths: '/chart;/env.yaml', spec: { source: undefined, sources: sourcesOf(fleet) } };
    };
    const parameter = (fleet) => ({
      spec: { sources: sourcesOf(fleet, [{ name: 'replicas', value: '4' }]) },
    });

    test('pin is refused, and in sync a new Helm parameter arrives', async () => {
      const { fleet, cart, commit } = await appOfApps(withChart);
      expect((await pathgate.enroll(fleet, cart.name, '--mode', 'pin')).problems).toMatchObject([
        { code: 'pin-owned-sources' },
      ]);
      await commit(cart, adviceOf(await pathgate.enroll(fleet, cart.name))[0]);
      await gate.waitForRecord(cart, ({ mode }) => mode === 'sync');
      await commit(cart, parameter(fleet));
      await cart.waitForReplicas(4);
    });

    test('a rule for the revisions does hide the parameter, and the parent is not called drifted', async () => {
      const { fleet, root, cart, commit } = await appOfApps(withChart);
      await root.patch(unnamedRule('.spec.sources[].targetRevision'));
      await commit(cart, SWORN);
      await cart.waitFor(({ metadata }) => metadata.annotations['pathgate/pinned']);
      await commit(cart, parameter(fleet));
      expect((await cart.get()).spec.sources[0].helm.parameters).toBeUndefined();
      expect(await pathgate.doctor(fleet, root.name, cart.name)).toEqual([[HIDES], [HIDES]]);
      expect(await pathgate.explain(root.name)).toMatchObject({
        state: 'failed',
        drift: [],
        problems: [{ code: HIDES }],
      });
    });
  });
});

describe.concurrent('under an ApplicationSet', () => {
  async function generated(targetRevision = 'main') {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp();
    fleet.tag('v1');
    const { metadata, spec } = applicationManifest(app.name, fleet.url, { targetRevision });
    const listing = (rev) => ({ generators: [{ list: { elements: [{ rev }] } }] });
    const set = {
      kind: 'ApplicationSet',
      metadata: { name: app.name },
      spec: { ...listing('v1'), template: { metadata, spec } },
    };
    await world.kubernetes.create(set);
    await app.synced();
    const change = (patch) => world.kubernetes.patch('ApplicationSet', app.name, patch);
    async function bump() {
      fleet.tag('v2', fleet.commit(app.files({ replicas: 2 })));
      await change({ spec: listing('v2') });
    }
    return {
      fleet,
      app,
      change,
      bump,
      spec: async () => (await world.kubernetes.get('ApplicationSet', app.name)).spec,
    };
  }

  test.for(['sync', 'pin'])('from doctor to leaving in mode %s', async (mode) => {
    const { fleet, app, change, spec } = await generated();
    const before = await spec();
    expect(await pathgate.doctor(fleet, app.name)).toEqual([[]]);
    await change(adviceOf(await pathgate.enroll(fleet, app.name, ...(mode === 'pin' ? ['--mode', 'pin'] : [])))[0]);
    await gate.waitForRecord(app, (record) => record.mode === mode);
    await keepsDriftAndDeploys(fleet, app);
    expect(isPinned(await app.get())).toBe(mode === 'pin');
    expect(await pathgate.doctor(fleet, app.name)).toEqual([[]]);

    await change(adviceOf(await pathgate.release(app.name))[0]);
    await app.waitFor(({ metadata }) => metadata.annotations['pathgate/mode'] === 'off');
    expect(await pathgate.release(app.name)).toMatchObject({ outcome: 'unchanged' });
    await change({ spec: { template: { metadata: { annotations: { 'pathgate/mode': null } } } } });
    const left = await app.waitFor((written) => ours(written).length === 0);
    expect(left.spec.source.targetRevision).toBe('main');
    const restarted = { template: { spec: { syncPolicy: { automated: { enabled: true } } } } };
    expect(await spec()).toEqual(mergePatch(before, mode === 'sync' ? restarted : {}));
    await gate.deliver(fleet.push(app.files({ replicas: 4 })));
    await app.waitForReplicas(4);
  });

  test('a generated revision gets no pin, and in sync a new one arrives', async () => {
    const { fleet, app, change, bump } = await generated('{{rev}}');
    expect((await pathgate.enroll(fleet, app.name, '--mode', 'pin')).problems).toMatchObject([{ code: HIDES }]);
    await change(adviceOf(await pathgate.enroll(fleet, app.name))[0]);
    await gate.waitForRecord(app, ({ mode }) => mode === 'sync');
    await bump();
    await app.waitForReplicas(2);
  });

  test('a generated revision that is pinned all the same is an error before it changes', async () => {
    const { fleet, app, change } = await generated('{{rev}}');
    const ignoreApplicationDifferences = [{ jsonPointers: ['/spec/source/targetRevision'] }];
    const preservedFields = { annotations: ['pathgate/track', 'pathgate/pinned'] };
    await change({ spec: { ignoreApplicationDifferences, preservedFields, template: SWORN } });
    await app.waitFor(isPinned);
    await gate.settle(app, fleet);
    expect(await pathgate.doctor(fleet, app.name)).toEqual([[HIDES]]);
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'failed', problems: [{ code: HIDES }] });
  });

  test('affected foretells what a new folder creates, with only the right to get the set', async () => {
    const fleet = await world.createFleet();
    const base = fleet.commit({ 'shops/eu/a.yaml': '', 'shops/old/a.yaml': '' });
    const { spec } = applicationManifest('any', fleet.url);
    const git = { repoURL: fleet.url, revision: 'main', directories: [{ path: 'shops/*' }] };
    const source = { ...spec.source, path: '{{path}}' };
    const template = { metadata: { name: 'shop-{{path.basename}}' }, spec: { ...spec, source } };
    const { kubernetes } = world;
    const set = { metadata: { name: 'shops' }, spec: { generators: [{ git }], template } };
    await kubernetes.create({ kind: 'ApplicationSet', ...set });
    await kubernetes.waitFor('Application', 'shop-old');
    const head = fleet.commit({ 'shops/us/a.yaml': '', 'shops/old': null }, { branch: 'proposed' });
    const { decisions } = await pathgate.affected(fleet, base, head);
    expect(decisions.filter(({ change }) => change)).toMatchObject([
      { app: 'argocd/shop-old', change: 'deleted' },
      { app: 'argocd/shop-us', change: 'created' },
    ]);

    fleet.reset('main', head);
    const annotations = { 'argocd.argoproj.io/application-set-refresh': 'true' };
    await kubernetes.patch('ApplicationSet', 'shops', { metadata: { annotations } });
    await kubernetes.waitFor('Application', 'shop-us');
    await expect.poll(() => kubernetes.find('Application', 'shop-old')).toBeUndefined();
  });

  test('a removed folder is called that', async () => {
    const { fleet, app, change } = await generated();
    await change(adviceOf(await pathgate.enroll(fleet, app.name))[0]);
    await gate.waitForRecord(app, ({ mode }) => mode === 'sync');
    await gate.deliver(fleet.push({ [app.path]: null }));
    await gate.settle(app, fleet);
    const { answer, problems } = await pathgate.explain(app.name);
    expect(answer.at(-1)).toBe(`Its folder was removed from Git: ${app.path}.`);
    expect(problems).toMatchObject([{ code: 'folder-removed', fix: expect.stringContaining('ApplicationSet') }]);
  });
});
