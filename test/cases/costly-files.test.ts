import { describe, expect, test } from 'vitest';
import { openLocalGit } from '../../lib/git/checkout/local-git.js';
import { manifest, yaml } from '../analysis/doctor/support.js';
import { previewScene } from '../analysis/preview/scene.js';
import { callPathgate } from './in-process.js';
import { moved, scene } from './support.js';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const ALIASES = `a0: &a0 [x]\n${times(12, (at) => `a${at + 1}: &a${at + 1} [${times(9, () => `*a${at}`)}]\n`).join('')}`;
const ANNOTATED = { 'pathgate/paths': 'annotation' };

async function doctor(git, apps, ...args) {
  const result = await callPathgate(['doctor', '--repo', git.dir, '--apps', git.save(apps), ...args]);
  expect(result.stdout + result.stderr).not.toMatch(/call stack|unexpected/);
  return { ...result, ...(args.includes('--json') && JSON.parse(result.stdout)) };
}

describe('in a file of --apps', () => {
  test.for([
    ['aliases that multiply', `kind: Application\n${ALIASES}`, 'aliases expand past the limit'],
    ['deep nesting', `kind: Application\nspec: ${'['.repeat(50_000)}`, 'nested over the limit'],
    ['a very long name', yaml(manifest({ name: 'n'.repeat(100_000) })), 'over the 253 characters'],
  ])('a document with %s is refused, and the others are checked', async ([, text, cause], context) => {
    const git = scene(context);
    const apps = `${yaml(manifest())}---\n${text}\n---\n${yaml(manifest({ name: 'mail' }))}`;
    const refusal = [{ code: 'file-unreadable', message: expect.stringContaining(cause) }];
    expect(await doctor(git, apps, '--json')).toMatchObject({ status: 1, coverage: { total: 2 }, findings: refusal });
    git.commit({ 'apps/mail/cm.yaml': '2' });
    const { decisions, warnings } = await git.affected('main~1', 'main', apps);
    expect([moved(decisions), warnings]).toMatchObject([['mail'], refusal]);
  });

  test('thousands of paths and ignore patterns are one finding each', async (context) => {
    const many = times(5000, (at) => `d${at}/*`).join(';');
    const apps = [manifest({ paths: many, annotations: { ...ANNOTATED, 'pathgate/ignore': many } })];
    const { findings } = await doctor(scene(context), apps, '--json');
    expect(findings.map(({ code }) => code)).toEqual(['over-limit', 'over-limit']);
  });
});

const RING = times(300, (at) => [`k${at}/kustomization.yaml`, `resources: [${times(300, (to) => `../k${to}`)}]`]);

test.for([
  ['kustomizations that include each other', Object.fromEntries(RING)],
  ['thousands of missing files', { 'k0/kustomization.yaml': `resources: [${times(2000, (at) => `${at}.yaml`)}]` }],
  ['very long names', { 'k0/kustomization.yaml': `resources: [${'m'.repeat(50_000)}, ${'d/'.repeat(20_000)}]` }],
])("doctor's output is short in each form for %s", async ([, files], context) => {
  const git = scene(context, files);
  const source = { path: 'k0' };
  const apps = [manifest({ name: 'auto', source }), manifest({ name: 'annotated', source, annotations: ANNOTATED })];
  for (const args of [['--all'], ['--json']]) {
    const { stdout } = await doctor(git, [...apps, manifest()], ...args);
    expect(stdout).toMatch(/argocd\/annotated/);
    expect(stdout.length).toBeLessThan(20_000);
  }
});

test('a file of many megabytes is read whole from Git, and so are those after it', async (context) => {
  const large = '# padding\n'.repeat(300_000);
  const git = scene(context, { 'big.yaml': large });
  const local = await openLocalGit(git.dir);
  context.onTestFinished(local.close);
  const read = (path) => local.blob('', git.git(['rev-parse', `main:${path}`]).trim()).then(String);
  expect(await Promise.all(['README.md', 'big.yaml', 'README.md'].map(read))).toEqual(['1', large, '1']);
});

test.for([
  ['too large', `resources: []\n${'# padding\n'.repeat(200_000)}`],
  ['full of aliases', `${ALIASES}resources: *a12`],
  ['nested deeply', `resources: ${'['.repeat(50_000)}`],
])('a pull request with a file that is %s still has a preview of all', async ([, text]) => {
  const annotations = { 'argocd.argoproj.io/tracking-id': 'root:argoproj.io/Application:argocd/mail' };
  const preview = await previewScene({ root: {}, cart: {}, mail: { annotations }, idle: {} });
  const pull = preview.open({ 'apps/root/kustomization.yaml': text, 'apps/cart/cm.yaml': 'edited' });
  await preview.preview(pull.opened);
  expect(pull.bodies()[0]).toMatch(/2 of 4 Applications would move.*`argocd\/cart`.*`argocd\/root`.*may change it/s);
});
