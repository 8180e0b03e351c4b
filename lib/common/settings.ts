// An installation's settings, their defaults and their environment variables.

export const MODES = ['guard', 'refresh', 'off'] as const;
export type Mode = (typeof MODES)[number];

export function isMode(text: string): text is Mode {
  return (MODES as readonly string[]).includes(text);
}

/** Where an Application's watched paths come from. */
export const PATH_CHOICES = ['annotation', 'auto'] as const;
export type PathChoice = (typeof PATH_CHOICES)[number];

export function isPathChoice(text: string): text is PathChoice {
  return (PATH_CHOICES as readonly string[]).includes(text);
}

/** What a relevant change does to hand edits. With no connection to Argo CD's API, `keep` is `revert`. */
export const DRIFT_POLICIES = ['keep', 'revert', 'hold'] as const;
export type DriftPolicy = (typeof DRIFT_POLICIES)[number];

export function isDriftPolicy(text: string): text is DriftPolicy {
  return (DRIFT_POLICIES as readonly string[]).includes(text);
}

/** What shapes an installation's decisions. Credentials and endpoints belong to the hosts. */
export interface Settings {
  /** Names this installation in its Guard, logs, metrics and commit statuses. */
  installation: string;
  /** For Applications without `pathgate/mode`. */
  defaultMode: Mode;
  /** For Applications without `pathgate/paths`. */
  defaultPaths: PathChoice;
  /** For Applications without `pathgate/on-drift`. */
  defaultOnDrift: DriftPolicy;
  /** Namespaces whose Applications are served. */
  namespaces: string[];
  /** Where Argo CD itself runs: AppProjects, rollouts and holds are read here. */
  argocdNamespace: string;
  /** A Kubernetes label selector that Applications must match. */
  selector?: string;
  /** Gitignore patterns for files that never count as a change. */
  ignore: string[];
  /** The host that Applications name in `repoURL`. */
  githubServerUrl: string;
  /** Decide and log, but write nothing to the cluster. */
  dryRun: boolean;
  /** Post one GitHub commit status for each push. */
  commitStatus: boolean;
  /** Refresh the ApplicationSets whose Git generators a push concerns. */
  applicationSets: boolean;
  /** Keep a preview as a comment on each pull request. */
  pullRequests: boolean;
  /** Show rendered diffs in previews of public repositories. */
  publicDiffs: boolean;
  /** How long the decision log keeps an entry. */
  logRetentionDays: number;
}

export const DEFAULT_SETTINGS: Settings = {
  installation: 'default',
  defaultMode: 'guard',
  defaultPaths: 'auto',
  defaultOnDrift: 'keep',
  namespaces: ['argocd'],
  argocdNamespace: 'argocd',
  ignore: [],
  githubServerUrl: 'https://github.com',
  dryRun: false,
  commitStatus: false,
  applicationSets: false,
  pullRequests: false,
  publicDiffs: false,
  logRetentionDays: 90,
};

/** The settings whose value is one of a few words. */
export const CHOICES = { defaultMode: MODES, defaultPaths: PATH_CHOICES, defaultOnDrift: DRIFT_POLICIES } as const;

/** Why the setting cannot have this value, if it cannot. It completes a sentence that starts with the setting's name. */
export function choiceFault(name: keyof typeof CHOICES, value: unknown): string | undefined {
  const choices: readonly unknown[] = CHOICES[name];
  if (choices.includes(value)) return undefined;
  const cure = `Leave it out for ${DEFAULT_SETTINGS[name]}, and see CHANGELOG.md if an earlier release took this value.`;
  return `must be ${choices.slice(0, -1).join(', ')} or ${choices.at(-1)}. ${cure}`;
}

export const SETTING_VARIABLES = {
  installation: 'PATHGATE_INSTALLATION',
  defaultMode: 'PATHGATE_DEFAULT_MODE',
  defaultPaths: 'PATHGATE_DEFAULT_PATHS',
  defaultOnDrift: 'PATHGATE_DEFAULT_ON_DRIFT',
  namespaces: 'PATHGATE_NAMESPACES',
  argocdNamespace: 'PATHGATE_ARGOCD_NAMESPACE',
  selector: 'PATHGATE_SELECTOR',
  ignore: 'PATHGATE_IGNORE',
  githubServerUrl: 'GITHUB_SERVER_URL',
  dryRun: 'PATHGATE_DRY_RUN',
  commitStatus: 'PATHGATE_COMMIT_STATUS',
  applicationSets: 'PATHGATE_APPLICATION_SETS',
  pullRequests: 'PATHGATE_PULL_REQUESTS',
  publicDiffs: 'PATHGATE_PUBLIC_DIFFS',
  logRetentionDays: 'PATHGATE_LOG_RETENTION_DAYS',
} as const satisfies Record<keyof Settings, string>;

/** The variables that give these settings. Those left undefined get no variable, and so their default. */
export function settingsToEnvironment(settings: Partial<Settings>): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const name of Object.keys(SETTING_VARIABLES) as (keyof Settings)[]) {
    const value = settings[name];
    if (value === undefined) continue;
    const separator = name === 'ignore' ? '\n' : ',';
    environment[SETTING_VARIABLES[name]] = Array.isArray(value) ? value.join(separator) : String(value);
  }
  return environment;
}
