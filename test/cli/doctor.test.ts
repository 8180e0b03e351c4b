import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { codesOf, link, manifest, writeFiles, yaml } from '../analysis/doctor/support.js';
import { shops } from '../analysis/support.js';
import { callPathgate } from '../cases/in-process.js';
import { runPathgate } from '../rig/cli.js';
import { startGitHub } from '../rig/github.js';
import { createRepository, gitEnvironment } from '../rig/repository.js';

const FILES = {
  'apps/cart/kustomization.yaml': 'resources: [db]',
  'apps/cart/db': link('../../modules/db'),
  'modules/db/kustomization.yaml': '',
};
const LEFT_OUT = { app: 'argocd/cart', severity: 'error', code: 'input-left-out', annotation: '.;/modules/db' };

function workTree(files, variables = { PATHGATE_DEFAULT_PATHS: 'annotation' }) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-doctor-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const git = (...args) => execFileSync('git', args, { cwd: dir, env: gitEnvironment(), stdio: 'pipe' });
  git('init');
  writeFiles(dir, files);
  const run = (args, env) => callPathgate(['doctor', ...args], { cwd: dir, env: { ...variables, ...env } });
  async function findings(args = ['--repo', '.'], env = {}) {
    const { stdout, status } = await run(['--apps', 'argo', '--json', ...args], env);
    return Object.assign(JSON.parse(stdout).findings, { status });
  }
  return { dir, git, run, findings };
}

function bareRepository() {
  const repository = createRepository();
  onTestFinished(repository.remove);
  repository.commit(FILES);
  return repository;
}

const CART = { 'argo/cart.yaml': yaml(manifest()) };

describe('pathgate doctor', () => {
  test('checks a work tree before any commit, and names the line of the annotation', async () => {
    const found = await workTree({ ...FILES, ...CART }).findings();
    expect([...found]).toMatchObject([{ ...LEFT_OUT, file: 'argo/cart.yaml', line: 8 }]);
    expect(found.status).toBe(1);
  });

  test('passes with warnings, and says so in a pipe without colour', async () => {
    const tree = workTree({ ...FILES, 'argo/cart.yaml': yaml(manifest({ paths: null })) });
    const { status, stdout } = await tree.run(['--apps', 'argo', '--repo', '.']);
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /^1 of 1 keep hand edits[^\n]*\n\nwarning no-paths \(1\)\n.*\nChecked 1 Application: 0 errors, 1 warning, 0 notes\.\n$/s,
    );
  });

  test('with the default settings, asks for no annotation and opens with what keeps hand edits', async () => {
    const cart = (name, automated) =>
      manifest({ name, paths: null, source: { path: 'apps/cart' }, spec: { syncPolicy: { automated } } });
    const healing = cart('healing', { selfHeal: true });
    const tree = workTree({ ...FILES, 'argo/all.json': JSON.stringify([cart('cart', {}), healing]) }, {});
    const { status, stdout } = await tree.run(['--apps', 'argo', '--repo', '.']);
    expect(stdout).toMatch(/^1 of 2 keep hand edits.*healing.*selfHeal to false.*Checked 2 Applications: no findings/s);
    expect(status).toBe(0);
  });

  test('sees the files that Git has and the disk lacks, but none that is ignored or removed with git rm', async () => {
    const tree = workTree({
      ...CART,
      '.gitignore': 'ignored.yaml',
      'apps/cart/kustomization.yaml': 'resources: [ignored.yaml, deleted.yaml, removed.yaml, ../../modules/db]',
      'apps/cart/ignored.yaml': '',
      'apps/cart/deleted.yaml': '',
      'apps/cart/removed.yaml': '',
      'modules/db/kustomization.yaml': '',
    });
    tree.git('add', '.');
    tree.git('commit', '-m', 'Add');
    tree.git('sparse-checkout', 'set', 'apps', 'argo');
    rmSync(join(tree.dir, 'apps/cart/deleted.yaml'));
    tree.git('rm', 'apps/cart/removed.yaml');
    const named = async () => (await tree.findings()).map(({ message }) => /(?:names|reads) (\S+),/.exec(message)[1]);
    expect(await named()).toEqual(['modules/db/kustomization.yaml', 'ignored.yaml', 'removed.yaml']);
    // As after a checkout that failed.
    rmSync(join(tree.dir, '.git/index'));
    expect(await named()).toEqual(['modules/db/kustomization.yaml', 'ignored.yaml']);
  });

  test('takes the last of a repeated key, and warns where that may hide an Application', async () => {
    const tree = workTree({
      ...FILES,
      'argo/cart.yaml': `${yaml(manifest({ paths: '.;/modules', source: { path: 'gone' } }))}    path: apps/cart\n`,
      'argo/joined.yaml': `${yaml(manifest({ name: 'lost' }))}apiVersion: v1\nkind: ConfigMap\nspec: {}\n`,
      'argo/other.yaml': 'kind: Machine\nspec:\n  destination: a\n  destination: b\n',
    });
    const found = await tree.findings();
    expect([found.status, ...found.map(({ code, file, line }) => `${code} ${file}:${line}`)]).toEqual([
      0,
      'repeated-key argo/cart.yaml:14',
      'repeated-key argo/joined.yaml:14',
    ]);
  });

  test('takes a path into a submodule for one that watches it', async () => {
    const tree = workTree({ 'argo/cart.yaml': yaml(manifest({ source: { path: 'vendor/cart' } })) });
    tree.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},vendor`);
    expect(codesOf(await tree.findings())).toEqual(['inputs-unknown']);
  });

  test('fails if it saw no Application, and ends by naming the sets that it left out', async () => {
    const tree = workTree({ ...FILES, 'argo/set.yaml': yaml(shops({ generators: [{ clusters: {} }] })) }, {});
    const args = ['--apps', 'argo', '--repo', '.'];
    expect(await tree.run(args)).toMatchObject({ status: 1, stderr: expect.stringContaining('holds no Application') });
    writeFiles(tree.dir, CART);
    const summary = expect.stringMatching(
      /Checked 1 Application: .* Left out .* 1 ApplicationSet \(argocd\/shops\)\.\n$/,
    );
    expect(await tree.run(args)).toMatchObject({ status: 0, stdout: summary });
    const { stdout, stderr } = await tree.run([...args, '--json']);
    expect([JSON.parse(stdout), stderr]).toMatchObject([{ setsLeftOut: ['argocd/shops'] }, summary]);
  });

  test('reads a bare repository and a bundle at their HEAD', async () => {
    const [tree, repository] = [workTree(CART), bareRepository()];
    repository.git(['bundle', 'create', join(tree.dir, 'fleet.bundle'), 'main']);
    for (const repo of [repository.dir, 'fleet.bundle']) {
      expect([...(await tree.findings(['--repo', repo]))]).toMatchObject([LEFT_OUT]);
    }
  });

  test('checks only the sources that are in the repository of the remote', async () => {
    const other = manifest({ name: 'mail', source: { repoURL: 'https://github.com/acme/mail' } });
    const tree = workTree({ ...FILES, ...CART, 'argo/mail.yaml': yaml(other) });
    tree.git('remote', 'add', 'origin', 'git@github-work:Acme/fleet.git');
    expect([...(await tree.findings())]).toMatchObject([LEFT_OUT, { app: 'argocd/mail', code: 'source-not-checked' }]);
  });

  test('reads each source at its tracked ref from GitHub, also where listings are cut', async () => {
    const repository = bareRepository();
    repository.tag('1.2.0', repository.head(), { annotated: true });
    repository.commit({ 'apps/cart/kustomization.yaml': '' });
    const github = await startGitHub({
      repositories: { 'acme/fleet': repository },
      token: 't',
      treeLimits: { entries: 4 },
    });
    onTestFinished(github.close);
    const at = (name, targetRevision) =>
      manifest({
        name,
        source: { repoURL: github.repoUrl('acme/fleet'), path: 'apps/cart', targetRevision },
      });
    const tree = workTree({
      'argo/all.json': JSON.stringify([at('cart', '1.*'), at('head', 'HEAD'), at('lost', 'gone')]),
    });
    const env = { GITHUB_SERVER_URL: github.url, GITHUB_API_URL: github.apiUrl };

    const found = await tree.findings([], { ...env, GITHUB_TOKEN: 't' });
    expect([...found]).toMatchObject([LEFT_OUT, { app: 'argocd/lost', code: 'source-unreadable' }]);

    github.calls.length = 0;
    expect(new Set(codesOf(await tree.findings([], env)))).toEqual(new Set(['source-not-checked']));
    expect(github.calls).toEqual([]);
  });

  test('reports bad files, Applications and rollouts by line, and still checks the rest', async () => {
    const rollout = {
      kind: 'ConfigMap',
      metadata: { name: 'web', labels: { 'pathgate/rollout': 'true' } },
      data: { 'rollout.yaml': 'selector: {}\nstages:\n  - {name: all, maxParallel: 0}\n' },
    };
    const tree = workTree({
      ...FILES,
      'argo/broken.yaml': 'kind: Application\nmetadata:\n\tname: x\n',
      'argo/number.yaml': yaml(manifest({ name: 'number', source: { targetRevision: 1.5 } })),
      'argo/rollout.yaml': yaml(rollout),
      'argo/eu/cart.yaml': yaml(manifest({ paths: '.;/modules' })),
      'argo/us/cart.yaml': yaml(manifest()),
    });
    const found = await tree.findings();
    expect(found.map(({ code, file, line }) => `${code} ${file}:${line}`)).toEqual([
      'file-unreadable argo/broken.yaml:3',
      'input-left-out argo/us/cart.yaml:8',
      'malformed-application argo/number.yaml:12',
      'rollout-invalid argo/rollout.yaml:10',
      'duplicate-name argo/us/cart.yaml:1',
    ]);
  });

  test('keeps a large fleet short, and control characters off the terminal', async () => {
    const names = ['\u001b[2Ja', ...Array.from({ length: 60 }, (_, index) => `app-${index}`)];
    const tree = workTree({ 'argo/all.json': JSON.stringify(names.map((name) => manifest({ name }))) });
    const { stdout } = await runPathgate(['doctor', '--apps', 'argo', '--repo', '.'], {
      cwd: tree.dir,
      env: { FORCE_COLOR: '1', NO_COLOR: '1' },
    });
    expect(stdout).toContain('and 41 more; --all shows them');
    expect(stdout).toContain('argocd/\\u001b[2Ja');
    expect(stdout).not.toContain('\u001b');
    expect((await tree.run(['--apps', 'argo', '--repo', '.', '--all'])).stdout).toContain('argocd/app-9 ');
  });

  test.for([
    [['--apps', 'nowhere'], 'no such file'],
    [['--apps', 'modules'], 'holds no Application'],
    [['--apps', 'argo', '--repo', 'modules'], 'not a Git repository'],
    [[], 'no kubeconfig'],
  ])('fails clearly on %j', async ([args, cause]) => {
    const { status, stdout, stderr } = await workTree({ ...FILES, ...CART }).run(args);
    expect({ failed: status !== 0, stdout }).toEqual({ failed: true, stdout: '' });
    expect(stderr).toContain(cause);
    expect(stderr).not.toMatch(/unexpected|\n\s+at /);
  });
});
