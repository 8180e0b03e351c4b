import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { loadAll } from 'js-yaml';
import { run } from '../../test/rig/lambda-template.js';
import type { App } from './fleets.js';

/** What the real tools made of one Application. */
export interface Rendered {
  /** Of the objects, without comments or the order of keys. Absent if the tool failed. */
  output?: string;
  /** The paths in the checkout that the tools asked the kernel about, and those that they opened. */
  asked: string[];
  opened: string[];
}

export interface Bench {
  checkout: string;
  scratch: string;
  env: NodeJS.ProcessEnv;
}

const KUSTOMIZE = [
  'kustomize',
  'build',
  '--enable-helm',
  '--enable-alpha-plugins',
  '--load-restrictor=LoadRestrictionsNone',
];
// As Argo CD does, it builds a chart's dependencies only if Helm misses one.
const HELM = 'helm template "$@" || { helm dependency build --skip-refresh "$2" >&2 && helm template "$@"; }';

function commandOf({ path, helm }: App): string[] {
  if (!helm) return [...KUSTOMIZE, path];
  const values = helm.valueFiles.map((file) => `--values=${path}/${file}`);
  const parameters = helm.parameters.map(({ name, value }) => `--set=${name}=${value}`);
  return ['sh', '-c', HELM, 'sh', 'release', path, '--include-crds', ...values, ...parameters];
}

export async function render(app: App, { checkout, scratch, env }: Bench): Promise<Rendered> {
  // A dependency that was built for another Application would hide where it comes from.
  await run('git', ['clean', '-ffdxq', '--', app.path], { cwd: checkout });
  const log = join(scratch, 'trace');
  const traced = ['-f', '--seccomp-bpf', '-qq', '-s', '4096', '-e', 'trace=%file', '-o', log, ...commandOf(app)];
  const output = await run('strace', traced, { cwd: checkout, env, maxBuffer: 2 ** 28 }).then(
    ({ stdout }) => digestOf(stdout),
    () => undefined,
  );
  const [asked, opened] = [new Set<string>(), new Set<string>()];
  for (const [, call, path = ''] of readFileSync(log, 'utf8').matchAll(/ (\w+)\([^"\n]*"([^"\n]*)"/g)) {
    const relative = posix.relative(checkout, posix.resolve(checkout, path));
    if (relative.startsWith('../')) continue;
    asked.add(relative);
    if (call === 'openat') opened.add(relative);
  }
  return { output, asked: [...asked], opened: [...opened] };
}

/** Whether a change to this file may have altered the output. */
export function dependsOn({ output, asked, opened }: Rendered, file: string): boolean {
  const parents = [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index));
  // An opened directory may have been listed, and a failure may be for a directory that is missing.
  const isNear = (dir: string): boolean =>
    opened.includes(dir) || (output === undefined && asked.includes(dir) && dir.includes('/'));
  return asked.includes(file) || parents.some(isNear);
}

function digestOf(yaml: string): string {
  const sorted = (_: string, value: unknown): unknown =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  const objects = loadAll(yaml, null, { json: true }).filter(Boolean);
  return createHash('sha256')
    .update(
      objects
        .map((object) => JSON.stringify(object, sorted))
        .sort()
        .join('\n'),
    )
    .digest('hex');
}
