import { z } from 'zod';
import type { Cluster } from '../common/ports.js';
import { ANNOTATIONS } from './annotations.js';

// Only the fields that pathgate reads. Objects are loose, because sources are written back whole.

/** YAML reads `targetRevision: 1.0` as a number, and Kubernetes refuses that too. */
const text = z.string().optional();
const texts = z.array(z.string()).optional();
const textMap = z.record(z.string(), z.string()).optional();

const source = z.looseObject({
  repoURL: z.string(),
  path: text,
  targetRevision: text,
  tagPrefix: text,
  chart: text,
  ref: text,
  helm: z
    .looseObject({ valueFiles: texts, fileParameters: z.array(z.looseObject({ path: text })).optional() })
    .optional(),
});

/** Argo CD writes an empty `source` beside `sources`, and the other way round. */
const recordedSource = source.partial();
const sourcesAtRevisions = {
  revision: text,
  revisions: texts,
  source: recordedSource.optional(),
  sources: z.array(recordedSource).optional(),
};

const initiator = z.looseObject({ username: text, automated: z.boolean().optional() });
const retry = z.looseObject({ limit: z.number().optional(), refresh: z.boolean().optional() });

const operation = z.looseObject({
  sync: z
    .looseObject({
      ...sourcesAtRevisions,
      dryRun: z.boolean().optional(),
      resources: z.array(z.unknown()).optional(),
      manifests: texts,
    })
    .optional(),
  initiatedBy: initiator.optional(),
  info: z.array(z.looseObject({ name: z.string(), value: z.string() })).optional(),
  retry: retry.optional(),
});

const syncedResource = z.looseObject({ kind: text, name: text, status: text, message: text, hookType: text });

const operationState = z.looseObject({
  operation: operation.optional(),
  phase: text,
  startedAt: text,
  finishedAt: text,
  syncResult: z
    .looseObject({ ...sourcesAtRevisions, resources: z.array(syncedResource).optional().catch(undefined) })
    .optional(),
});

const historyEntry = z.looseObject({
  ...sourcesAtRevisions,
  id: z.number().optional(),
  deployedAt: text,
  initiatedBy: initiator.optional(),
});

const destination = z.looseObject({ server: text, name: text, namespace: text }).optional();
const ignoreRule = z.looseObject({ kind: text, jsonPointers: texts });
const ignoreDifferences = z.array(ignoreRule).optional();
const hydration = z
  .looseObject({ drySHA: text, hydratedSHA: text, phase: text, startedAt: text, finishedAt: text })
  .optional();

const status = z.looseObject({
  sync: z
    .looseObject({
      status: text,
      revision: text,
      revisions: texts,
      comparedTo: z.looseObject({ ...sourcesAtRevisions, destination, ignoreDifferences }).optional(),
    })
    .optional(),
  health: z.looseObject({ status: text, lastTransitionTime: text.catch(undefined) }).optional(),
  conditions: z.array(z.looseObject({ type: z.string(), message: text })).optional(),
  history: z.array(historyEntry).optional(),
  operationState: operationState.optional(),
  reconciledAt: text,
  controllerNamespace: text,
  sourceType: text.catch(undefined),
  sourceTypes: texts.catch(undefined),
  resources: z
    .array(z.object({ kind: text, name: text, status: text, requiresPruning: z.boolean().optional() }))
    .optional(),
  sourceHydrator: z
    .looseObject({ lastSuccessfulOperation: hydration, currentOperation: hydration, lastComparedDryRevision: text })
    .optional(),
});

const flag = z.boolean().optional();

const application = z.looseObject({
  metadata: z.looseObject({
    name: z.string().min(1),
    namespace: z.string().min(1),
    uid: z.string().min(1),
    resourceVersion: text,
    creationTimestamp: text,
    deletionTimestamp: text,
    labels: textMap,
    annotations: textMap,
    ownerReferences: z.array(z.looseObject({ kind: z.string(), name: z.string() })).optional(),
  }),
  spec: z.looseObject({
    project: text,
    revisionHistoryLimit: z.number().optional(),
    source: source.optional(),
    sources: z.array(source).optional(),
    sourceHydrator: z
      .looseObject({
        drySource: z.looseObject({ repoURL: z.string(), targetRevision: text, path: text }),
        syncSource: z.looseObject({ repoURL: text, targetBranch: z.string(), path: text }),
        hydrateTo: z.looseObject({ targetBranch: z.string() }).optional(),
      })
      .optional(),
    destination,
    ignoreDifferences,
    syncPolicy: z
      .looseObject({
        automated: z.looseObject({ enabled: flag, prune: flag, selfHeal: flag, allowEmpty: flag }).optional(),
        syncOptions: texts,
        retry: retry.optional(),
      })
      .optional(),
  }),
  operation: operation.optional(),
  status: status.optional(),
});

export type Application = z.infer<typeof application>;
export type Source = z.infer<typeof source>;
export type RecordedSource = z.infer<typeof recordedSource>;
export type IgnoreRule = z.infer<typeof ignoreRule>;
export type Operation = z.infer<typeof operation>;
export type OperationState = z.infer<typeof operationState>;
export type HistoryEntry = z.infer<typeof historyEntry>;

/** An Application that cannot be read, with as much of its identity as could be found. */
export interface MalformedApplication {
  app: string;
  uid?: string;
  /** The path of the offending field, such as `['spec', 'source', 'repoURL']`. */
  field: (string | number)[];
  cause: string;
}

export type ParsedApplication = { application: Application } | { malformed: MalformedApplication };

const identity = z.object({ metadata: z.object({ name: text, namespace: text, uid: text }) });

/** Checks the shape of what a cluster or a file gave. It never throws. */
export function parseApplication(raw: unknown): ParsedApplication {
  const first = application.safeParse(raw);
  // Kubernetes drops null fields, so a file that has them must mean the same.
  const parsed = first.success ? first : application.safeParse(withoutNulls(raw, 0));
  if (parsed.success) return { application: parsed.data };
  const issue = parsed.error.issues[0];
  const field = (issue?.path ?? []).map((part) => (typeof part === 'number' ? part : String(part)));
  const metadata = identity.safeParse(raw).data?.metadata;
  return {
    malformed: {
      app: `${metadata?.namespace ?? '?'}/${metadata?.name ?? '?'}`,
      uid: metadata?.uid,
      field,
      cause: `${field.join('.') || 'the document'}: ${issue?.message ?? 'invalid'}`,
    },
  };
}

const DEEPEST_FIELD_READ = 8;

function withoutNulls(value: unknown, depth: number): unknown {
  if (depth > DEEPEST_FIELD_READ || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth + 1));
  const present = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(present.map(([key, item]) => [key, withoutNulls(item, depth + 1)]));
}

/** `namespace/name`, the form in which pathgate names an Application everywhere. */
export function appName(app: Application): string {
  return `${app.metadata.namespace}/${app.metadata.name}`;
}

export function annotation(app: Application, key: string): string | undefined {
  return app.metadata.annotations?.[key];
}

/** Argo CD ignores `source` once `sources` has an entry. */
export function hasSourceList(app: Application): boolean {
  return !app.spec.sourceHydrator && (app.spec.sources?.length ?? 0) > 0;
}

/** The sources in order. With a hydrator these are its sync source and then its dry source. */
export function sourcesOf(app: Application): Source[] {
  const { source: single, sources, sourceHydrator } = app.spec;
  if (sourceHydrator) {
    const { drySource, syncSource } = sourceHydrator;
    const repoURL = syncSource.repoURL ?? drySource.repoURL;
    return [{ repoURL, path: syncSource.path, targetRevision: syncSource.targetBranch }, drySource];
  }
  if (sources?.length) return sources;
  return single ? [single] : [];
}

/** The sources that Argo CD compares, syncs and records. A hydrator's dry source is none of them. */
export function syncedSources(app: Application): Source[] {
  return sourcesOf(app).slice(0, app.spec.sourceHydrator ? DRY_SOURCE : undefined);
}

/** As opposed to a Helm repository or a registry. */
export function isInGit({ chart, repoURL }: Source): boolean {
  return !chart && !repoURL.startsWith('oci://');
}

export function autoSyncIsOn(app: Application): boolean {
  const automated = app.spec.syncPolicy?.automated;
  return automated !== undefined && automated.enabled !== false;
}

export function asApplication(raw: unknown): Application | undefined {
  const parsed = parseApplication(raw);
  return 'application' in parsed ? parsed.application : undefined;
}

export function selfHeals(app: Application): boolean {
  return autoSyncIsOn(app) && app.spec.syncPolicy?.automated?.selfHeal === true;
}

export function splitName(app: string): [namespace: string, name: string] {
  const [namespace = '', name = ''] = app.split('/');
  return [namespace, name];
}

/** Argo CD applies this annotation itself: where it shows no change, Argo CD files its old manifests under the new commit. */
export function hasPathsAnnotation(app: Application): boolean {
  return Boolean(annotation(app, ANNOTATIONS.paths));
}

/** With a source hydrator, the position of the dry source in `sourcesOf`. */
export const DRY_SOURCE = 1;

/** Leaves out those that are malformed. */
export async function* applicationsIn(
  cluster: Pick<Cluster, 'listApplications'>,
  namespaces: string[],
  selector?: string,
): AsyncIterable<Application> {
  for (const namespace of namespaces) {
    for await (const page of cluster.listApplications(namespace, selector))
      yield* page.flatMap((raw) => asApplication(raw) ?? []);
  }
}

export interface Owner {
  kind: 'ApplicationSet' | 'Application';
  name: string;
}

const TRACKING_LABELS = ['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'];

/** Who writes the Application's spec, and would undo an edit that is made in the cluster. */
export function ownerOf(app: Application): Owner | undefined {
  const { ownerReferences, labels, name } = app.metadata;
  const generator = ownerReferences?.find((owner) => owner.kind === 'ApplicationSet');
  if (generator) return { kind: 'ApplicationSet', name: generator.name };

  // Argo CD disregards a tracking id that was copied from another object, and so do we.
  const [parent, kind, object] = annotation(app, ANNOTATIONS.trackingId)?.split(':') ?? [];
  if (parent && kind === 'argoproj.io/Application' && object?.endsWith(`/${name}`)) {
    return { kind: 'Application', name: parent };
  }
  const labelled = TRACKING_LABELS.map((label) => labels?.[label]).find(Boolean);
  return labelled ? { kind: 'Application', name: labelled } : undefined;
}
