import { describe, expect, test } from 'vitest';
import { compareFleet } from '../../../lib/analysis/affected/compare.js';
import { asMarkdown } from '../../../lib/analysis/affected/markdown.js';
import { newErrors } from '../../../lib/analysis/affected/new-errors.js';
import { loadFleet } from '../../../lib/analysis/fleet/fleet.js';
import { ForbiddenError } from '../../../lib/common/errors.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { kustomization } from '../../watch/auto/support.js';
import { FLEET, manifest, yaml } from '../doctor/support.js';
import { directories, inCluster, inFile, listOf, outcomes, owned, shops, twoCommits } from '../support.js';

const FILES = { 'apps/cart/a.yaml': 'a: 1', 'apps/mail/a.yaml': 'a: 2', 'apps/old/a.yaml': 'a: 3' };
const CHANGE = { 'apps/cart/a.yaml': 'a: 4', 'apps/new/a.yaml': 'a: 5', 'apps/old': null };
const EXPECTED = { cart: 'moves', mail: 'stays', new: 'created', old: 'deleted' };
const running = (app) => ({ ...app, status: { resources: [{ kind: 'Deployment', name: 'web' }] } });
const LIVE = ['cart', 'mail', 'old'].map((name) => running(owned(name)));
const said = (warnings) => warnings.map(({ app, code, message }) => `${app} ${code}: ${message}`);

describe('a change under a Git generator', () => {
  test('moves, creates and deletes, from files and from a cluster, and counts each Application once', async () => {
    const { preview, range } = await twoCommits(FILES, CHANGE);
    for (const origin of [inFile(shops()), inFile(shops(), manifest()), inCluster(LIVE, shops())]) {
      const result = await preview(origin);
      expect([outcomes(result), result.impacts.length, result.warnings]).toEqual([EXPECTED, 4, []]);
      const report = asMarkdown(result.impacts, range, []);
      expect(report).toContain('### 3 of 4 Applications would move (1 created, 1 deleted)\n');
      expect(report).toContain('| `argocd/old` | deleted |');
      expect(report).toContain('the ApplicationSet shops would delete it, with its resources');
    }
  });

  test("follows the set's policy", async () => {
    const { preview } = await twoCommits(FILES, CHANGE);
    const old = async (syncPolicy) =>
      (await preview(inFile(shops({ syncPolicy })))).impacts.find(({ app }) => app === 'argocd/old');
    expect((await old({ preserveResourcesOnDeletion: true })).reason).toContain('leave its resources');
    const kept = await old({ applicationsSync: 'create-update' });
    expect([kept.change, kept.warnings]).toEqual([undefined, [expect.stringContaining('would stay')]]);
  });

  test('that follows another ref or repository creates nothing', async () => {
    const { preview, repository, range } = await twoCommits(FILES, CHANGE);
    repository.branch('stable', range.base);
    const stable = await preview(inFile(shops({ generators: [directories({ revision: 'stable' })] })));
    expect(outcomes(stable)).toEqual({ cart: 'moves', mail: 'stays', old: 'moves' });
    const elsewhere = directories({ repoURL: 'https://github.com/acme/other' });
    const { impacts, warnings } = await preview(inFile(shops({ generators: [elsewhere] })));
    expect(said(warnings)).toEqual([expect.stringMatching(/^argocd\/shops .*another repository, acme\/other/)]);
    expect(asMarkdown(impacts, range, warnings)).toContain('would move, apart from what could not be seen');
  });

  test('in a matrix with clusters is a warning, and the live Applications stand in', async () => {
    const set = shops({ generators: [{ matrix: { generators: [directories(), { clusters: {} }] } }] });
    const result = await (await twoCommits(FILES, CHANGE)).preview(inCluster(LIVE, set));
    expect(outcomes(result)).toEqual({ cart: 'moves', mail: 'stays', old: 'moves' });
    expect(said(result.warnings)).toEqual([expect.stringMatching(/^argocd\/shops .*apps\/new, apps\/old may create/)]);
    const edit = await twoCommits(FILES, { 'apps/cart/a.yaml': 'a: 4' });
    expect((await edit.preview(inCluster(LIVE, set))).warnings).toEqual([]);
  });
});

describe("an edit to a set's own manifest", () => {
  async function edited(before, after) {
    const files = { ...FILES, 'argo/mail.yaml': yaml(manifest({ name: 'mail' })), 'argo/set.yaml': yaml(before) };
    const { preview, checkout } = await twoCommits(files, { 'argo/set.yaml': after?.kind ? yaml(after) : after });
    return preview(checkout());
  }
  const listing = (options, ...names) => shops({ generators: [listOf(...names)], ...options });
  const RECURSE = { source: { directory: { recurse: true } } };

  test('creates and changes Applications', async () => {
    const result = await edited(listing({}, 'cart'), listing(RECURSE, 'cart', 'old'));
    expect(outcomes(result)).toEqual({ cart: 'changed', mail: 'stays', old: 'created' });
    expect(result.impacts[0]).toMatchObject({
      applicationSet: 'argocd/shops',
      fields: ['spec.source.directory.recurse'],
    });
  });

  test.for([
    { syncPolicy: { applicationsSync: 'create-only' } },
    { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/directory'] }] },
  ])('changes nothing under %j', async (spec) => {
    const result = await edited(listing(spec, 'cart'), listing({ ...RECURSE, ...spec }, 'cart'));
    expect(result.impacts[0]).toMatchObject({ affected: false, warnings: [expect.stringContaining('would keep')] });
  });

  test('names what may be deleted beside an Application that Argo CD refuses', async () => {
    const { newErrors } = await edited(listing({}, 'cart', 'old'), listing({}, 'cart', 'Not_A_Name'));
    expect(said(newErrors)).toEqual([expect.stringMatching(/Not_A_Name.*It may delete argocd\/old/)]);
  });

  test('deletes them if it removes the set, and not if it breaks it or hides them', async () => {
    const before = listing({}, 'cart');
    expect(outcomes(await edited(before, null)).cart).toBe('deleted');
    const broken = await edited(before, `${yaml(before)}  - [`);
    expect(outcomes(broken).cart).toBe('stays');
    expect(said(broken.newErrors)).toEqual([expect.stringContaining('applicationset-invalid: The change breaks')]);
    const hidden = await edited(before, shops({ generators: [{ clusters: {} }] }));
    expect(outcomes(hidden).cart).toBe('stays');
    expect(said(hidden.warnings)).toEqual([expect.stringContaining('It may delete argocd/cart.')]);
  });
});

test('without the right to list sets, those that own an Application are read, and the rest is said', async () => {
  const { preview } = await twoCommits(FILES, CHANGE);
  const { cluster } = inCluster(LIVE, shops());
  let lists = 0;
  cluster.listApplicationSets = () => {
    lists += 1;
    throw new ForbiddenError('no');
  };
  for (const mayListSets of [true, false]) {
    const result = await preview({ cluster, mayListSets });
    expect([outcomes(result), lists]).toEqual([EXPECTED, 1]);
    expect(said(result.warnings)).toEqual([expect.stringContaining('no Application yet were not seen')]);
  }
});

describe('new errors', () => {
  const BASE = {
    'apps/cart/kustomization.yaml': kustomization('a.yaml'),
    'apps/cart/a.yaml': 'a: 1',
    'apps/mail/kustomization.yaml': kustomization('../../shared/a.yaml', '../../shared/b.yaml'),
    'shared/a.yaml': 'a: 2',
    'shared/b.yaml': 'a: 3',
  };
  const origin = inCluster([manifest(), manifest({ name: 'mail' })].map(running));
  const errorsAfter = async (change, from = origin) =>
    (await (await twoCommits(BASE, change)).preview(from)).newErrors.map(({ app, code }) => `${app} ${code}`);
  const READS_SHARED = { 'apps/cart/kustomization.yaml': kustomization('../../shared/a.yaml') };

  test('are a new reference to an unwatched file, and the loss of one', async () => {
    expect(await errorsAfter(READS_SHARED)).toEqual(['argocd/cart input-left-out']);
    expect(await errorsAfter({ 'shared/b.yaml': null })).toEqual(['argocd/mail input-missing']);
  });

  test('are not what is left of an old one', async () => {
    expect(await errorsAfter({ 'apps/mail/kustomization.yaml': kustomization('../../shared/a.yaml') })).toEqual([]);
  });

  test('are found in an Application that would be created', async () => {
    const change = { 'apps/new/kustomization.yaml': kustomization('gone.yaml') };
    expect(await errorsAfter(change, inFile(shops()))).toEqual(['argocd/new input-missing']);
  });

  test('are looked for within a bound, past which Applications are named', async () => {
    const { git, range, concerns, calls } = await twoCommits(BASE, READS_SHARED);
    const fleet = await loadFleet(origin, REFRESH_SETTINGS);
    const comparison = await compareFleet(fleet, git, range, concerns, { filesRead: 0 });
    const { errors, warnings } = await newErrors(fleet, comparison, 1);
    expect([errors, calls.filter((call) => call.startsWith('blob')).length]).toEqual([[], 1]);
    expect(warnings).toMatchObject([{ message: expect.stringContaining('argocd/cart, argocd/mail: a preview reads') }]);
  });
});

describe('parameter files', () => {
  const generators = [{ git: { repoURL: FLEET, revision: 'main', files: [{ path: 'apps/*/config.json' }] } }];
  const set = shops({ generators, paths: 'a.yaml', source: { kustomize: { namePrefix: '{{prefix}}' } } });
  const config = (name, prefix) => ({ [`apps/${name}/config.json`]: JSON.stringify({ prefix }) });
  const BASE = { ...FILES, ...config('cart', 'a'), ...config('mail', 'b') };
  const live = inCluster(LIVE.slice(0, 2), set);
  async function compared(change) {
    const { git, range, concerns, calls } = await twoCommits(BASE, change);
    const result = await compareFleet(await loadFleet(live, REFRESH_SETTINGS), git, range, concerns);
    expect(calls).toEqual([...new Set(calls)]);
    return { ...result, calls: calls.map((call) => call.split(' ')[0]).sort() };
  }

  test('change an Application, and each is read once', async () => {
    const { impacts, calls } = await compared(config('cart', 'c'));
    expect(impacts).toMatchObject([
      { change: 'changed', fields: ['spec.source.kustomize.namePrefix'] },
      { affected: false },
    ]);
    expect(calls).toEqual(['blob', 'blob', 'blob', 'commit', 'commit', 'tree', 'tree']);
  });

  test('are not read if none differs', async () => {
    // The one file is the edited manifest, which might be a first child.
    const { calls } = await compared({ 'apps/cart/a.yaml': 'a: 9' });
    expect(calls).toEqual(['blob', 'commit', 'commit', 'tree', 'tree']);
  });

  test('that are broken delete nothing', async () => {
    const result = await compared({ 'apps/cart/config.json': '{' });
    expect(Object.values(outcomes(result))).not.toContain('deleted');
    expect(said(result.warnings)).toEqual([expect.stringMatching(/The change breaks .*apps\/cart\/config.json/)]);
  });
});

test('a submodule that moves where a generator looks for directories is warned of', async () => {
  const at = (digit) => ({ vendored: { content: digit.repeat(40), mode: '160000' } });
  const generators = [{ git: { repoURL: FLEET, revision: 'main', directories: [{ path: 'vendored/*' }] } }];
  const { warnings } = await (await twoCommits(at('a'), at('b'))).preview(inCluster([], shops({ generators })));
  expect(said(warnings)).toEqual([expect.stringContaining('A change to vendored may create')]);
});
