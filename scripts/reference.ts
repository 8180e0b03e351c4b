// Writes docs/reference.md. Each {{name}} in reference.md is replaced with what the code says of that subject.

import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { PROBLEM_CODES, SEVERITIES } from '../lib/analysis/doctor/finding.js';
import { SUPPORTED_FUNCTIONS } from '../lib/analysis/expansion/go-template/functions.js';
import { ANNOTATIONS } from '../lib/argocd/annotations.js';
import { COMMANDS } from '../lib/cli/commands.js';
import { LIMITS } from '../lib/common/limits.js';
import {
  DEFAULT_SETTINGS,
  DRIFT_POLICIES,
  MODES,
  PATH_CHOICES,
  SETTING_VARIABLES,
  type Settings,
} from '../lib/common/settings.js';
import { CONTEXT_NAMES } from '../lib/hosts/aws/stack-settings.js';

const read = (path: string): string => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');
const codes = (names: Iterable<string>): string => [...names].map((name) => `\`${name}\``).join(', ');

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(header), `|${'---|'.repeat(header.length)}`, ...rows.map(line)].join('\n');
}

/** The fields of a top-level interface or object, each with its doc comment on one line. */
function commentsIn(path: string, declaration: string): Map<string, string> {
  const body = read(path).split(declaration)[1]?.split('\n}')[0];
  if (!body) throw new Error(`${path} has no "${declaration}".`);
  const fields = body.matchAll(/(?:\/\*\*(.*?)\*\/\s*)?^ {2}(?:readonly )?(\w+)\??:/gms);
  return new Map([...fields].map(([, comment = '', name = '']) => [name, comment.replace(/\n\s*\*/g, '').trim()]));
}

/** For words that are written by hand, so that none is missing and none outlives its subject. */
function described(names: string[], words: Record<string, string>): [name: string, words: string][] {
  const odd = [...names.filter((name) => !words[name]), ...Object.keys(words).filter((name) => !names.includes(name))];
  if (odd[0]) throw new Error(`Add or remove these in scripts/reference.ts: ${odd.join(', ')}.`);
  return Object.entries(words);
}

function leafCommands(): Command[] {
  const program = new Command('pathgate');
  for (const register of COMMANDS) register(program);
  return program.commands.flatMap((command) => (command.commands[0] ? command.commands : command));
}

function commands(): string {
  const sections = leafCommands().map((command) => {
    let help = '';
    command.configureOutput({
      writeOut: (text) => (help += text),
      getOutHelpWidth: () => 120,
      getOutHasColors: () => false,
    });
    command.outputHelp();
    const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
    return `### ${name}\n\n\`\`\`text\n${help.replace(/^ +-h, --help.*\n/m, '').trim()}\n\`\`\``;
  });
  return sections.join('\n\n');
}

function annotations(): string {
  const ours = Object.values(ANNOTATIONS).filter((name) => name.startsWith('pathgate/'));
  const rows = described([...ours, ANNOTATIONS.paths], {
    [ANNOTATIONS.mode]: `One of ${codes(MODES)}: [how pathgate serves it](guard.md#how-it-works).`,
    [ANNOTATIONS.pathChoice]: `One of ${codes(PATH_CHOICES)}: [where its watched files come from](watching.md).`,
    [ANNOTATIONS.onDrift]: `One of ${codes(DRIFT_POLICIES)}: [what a change does to hand edits](hand-edits.md).`,
    [ANNOTATIONS.ignore]:
      '[Gitignore patterns](watching.md#ignoring-files), on separate lines or with `;` between them.',
    [ANNOTATIONS.waive]: 'The codes of [findings](#findings) that you accept, with commas between them.',
    [ANNOTATIONS.paths]: '[The watched paths](watching.md#the-paths-annotation), with `;` between them.',
  });
  return table(
    ['Annotation', 'Value'],
    rows.map(([name, words]) => [codes([name]), words]),
  );
}

function settings(): string {
  // Those of setup write the stack's settings, and override no variable.
  const reading = leafCommands().filter((command) => command.name() !== 'setup');
  const flags = new Set(reading.flatMap(({ options }) => options.map(({ long }) => long)));
  const rows = (Object.keys(SETTING_VARIABLES) as (keyof Settings)[]).map((name) => {
    const flag = name === 'namespaces' ? '--namespace' : `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    const value = String(DEFAULT_SETTINGS[name] ?? '');
    return [name, SETTING_VARIABLES[name], flags.has(flag) ? flag : '', value].map((cell) => cell && codes([cell]));
  });
  return table(['Setting', 'Variable', 'Flag', 'Default'], rows);
}

/** The context keys of the props that have none under their own name. */
const CONTEXT_OF: Record<string, string[]> = {
  cluster: ['eksCluster', 'eksAccessEntries', 'kubeconfigSecret', 'previewKubeconfigSecret'],
  argocd: ['argocdServer', 'argocdSecret', 'argocdCaFile'],
  github: ['githubAppId', 'githubSecret'],
  sweepInterval: ['sweepIntervalMinutes'],
  vpc: ['vpcId'],
  vpcSubnets: ['subnetIds'],
  securityGroups: ['securityGroupIds'],
  clusterSecurityGroup: ['clusterSecurityGroupId'],
  encryptionKey: ['encryptionKeyArn'],
  functionLogRetention: ['functionLogRetentionDays'],
  alarmTopic: ['alarmTopicArn'],
  longWait: ['longWaitMinutes'],
  longHold: ['longHoldMinutes'],
  removalPolicy: ['retainData'],
};

function props(): string {
  const comments = commentsIn('lib/cdk/props.ts', 'interface PathgateProps');
  const keysOf = (prop: string): string[] => CONTEXT_OF[prop] ?? [prop];
  described(CONTEXT_NAMES, Object.fromEntries([...comments.keys()].flatMap(keysOf).map((key) => [key, key])));
  const rows = [...comments].map(([prop, comment]) => {
    const [meaning = '', value = ''] = comment.split(' @default ');
    return [codes([prop]), codes(keysOf(prop)), meaning, value.startsWith('- ') ? value.slice(2) : codes([value])];
  });
  return table(['Prop', 'Context', 'Meaning', 'Default'], rows);
}

interface Schema {
  description?: string;
  required?: string[];
  properties?: Record<string, Schema>;
  items?: Schema;
}

function rollout(): string {
  const rowsOf = ({ properties = {}, required = [] }: Schema, prefix: string): string[][] =>
    Object.entries(properties).flatMap(([name, field]) => [
      [codes([prefix + name]), required.includes(name) ? 'yes' : '', field.description ?? ''],
      ...(field.items ? rowsOf(field.items, `${name}[].`) : []),
    ]);
  return table(['Field', 'Required', 'Meaning'], rowsOf(JSON.parse(read('schemas/rollout.schema.json')), ''));
}

function notices(): string {
  const list = read('lib/gate/status/notices.ts').split('const IS_PROBLEM')[1]?.split('\n}')[0] ?? '';
  const those = (isProblem: boolean): string =>
    codes([...list.matchAll(new RegExp(`([\\w-]+)'?: ${isProblem}`, 'g'))].map(([, code = '']) => code));
  return `- These make the exit status 1: ${those(true)}.\n- These do not: ${those(false)}.`;
}

const FINDINGS: Record<string, string> = {
  'input-left-out': 'A source reads a file that its paths do not match.',
  'source-unwatched': 'The paths match no file, so the whole repository is watched.',
  'missing-slash': "An item such as `apps/cart` is joined to the source's path, where `/apps/cart` was meant.",
  'ignored-file-read': 'An ignore pattern hides a file that is read.',
  'input-missing': "A source's path, or something that it names, is not in Git.",
  'input-unreadable': 'A file that names others is not valid YAML.',
  'input-cycle': 'Kustomizations, charts or symlinks lead back to themselves.',
  'input-outside-repository': 'A path or a symlink leaves the repository.',
  'source-unreadable': 'The repository, the ref or a file could not be fetched.',
  'file-unreadable': 'A file under `--apps` cannot be read.',
  'malformed-application': 'A field has the wrong type, or is missing.',
  'no-source': 'The Application has no source.',
  'over-limit': 'It is past [a limit](#limits).',
  'unknown-mode': '`pathgate/mode` is not a mode, and counts as `guard`.',
  'invalid-ignore': 'A pattern has more than two `**/`, or more than four `*` in one name.',
  'still-pinned': 'An earlier release has pinned it, and pathgate cannot give it its ref back.',
  'auto-sync-off': "It was in an earlier release's mode `sync`, and needs its auto-sync turned on.",
  'owner-ignores-pin': "Its owner still ignores `targetRevision` for an earlier release's pin.",
  'applicationset-invalid': "Argo CD's controller would fail on a set's generators or template.",
  'rollout-invalid': 'A rollout cannot be read.',
  'rollout-overlap': 'Two rollouts select one Application.',
  'guard-missing': 'The guard is not in force in the cluster.',
  'no-paths': 'It goes by a paths annotation and has none, so every commit counts.',
  'auto-watches-everything': '`auto` cannot tell what a source reads and has no annotation, so every commit counts.',
  'annotation-too-narrow': 'With `auto`, the annotation leaves out an input, which misleads Argo CD.',
  'paths-too-wide': 'A source watches many more files than it reads.',
  'nothing-to-watch': 'The source reads no file yet and its paths match none, so the whole repository is watched.',
  'path-matches-nothing': 'An item matches no file in any source.',
  'double-star': 'An item has `**`, which means the same as `*`.',
  'glob-on-directories': 'A pattern matches directories, and so none of the files in them.',
  'possible-input-left-out': 'The paths leave out a file that may be read, or would be if it were created.',
  'ignored-file-may-be-read': 'An ignore pattern hides such a file.',
  'duplicate-name': 'Two files define the same object.',
  'rollout-not-applied': 'A rollout selects an Application in mode `refresh`, which has no stages.',
  'near-miss-object': 'A document looks like an Argo CD object or a rollout, and is none.',
  'near-miss-annotation': 'A `pathgate/` annotation is unknown or misplaced, or has a wrong value.',
  'near-miss-field': 'A value in a template has the wrong type, or Argo CD cannot compile a pattern.',
  'repeated-key': 'A mapping has a key twice, and only the last counts.',
  'template-not-rendered': 'A template holds Argo CD objects, and was not rendered.',
  'file-skipped': 'A file that was not read seems to hold Argo CD objects.',
  'unknown-waiver': '`pathgate/waive` names something that is no code.',
  'inputs-unknown': 'Some of what a source reads [cannot be known](watching.md#when-pathgate-cannot-tell).',
  'auto-falls-back': '`auto` cannot tell what a source reads, so it relies on the annotation.',
  'remote-input': 'A resource or a value file is a URL. A change there moves nothing.',
  'source-not-checked': "A source's files were not available.",
  'object-not-checked': 'The rollouts or ApplicationSets could not be read.',
  'source-not-served': 'A source is not on the configured GitHub.',
  'applicationset-not-expanded': "Some or all of a set's Applications were left out, or it generates none.",
};

function findings(): string {
  const severities: Record<string, string> = SEVERITIES;
  const rows = described([...Object.keys(severities), ...PROBLEM_CODES], FINDINGS);
  return table(
    ['Code', 'Severity', 'Means'],
    rows.map(([code, words]) => [codes([code]), severities[code] ?? 'error', words]),
  );
}

function limits(): string {
  const comments = commentsIn('lib/common/limits.ts', 'const LIMITS');
  const rows = Object.entries(LIMITS).map(([name, limit]) => [
    name.replace(/[A-Z]/g, ' $&').toLowerCase(),
    limit.toLocaleString('en-US'),
    comments.get(name) ?? '',
  ]);
  return table(['Limit', 'At most', 'Note'], rows);
}

const functions = (): string => codes([...SUPPORTED_FUNCTIONS].sort());

export function reference(): string {
  const parts = [commands, annotations, settings, props, rollout, notices, findings, functions, limits];
  return parts.reduce((page, part) => page.replace(`{{${part.name}}}`, part), read('scripts/reference.md'));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL('../docs/reference.md', import.meta.url), reference());
}
