import { type Command, Option } from 'commander';
import { settingsFromEnvironment } from '../../adapters/environment/settings.js';
import { DRIFT_POLICIES, MODES, PATH_CHOICES, type Settings } from '../../core/settings.js';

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
