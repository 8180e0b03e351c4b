// Proving that the guard is in force: the API server must refuse a server-side dry run of an auto-sync.

import { setTimeout as sleep } from 'node:timers/promises';
import { type Application, appName, syncedSources } from '../../argocd/application.js';
import { asRecorded } from '../../argocd/sources.js';
import { REFUSAL_LEAD } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import type { Cluster, Patch } from '../../common/ports.js';
import { redacted } from '../../common/redact.js';
import { PROBE, VERDICTS } from './policy.js';

/** An auto-sync for a server-side dry run. */
export function probeFor(app: Application, installation = ''): Patch {
  const sources = syncedSources(app);
  const revisions = sources.map(() => '-');
  const { revision = null, revisions: listed = null } = asRecorded(app, revisions, sources);
  const initiatedBy = { automated: true, username: null };
  return {
    operation: { sync: { revision, revisions: listed }, initiatedBy, info: [{ name: PROBE, value: installation }] },
  };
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
    message: `the guard is not in force, so any commit can revert hand edits, and no hold or stage stops Argo CD: ${cause}`,
    fix: 'run "pathgate install" as a cluster administrator; it needs Kubernetes 1.30 or later',
  };
}

export const NOT_INSTALLED = guardMissing('it is not installed, or pathgate may not read its settings');

const PROBES = 30;

const PROBE_EVERY_MS = 100;

/** The API server takes a moment to see new settings. Gives its last answer. */
async function probeUntil(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  app: Application,
  isAwaited: (verdict: ReturnType<typeof verdictIn>) => boolean,
  installation?: string,
): Promise<string | undefined> {
  for (let probes = 1; ; probes++) {
    const refusal = await cluster.tryPatchApplication(
      app.metadata.namespace,
      app.metadata.name,
      probeFor(app, installation),
    );
    if (isAwaited(verdictIn(refusal)) || probes === PROBES) return refusal;
    await sleep(PROBE_EVERY_MS);
  }
}

/** Asks the API server to refuse an auto-sync of this Application. Nothing is stored. Undefined if it does. */
export async function proveGuard(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  app: Application,
  installation?: string,
): Promise<Problem | undefined> {
  const refusal = await probeUntil(cluster, app, (verdict) => verdict !== 'unserved', installation);
  const verdict = verdictIn(refusal);
  return verdict && verdict !== 'unserved' ? undefined : unrefused(app, refusal);
}

/** Undefined once the API server refuses an auto-sync of this Application because it is held. */
export async function proveHold(cluster: Cluster, app: Application): Promise<Problem | undefined> {
  const refusal = await probeUntil(cluster, app, (verdict) => verdict === 'held');
  if (verdictIn(refusal) === 'held') return undefined;
  return {
    code: 'hold-ineffective',
    message: 'the hold is stored, but the API server does not enforce it, so Argo CD can still deploy',
    fix: 'run "pathgate install" again. To freeze it at once, turn its auto-sync off in Argo CD',
  };
}

/** One try. The installation's guard refuses a probe that names it, also before any sweep has told it what to serve. */
export async function whyNotInForce(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  app: Application,
  installation: string,
): Promise<Problem | undefined> {
  const refusal = await probeUntil(cluster, app, () => true, installation);
  return verdictIn(refusal) ? undefined : unrefused(app, refusal);
}

function unrefused(app: Application, refusal: string | undefined): Problem {
  const answer = refusal === undefined ? 'let it through' : `said: ${redacted(refusal)}`;
  return guardMissing(`to a dry run of an auto-sync of ${appName(app)}, the API server ${answer}`);
}

/** One try, for a write that must not be made without the guard. */
export async function isProtected(cluster: Pick<Cluster, 'tryPatchApplication'>, app: Application): Promise<boolean> {
  return (verdictIn(await probeUntil(cluster, app, () => true)) ?? 'unserved') !== 'unserved';
}
