import { type Application, appName } from '../../core/argocd/application.js';
import { differingResources } from '../../core/argocd/status.js';
import { driftText } from '../../core/drift/drift.js';
import { isZeroSha } from '../../core/git/push-event.js';
import type { Patch } from '../../core/ports.js';
import { membershipOf, type Rollout } from '../../core/rollout/rollout.js';
import type { AppCache } from '../../gate/cache.js';
import { fallbackNote, movedReason, UNCHANGED } from '../impact/impact.js';
import { type Placement, placeMembers } from '../impact/stages.js';
import type { ReplayImpact } from './verdict.js';

// What a replayed push did to the Applications under the guard.

export interface GuardedEvidence {
  start: AppCache;
  cache: AppCache;
  /** As it is after the push. */
  app?: Application;
  patches: Patch[];
  /** Why the payload may not show all that changed. */
  doubt?: string;
  concerns(source: { repo: string; ref: string }): boolean;
}

export function hasMoved(start: AppCache | undefined, { decision }: AppCache): boolean {
  return decision?.cause === 'changed' && decision.number !== start?.decision?.number;
}

export function guardedImpact({ start, cache, app, patches, doubt, concerns }: GuardedEvidence): Partial<ReplayImpact> {
  const { decision, sources, heads, standing } = cache;
  const followed = [...sources.keys()].filter((at) => sources[at] && concerns(sources[at]));
  const revision = heads[followed[0] ?? 0]?.commit;
  const position = { revision: revision && !isZeroSha(revision) ? revision : null };
  if (!decision || !hasMoved(start, cache)) {
    const keeps = app && standing?.state === 'drifted' ? differingResources(app) : [];
    return { ...position, reason: UNCHANGED + fallbackNote(heads), ...(keeps[0] && { keeps }) };
  }
  const { files, fileCount, through, end, overwritten } = decision;
  const moved = followed.map((at) => ({
    ...sources[at],
    ungated: heads[at]?.ungated === true,
    fallback: heads[at]?.fallback,
  }));
  return {
    ...position,
    affected: true,
    reason: doubt ? `it may be affected: ${doubt}` : movedReason(fileCount, moved),
    ...(doubt ? { files: [], fileCount: 0 } : { files, fileCount, through }),
    patch: patches.find(({ metadata }) => metadata) ?? null,
    patches,
    ...(end ? { outcome: end.outcome, message: end.message } : { waitingFor: standing?.reason ?? 'a first look' }),
    ...(overwritten && { drift: overwritten, warnings: [`overwrites ${driftText(overwritten)}`] }),
  };
}

/** By UID. */
export function guardedPlacements(rollouts: Rollout[], moved: Application[]): Map<string, Placement> {
  const staged = moved.map((app) => ({
    record: { uid: app.metadata.uid, app: appName(app), ...membershipOf(rollouts, 'guard', app.metadata.labels) },
    staging: { change: '' },
  }));
  return placeMembers(rollouts, staged);
}
