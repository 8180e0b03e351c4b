import { createHash } from 'node:crypto';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { ARGOCD_NAMESPACE, type KubeObject } from '../../test/rig/kubernetes/client.js';
import { range } from '../support/statistics.js';
import { baseOf, nameOf, pathOf } from './layout.js';

export const APPLICATIONS = `/apis/argoproj.io/v1alpha1/namespaces/${ARGOCD_NAMESPACE}/applications`;

const HISTORY = 10;
/** With the history, this many resources make a status of about 20 KB. */
const RESOURCES = 44;
const KINDS: { group?: string; kind: string }[] = [
  { group: 'apps', kind: 'Deployment' },
  { kind: 'Service' },
  { kind: 'ConfigMap' },
  { group: 'networking.k8s.io', kind: 'Ingress' },
];

/** How an Application differs from the usual one, which follows `main` and watches its directory and its base. */
export interface Variant {
  repoURL?: string;
  targetRevision?: string;
  path?: string;
  directory?: { recurse: true };
  /** The paths annotation. */
  paths?: string;
}

export const USUAL_REF = 'main';

const sourceOf = (
  app: number,
  usualURL: string,
  { repoURL = usualURL, path = pathOf(app), targetRevision = USUAL_REF, directory }: Variant,
): object => ({ repoURL, path, targetRevision, directory });
const destinationOf = (app: number): object => ({ server: 'https://kubernetes.default.svc', namespace: nameOf(app) });

/** An Application as it is written in Git. */
export function manifestOf(app: number, repoURL: string, variant: Variant = {}): KubeObject {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: {
      name: nameOf(app),
      namespace: ARGOCD_NAMESPACE,
      annotations: { [ANNOTATIONS.paths]: variant.paths ?? `.;/${baseOf(app)}` },
    },
    spec: {
      project: 'default',
      source: sourceOf(app, repoURL, variant),
      destination: destinationOf(app),
      syncPolicy: { automated: { prune: true } },
    },
  };
}

/** The status that Argo CD leaves after it has synced `revision`. */
export function statusOf(
  app: number,
  repoURL: string,
  revision: string,
  variant: Variant = {},
  syncedAt = new Date(),
): object {
  const source = sourceOf(app, repoURL, variant);
  const at = syncedAt.toISOString().replace(/\.\d+/, '');
  const initiatedBy = { automated: true };
  const resources = range(0, RESOURCES).map((index) => ({
    ...KINDS[index % KINDS.length],
    version: 'v1',
    namespace: nameOf(app),
    name: `${nameOf(app)}-component-${index}`,
    status: 'Synced',
  }));
  const applied = resources.map((resource) => ({
    group: '',
    ...resource,
    hookPhase: 'Running',
    syncPhase: 'Sync',
    message: `${resource.namespace}/${resource.name} unchanged`,
  }));
  return {
    controllerNamespace: ARGOCD_NAMESPACE,
    sourceType: 'Kustomize',
    reconciledAt: at,
    health: { status: 'Healthy', lastTransitionTime: at },
    summary: { images: [`example.com/${nameOf(app)}:1.0.0`] },
    sync: { status: 'Synced', revision, comparedTo: { source, destination: destinationOf(app) } },
    resources: resources.map((resource) => ({ ...resource, health: { status: 'Healthy' } })),
    history: range(0, HISTORY).map((id) => ({
      id,
      revision: id === HISTORY - 1 ? revision : createHash('sha1').update(`${app} ${id}`).digest('hex'),
      source,
      initiatedBy,
      deployStartedAt: at,
      deployedAt: at,
    })),
    operationState: {
      phase: 'Succeeded',
      message: 'successfully synced (all tasks run)',
      startedAt: at,
      finishedAt: at,
      operation: { initiatedBy, retry: { limit: 5 }, sync: { prune: true, revision } },
      syncResult: { revision, source, resources: applied },
    },
  };
}
