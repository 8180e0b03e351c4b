import { dump as stringify } from 'js-yaml';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { ARGOCD_NAMESPACE, type KubeObject } from './kubernetes/client.js';

export interface ApplicationOptions {
  namespace?: string;
  mode?: string;
  /** The paths annotation: `.` unless given, and absent if null. */
  paths?: string | null;
  /** Argo CD's auto-sync, with prune and without selfHeal. On unless false. */
  autoSync?: boolean;
  targetRevision?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Added to the sync policy. */
  syncPolicy?: object;
  /** Replaces whole fields of the spec; give `source: undefined` beside `sources`. */
  spec?: object;
}

/** An Application that deploys `apps/<name>` to the namespace `<name>`. */
export function applicationManifest(name: string, repoURL: string, options: ApplicationOptions = {}): KubeObject {
  const { namespace = ARGOCD_NAMESPACE, mode, paths = '.', autoSync = true, labels } = options;
  const annotations = {
    ...(paths !== null && { [ANNOTATIONS.paths]: paths }),
    ...(mode && { [ANNOTATIONS.mode]: mode }),
    ...options.annotations,
  };
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace, labels, annotations },
    spec: {
      project: 'default',
      source: { repoURL, path: `apps/${name}`, targetRevision: options.targetRevision ?? 'main' },
      destination: { server: 'https://kubernetes.default.svc', namespace: name },
      syncPolicy: { ...(autoSync && { automated: { prune: true, selfHeal: false } }), ...options.syncPolicy },
      ...options.spec,
    },
  };
}

export const DEPLOYMENT_NAME = 'web';

/** `replicas: -1` makes a sync fail. Nothing ever pulls the image. */
export function deploymentYaml({ name = DEPLOYMENT_NAME, replicas = 1, image = 'web:1' } = {}): string {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  return stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec }, { noRefs: true });
}

export function configMapYaml(name: string, data: Record<string, string> = {}): string {
  return stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
}
