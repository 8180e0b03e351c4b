import { delimiter, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { checkFleet } from '../../lib/analysis/doctor/fleet.js';
import { runPathgate } from '../rig/cli.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { CLUSTER_TOOL, ensureTool, whyUnavailable } from '../rig/tools.js';
import { manifest, yaml } from './doctor/support.js';
import { folderWith } from './files/scratch.js';
import { listOf, outcomes, shops, twoCommits } from './support.js';

const APP = yaml(manifest({ name: 'NAME', metadata: { uid: '' }, source: { helm: { releaseName: 'RELEASE' } } }));
const CHART = {
  'argo/Chart.yaml': 'apiVersion: v2\nname: root\nversion: 1.0.0\n',
  'argo/templates/apps.yaml': `{{- range $name, $release := required "name the apps" .Values.apps }}
---
${APP.replaceAll('NAME', '{{ $name }}').replace('RELEASE', '{{ $release }}')}{{- end }}`,
};
const NO_ACCESS = async () => ({ why: 'no-access' });

test('without helm, --helm says what to install', async () => {
  const cwd = folderWith(CHART);
  expect(await runPathgate(['doctor', '--apps', 'argo', '--helm'], { cwd, env: { PATH: cwd } })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Install Helm'),
  });
});

describe.skipIf(whyUnavailable(CLUSTER_TOOL))('a chart of Applications', () => {
  beforeEach(async () => void vi.stubEnv('PATH', (await ensureTool(CLUSTER_TOOL)) + delimiter + process.env.PATH));
  afterEach(() => void vi.unstubAllEnvs());

  test('is checked with its values, and is an error without them', async () => {
    const dir = folderWith({ ...CHART, 'a, b.yaml': 'apps: {cart: a, mail: b}' });
    const check = (values) =>
      checkFleet({ path: dir, scope: 'as written', helm: { values } }, REFRESH_SETTINGS, NO_ACCESS);
    const { applications, findings } = await check([join(dir, 'a, b.yaml')]);
    const inTemplate = { code: 'source-not-checked', file: join(dir, 'argo/templates/apps.yaml') };
    expect([applications, findings]).toMatchObject([2, [inTemplate, inTemplate]]);
    expect((await check([])).findings).toMatchObject([
      { severity: 'error', message: expect.stringMatching(/name the apps.*--helm-values/) },
    ]);
  });

  test("that fails says why, without the value that Helm's error quotes", async () => {
    const schema = JSON.stringify({ properties: { password: { pattern: '^a$' } } });
    const path = folderWith({ ...CHART, 'argo/values.yaml': 'password: sesame', 'argo/values.schema.json': schema });
    const origin = { path, scope: 'as written', helm: { values: [] } };
    const [{ message }] = (await checkFleet(origin, REFRESH_SETTINGS, NO_ACCESS)).findings;
    expect(message).toContain("at '/password': *** does not match");
  });

  test('is rendered at both commits, with the ApplicationSets in it', async () => {
    const set = (...names) => yaml(shops({ generators: [listOf(...names)] })).replaceAll(/\{\{.*?\}\}/g, '{{`$&`}}');
    const { preview, checkout } = await twoCommits(
      { ...CHART, 'prod.yaml': 'apps: {cart: a, mail: a, old: a}', 'argo/templates/set.yaml': set('eu') },
      { 'prod.yaml': 'apps: {cart: b, mail: a, new: a}', 'argo/templates/set.yaml': set('us') },
    );
    const origin = checkout();
    const result = await preview({ ...origin, helm: { values: [join(origin.repo, 'prod.yaml')] } });
    expect(result.impacts.filter(({ change }) => change).map(({ app, change }) => `${app} ${change}`)).toEqual([
      'argocd/cart changed',
      'argocd/eu deleted',
      'argocd/new created',
      'argocd/old deleted',
      'argocd/us created',
    ]);
    expect([result.impacts.length, result.warnings]).toEqual([6, []]);
  });

  test('that fails at one commit creates nothing, and says so', async () => {
    const files = { ...CHART, 'apps/cart/a.yaml': '' };
    const { preview, checkout } = await twoCommits(files, { 'argo/values.yaml': 'apps: {cart: a}' });
    const result = await preview(checkout({ helm: { values: [] } }));
    expect([outcomes(result), result.warnings]).toMatchObject([
      { cart: 'stays' },
      [{ code: 'template-not-rendered', message: expect.stringContaining('name the apps') }],
    ]);
  });
});
