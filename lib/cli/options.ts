// Flags that several commands share, and the parsers of their values.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { CHOICES, choiceFault, DEFAULT_SETTINGS, type Settings } from '../common/settings.js';
import { parseGoDuration } from '../common/time.js';
import { settingsFromEnvironment } from '../hosts/environment.js';

export interface SettingsOptions {
  namespace?: string[];
  argocdNamespace?: string;
  defaultMode?: string;
  defaultPaths?: string;
  defaultOnDrift?: string;
  selector?: string;
  ignore?: string[];
  installation?: string;
  dryRun?: boolean;
  commitStatus?: boolean;
  applicationSets?: boolean;
  pullRequests?: boolean;
  publicDiffs?: boolean;
}

export const ARGOCD_NAMESPACE = "Argo CD's namespace, which also has the Guard, holds and rollouts (default: argocd)";

function choiceOption(flags: string, name: keyof typeof CHOICES, annotation: string): Option {
  return new Option(flags, `for Applications without ${annotation} (default: ${DEFAULT_SETTINGS[name]})`)
    .choices(CHOICES[name])
    .argParser((text) => {
      const fault = choiceFault(name, text);
      if (fault) throw new InvalidArgumentError(`It ${fault}`);
      return text;
    });
}

/** The settings that shape decisions, except those that the command has defined. Each flag overrides its variable. */
export function addSettingsOptions(command: Command): Command {
  const options = [
    new Option('-n, --namespace <ns...>', 'namespaces of the Applications (default: argocd)'),
    new Option('--argocd-namespace <ns>', ARGOCD_NAMESPACE),
    choiceOption('--default-mode <mode>', 'defaultMode', 'pathgate/mode'),
    choiceOption('--default-paths <paths>', 'defaultPaths', 'pathgate/paths'),
    choiceOption('--default-on-drift <policy>', 'defaultOnDrift', 'pathgate/on-drift'),
    new Option('-l, --selector <selector>', 'only Applications with these labels'),
    new Option('--ignore <pattern...>', 'gitignore patterns for files that never count as a change'),
  ];
  for (const option of options) {
    if (!command.options.some((present) => present.long === option.long)) command.addOption(option);
  }
  return command;
}

export function settingsFrom(options: SettingsOptions): Settings {
  const flags = {
    PATHGATE_NAMESPACES: options.namespace?.join(','),
    PATHGATE_ARGOCD_NAMESPACE: options.argocdNamespace,
    PATHGATE_DEFAULT_MODE: options.defaultMode,
    PATHGATE_DEFAULT_PATHS: options.defaultPaths,
    PATHGATE_DEFAULT_ON_DRIFT: options.defaultOnDrift,
    PATHGATE_SELECTOR: options.selector,
    PATHGATE_IGNORE: options.ignore?.join('\n'),
    PATHGATE_INSTALLATION: options.installation,
    PATHGATE_DRY_RUN: options.dryRun?.toString(),
    PATHGATE_COMMIT_STATUS: options.commitStatus?.toString(),
    PATHGATE_APPLICATION_SETS: options.applicationSets?.toString(),
    PATHGATE_PULL_REQUESTS: options.pullRequests?.toString(),
    PATHGATE_PUBLIC_DIFFS: options.publicDiffs?.toString(),
  };
  const given = Object.entries(flags).filter(([, value]) => value !== undefined);
  return settingsFromEnvironment({ ...process.env, ...Object.fromEntries(given) });
}

export function namesNamespaces(options: SettingsOptions): boolean {
  return Boolean(options.namespace ?? process.env.PATHGATE_NAMESPACES?.trim());
}

export interface OperatorOptions {
  state?: string;
  installation?: string;
  table?: string;
  argocdNamespace?: string;
  json?: boolean;
}

/** An unset shell variable must not send a command to the default installation. */
export function notEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

/** Which installation a command is about, and how it answers. */
export function addOperatorOptions(command: Command): Command {
  const options = [
    new Option('--installation <name>', "the installation (default: the cluster's only one, or default)").conflicts(
      'table',
    ),
    new Option('--argocd-namespace <ns>', ARGOCD_NAMESPACE),
    new Option(
      '--state <dir>',
      'find the installation by the state folder of "pathgate serve", which has its decision log',
    ).conflicts(['installation', 'table']),
    new Option('--table <name>', 'find the installation by its DynamoDB table'),
  ];
  for (const option of options) command.addOption(option.argParser(notEmpty));
  return command.option('--json', 'print JSON');
}

export function numberArgument(least: number, most: number, whole = true): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number from ${least} to ${most}.`);
  };
}

const LONGEST_REASON = 500;

/** In milliseconds. */
export function durationArgument(text: string): number {
  const milliseconds = parseGoDuration(text.trim()) ?? 0;
  if (milliseconds < 1000)
    throw new InvalidArgumentError('Give a second or more, in s, m or h: 90s, 2h, 1h30m or 48h.');
  return milliseconds;
}

export function reasonArgument(text: string): string {
  const reason = text.trim();
  if (reason && reason.length <= LONGEST_REASON) return reason;
  throw new InvalidArgumentError(`Say why in 1 to ${LONGEST_REASON} characters.`);
}

export interface HelmFlags {
  helm?: boolean;
  helmValues?: string[];
}

export function addHelmOptions(command: Command): Command {
  return command
    .option('--helm', 'render the charts of Applications under --apps with "helm template"')
    .option('--helm-values <file>', 'values for those charts; repeat it for more (implies --helm)', collect);
}

/** Applications are chosen in exactly one way: by names, by a selector or with `--all`. */
export function addSelectionOptions(command: Command): Command {
  command
    .argument('[names...]', 'Applications, as name or namespace/name')
    .option('--all', 'every Application that is in the namespaces now')
    .option('--json', 'print the outcome as JSON')
    // Repeated rather than variadic, which would swallow the names after it.
    .option(
      '-n, --namespace <ns>',
      'a namespace of the Applications; may be repeated (default: argocd for a name, and otherwise those served)',
      collect,
    )
    .hook('preAction', () => {
      const { selector, all } = command.opts<SettingsOptions & { all?: boolean }>();
      const given = [command.args.length > 0, selector?.trim(), all].filter(Boolean);
      if (given.length !== 1)
        command.error('error: choose Applications in one way: names, --selector or --all', { exitCode: 2 });
    });
  return addSettingsOptions(command);
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
