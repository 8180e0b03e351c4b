import { describe, expect, test } from 'vitest';
import { checkFleet } from '../../../lib/analysis/doctor/fleet.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { kustomization } from '../../watch/auto/support.js';
import { directories, inCluster, inFile, listOf, owned, shops } from '../support.js';
import { codesOf, FLEET, manifest, snapshotOf } from './support.js';

const NAMES = ['cart', 'mail', 'search', 'tax'];
const each = (filesOf) => Object.assign({}, ...NAMES.map(filesOf));
const reading = (resourceOf) =>
  each((name) => ({
    [`apps/${name}/kustomization.yaml`]: kustomization(resourceOf(name)),
    [`${resourceOf(name).replace('../../', '')}/kustomization.yaml`]: kustomization(),
  }));
const SHARING = reading(() => '../../base');

function check(files, origin) {
  const snapshot = snapshotOf(files);
  return checkFleet(origin.path ? { ...origin, scope: 'as written' } : origin, REFRESH_SETTINGS, async () => snapshot);
}

describe('one finding for a set, whose fix is right for all its Applications', () => {
  test('is the same from files and from a cluster', async () => {
    const live = NAMES.map((name) => owned(name));
    for (const origin of [inFile(shops()), inCluster(live, shops()), inCluster(live.slice(1), shops())]) {
      const { findings, applications } = await check(SHARING, origin);
      expect([applications, findings]).toMatchObject([
        4,
        [
          {
            app: 'argocd/shops',
            code: 'input-left-out',
            message: expect.stringContaining('In 4 Applications ('),
            fix: expect.stringContaining('In the template of the ApplicationSet argocd/shops: Set '),
            annotation: '.;/base',
          },
        ],
      ]);
    }
  });

  const overlays = each((name) => ({
    [`apps/${name}/prod/kustomization.yaml`]: kustomization('../base'),
    [`apps/${name}/base/kustomization.yaml`]: kustomization(),
  }));
  const values = each((name) => ({ [`apps/${name}/values.yaml`]: 'a: 1', 'chart/Chart.yaml': 'name: shop' }));
  test.for([
    ['.;/base', SHARING, {}],
    ['.;../base', overlays, { path: '{{path}}/prod' }],
    ['.;/{{path}}/values.yaml', values, { path: 'chart', helm: { valueFiles: ['../{{path}}/values.yaml'] } }],
    ['.;/{{path}}/values.yaml', values, { path: 'chart', helm: { valueFiles: ['/{{path}}/values.yaml'] } }],
  ])('is %s, which leaves no finding', async ([annotation, files, source]) => {
    expect((await check(files, inFile(shops({ source, paths: null })))).findings).toMatchObject([{ annotation }]);
    const followed = await check(files, inFile(shops({ source, paths: annotation })));
    expect([followed.applications, followed.findings]).toEqual([4, []]);
  });

  test('is auto where they differ, also if only one has the finding', async () => {
    const files = { ...each((name) => ({ [`apps/${name}/a.yaml`]: '' })), 'base/a.yaml': '' };
    files['apps/tax/kustomization.yaml'] = kustomization('../../base/a.yaml');
    const { findings } = await check(files, inFile(shops()));
    expect(findings).toMatchObject([{ app: 'argocd/tax', applicationSet: 'argocd/shops', line: 1 }]);
    expect([findings[0].annotation, findings[0].fix]).toEqual([undefined, expect.stringContaining('paths: auto')]);
    const followed = await check(files, inFile(shops({ paths: null, annotations: { 'pathgate/paths': 'auto' } })));
    expect(followed.findings).toEqual([]);
  });

  test('keeps the annotation where a plugin hides what is read', async () => {
    const { findings } = await check(SHARING, inFile(shops({ paths: null, source: { plugin: { name: 'sops' } } })));
    expect(findings[0]).toMatchObject({ code: 'no-paths', fix: expect.stringContaining('doctor cannot know') });
  });

  test('is said once for a slip in the template, and can be waived on the set', async () => {
    const set = shops({ annotations: { 'pathgate/mdoe': 'off' } });
    set.metadata.annotations = { 'pathgate/waive': 'input-left-out' };
    const { findings, waived } = await check(SHARING, inFile(set));
    expect([codesOf(findings), codesOf(waived)]).toEqual([['near-miss-annotation'], ['input-left-out']]);
  });
});

test('what is not expanded is named, unless its Applications stand in', async () => {
  const set = shops({ generators: [listOf('cart'), { clusters: {} }], paths: '.;/base' });
  const { findings, applications } = await check(SHARING, inFile(set, manifest({ paths: '.;/base' })));
  expect([applications, findings]).toMatchObject([
    1,
    [{ code: 'applicationset-not-expanded', message: expect.stringMatching(/only in part.*"clusters"/) }],
  ]);
  const live = await check(SHARING, inCluster([owned('mail', { paths: '.;/base' })], set));
  expect([live.applications, live.findings]).toEqual([2, []]);
});

test('a set that generates nothing is named, and a patch is no error', async () => {
  const patch = { ...shops(), metadata: { name: 'patch' }, spec: {} };
  const empty = shops({ generators: [directories({ directories: [{ path: 'aps/*' }] })] });
  expect((await check(SHARING, inFile(patch, empty))).findings).toMatchObject([
    { app: 'argocd/patch', severity: 'warning' },
    { app: 'argocd/shops', message: 'This ApplicationSet generates no Application here.' },
  ]);
});

test('an invalid set is an error, and holds up no other', async () => {
  const generators = [{ git: { repoURL: FLEET, revision: 'main', files: [{ path: 'bad.json' }] } }];
  const bad = { ...shops({ generators }), metadata: { name: 'bad' } };
  const { findings, applications } = await check(
    { ...SHARING, 'bad.json': '{' },
    inFile(bad, shops({ paths: '.;/base' })),
  );
  expect([applications, findings]).toMatchObject([
    4,
    [{ app: 'argocd/bad', code: 'applicationset-invalid', severity: 'error' }],
  ]);
});
