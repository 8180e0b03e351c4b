import { type Application, sourcesOf } from '../core/argocd/application.js';
import { sourcesDigest } from '../core/argocd/sources.js';
import { activeOperation } from '../core/argocd/status.js';
import { ForbiddenError } from '../core/errors.js';
import type { Clock, Cluster } from '../core/ports.js';
import type { Problem } from '../core/problem.js';
import type { Rollback } from '../core/rollback/next-step.js';
import type { Settings } from '../core/settings.js';
import { listHolds } from '../pipeline/holds.js';
import { deployedOn, deploys, ROLLBACK_SUFFIX } from './deployed.js';
import { asGuard, type Guard, holdsFor, probeUntil, updateGuard, verdictIn } from './guard.js';
import { asNote, infoWith } from './notes.js';

// What `hold`, `unhold` and `rollback` do for the guard. They need a kubeconfig, and nothing of the installation.

interface Access {
  cluster: Cluster;
  settings: Pick<Settings, 'argocdNamespace'>;
  clock: Clock;
}

/** Of all installations that share this Argo CD. None for a person who may not list them. */
export async function listGuards({ cluster, settings }: Omit<Access, 'clock'>): Promise<Guard[]> {
  try {
    return (await cluster.listOwn('guards', settings.argocdNamespace)).map(asGuard);
  } catch (error) {
    if (error instanceof ForbiddenError) return [];
    throw error;
  }
}

/** Copies the holds from their ConfigMaps into the guard's settings, as the next sweep would. */
export async function enterHolds(access: Access, { metadata }: Guard): Promise<void> {
  const settings = { ...access.settings, installation: metadata.name };
  await updateGuard({ ...access, settings }, async (spec) => ({ ...spec, holds: holdsFor(await listHolds(access)) }));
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

/** The notes by which the rollback stands: what it leaves counts as turned down. `attempted` is the sync that runs. */
export function rollbackMarks(app: Application, attempted: string[], by: string): Pick<Rollback, 'by' | 'info'> {
  const active = activeOperation(app);
  const deployed = active && deploys(active.operation) ? undefined : deployedOn(app);
  const from = deployed?.rolledBack?.from ?? deployed?.revisions ?? attempted;
  const rolledBackSources = deployed?.rolledBack?.sources ?? sourcesDigest(deployed?.sources ?? sourcesOf(app));
  return { by: by + ROLLBACK_SUFFIX, info: infoWith({ rolledBackFrom: asNote(from), rolledBackSources }) };
}
