// Holds `pathgate affected` against what kustomize and Helm print, commit by commit. bench/README.md has the method.
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { childEnvironment } from '../../test/rig/environment.js';
import { ensureBuilt, ROOT, run } from '../../test/rig/lambda-template.js';
import { CLUSTER_TOOL, ensureTool } from '../../test/rig/tools.js';
import { count } from '../settings.js';
import { type App, FLEETS } from './fleets.js';
import { type Bench, dependsOn, type Rendered, render } from './render.js';

const program = new Command('npm run bench:history --')
  .addArgument(new Argument('<repository>').choices(Object.keys(FLEETS)))
  .argument('<clone>', 'a clone of it')
  .option('--commits <n>', 'how many, along first parents', count, 120)
  .option('--head <commit>', 'the last one', 'HEAD')
  .option('--ignore', 'with the ignore patterns that its fleet names')
  .option('--renders <dir>', 'keep what the tools printed here, so that a second run only judges')
  .parse();
const [repository = '', clone = ''] = program.args;
const options = program.opts<{ commits: number; head: string; ignore?: true; renders?: string }>();

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'pathgate-history-')));
const checkout = join(scratch, 'checkout');
const git = async (...args: string[]): Promise<string[]> =>
  (await run('git', args, { cwd: checkout, maxBuffer: 2 ** 28 })).stdout.split(/[\0\n]/).filter(Boolean);

/** By name, the reason of each Application that would move. */
async function affected(apps: App[], base: string, head: string): Promise<Map<string, string>> {
  const items = apps.map(({ name, ignore, ...source }) => ({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace: 'argocd', annotations: options.ignore && { 'pathgate/ignore': ignore } },
    spec: { source: { repoURL: `https://github.com/${repository}`, ...source } },
  }));
  const file = join(scratch, 'apps.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const flags = ['--apps', file, '--repo', checkout, '--default-paths', 'auto', '--json'];
  const command = [join(ROOT, 'dist/bin/pathgate.js'), 'affected', ...flags, base, head];
  const { stdout } = await run(process.execPath, command, { maxBuffer: 2 ** 28 });
  // It also names the children of an Application that holds others.
  const decisions = JSON.parse(stdout).decisions.filter(({ parent }) => !parent);
  if (decisions.length !== apps.length) throw new Error(`affected judged ${decisions.length} of ${apps.length}.`);
  const moving = decisions.filter((decision) => decision.affected);
  return new Map(
    moving.map(({ app, reason, files }) => [app.split('/')[1], `${reason}: ${files.slice(0, 3).join(', ')}`]),
  );
}

/** `id` names the render among those that `--renders` keeps. */
async function renderOnce(id: string, app: App, bench: Bench): Promise<Rendered> {
  const file = join(options.renders ?? scratch, `${id}-${app.name}.json`);
  if (!existsSync(file)) writeFileSync(file, JSON.stringify(await render(app, bench)));
  return JSON.parse(readFileSync(file, 'utf8'));
}

async function replay(bench: Bench): Promise<void> {
  const commits = (await git('rev-list', '--first-parent', `-${options.commits + 1}`, options.head)).reverse();
  const tally = { real: 0, missed: 0, needless: 0, unjudged: 0 };
  const [judged, random] = [new Set<string>(), new Set<string>()];
  let before = new Map<string, Rendered>();

  for (const [at, commit] of commits.entries()) {
    const parent = commits[at - 1];
    await git('checkout', '--quiet', '--force', '--detach', commit);
    await git('clean', '-ffdxq');
    const apps = FLEETS[repository](await git('ls-files', '-z'));
    const changed = parent ? await git('diff', '--name-only', '--no-renames', '-z', parent, commit) : [];
    const moves = parent ? await affected(apps, parent, commit) : new Map();
    const after = new Map<string, Rendered>();
    for (const app of apps) {
      const old = before.get(app.name);
      const present = old && !changed.some((file) => dependsOn(old, file)) ? old : await renderOnce(commit, app, bench);
      after.set(app.name, present);
      if (!old) continue;
      const differs = old.output !== present.output;
      // A chart that makes passwords or certificates differs from itself.
      if (differs && (await renderOnce(`${commit}-again`, app, bench)).output !== present.output) random.add(app.name);
      const reason = moves.get(app.name);
      if (random.has(app.name) || !(old.output || present.output)) {
        if (reason) tally.unjudged++;
        continue;
      }
      judged.add(app.name);
      if (differs) tally.real++;
      if (differs === Boolean(reason)) continue;
      tally[differs ? 'missed' : 'needless']++;
      console.log(
        `${commit.slice(0, 9)} ${differs ? 'MISSED' : 'needless'} ${app.name}: ${reason ?? changed.slice(0, 3)}`,
      );
    }
    before = after;
  }
  const share = `${Math.round((100 * tally.needless) / tally.real)}%`;
  const cells = [repository, `\`${commits.at(-1)?.slice(0, 9)}\``, `${judged.size} of ${before.size}`];
  console.log(
    `| ${[...cells, tally.real, tally.missed, `${tally.needless} (${share})`, tally.unjudged].join(' | ')} |`,
  );
  if (tally.missed > 0) process.exitCode = 1;
}

// What a repository fetches may have changed since, so the tools get a proxy that lets nothing through.
const proxy = createServer((socket) => socket.destroy());
try {
  await ensureBuilt();
  await run('strace', ['-V']).catch(() => program.error('This needs strace. Install it, and run it again.'));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const env = childEnvironment({
    ...{ HELM_CACHE_HOME: scratch, HELM_CONFIG_HOME: scratch, HELM_DATA_HOME: scratch, GIT_ALLOW_PROTOCOL: 'file' },
    ...{ HTTP_PROXY: url, HTTPS_PROXY: url, http_proxy: url, https_proxy: url, NO_PROXY: '', no_proxy: '' },
    KUSTOMIZE_PLUGIN_HOME: scratch,
    PATH: (await ensureTool(CLUSTER_TOOL)) + delimiter + process.env.PATH,
  });
  const plugin = join(scratch, 'viaduct.ai/v1/ksops');
  for (const dir of [plugin, options.renders ?? scratch]) mkdirSync(dir, { recursive: true });
  symlinkSync(join(import.meta.dirname, 'ksops.js'), join(plugin, 'ksops'));
  await run('git', ['clone', '--quiet', '--shared', '--no-checkout', resolve(clone), checkout]);
  await replay({ checkout, scratch, env });
} finally {
  proxy.close();
  rmSync(scratch, { recursive: true, force: true });
}
