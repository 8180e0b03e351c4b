// What a replayed push did to one Application.

import type { Application } from '../../argocd/application.js';
import { differingResources } from '../../argocd/status.js';
import type { Patch } from '../../common/ports.js';
import { driftText } from '../../drift/drift.js';
import type { AppCache } from '../../gate/table/cache.js';
import type { Outcome } from '../../gate/table/decisions.js';
import { isZeroSha } from '../../git/events.js';
import { fallbackNote, type Impact, movedReason, UNCHANGED } from '../affected/impact.js';

export interface ReplayImpact extends Impact {
  /** The write that moves the Application, as a JSON merge patch. */
  patch: Patch | null;
  /** Every write in order. */
  patches: Patch[];
  /** How the decision ended, and in whose words; or else what it was left waiting for. */
  outcome?: Outcome;
  message?: string;
  waitingFor?: string;
  /** The resources whose manual changes the push left alone. */
  keeps?: string[];
}

export interface Evidence {
  start: AppCache;
  cache: AppCache;
  /** As it is after the push. */
  app?: Application;
  patches: Patch[];
  concerns(source: { repo: string; ref: string }): boolean;
}

export function hasMoved(start: AppCache | undefined, { decision }: AppCache): boolean {
  return decision?.cause === 'changed' && decision.number !== start?.decision?.number;
}

export function impactOf({ start, cache, app, patches, concerns }: Evidence): Partial<ReplayImpact> {
  const { decision, sources, heads, standing } = cache;
  const followed = [...sources.keys()].filter((at) => sources[at] && concerns(sources[at]));
  const revision = heads[followed[0] ?? 0]?.commit;
  const position = { revision: revision && !isZeroSha(revision) ? revision : null };
  if (!decision || !hasMoved(start, cache)) {
    const keeps = app && !cache.mode && standing?.state === 'drifted' ? differingResources(app) : [];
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
    reason: movedReason(fileCount, moved),
    ...{ files, fileCount, through },
    patch: patches.find(({ metadata }) => metadata) ?? null,
    patches,
    ...(end
      ? { outcome: end.outcome, message: end.message }
      : { waitingFor: standing?.reason ?? 'its turn in the queue' }),
    ...(overwritten && { drift: overwritten, warnings: [`overwrites ${driftText(overwritten)}`] }),
  };
}
