import type { Application } from '../../core/argocd/application.js';
import { configAsServed, holdWouldFail } from '../../core/hold/reach.js';
import type { Problem } from '../../core/problem.js';
import type { OnCall } from '../../services/incident/holds.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { localCluster } from './cluster.js';

export interface OnCallHere extends OnCall {
  /** Why the installation would not find this Application's hold where the command keeps it. */
  misplaced(app: Application): Problem | undefined;
  /** Why it must not be told that it is held. */
  refusal(app: Application): Problem | undefined;
}

export function onCallFrom(options: SettingsOptions): OnCallHere {
  const settings = settingsFrom(options);
  const isNamed = Boolean(options.argocdNamespace ?? process.env.PATHGATE_ARGOCD_NAMESPACE?.trim());
  function misplaced(app: Application): Problem | undefined {
    const found = app.status?.controllerNamespace;
    if (isNamed || !found || found === settings.argocdNamespace) return undefined;
    return {
      code: 'other-namespace',
      message: `its Argo CD runs in ${found}, so the installation may not look for holds in ${settings.argocdNamespace}`,
      fix: `pass --argocd-namespace as the installation has it, which is usually ${found}`,
    };
  }
  const refusal = (app: Application): Problem | undefined =>
    holdWouldFail(app, configAsServed(app, settings)) ?? misplaced(app);
  return { settings, cluster: localCluster(), clock: Date, misplaced, refusal };
}
