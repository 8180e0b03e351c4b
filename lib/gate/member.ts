import { type Application, sourcesOf } from '../core/argocd/application.js';
import { sourcesDigest } from '../core/argocd/sources.js';
import { finishedOperation, timeOf } from '../core/argocd/status.js';
import { phaseOf } from '../core/record/staging.js';
import { degraded, healthVerdict, isFailed } from '../core/rollout/verdict.js';
import { syncMarker } from './deployed.js';
import type { Verdict } from './facts.js';
import { notesOn } from './notes.js';
import type { ProgressMember } from './progress.js';

// One member's way through a rollout: when it takes part, and whether it has passed.

export interface Sighted {
  app: Application;
  verdict: Verdict;
  /** Absent while Git cannot tell. */
  heads?: string[];
  /** Whether the heads have the files that its entry names. */
  isUnchanged: boolean;
  /** Its entry, were it new. */
  blank: Pick<ProgressMember, 'uid' | 'app' | 'stages' | 'hold' | 'fault'>;
}

/** Undefined for one that has never been read. */
export function nextMember(
  before: ProgressMember | undefined,
  sighted: Sighted,
  now: number,
): ProgressMember | undefined {
  const { app, verdict, heads, isUnchanged, blank } = sighted;
  if (!heads) return before && { ...before, ...blank };
  const marker = syncMarker(app);
  const needsAdmission = verdict.blocker === 'stage' && !before?.staging;
  if (before && isUnchanged && !needsAdmission) return judge({ ...before, ...blank, marker }, app, verdict, now);

  const wasMoving = before?.staging !== undefined && ['moving', 'failed'].includes(phaseOf(before.staging));
  // One that a person has synced is judged all the same, or later stages would have no canary.
  const takesPart = verdict.owes !== undefined || wasMoving || (before !== undefined && before.marker !== marker);
  const staging = { change: heads.find(Boolean) ?? '', ...(wasMoving && { moving: true as const }) };
  const missed = verdict.owes === 'missed' || undefined;
  return { ...blank, revisions: heads, since: now, marker, ...(takesPart && { staging, missed }) };
}

export function admit(
  member: ProgressMember,
  app: Application | undefined,
  stage: string,
  now: number,
): ProgressMember {
  const sources = app && sourcesDigest(sourcesOf(app));
  return { ...member, sources, staging: member.staging && { ...member.staging, stage, admittedAt: now } };
}

export function fail(member: ProgressMember, failure: string): ProgressMember {
  return { ...member, staging: member.staging && { ...member.staging, failure } };
}

/** The member with what its Application says of the change; the same member if there is no news. */
export function judge(member: ProgressMember, app: Application, verdict: Verdict, now: number): ProgressMember {
  const { staging } = member;
  const phase = staging && phaseOf(staging);
  if (!staging || (phase !== 'moving' && phase !== 'passed')) return member;
  if (verdict.state === 'failed') return fail(member, verdict.reason);
  if (verdict.state === 'rolled back') return fail(member, 'a person rolled it back');
  // Once it has passed, any ill health is of the new content.
  if (phase === 'passed')
    return app.status?.health?.status === 'Degraded' ? fail(member, degraded(app).failure) : member;
  if (verdict.owes ?? verdict.requeue ?? verdict.blocker) return member;
  // The edit may be what makes it Healthy, and later stages would get the commit without it.
  if (member.sources !== undefined && member.sources !== sourcesDigest(sourcesOf(app))) {
    return fail(member, 'its sources were edited before it had passed');
  }
  const neededNoSync = notesOn(app).settled !== undefined || verdict.write?.settled !== undefined;
  const at = Math.max(timeOf(finishedOperation(app)?.finishedAt) || 0, staging.admittedAt ?? 0);
  const health = healthVerdict({ app, now }, staging, { outcome: neededNoSync ? 'nothing to sync' : 'synced', at });
  if (health === 'healthy') return { ...member, staging: { ...staging, passedAt: now } };
  return isFailed(health) ? fail(member, health.failure) : member;
}
