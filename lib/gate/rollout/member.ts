import { type Application, sourcesOf } from '../../argocd/application.js';
import { deployedOn, lastSyncEnd } from '../../argocd/deployed.js';
import { notesOn } from '../../argocd/notes.js';
import { sourcesDigest } from '../../argocd/sources.js';
import { comparedRevisions, finishedOperation, messageIn, timeOf } from '../../argocd/status.js';
import { clipped } from '../../common/text.js';
import type { Verdict } from '../deciding/facts.js';
import { type Member, phaseOf } from './stages.js';

// One member's way through a rollout: when it takes part, and whether it has passed.

const EDITED = 'its sources were edited before it had passed';

/** A member as one run has read it. */
export interface LiveMember {
  app: Application;
  verdict: Verdict;
  /** Absent while Git cannot tell. */
  heads?: string[];
  /** Whether the heads have the files that its entry names. */
  isUnchanged: boolean;
  /** Its entry, were it new. */
  blank: Pick<Member, 'uid' | 'app' | 'stages' | 'hold' | 'fault'>;
}

/** Undefined for one that has never been read. */
export function nextMember(before: Member | undefined, live: LiveMember, now: number): Member | undefined {
  const { app, verdict, heads, isUnchanged, blank } = live;
  if (!heads) return before && { ...before, ...blank };
  const refs = refsDigest(app);
  const phase = before?.staging && phaseOf(before.staging);
  const wasMoving = phase === 'moving' || phase === 'failed';
  // Another targetRevision or path is no fix: later stages would still get the commit as it is.
  if (before && wasMoving && !isUnchanged && (before.refs ?? refs) !== refs) {
    return fail({ ...before, ...blank, refs, revisions: heads }, before.staging?.failure ?? EDITED);
  }
  const needsAdmission = verdict.blocker === 'stage' && !before?.staging;
  if (before && isUnchanged && !needsAdmission) return judge({ ...before, ...blank }, app, verdict, now);

  // One that has the change already, as by a person's sync, is judged all the same, or later stages would have no canary.
  const takesPart = before !== undefined || verdict.owes !== undefined;
  const keepsItsSlot = wasMoving || (phase === 'waiting' && before?.staging?.moving);
  const staging = { change: heads.find(Boolean) ?? '', ...(keepsItsSlot && { moving: true as const }) };
  const missed = verdict.owes === 'missed' || undefined;
  return { ...blank, revisions: heads, since: now, ...(takesPart && { staging, missed }) };
}

function refsDigest(app: Application): string {
  return sourcesDigest(sourcesOf(app).map(({ repoURL, targetRevision, path }) => ({ repoURL, targetRevision, path })));
}

export function admit(member: Member, app: Application | undefined, stage: string, now: number): Member {
  const digests = app && { sources: sourcesDigest(sourcesOf(app)), refs: refsDigest(app) };
  return { ...member, ...digests, staging: member.staging && { ...member.staging, stage, admittedAt: now } };
}

export function fail(member: Member, failure: string): Member {
  return { ...member, staging: member.staging && { ...member.staging, failure: clipped(failure) } };
}

/** The member with what its Application says of the change; the same member if there is no news. */
export function judge(member: Member, app: Application, verdict: Verdict, now: number): Member {
  const { staging } = member;
  const phase = staging && phaseOf(staging);
  if (!staging || (phase !== 'moving' && phase !== 'passed')) return member;
  if (verdict.state === 'failed') return fail(member, verdict.reason);
  if (verdict.state === 'rolled back') return fail(member, 'a person rolled it back');
  // Once it has passed, any ill health is of the new content.
  if (phase === 'passed') return app.status?.health?.status === 'Degraded' ? fail(member, degraded(app)) : member;
  if (verdict.owes ?? verdict.requeue ?? verdict.blocker) return member;
  // The edit may be what makes it Healthy, and later stages would get the commit without it.
  if (member.sources !== undefined && member.sources !== sourcesDigest(sourcesOf(app))) {
    return fail(member, EDITED);
  }
  const neededNoSync = notesOn(app).settled !== undefined || verdict.write?.settled !== undefined;
  const health =
    neededNoSync || comparedSinceSync(app, now) ? healthSince(app, staging.admittedAt ?? 0, now) : undefined;
  if (health === 'Healthy') return { ...member, staging: { ...staging, passedAt: now } };
  return health === 'Degraded' ? fail(member, degraded(app)) : member;
}

/** For a member whose soak is over. An edit may be what has made it Healthy again, and later stages would not get that. */
export function mayBeCuredByEdit({ sources, staging }: Member, app: Application | undefined): boolean {
  if (!app || sources === undefined || sources === sourcesDigest(sourcesOf(app))) return false;
  const { status, lastTransitionTime } = app.status?.health ?? {};
  return status !== 'Healthy' || timeOf(lastTransitionTime) > (staging?.passedAt ?? 0);
}

/** How long after a sync Argo CD's cache of the cluster may still show the old resources. */
const CACHE_LAG_MS = 10_000;
/** How long one that was Degraded before its change has to recover. The kubelet's longest back-off is as long. */
const RECOVERY_MS = 5 * 60 * 1000;

/** `Degraded` only if the change is to blame. */
function healthSince(app: Application, admittedAt: number, now: number): string | undefined {
  const { status, lastTransitionTime } = app.status?.health ?? {};
  const deployedAt = Math.max(timeOf(finishedOperation(app)?.finishedAt) || 0, admittedAt);
  // Argo CD gives this time since 2.14.
  const mayRecover = timeOf(lastTransitionTime) + 1000 <= admittedAt && now < deployedAt + RECOVERY_MS;
  return status === 'Degraded' && mayRecover ? undefined : status;
}

function degraded(app: Application): string {
  const message = messageIn(app, app.status?.health);
  return message ? `Degraded: ${message}` : 'Degraded';
}

/** Health from before the sync says nothing about the new content. */
function comparedSinceSync(app: Application, now: number): boolean {
  const [reconciledAt, finishedAt] = [timeOf(app.status?.reconciledAt), lastSyncEnd(app)];
  // A person can sync a commit that Argo CD has not compared yet. Its Synced is then of the commit before.
  if (app.status?.sync?.status === 'Synced') {
    return reconciledAt > finishedAt || comparedRevisions(app).join() === deployedOn(app)?.revisions.join();
  }
  // OutOfSync again: drift, which holds no stage once Argo CD has looked since the sync.
  return reconciledAt >= finishedAt && now > finishedAt + CACHE_LAG_MS;
}
