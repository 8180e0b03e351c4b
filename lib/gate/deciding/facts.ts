import {
  type Application,
  DRY_SOURCE,
  hasPathsAnnotation,
  selfHeals,
  syncedSources,
} from '../../argocd/application.js';
import {
  type Deployed,
  deployedOn,
  deploys,
  isEdited,
  isLastListed,
  lastSyncEnd,
  runsOtherSources,
} from '../../argocd/deployed.js';
import { type Notes, notesOn, refusalOn, revisionsOf } from '../../argocd/notes.js';
import {
  comparedRevisions,
  differingResources,
  driftCheckFor,
  finishedOperation,
  refreshIsPending,
  timeOf,
} from '../../argocd/status.js';
import type { WindowState } from '../../argocd/sync-windows.js';
import type { Problem } from '../../common/errors.js';
import type { Patch } from '../../common/ports.js';
import type { DriftPolicy } from '../../common/settings.js';
import type { Drift } from '../../drift/drift.js';
import type { Forecast } from '../../drift/inspect.js';
import type { Hold } from '../hold/holds.js';
import type { AppCache } from '../table/cache.js';
import type { End } from '../table/decisions.js';

// What a decision rests on, and what it answers.

/** What people and rollouts have asked for. */
export interface Controls {
  /** False in mode `refresh`, and where `install` has not been run. pathgate then only refreshes. */
  isGuarded: boolean;
  /** To Argo CD's API. */
  isConnected: boolean;
  dryRun: boolean;
  paused: boolean;
  hold?: Hold;
  /** When a person last said that its drift may be overwritten. */
  consentAt?: number;
  /** Present for a member of a rollout. `waitingFor` completes "waiting for …". */
  stage?: { rollout: string; admitted?: string[]; waitingFor: string; fault?: Problem };
}

export interface Facts extends Controls {
  app: Application;
  cache: AppCache;
  onDrift: DriftPolicy;
  /** The head of each source's ref, and '' for a source that is not served. Absent while Git cannot tell. */
  heads?: string[];
  /** Whether a source has the same files at this revision as at its head. Undefined if that has not been read. */
  isLikeHead(source: number, revision: string): boolean | undefined;
  /** Read only for a verdict that `asksWindow`. */
  window?: WindowState;
  /** Of the compared revisions. Read only for a verdict that `asksApi`. */
  forecast?: Forecast;
  now: number;
}

export interface Write {
  kind: 'permit' | 'withdraw' | 'settle' | 'sync' | 'restore' | 'refresh' | 'check' | 'terminate' | 'note' | 'migrate';
  /** For the decision log. */
  detail: string;
  patch: Patch;
  /** Of a permit: it delivers a change that the watched paths did not show. */
  isMissed?: boolean;
  /** Of a permit or a sync: what becomes of the hand edits, if Argo CD's API has shown that. */
  edits?: { kept?: Drift; overwritten?: Drift };
  /** The revisions that it notes as settled. */
  settled?: string[];
}

/** Those that most need attention come first. */
export const STATES = ['not served', 'failed', 'waiting', 'rolled back', 'drifted', 'up to date'] as const;
export type State = (typeof STATES)[number];

export interface Verdict {
  state: Exclude<State, 'not served'>;
  /** For `waiting`, it completes "waiting for …". */
  reason: string;
  blocker?: 'dry-run' | 'paused' | 'hold' | 'stage' | 'drift' | 'sync-window' | 'back-off' | 'merge';
  write?: Write;
  /** What a dry run would have written. */
  rehearsed?: Write;
  /** How the open decision ends, if there is one. */
  end?: Omit<End, 'at'>;
  /** Argo CD is at work, so reconcile again soon. */
  requeue?: true;
  /** The change goes no further until pathgate has seen the refresh end. */
  awaitsRefresh?: true;
  asksWindow?: true;
  asksApi?: true;
  /** Argo CD's API has shown that the change needs a sync, so it is not asked again while that waits. */
  rendersNew?: true;
  /** Argo CD has read another head than pathgate. */
  headIsInDoubt?: true;
  /** A change in Git has not been deployed. `missed`: only Argo CD has seen it. */
  owes?: 'change' | 'missed';
  /** A decision that it opens is on the hydrator's dry source. */
  isOfDrySource?: true;
  /** The resources that are now known to have been changed by hand. */
  drift?: string[];
}

/** The facts, with what follows from them. */
export interface View extends Facts {
  /** Git cannot tell. `heads` are then what Argo CD has found, and only its word can lead to a permit. */
  isBlind: boolean;
  /** Of the sources that Argo CD syncs. */
  heads: string[];
  /** Of a hydrator's dry source, if that is served and Git can tell. */
  dryHead?: string;
  notes: Notes;
  permit?: string[];
  compared: string[];
  refusal: ReturnType<typeof refusalOn>;
  deployed?: Deployed;
  /** A change either keeps its drift or waits for it, so no permit may be left where drift can come. */
  guardsDrift: boolean;
  isSynced: boolean;
  isOutOfSync: boolean;
  /** The resources that differ from what Argo CD compared. */
  differing: string[];
  /** Whether these revisions are the very same in the served sources. */
  areSame(one: string[], other: string[]): boolean;
  /** Whether all served sources have the heads' files at these revisions. `unread` stands in where that is not known. */
  hasHead(revisions: string[] | undefined, unread?: boolean): boolean;
}

export function viewOf(facts: Facts): View {
  const { app, cache } = facts;
  const synced = syncedSources(app);
  const served = [...synced.keys()].filter((at) => cache.sources[at]);
  const areSame = (one: string[], other: string[]): boolean => served.every((at) => one[at] && one[at] === other[at]);
  const notes = notesOn(app);
  const [permit, compared] = [revisionsOf(notes.permit), comparedRevisions(app)];
  const heads = facts.heads?.slice(0, synced.length) ?? (permit && refreshIsPending(app) ? permit : compared);

  function hasHead(revisions: string[] | undefined, unread = false): boolean {
    return served.every((at) => {
      const revision = revisions?.[at];
      if (!revision || revision === heads[at]) return Boolean(revision);
      return facts.heads !== undefined && (facts.isLikeHead(at, revision) ?? unread);
    });
  }

  const status = app.status?.sync?.status;
  return {
    ...facts,
    ...{ isBlind: !facts.heads, heads, notes, permit, compared, areSame, hasHead },
    dryHead: (app.spec.sourceHydrator && facts.heads?.[DRY_SOURCE]) || undefined,
    refusal: refusalOn(app),
    deployed: withMemory(facts, hasHead),
    guardsDrift: facts.onDrift === 'hold' || (facts.onDrift === 'keep' && facts.isConnected && !selfHeals(app)),
    isSynced: status === 'Synced',
    isOutOfSync: status === 'OutOfSync',
    differing: differingResources(app),
  };
}

/** A person's dry run or partial sync takes the place of the last operation, and of the notes in it. */
export function notesAreErased(app: Application): boolean {
  const last = finishedOperation(app)?.operation;
  return last !== undefined && !deploys(last) && driftCheckFor(last) === undefined && !notesOn(app).settled;
}

/** What the table remembers counts only if that can hold a permit back, or if Argo CD has no record at all. */
function withMemory({ app, cache: { remembered } }: Facts, hasHead: View['hasHead']): Deployed | undefined {
  const deployed = deployedOn(app);
  if (!remembered || !notesAreErased(app)) return deployed;
  const { marker, ...noted } = remembered;
  if (!deployed) return app.spec.revisionHistoryLimit === 0 ? { ...noted, sources: syncedSources(app) } : undefined;
  const holdsBack = isLastListed(app, marker) && (noted.rolledBack ?? hasHead(noted.revisions));
  return holdsBack ? { ...deployed, rolledBack: undefined, ...noted } : deployed;
}

/** Whether a person's dry run has replaced the only record of what it runs. */
export function isUnrecorded({ app, deployed }: Pick<View, 'app' | 'deployed'>): boolean {
  return !deployed && app.spec.revisionHistoryLimit === 0;
}

/** Whether the watched files differ from those that were deployed, and from those that a rollback turned down. */
export function hasChanged({ isBlind, deployed, hasHead }: View): boolean {
  return !isBlind && !hasHead(deployed?.revisions) && !hasHead(deployed?.rolledBack?.from);
}

/** Whether a rollback of pathgate's has it run other files or sources than Git and its spec now have. */
export function staysBack({ app, deployed, hasHead }: View): boolean {
  if (!deployed?.rolledBack) return false;
  return !hasHead(deployed.revisions) || runsOtherSources(app, deployed);
}

/** An edit of the sources, or a new version of one that is not served, such as a chart. */
export function hasOtherNews({ app, cache, deployed, compared, isOutOfSync }: View): boolean {
  if (!deployed || compared.length === 0) return false;
  const differs = (known: string[]): boolean => compared.some((one, at) => !cache.sources[at] && one !== known[at]);
  const versions = [deployed.revisions, ...(deployed.rolledBack ? [deployed.rolledBack.from] : [])];
  return isEdited(app, deployed) || (isOutOfSync && versions.every(differs));
}

/** Revisions with the heads' files that the cluster is known to have matched, so that they need no sync. */
export function matchedRevisions(view: View): string[] | undefined {
  const { app, notes, permit, compared, refusal, heads, deployed, isSynced, areSame, hasHead } = view;
  const isByHand = deployed?.by !== undefined && !notes.settled;
  // Argo CD's status lags behind a sync, until the refresh that comes with a permit.
  const isLagging = timeOf(app.status?.reconciledAt) <= lastSyncEnd(app);
  if (isLagging && !notes.settled && (!permit || refreshIsPending(app))) return undefined;
  // A finding can outlast a person's sync.
  if (isByHand && !permit && !isSynced) return undefined;
  // A finding says nothing of sources that are not deployed, and takes a failed sync for one that matched.
  const isVoid = deployed && (deployed.failure ?? (isEdited(app, deployed) || runsOtherSources(app, deployed)));
  // With no record of the deployed sources, an edit of them looks like drift too.
  const finding = isVoid || isUnrecorded({ app, deployed: deployedOn(app) }) ? undefined : refusal?.finding;
  const matched = isSynced ? compared : finding?.revisions;
  if (!matched) return undefined;
  const isPermitted = permit !== undefined && areSame(matched, permit);
  // Beside a paths annotation Argo CD may have compared old manifests, unless the permit's hard refresh is done.
  const isFresh = !hasPathsAnnotation(app) || (isPermitted && !notes.refreshAgain && !refreshIsPending(app));
  // To read an older commit that Argo CD happens to show would cost more than a needless permit.
  const isWorthReading = !isSynced || isPermitted || areSame(matched, heads);
  return isFresh && isWorthReading && hasHead(matched) ? matched : undefined;
}

/** Whether Argo CD's comparison is of the deployed revisions and later than their sync, so that any difference is drift. */
export function showsDrift({ app, deployed, compared, areSame }: View): boolean {
  const isStale = timeOf(app.status?.reconciledAt) < timeOf(finishedOperation(app)?.finishedAt);
  return deployed !== undefined && areSame(compared, deployed.revisions) && !isStale;
}

export function waiting(reason: string, more: Partial<Verdict> = {}): Verdict {
  return { state: 'waiting', reason, ...more };
}

export function waitForWindow({ window }: View): Verdict | undefined {
  return window && !window.open ? waiting(`the sync window: ${window.reason}`, { blocker: 'sync-window' }) : undefined;
}
