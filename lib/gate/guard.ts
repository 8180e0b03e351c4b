import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation, sourcesOf } from '../core/argocd/application.js';
import { asRecorded } from '../core/argocd/sources.js';
import { REFUSAL_LEAD } from '../core/argocd/status.js';
import { fixedCommits } from '../core/config/pin-annotations.js';
import { ForbiddenError, UnavailableError } from '../core/errors.js';
import { whoAndWhy } from '../core/hold/hold.js';
import type { Holds } from '../core/hold/holds.js';
import type { Pause } from '../core/installation/state.js';
import { type LabelSelector, parseSelector, selects } from '../core/kubernetes/selector.js';
import { LIMITS } from '../core/limits.js';
import type { Cluster, OwnObject, Patch } from '../core/ports.js';
import type { Problem } from '../core/problem.js';
import type { Rollout } from '../core/rollout/rollout.js';
import { DRIFT_POLICIES, isMode, MODES, type Settings } from '../core/settings.js';
import { printable } from '../core/util/printable.js';
import { storedObject } from '../core/util/stored-object.js';
import { isSameValue } from '../pipeline/store/collection.js';
import { PROBE, VERDICTS } from './policy.js';

// The guard's settings: one custom resource for each installation, which the policy reads. It is not a ConfigMap, since
// the API server stops reading those for good once a binding is made again (kubernetes/kubernetes #130887).

/** A label selector in the one form that the policy needs. Without `values`, any value will do. */
const requirement = storedObject({ key: z.string(), values: z.array(z.string()).optional(), negated: z.boolean() });

/** `install` writes only `v`, so the guard refuses nothing until a sweep has filled in the rest. */
export const guardSchema = storedObject({
  v: z.literal(1),
  namespaces: z.array(z.string()).optional(),
  selector: z.array(requirement).optional(),
  defaultMode: z.enum(MODES).optional(),
  defaultOnDrift: z.enum(DRIFT_POLICIES).optional(),
  githubServerUrl: z.string().optional(),
  /** Each `repositoryKey` that the sweep has met. */
  repositories: z.array(z.string()).optional(),
  /** Without `applications`, it holds them all. A `note` completes "held". */
  holds: z
    .array(
      storedObject({ applications: z.array(z.string()).optional(), note: z.string(), until: z.string().optional() }),
    )
    .optional(),
  rollouts: z.array(storedObject({ name: z.string(), selector: z.array(requirement) })).optional(),
  pause: storedObject({
    paused: z.boolean(),
    changedAt: z.number(),
    by: z.string().optional(),
    reason: z.string().optional(),
    note: z.string(),
  }).optional(),
  /** After this time the guard takes pathgate to be down. */
  aliveUntil: z.string().optional(),
});

export type GuardSpec = z.infer<typeof guardSchema>;
type Requirement = z.infer<typeof requirement>;

export interface Guard extends OwnObject {
  spec: GuardSpec;
}

export interface GuardAccess {
  cluster: Pick<Cluster, 'getOwn' | 'putOwn'>;
  settings: Pick<Settings, 'argocdNamespace' | 'installation'>;
}

const UPDATE_ATTEMPTS = 10;

export function asGuard(raw: unknown): Guard {
  const object = raw as OwnObject;
  const spec = guardSchema.safeParse(object.spec).data;
  if (spec) return { ...object, spec };
  const { namespace, name } = object.metadata;
  throw new UnavailableError(
    `This release cannot read the Guard ${namespace}/${name}. Upgrade pathgate; or delete that object, and run "pathgate install".`,
  );
}

/** Undefined if `install` has not been run, in which case pathgate lacks the right to look as well. */
export async function readGuard({ cluster, settings }: GuardAccess): Promise<Guard | undefined> {
  try {
    const raw = await cluster.getOwn('guards', settings.argocdNamespace, settings.installation);
    return raw === undefined ? undefined : asGuard(raw);
  } catch (error) {
    if (error instanceof ForbiddenError) return undefined;
    throw error;
  }
}

/** `change` runs after each read, so that what it reads of the cluster is never older than what it replaces. */
export async function updateGuard(
  access: GuardAccess,
  change: (spec: GuardSpec) => GuardSpec | Promise<GuardSpec>,
): Promise<Guard | undefined> {
  for (let attempt = 0; attempt < UPDATE_ATTEMPTS; attempt++) {
    const guard = await readGuard(access);
    if (!guard) return undefined;
    const changed = { ...guard, spec: await change(guard.spec) };
    if (isSameValue(changed.spec, guard.spec)) return guard;
    if ((await access.cluster.putOwn('guards', changed)) === 'written') return changed;
  }
  throw new UnavailableError(`Something else keeps writing the Guard ${access.settings.installation}.`);
}

/** A `repoURL` as the settings list it: without what stands before an `@`, which may be a password. */
export function repositoryKey(repoURL: string): string {
  return repoURL.slice(repoURL.lastIndexOf('@') + 1);
}

function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, values: [value], negated: false })),
    ...matchExpressions.map(({ key, operator, values }) => ({
      key,
      ...(values?.length && { values }),
      negated: operator === 'NotIn' || operator === 'DoesNotExist',
    })),
  ];
}

export function scopeOf(settings: Settings, rollouts: Rollout[]): Partial<GuardSpec> {
  const { namespaces, defaultMode, defaultOnDrift, githubServerUrl } = settings;
  const parsed = parseSelector(settings.selector ?? '');
  return {
    ...{ namespaces, defaultMode, defaultOnDrift, githubServerUrl },
    selector: requirementsOf('selector' in parsed ? parsed.selector : {}),
    rollouts: rollouts.map(({ name, selector = {} }) => ({ name, selector: requirementsOf(selector) })),
  };
}

/** The API server drops a message that has a line break. */
export function holdsFor({ inForce }: Holds): GuardSpec['holds'] {
  return inForce
    .filter(({ kind }) => kind === 'hold')
    .map(({ names, hold }) => ({
      ...(names !== 'everything' && { applications: names }),
      note: printable(hold.fault ? ` by the ConfigMap ${hold.configMap}, which cannot be read` : whoAndWhy(hold)),
      ...(hold.until !== undefined && { until: new Date(hold.until).toISOString() }),
    }));
}

/** The pause is in the table too, for commands without a kubeconfig. The later one counts. */
export function laterPause(spec: GuardSpec | undefined, stored: Pause): Pause {
  if (!spec?.pause || spec.pause.changedAt <= stored.changedAt) return stored;
  const { paused, changedAt, by, reason } = spec.pause;
  return { v: 1, paused, changedAt, by, reason };
}

export function withPause(spec: GuardSpec, stored: Pause): GuardSpec {
  const { paused, changedAt, by, reason } = laterPause(spec, stored);
  if (!paused && !spec.pause) return spec;
  return { ...spec, pause: { paused, changedAt, by, reason, note: printable(whoAndWhy({ by, reason })) } };
}

/** Whether the policy applies to this Application. `isServed` in policy.ts says the same. */
export function serves(spec: GuardSpec | undefined, app: Application): boolean {
  const { namespaces = [], selector = [], defaultMode, repositories = [] } = spec ?? {};
  const mode = annotation(app, ANNOTATIONS.mode)?.trim() ?? '';
  const [sources, fixed] = [sourcesOf(app), fixedCommits(app)];
  const isSelected = ({ key, values, negated }: Requirement): boolean =>
    selects({ matchExpressions: [{ key, operator: values ? 'In' : 'Exists', values }] }, app.metadata.labels) !==
    negated;
  return (
    namespaces.includes(app.metadata.namespace) &&
    selector.every(isSelected) &&
    (isMode(mode) ? mode : defaultMode) === 'guard' &&
    !app.spec.sourceHydrator &&
    sources.length <= LIMITS.sourcesPerApplication &&
    sources.some(({ chart, repoURL }, at) => !chart && !fixed[at] && repositories.includes(repositoryKey(repoURL)))
  );
}

/** An auto-sync for a server-side dry run. */
export function probeFor(app: Application): Patch {
  const sources = sourcesOf(app);
  const revisions = sources.map(() => '-');
  const { revision = null, revisions: listed = null } = asRecorded(app, revisions, sources);
  const initiatedBy = { automated: true, username: null };
  return { operation: { sync: { revision, revisions: listed }, initiatedBy, info: [{ name: PROBE, value: 'true' }] } };
}

/** `refusal` is what the API server said to a probe. Undefined if it was not the guard that refused. */
export function verdictIn(refusal: string | undefined): keyof typeof VERDICTS | undefined {
  const names = Object.keys(VERDICTS) as (keyof typeof VERDICTS)[];
  return names.find((name) => refusal?.includes(REFUSAL_LEAD + VERDICTS[name]));
}

export const GUARD_MISSING = 'guard-missing';

export function guardMissing(cause: string): Problem {
  return {
    code: GUARD_MISSING,
    message: `the guard is not in force, so any commit can revert manual changes, and no hold or stage stops Argo CD: ${cause}`,
    fix: 'run "pathgate install" as a cluster administrator; it needs Kubernetes 1.30 or later',
  };
}

export const NOT_INSTALLED = guardMissing('it is not installed, or pathgate may not read its settings');

const PROBES = 30;
const PROBE_EVERY_MS = 100;

/** The API server takes a moment to see new settings. Gives its last answer. */
export async function probeUntil(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  app: Application,
  isAwaited: (verdict: ReturnType<typeof verdictIn>) => boolean,
): Promise<string | undefined> {
  for (let probes = 1; ; probes++) {
    const refusal = await cluster.tryPatchApplication(app.metadata.namespace, app.metadata.name, probeFor(app));
    if (isAwaited(verdictIn(refusal)) || probes === PROBES) return refusal;
    await sleep(PROBE_EVERY_MS);
  }
}

/** Asks the API server to refuse an auto-sync of this Application. Nothing is stored. Undefined if it does. */
export async function proveGuard(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  app: Application,
): Promise<Problem | undefined> {
  const { namespace, name } = app.metadata;
  const refusal = await probeUntil(cluster, app, (verdict) => verdict !== 'unserved');
  const verdict = verdictIn(refusal);
  if (verdict && verdict !== 'unserved') return undefined;
  const answer = refusal === undefined ? 'let it through' : `said: ${refusal}`;
  return guardMissing(`to a dry run of an auto-sync of ${namespace}/${name}, the API server ${answer}`);
}
