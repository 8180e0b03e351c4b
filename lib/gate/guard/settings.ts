import { z } from 'zod';
import { type Application, syncedSources } from '../../argocd/application.js';
import { fixedCommits } from '../../argocd/sources.js';
import { ForbiddenError, UnavailableError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { Clock, Cluster, OwnObject } from '../../common/ports.js';
import { type LabelSelector, parseSelector, selects } from '../../common/selector.js';
import { DRIFT_POLICIES, MODES, type Settings } from '../../common/settings.js';
import { printable } from '../../common/text.js';
import { isSameValue, storedObject } from '../../common/values.js';
import { modeOf } from '../config.js';
import { type Holds, whoAndWhy } from '../hold/holds.js';
import { linkSchema } from '../links/link.js';
import { withRefsBack } from '../migrate/modes.js';
import type { KnownSelector, Rollout } from '../rollout/definition.js';
import { sweepFailureSchema } from '../sweeping/failure.js';
import { sweepReportSchema } from '../sweeping/report.js';

// The guard's settings: one custom resource for each installation, which the policy reads. It is not a ConfigMap, since
// the API server stops reading those for good once a binding is made again (kubernetes/kubernetes #130887).

/** A label selector in the one form that the policy needs. Without `values`, any value will do. */
const requirement = storedObject({ key: z.string(), values: z.array(z.string()).optional(), negated: z.boolean() });

export const pauseSchema = storedObject({
  paused: z.boolean(),
  changedAt: z.number(),
  by: z.string().optional(),
  reason: z.string().optional(),
});

/** The emergency stop. */
export type Pause = z.infer<typeof pauseSchema>;

/** `install` writes only `v`, so the guard refuses nothing until a sweep has filled in the rest. */
export const guardSchema = storedObject({
  v: z.literal(1),
  namespaces: z.array(z.string()).optional(),
  selector: z.array(requirement).optional(),
  defaultMode: z.enum(MODES).optional(),
  defaultOnDrift: z.enum(DRIFT_POLICIES).optional(),
  /** Whether pathgate has a connection to Argo CD's API. The policy does not read it. */
  isConnected: z.boolean().optional(),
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
  /** Its `note` completes "paused". */
  pause: pauseSchema.extend({ note: z.string() }).optional(),
  /** After this time the guard takes pathgate to be down. */
  aliveUntil: z.string().optional(),
  /** The policy reads none of these. `serve` sweeps at once when a person's command has changed `steeredAt`. */
  steeredAt: z.number().optional(),
  lastSweep: sweepReportSchema.optional().catch(undefined),
  brokenLinks: z.array(linkSchema).optional().catch(undefined),
  sweepFailure: sweepFailureSchema.optional().catch(undefined),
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

export function withPause(spec: GuardSpec, pause: Pause): GuardSpec {
  return { ...spec, pause: { ...pause, note: printable(whoAndWhy(pause)) } };
}

/** Marks a person's command. */
export function steered(spec: GuardSpec, now: number): GuardSpec {
  return { ...spec, steeredAt: Math.max(now, (spec.steeredAt ?? 0) + 1) };
}

/** Until a sweep has filled in the settings, the policy refuses nothing. */
export function isSwept(guard: Guard | undefined): guard is Guard {
  return guard?.spec.namespaces !== undefined;
}

function selectorOf(requirements: Requirement[]): LabelSelector {
  const operators = { values: ['In', 'NotIn'], key: ['Exists', 'DoesNotExist'] } as const;
  return {
    matchExpressions: requirements.map(({ key, values, negated }) => ({
      key,
      operator: operators[values ? 'values' : 'key'][negated ? 1 : 0],
      values,
    })),
  };
}

/** Whom each rollout selected at the last sweep. */
export function selectorsIn(spec: GuardSpec | undefined): KnownSelector[] {
  return spec?.rollouts?.map(({ name, selector }) => ({ name, selector: selectorOf(selector) })) ?? [];
}

/** Of all installations that share this Argo CD. None for a person who may not list them. */
export async function listGuards(cluster: Pick<Cluster, 'listOwn'>, argocdNamespace: string): Promise<Guard[]> {
  try {
    return (await cluster.listOwn('guards', argocdNamespace)).map(asGuard);
  } catch (error) {
    if (error instanceof ForbiddenError) return [];
    throw error;
  }
}

/** Whether the policy applies to this Application. `isServed` in policy.ts says the same. */
export function serves(spec: GuardSpec | undefined, written: Application): boolean {
  const { namespaces = [], selector = [], defaultMode = 'off', repositories = [] } = spec ?? {};
  const app = withRefsBack(written);
  const [sources, fixed] = [syncedSources(app), fixedCommits(app)];
  return (
    namespaces.includes(app.metadata.namespace) &&
    selects(selectorOf(selector), app.metadata.labels) &&
    modeOf(app, defaultMode) === 'guard' &&
    sources.length <= LIMITS.sourcesPerApplication &&
    sources.some(({ chart, repoURL }, at) => !chart && !fixed[at] && repositories.includes(repositoryKey(repoURL)))
  );
}

/** A second pause keeps the first one's time and reason, unless it brings a reason of its own. */
export async function setPaused(
  access: GuardAccess & { clock: Clock },
  wish: Omit<Pause, 'changedAt'>,
): Promise<{ changed: boolean }> {
  let changed = false;
  await updateGuard(access, (spec) => {
    changed = (spec.pause?.paused ?? false) !== wish.paused;
    const changedAt = Math.max(access.clock.now(), (spec.pause?.changedAt ?? 0) + 1);
    return changed || wish.reason ? steered(withPause(spec, { ...wish, changedAt }), changedAt) : spec;
  });
  return { changed };
}
