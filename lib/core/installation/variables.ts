import type { Settings } from '../settings.js';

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
