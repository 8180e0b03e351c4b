import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { childEnvironment } from '../rig/environment.js';
import { ROOT, run } from '../rig/lambda-template.js';
import { gitEnvironment } from '../rig/repository.js';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const scratch = mkdtempSync(join(tmpdir(), 'pathgate-package-'));
/** Everything is built in this copy, so that the checkout's dist/ stays as other tests expect it. */
const copy = join(scratch, 'source');
// What `npm test` tells its children would point a nested npm back at the checkout.
const fromNpmRun = Object.keys(process.env).filter((name) =>
  /^npm_(?:package_|lifecycle_|config_local_prefix)/.test(name),
);
const env = childEnvironment(Object.fromEntries(fromNpmRun.map((name) => [name, undefined])));
const inDir = (cwd: string, command: string, ...args: string[]) => run(command, args, { cwd, env, maxBuffer: 2 ** 26 });

const CDK_APP = `
const app = new App({ outdir: 'cdk.out' });
new Pathgate(new Stack(app, 'Gate'), 'Pathgate', {
  cluster: ClusterAccess.eks('prod'),
  github: GitHubAccess.app({ appId: 123456 }),
  defaultMode: 'refresh',
});
app.synth();
`;
const IMPORTS =
  "import { App, Stack } from 'aws-cdk-lib';\nimport { ClusterAccess, GitHubAccess, Pathgate } from 'pathgate';";

let packed: { filename: string; files: { path: string }[] };

beforeAll(async () => {
  const { stdout } = await inDir(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of stdout.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(copy, file));
  }
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Copy']])
    await run('git', args, { cwd: copy, env: gitEnvironment() });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  // npm 12 prints a map by name, where earlier versions print a list.
  [packed] = Object.values(
    JSON.parse((await inDir(copy, 'npm', 'pack', '--json', '--pack-destination', scratch)).stdout),
  );
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe('the build', () => {
  const build = () => inDir(copy, process.execPath, 'scripts/build.js');

  it('packs the command, the construct and the bundles, and no sources or tests', () => {
    const paths = packed.files.map(({ path }) => path);
    const bundles = ['receive', 'sweep', 'plan', 'apply', 'preview'].flatMap((name) =>
      ['', '.map'].map((end) => `dist/functions/${name}/index.mjs${end}`),
    );
    expect(paths).toEqual(
      expect.arrayContaining([
        'dist/bin/pathgate.js',
        'dist/bin/serve-previews.js',
        'dist/functions/preview/process.mjs',
        'dist/construct/index.d.ts',
        'events/apps.yaml',
        'schemas/rollout.schema.json',
        ...bundles,
      ]),
    );
    expect(
      paths.filter(
        (path) => !/^(?:(?:dist|docs|events|schemas)\/|CHANGELOG\.md$|LICENSE|README|package\.json)/.test(path),
      ),
    ).toEqual([]);
  });

  it('is silent, leaves an up-to-date dist alone, and follows a change', async () => {
    const entry = join(copy, 'dist/bin/pathgate.js');
    const before = statSync(entry).ino;
    expect(await build()).toEqual({ stdout: '', stderr: '' });
    expect(statSync(entry).ino).toBe(before);

    writeFileSync(join(copy, 'dist/lib/removed.js'), '');
    writeFileSync(join(copy, 'lib/added.ts'), 'export const added: number = 1;\n');
    expect(await build()).toEqual({ stdout: '', stderr: '' });
    expect(['added', 'removed'].map((name) => existsSync(join(copy, `dist/lib/${name}.js`)))).toEqual([true, false]);
  });
});

it("gives a command that works anywhere, when it is installed by the README's line", async () => {
  const [line] = /^npm install .*/m.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'));
  const prefix = join(scratch, 'global');
  await inDir(scratch, 'sh', '-c', `${line} --prefix global --prefer-offline --no-audit --no-fund`);
  const samples = ['--apps', join(copy, 'events/apps.yaml'), '--repo', join(copy, 'events/fleet.fi')];
  const { stdout } = await inDir(tmpdir(), join(prefix, 'bin/pathgate'), 'doctor', ...samples);
  expect(stdout).toContain('Checked 8 Applications');
});

const tarball = () => join(scratch, packed.filename);
const takesGitUrls = Number.parseInt((await inDir(scratch, 'npm', '--version')).stdout, 10) < 12;

const origins = takesGitUrls
  ? [
      ['the tarball', ['CommonJS'], tarball],
      ['a git URL', ['ESM'], () => `git+${pathToFileURL(copy)}`],
    ]
  : [['the tarball', ['CommonJS', 'ESM'], tarball]];

describe.each(origins)('installed from %s', (name, formats, source) => {
  const project = join(scratch, name);

  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    await inDir(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source());
  });

  it('replays the samples, with neither the CDK nor any build tool', async () => {
    expect(
      ['aws-cdk-lib', 'esbuild', 'typescript'].filter((tool) => existsSync(join(project, 'node_modules', tool))),
    ).toEqual([]);
    const events = 'node_modules/pathgate/events';
    const args = [
      'replay',
      `${events}/deliveries`,
      '--apps',
      `${events}/apps.yaml`,
      '--repo',
      `${events}/fleet.fi`,
      '--json',
    ];
    const { decisions } = JSON.parse((await inDir(project, 'node_modules/.bin/pathgate', ...args)).stdout);
    expect(new Set(decisions.map(({ affected }) => affected))).toEqual(new Set([true, false]));
  });

  it.each(formats)('synthesises from a %s app that is checked against its types', async (format) => {
    for (const peer of ['aws-cdk-lib', 'constructs']) {
      const link = join(project, 'node_modules', peer);
      if (!existsSync(link)) symlinkSync(join(ROOT, 'node_modules', peer), link);
    }
    const app = format === 'ESM' ? 'app.m' : 'app.c';
    const wrongMode =
      "// @ts-expect-error\nexport const wrong = () => new Pathgate(app, 'Wrong', { defaultMode: 'pin' });\n";
    writeFileSync(join(project, `${app}ts`), IMPORTS + CDK_APP + wrongMode);
    await inDir(
      project,
      join(ROOT, 'node_modules/.bin/tsc'),
      '--module',
      'node16',
      '--strict',
      '--skipLibCheck',
      `${app}ts`,
    );
    rmSync(join(project, 'cdk.out'), { recursive: true, force: true });
    // As under Jest, `require` cannot load an ES module.
    await inDir(project, process.execPath, '--no-experimental-require-module', `${app}js`);

    const out = join(project, 'cdk.out');
    expect(readFileSync(join(out, 'Gate.template.json'), 'utf8')).toContain('AWS::EKS::AccessEntry');
    expect(readdirSync(out).filter((asset) => existsSync(join(out, asset, 'index.mjs')))).toHaveLength(4);
  });
});
