/** Every annotation and label that pathgate reads or writes. */
export const ANNOTATIONS = {
  mode: 'pathgate/mode',
  pathChoice: 'pathgate/paths',
  onDrift: 'pathgate/on-drift',
  ignore: 'pathgate/ignore',
  waive: 'pathgate/waive',
  paths: 'argocd.argoproj.io/manifest-generate-paths',
  refresh: 'argocd.argoproj.io/refresh',
  setRefresh: 'argocd.argoproj.io/application-set-refresh',
  hydrate: 'argocd.argoproj.io/hydrate',
  skipReconcile: 'argocd.argoproj.io/skip-reconcile',
  trackingId: 'argocd.argoproj.io/tracking-id',
} as const;

export const ROLLOUT_LABEL = 'pathgate/rollout';
export const HOLD_LABEL = 'pathgate/hold';

/** Has Argo CD delete an Application's resources with it. */
export const RESOURCES_FINALIZER = 'resources-finalizer.argocd.argoproj.io';

// Argo CD's default tracking label before 3.0, and the one that its Helm chart sets.
