// Holds the Applications that the checks see against the real controller and Helm. bench/README.md has the method.
import { readFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { Command } from 'commander';
import { loadAll } from 'js-yaml';
import { compareFleet } from '../../lib/analysis/affected/compare.js';
import { checkFleet } from '../../lib/analysis/doctor/fleet.js';
import { checkoutSnapshots, openCheckout } from '../../lib/analysis/files/checkout.js';
import { loadFleet } from '../../lib/analysis/fleet/fleet.js';
import { openLocalGit } from '../../lib/git/checkout/local-git.js';
import type { KubeObject } from '../../test/rig/kubernetes/client.js';
import { run } from '../../test/rig/lambda-template.js';
import { REFRESH_SETTINGS } from '../../test/rig/settings.js';
import { CLUSTER_TOOL, ensureTool } from '../../test/rig/tools.js';
import { generate } from './controller.js';

const program = new Command('npm run bench:coverage --')
  .argument('<owner/name>', 'a repository on GitHub')
  .argument('<clone>', 'a clone of it, with its default branch checked out')
  .option('--apps <dir>', 'the folder of its Applications, in the clone', '.')
  .option('--helm-values <file...>', 'the folder is a chart, and these are its values, in the clone')
  .parse();
const [repository, repo] = [program.args[0].toLowerCase(), resolve(program.args[1])];
const options = program.opts<{ apps: string; helmValues?: string[] }>();
const path = join(repo, options.apps);
const values = options.helmValues?.map((file) => join(repo, file));

const output = async (command: string, ...args: string[]): Promise<string> =>
  (await run(command, args, { cwd: repo, maxBuffer: 2 ** 28 })).stdout.trim();

/** Read without pathgate. A file that is not YAML is a template, and a set without a template is a patch. */
async function written(): Promise<KubeObject[]> {
  const files = (await output('git', 'ls-files', '-z', path)).split('\0').filter((file) => /\.ya?ml$/.test(file));
  const texts = values
    ? [await output('helm', 'template', path, '--namespace=argocd', ...values.map((file) => `--values=${file}`))]
    : files.map((file) => readFileSync(join(repo, file), 'utf8'));
  const documents = texts.flatMap((text) => {
    try {
      return loadAll(text, null, { json: true }) as KubeObject[];
    } catch (error) {
      if (values) throw error;
      return [];
    }
  });
  return documents.filter((one) => one?.apiVersion === 'argoproj.io/v1alpha1' && one.spec);
}

/** An Application counts as seen only if its sources are right too. */
function keyOf({ metadata, spec }: KubeObject): string {
  const sources = (spec.sources ?? [spec.source ?? {}]).map(({ repoURL, targetRevision, path, chart, helm }) =>
    [repoURL, targetRevision, path, chart, helm?.valueFiles].filter(Boolean).join(' '),
  );
  return `${metadata.name}: ${sources.join(', ')}`;
}

async function seenByPathgate(head: string) {
  const origin = { path, repo, helm: values && { values } };
  const [git, checkout] = [await openLocalGit(repo), await openCheckout(repo)];
  try {
    const snapshots = checkoutSnapshots(checkout.snapshot, [`https://github.com/${repository}`]);
    const doctor = await checkFleet({ ...origin, scope: 'as written' }, REFRESH_SETTINGS, snapshots);
    const fleet = await loadFleet({ ...origin, scope: 'all namespaces' }, REFRESH_SETTINGS);
    const concerns = (source: { repo?: string }): boolean => (source.repo ?? repository) === repository;
    return { doctor, affected: await compareFleet(fleet, git, { base: head, head }, concerns) };
  } finally {
    await Promise.all([git.close(), checkout.close()]);
  }
}

process.env.PATH = (await ensureTool(CLUSTER_TOOL)) + delimiter + process.env.PATH;
const described = await output('git', 'rev-parse', '--absolute-git-dir', 'HEAD', 'HEAD^{tree}', '--abbrev-ref', 'HEAD');
const [gitDir, head, tree, branch] = described.split('\n');
const objects = await written();
const given = objects.filter(({ kind }) => kind === 'Application');
const sets = objects.filter(({ kind, spec }) => kind === 'ApplicationSet' && spec.generators && spec.template);
const generated = await generate(sets, { gitDir, repository, branch, tree });
const real = [...given, ...generated.flatMap(({ applications }) => applications)].map(keyOf);
const { doctor, affected } = await seenByPathgate(head);

const seen = affected.apps.flatMap((app) => (app.head?.application ? keyOf(app.head.application) : []));
const [missed, invented] = [real.filter((key) => !seen.includes(key)), seen.filter((key) => !real.includes(key))];
const open = sets.filter((_, index) => !generated[index].isWhole).map(({ metadata }) => metadata.name);
const names = (findings: { app?: string; code: string }[], name: string): boolean =>
  findings.some(({ app, code }) => code.startsWith('applicationset-') && app?.endsWith(`/${name}`));
const named = open.filter((name) => names(doctor.findings, name) && names(affected.warnings, name));

for (const [index, { error }] of generated.entries()) if (error) console.log(`${sets[index].metadata.name}: ${error}`);
for (const key of missed) console.log(`MISSED ${key}`);
for (const key of invented) console.log(`INVENTED ${key}`);
for (const name of open.filter((one) => !named.includes(one))) console.log(`NOT NAMED ${name}`);
const origins = [values ? 0 : given.length, real.length - (values ? 0 : given.length)];
const cells = [
  program.args[0],
  `\`${head.slice(0, 9)}\``,
  ...origins,
  doctor.applications,
  real.length - missed.length,
];
console.log(`| ${[...cells, `${named.length} of ${open.length}`].join(' | ')} |`);
if (missed.length + invented.length > 0 || named.length < open.length) process.exitCode = 1;
