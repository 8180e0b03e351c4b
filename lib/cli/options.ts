import { type Command, InvalidArgumentError, Option } from 'commander';
import { DRIFT_POLICIES, MODES, PATH_CHOICES, type Settings } from '../common/settings.js';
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
}

/** The settings that shape decisions. Each flag overrides its environment variable. */
export function addSettingsOptions(command: Command): Command {
  const options = [
    new Option('-n, --namespace <ns...>', 'namespaces of the Applications (default: argocd)'),
    new Option('--argocd-namespace <ns>', 'where Argo CD runs, and rollouts and holds are kept (default: argocd)'),
    new Option('--default-mode <mode>', 'for Applications without pathgate/mode (default: guard)').choices(MODES),
    new Option('--default-paths <paths>', 'for Applications without pathgate/paths (default: auto)').choices(
      PATH_CHOICES,
    ),
    new Option('--default-on-drift <policy>', 'for Applications without pathgate/on-drift (default: revert)').choices(
      DRIFT_POLICIES,
    ),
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
  };
  const given = Object.entries(flags).filter(([, value]) => value !== undefined);
  return settingsFromEnvironment({ ...process.env, ...Object.fromEntries(given) });
}

export interface OperatorOptions {
  state?: string;
  installation?: string;
  table?: string;
  argocdNamespace?: string;
  json?: boolean;
}

/** An unset shell variable must not send a command to the default installation. */
function notEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

/** Which installation a command is about, and how it answers. */
export function addOperatorOptions(command: Command): Command {
  const options = [
    new Option('--installation <name>', "the installation (default: the cluster's only one, or default)").conflicts(
      'table',
    ),
    new Option('--argocd-namespace <ns>', 'where Argo CD runs (default: argocd)'),
    new Option('--state <dir>', 'find the installation by the state folder of "pathgate serve"').conflicts([
      'installation',
      'table',
    ]),
    new Option('--table <name>', 'find the installation by its DynamoDB table'),
  ];
  for (const option of options) command.addOption(option.argParser(notEmpty));
  return command.option('--json', 'print JSON');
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
    .option(
      '--helm-values <file>',
      'values for those charts; repeat it for more (implies --helm)',
      (file: string, earlier: string[] = []) => [...earlier, file],
    );
}

/** `ways` names the ways of choosing Applications, of which exactly one is needed. */
export function addChoiceOptions(command: Command, ways: string): Command {
  command
    .argument('[names...]', 'Applications, as name or namespace/name')
    .option('--json', 'print the outcome as JSON')
    // Repeated rather than variadic, which would swallow the names after it.
    .option('-n, --namespace <ns>', 'a namespace of the Applications; may be repeated (default: argocd)', collect)
    .hook('preAction', () => {
      const { selector, all } = command.opts<SettingsOptions & { all?: boolean }>();
      const given = [command.args.length > 0, selector?.trim(), all].filter(Boolean);
      if (given.length !== 1) command.error(`error: choose Applications in one way: ${ways}`, { exitCode: 2 });
    });
  return addSettingsOptions(command);
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
