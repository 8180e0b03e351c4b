import { describe, expect, test } from 'vitest';
import { chartFiles, publishChart } from '../rig/charts.js';
import { applicationManifest, configMapYaml } from '../rig/manifests.js';
import { enrolledScene, sceneOf } from './serve-scenes.js';
import { useGate, useWorld } from './set-up.js';

const NAMESPACES = ['argocd', 'team'];
const UNRELATED = { 'env/mail.yaml': 'replicas: 9\n' };
const VALUES = 'env/cart.yaml';

const world = useWorld({ namespaces: NAMESPACES, applicationSet: true });
const gate = useGate(world, { args: ['--namespace', ...NAMESPACES] });

const pinned = (options = {}, prepare?) => enrolledScene(world, gate, { mode: 'pin', ...options }, prepare);

describe.concurrent('pinning several sources', () => {
  const helm = { valueFiles: [`$values/${VALUES}`] };
  const onMain = (fleet, source) => ({ repoURL: fleet.url, targetRevision: 'main', ...source });
  const listing = (...sources) => ({ spec: { source: undefined, sources } });

  test('moves a chart and its $values from one repository in one write, whichever changes', async () => {
    const { fleet, pushAndSettle, pins, writes, afterPoll } = await pinned(
      { paths: `/chart; /${VALUES}` },
      (_, fleet) => {
        fleet.commit({ ...chartFiles('chart'), [VALUES]: 'replicas: 2\n' });
        return listing(onMain(fleet, { path: 'chart', helm }), onMain(fleet, { ref: 'values' }));
      },
    );
    const enrolled = fleet.head();
    const values = await pushAndSettle({ [VALUES]: 'replicas: 3\n' });
    const chart = await pushAndSettle(chartFiles('chart', 'web:2'));
    await pushAndSettle(UNRELATED);

    expect([values.end?.outcome, chart.end?.outcome]).toEqual(['synced', 'synced']);
    expect(await afterPoll()).toEqual({ replicas: 3, syncs: 3 });
    expect(await pins()).toEqual([chart.commit, chart.commit]);
    const written = writes().flatMap(({ spec }) => (spec ? [spec.sources.map((one) => one.targetRevision)] : []));
    expect(written).toEqual([enrolled, values.commit, chart.commit].map((commit) => [commit, commit]));
  });

  test('leaves the pin of a source whose files did not change', async () => {
    const { app, fleet, pushAndSettle, pins, afterPoll } = await pinned({}, (app, fleet) => {
      fleet.commit({ 'config/extra.yaml': configMapYaml('extra') });
      return listing(onMain(fleet, { path: 'config' }), onMain(fleet, { path: app.path }));
    });
    const enrolled = fleet.head();
    const { commit } = await pushAndSettle(app.files({ replicas: 2 }));
    expect(await pins()).toEqual([enrolled, commit]);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });

  test("keeps drift under a registry's chart until its own values change", async () => {
    const chart = publishChart(world.github);
    const { app, fleet, pushAndSettle, pins, afterPoll } = await pinned({ paths: `/${VALUES}` }, (_, fleet) => {
      fleet.commit({ [VALUES]: 'replicas: 2\n' });
      return listing({ ...chart, helm }, onMain(fleet, { ref: 'values' }));
    });
    const enrolled = fleet.head();
    await pushAndSettle(UNRELATED);
    await app.poll();
    await app.scale(5);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
    expect(await pins()).toEqual([chart.targetRevision, enrolled]);

    const { commit } = await pushAndSettle({ [VALUES]: 'replicas: 3\n' });
    expect(await afterPoll()).toEqual({ replicas: 3, syncs: 2 });
    expect(await pins()).toEqual([chart.targetRevision, commit]);
  });
});

describe.concurrent('what a pin follows', () => {
  async function pushTag(fleet, name, options?) {
    const ref = `refs/tags/${name}`;
    const before = fleet.readRef(ref);
    fleet.tag(name, fleet.head(), options);
    await gate.deliver(fleet.payload({ ref, before }));
  }

  test('a tag, when it is moved and not when the branch is', async () => {
    const { app, fleet, pushAndSettle, pins, afterPoll } = await pinned(
      { targetRevision: 'stable' },
      (_, fleet) => void fleet.tag('stable'),
    );
    await pushAndSettle(app.files({ replicas: 2 }));
    await gate.sweep();
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 1 });

    await pushTag(fleet, 'stable');
    await gate.settle(app, fleet);
    expect(await pins()).toEqual([fleet.head()]);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });

  test('a range, to the commit of the highest annotated tag within it', async () => {
    const { app, fleet, pins, afterPoll } = await pinned(
      { targetRevision: '1.*' },
      (_, fleet) => void fleet.tag('1.0.0'),
    );
    const within = fleet.commit(app.files({ replicas: 2 }));
    await pushTag(fleet, '1.1.0', { annotated: true });
    fleet.commit(app.files({ replicas: 3 }));
    await pushTag(fleet, '2.0.0', { annotated: true });

    await gate.waitForRecord(app, ({ target }) => target.commit === within && target.end);
    await gate.sweep();
    expect(await pins()).toEqual([within]);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
    expect((await app.get()).metadata.annotations['pathgate/track']).toBe('1.*');
  });

  test('a branch, for an Application in a second namespace', async () => {
    const { app, fleet, pushAndSettle, pins, afterPoll } = await pinned({ namespace: 'team' });
    await app.scale(5);
    await pushAndSettle(UNRELATED);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
    await pushAndSettle(app.files({ replicas: 2 }));
    expect(await pins()).toEqual([fleet.head()]);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });
});

describe.concurrent('a pin under an ApplicationSet', () => {
  const SAID_TO_IGNORE = { 'pathgate/owner-ignores-pin': 'true' };
  const IGNORING = {
    ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/targetRevision'] }],
    preservedFields: { annotations: ['pathgate/track', 'pathgate/pinned'] },
  };

  async function generated(annotations = {}, fields = {}) {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp();
    const { metadata, spec } = applicationManifest(app.name, fleet.url, { mode: 'pin', annotations });
    const generators = [{ list: { elements: [{ only: 'one' }] } }];
    await world.kubernetes.create({
      kind: 'ApplicationSet',
      metadata: { name: app.name },
      spec: { generators, template: { metadata, spec }, ...fields },
    });
    await app.synced();
    return sceneOf(world, gate, fleet, app);
  }

  test('is refused up front, with the cure', async () => {
    const { app, push, writes } = await generated();
    const { refusal } = await gate.waitForRecord(app, (record) => record.refusal);
    expect(refusal).toMatchObject({ code: 'pin-owned', fix: expect.stringContaining('mode sync') });
    await push(app.files({ replicas: 2 }));
    await gate.sweep();
    expect(writes()).toEqual([]);
  });

  test('holds, keeps drift and moves when the ApplicationSet ignores it', async () => {
    const { app, fleet, pushAndSettle, pins, afterPoll } = await generated(SAID_TO_IGNORE, IGNORING);
    await gate.settle(app, fleet);
    const enrolled = fleet.head();
    await app.scale(5);
    await pushAndSettle(UNRELATED);
    // The new label shows that the ApplicationSet has written the Application since it was pinned.
    const template = { metadata: { labels: { rewritten: 'yes' } } };
    await world.kubernetes.patch('ApplicationSet', app.name, { spec: { template } });
    await app.waitFor(({ metadata }) => metadata.labels?.rewritten);
    expect(await pins()).toEqual([enrolled]);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });

    const { commit } = await pushAndSettle(app.files({ replicas: 2 }));
    expect(await pins()).toEqual([commit]);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });

  test('is given up without a fight when the ApplicationSet undoes it after all', async () => {
    const { app, pins, writes } = await generated(SAID_TO_IGNORE);
    const { target } = await gate.waitForRecord(app, (record) => record.target.end?.outcome === 'refused');
    expect(target.end?.message).toBe(`the ApplicationSet ${app.name} keeps undoing the pin`);
    await gate.sweep();
    await gate.sweep();
    expect(writes().filter(({ spec }) => spec)).toHaveLength(1);
    expect(await pins()).toEqual(['main']);
    expect(gate.serve.logs().filter((line) => line.app === app.key && line.level === 'error')).toHaveLength(1);
  });
});
