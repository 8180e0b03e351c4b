import type { Application } from '../../core/argocd/application.js';
import { ARGOCD_CONFIG_SELECTOR, argocdConfigIn, globalProjectsOf } from '../../core/argocd/argocd-config.js';
import { syncWindowState, type WindowState } from '../../core/argocd/sync-windows.js';
import { ForbiddenError } from '../../core/errors.js';
import type { SweepContext } from '../context.js';

/** Undefined if the project does not exist. Argo CD then refuses the Application, and says so itself. */
export async function readWindow(context: SweepContext, app: Application): Promise<WindowState | undefined> {
  const configured = context.settings.argocdNamespace;
  const reported = app.status?.controllerNamespace ?? configured;
  if (reported === configured) return windowIn(context, configured, app);
  // The controller of a managed Argo CD runs outside the cluster, in a namespace that means nothing here.
  try {
    return (await windowIn(context, reported, app)) ?? (await windowIn(context, configured, app));
  } catch (error) {
    const window = error instanceof ForbiddenError && (await windowIn(context, configured, app));
    if (window) return window;
    throw error;
  }
}

async function windowIn(
  { cluster, clock }: SweepContext,
  namespace: string,
  app: Application,
): Promise<WindowState | undefined> {
  const [project, configMaps] = await Promise.all([
    cluster.getProject(namespace, app.spec.project || 'default'),
    cluster.listConfigMaps(namespace, ARGOCD_CONFIG_SELECTOR),
  ]);
  if (project === undefined) return undefined;
  const names = globalProjectsOf(project, argocdConfigIn(configMaps));
  const inherited = await Promise.all(names.map((name) => cluster.getProject(namespace, name)));
  return syncWindowState(project, app, clock.now(), inherited);
}
