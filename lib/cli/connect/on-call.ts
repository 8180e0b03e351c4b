import type { Application } from '../../core/argocd/application.js';
import { holdWouldFail } from '../../core/hold/reach.js';
import type { Problem } from '../../core/problem.js';
import { whyUnserved } from '../../core/status/unserved.js';
import { NOT_SWEPT } from '../../gate/coverage.js';
import { serves } from '../../gate/guard.js';
import { listGuards } from '../../gate/hold.js';
import { configFor, type OnCall, settingsFor } from '../../services/incident/holds.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { localCluster } from './cluster.js';

const NO_GUARD = {
  message: 'the guard is not installed, or you may not list its settings',
  fix: 'run "pathgate install", or get the rights that "pathgate rbac --on-call" prints; if the installation has another default mode, pass --default-mode',
};

export interface OnCallHere extends OnCall {
  /** Why the installation would not find this Application's hold where the command keeps it. */
  misplaced(app: Application): Problem | undefined;
  /** Why it must not be told that it is held. */
  refusal(app: Application): Problem | undefined;
}

export async function onCallFrom(options: SettingsOptions): Promise<OnCallHere> {
  const [settings, cluster] = [settingsFrom(options), localCluster()];
  const onCall = { settings, cluster, clock: Date, guards: await listGuards({ cluster, settings }) };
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
  function unguarded(app: Application): Problem | undefined {
    if (configFor(onCall, app).mode !== 'guard' || onCall.guards.some(({ spec }) => serves(spec, app)))
      return undefined;
    const scope = onCall.guards.find(({ spec }) => spec.namespaces)?.spec;
    const { message, fix } = !onCall.guards[0]
      ? NO_GUARD
      : scope
        ? whyUnserved(app, { ...settingsFor(onCall, app), namespaces: scope.namespaces ?? [], selector: undefined })
        : NOT_SWEPT;
    return {
      code: 'hold-ineffective',
      message: `a hold would stop nothing: ${message}`,
      fix: `${fix}. To freeze it at once, turn its auto-sync off in Argo CD`,
    };
  }
  const refusal = (app: Application): Problem | undefined =>
    holdWouldFail(app, configFor(onCall, app)) ?? misplaced(app) ?? unguarded(app);
  return { ...onCall, misplaced, refusal };
}
