// Which namespace is Argo CD's own. An Application's status names the controller's, but EKS's managed Argo CD runs
// outside the cluster. Its Applications and AppProjects all lie in the one namespace that was chosen for it.

import type { ClusterAccess } from '../common/ports.js';
import type { Application } from './application.js';

/** Whether the Application and its project are both in the configured namespace, as a managed Argo CD has them. */
export async function isManagedHere({ cluster, settings }: ClusterAccess, app: Application): Promise<boolean> {
  const { argocdNamespace } = settings;
  if (app.metadata.namespace !== argocdNamespace) return false;
  // It only decides on advice, so a failure must not fail its caller.
  const project = await cluster.getProject(argocdNamespace, app.spec.project || 'default').catch(() => undefined);
  return project !== undefined;
}

/** For advice on an Application whose controller names another namespace than the configured one. */
export function likelyArgocdNamespace({ metadata: { namespace }, status }: Application): string {
  const reported = status?.controllerNamespace ?? namespace;
  return reported === namespace ? reported : `${reported}, or for EKS's managed Argo CD ${namespace}`;
}
