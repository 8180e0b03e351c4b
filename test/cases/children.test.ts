import { describe, expect, test } from 'vitest';
import { FLEET, manifest, yaml } from '../analysis/doctor/support.js';
import { configMap, connectedScene } from '../analysis/preview/connected.js';
import { previewScene } from '../analysis/preview/scene.js';
import { inCluster, inFile, listOf, outcomes, owned, shops, twoCommits } from '../analysis/support.js';

const TRACKING = 'argocd.argoproj.io/tracking-id';
const ROOT = manifest({ name: 'root', source: { path: 'argo' } });
const db = (targetRevision = '1.0.0', helm = undefined) =>
  manifest({ name: 'db', source: { repoURL: 'https://charts.example.com', chart: 'db', targetRevision, helm } });
const tracked = (name) =>
  manifest({ name, annotations: { [TRACKING]: `root:argoproj.io/Application:argocd/${name}` } });
const files = (...objects) =>
  Object.fromEntries(objects.map((one) => [`argo/${one.metadata.name}.yaml`, JSON.stringify(one)]));
const reasons = ({ impacts }) => Object.fromEntries(impacts.map(({ app, reason }) => [app.split('/')[1], reason]));
const codes = ({ warnings }) => warnings.map(({ code }) => code);

const CHILDREN = [manifest(), manifest({ name: 'mail' }), manifest({ name: 'old' }), db()];
const APPS = Object.fromEntries(['cart', 'mail', 'old', 'new'].map((name) => [`apps/${name}/a.yaml`, 'a: 1']));
const BASE = { ...APPS, ...files(...CHILDREN) };
const CHANGE = {
  ...files(manifest({ source: { targetRevision: 'v2' } }), db('2.0.0'), manifest({ name: 'new' })),
  'argo/old.yaml': null,
};
const EXPECTED = { cart: 'changed', db: 'changed', mail: 'stays', new: 'created', old: 'deleted' };

describe("an edit to children's manifests", () => {
  test('names them through their parent, from a cluster and from files', async () => {
    const { preview } = await twoCommits(BASE, CHANGE);
    for (const origin of [inCluster([ROOT, ...CHILDREN]), inFile(ROOT, ...CHILDREN)]) {
      const result = await preview(origin);
      expect([outcomes(result), result.warnings]).toEqual([{ ...EXPECTED, root: 'moves' }, []]);
      expect(reasons(result).db).toBe('its parent root would change its spec.source.targetRevision');
    }
  });

  test('names them under --apps, with or without a parent, and each once', async () => {
    const alone = await twoCommits(BASE, CHANGE);
    expect(outcomes(await alone.preview(alone.checkout()))).toEqual(EXPECTED);
    const { preview, checkout } = await twoCommits({ ...BASE, ...files(ROOT) }, CHANGE);
    const result = await preview(checkout());
    expect([outcomes(result), result.impacts.length, result.warnings]).toEqual([{ ...EXPECTED, root: 'moves' }, 6, []]);
  });

  test("names the field of a child's values, and does not quote them", async () => {
    const { preview } = await twoCommits(BASE, files(db('1.0.0', { values: 'password: hunter2' })));
    const result = await preview(inCluster([ROOT, ...CHILDREN]));
    expect(result.impacts[0]).toMatchObject({ parent: 'argocd/root', fields: ['spec.source.helm.values'] });
    expect(JSON.stringify(result)).not.toContain('hunter2');
  });

  test('is none if they only move to another file or parent', async () => {
    const other = manifest({ name: 'other', source: { path: 'more' } });
    const moves = { 'argo/cart.yaml': null, 'argo/shop.yaml': BASE['argo/cart.yaml'], 'argo/db.yaml': null };
    const { preview } = await twoCommits(
      { ...BASE, 'more/a.yaml': '' },
      { ...moves, 'more/db.yaml': BASE['argo/db.yaml'] },
    );
    const { impacts } = await preview(inCluster([ROOT, other, ...CHILDREN]));
    expect(impacts.filter(({ change }) => change)).toEqual([]);
  });

  test('deletes none whose file it breaks, and says so', async () => {
    const { preview, checkout } = await twoCommits(BASE, { 'argo/cart.yaml': `${BASE['argo/cart.yaml']}\n- [` });
    const [live, written] = [await preview(inCluster([ROOT, tracked('cart')])), await preview(checkout())];
    expect([reasons(live).cart, codes(live)]).toEqual(['its parent root may change it', ['children-unknown']]);
    expect([outcomes(written).cart, codes(written)]).toEqual([undefined, ['file-unreadable', 'file-unreadable']]);
  });

  test.for(['resources: [', 'resources: [gone]'])('deletes none behind the broken kustomization %j', async (text) => {
    const listing = (resources) => ({ 'argo/kustomization.yaml': resources });
    const { preview } = await twoCommits({ ...BASE, ...listing('resources: [cart.yaml]') }, listing(text));
    const result = await preview(inCluster([ROOT, tracked('cart')]));
    expect([reasons(result).cart, codes(result)]).toEqual(['its parent root may change it', ['children-unknown']]);
  });

  test('is not taken for this Argo CD if the parent deploys to another cluster', async () => {
    const spoke = { ...ROOT, spec: { ...ROOT.spec, destination: { name: 'spoke' } } };
    const { preview } = await twoCommits(BASE, CHANGE);
    expect(outcomes(await preview(inCluster([spoke, manifest()])))).toEqual({ root: 'moves', cart: 'stays' });
  });
});

test("an edit to a parent's ApplicationSet is seen from a cluster", async () => {
  const set = (...names) => shops({ generators: [listOf(...names)] });
  const { preview } = await twoCommits({ ...APPS, ...files(set('cart')) }, files(set('cart', 'new')));
  const result = await preview(inCluster([ROOT, owned('cart')], set('cart')));
  expect(outcomes(result)).toEqual({ root: 'moves', cart: 'stays', new: 'created' });
});

describe('a parent that only rendering would explain', () => {
  test('is one with the chart argocd-apps and values in Git, but not one with another chart', async () => {
    const parent = (chart) => {
      const source = { repoURL: 'https://charts.example.com', chart, helm: { valueFiles: ['$values/apps.yaml'] } };
      return manifest({ name: 'root', paths: '/apps.yaml', sources: [source, { repoURL: FLEET, ref: 'values' }] });
    };
    const { preview } = await twoCommits({ 'apps.yaml': 'a: 1' }, { 'apps.yaml': 'a: 2' });
    expect(codes(await preview(inFile(parent('argocd-apps'))))).toEqual(['children-unknown']);
    expect(codes(await preview(inFile(parent('db'))))).toEqual([]);
  });

  test('is one that a plugin renders', async () => {
    const root = manifest({ name: 'root', source: { path: 'argo', plugin: { name: 'helmfile' } } });
    const { preview } = await twoCommits({ ...APPS, 'argo/helmfile.yaml': 'a: 1' }, { 'argo/helmfile.yaml': 'a: 2' });
    expect(reasons(await preview(inCluster([root, tracked('cart')]))).cart).toBe('its parent root may change it');
  });

  test('is not an Application that only watches the files of children', async () => {
    const watchers = [
      manifest({ name: 'lost', paths: null, annotations: { 'pathgate/paths': 'auto' } }),
      manifest({ name: 'mail', paths: '/' }),
    ];
    const { preview } = await twoCommits(BASE, CHANGE);
    const result = await preview(inCluster(watchers));
    expect([outcomes(result), codes(result)]).toEqual([{ lost: 'moves', mail: 'moves' }, []]);
  });

  test('is a child that has children, and is given other sources', async () => {
    const team = (path) => manifest({ name: 'team', source: { path } });
    const below = { 'team/v1/db.yaml': JSON.stringify(db()), 'team/v2/db.yaml': JSON.stringify(db('2.0.0')) };
    const { preview } = await twoCommits({ ...below, ...files(team('team/v1')) }, files(team('team/v2')));
    expect((await preview(inCluster([ROOT, team('team/v1')]))).warnings).toMatchObject([
      { app: 'argocd/team', message: expect.stringMatching(/argocd\/db.*its sources would be edited/) },
    ]);
  });
});

describe('the comment', () => {
  const cart = (annotations) => ({ ...manifest({ annotations }), spec: {} });
  const CHART = {
    'apps/root/Chart.yaml': 'apiVersion: v2\nname: root\nversion: 1.0.0',
    'apps/root/templates/apps.yaml': `{{- range .Values.apps }}\n${yaml(cart())}{{- end }}`,
  };
  const VALUES = { 'apps/root/values.yaml': 'apps: [cart]' };
  const FLEET_OF_TWO = { root: {}, cart: { annotations: tracked('cart').metadata.annotations } };

  test('says that a chart may change its children', async () => {
    const scene = await previewScene(FLEET_OF_TWO, { files: CHART });
    const pull = scene.open(VALUES);
    await scene.preview(pull.opened);
    expect(pull.bodies()[0]).toMatch(/apart from what could not be seen.*its parent root may change it.*values.yaml/s);
  });

  test("names them instead, once Argo CD's API has rendered it", async () => {
    const scene = await connectedScene(FLEET_OF_TWO, [configMap({}), cart()], { files: CHART });
    const body = await scene.commentOn(scene.open({ root: [configMap({}), cart({ a: 'b' })] }, VALUES));
    expect(body).toMatch(/^### 2 of 2 Applications would move \(1 changed\).*`argocd\/cart` \| changed/ms);
    expect(body).not.toContain('may change');
  });
});
