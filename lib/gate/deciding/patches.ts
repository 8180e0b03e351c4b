// Every patch that reconcile writes to an Application. Only those around a sync that keeps edits touch its spec.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import type { IgnoreRule } from '../../argocd/application.js';
import {
  type Application,
  hasPathsAnnotation,
  hasSourceList,
  type RecordedSource,
  syncedSources,
} from '../../argocd/application.js';
import { deployedOn, deploys } from '../../argocd/deployed.js';
import { keeping, restorePatch } from '../../argocd/ignore-rules.js';
import { asNote, infoWith, NOTE_NAMES, type Notes, notesOn, PERMIT_MARK, withoutMark } from '../../argocd/notes.js';
import { asRecorded, sourcesIn } from '../../argocd/sources.js';
import { asTimestamp, isRefusal, OPERATION_INFO, renderError } from '../../argocd/status.js';
import type { Patch } from '../../common/ports.js';
import { isPlainObject } from '../../common/values.js';

function withMark([first, ...rest]: RecordedSource[]): RecordedSource[] {
  return [{ ...first, ref: PERMIT_MARK + (first?.ref ?? '') }, ...rest];
}

interface Edit {
  notes: Notes;
  /** In place of those in the record of the last sync. */
  sources?: RecordedSource[];
  /** For an Application that has no such record. */
  revisions?: string[];
  now: number;
}

export function notesPatch(app: Application, { notes, sources, revisions = [], now }: Edit): Patch {
  const state = app.status?.operationState;
  const info = infoWith({ ...notesOn(app), ...notes }, state?.operation?.info);
  const at = asTimestamp(now);
  // Argo CD has none for resources that it adopted as they were. Its CRD requires these fields.
  const started = !state && { phase: 'Succeeded', startedAt: at, finishedAt: at, message: 'nothing was synced' };
  const operation = { ...(started && { sync: {} }), info: info.length > 0 ? info : null };
  const syncResult = sources && {
    ...(!state?.syncResult && { revision: '', ...asRecorded(app, revisions, sources) }),
    ...(hasSourceList(app) ? { sources } : { source: replacing(state?.syncResult?.source, sources[0]) }),
  };
  return { status: { operationState: { ...started, operation, ...(syncResult && { syncResult }) } } };
}

/** A merge patch that leaves `after`, whatever else `before` had. */
function replacing(before: unknown, after: unknown): unknown {
  if (!isPlainObject(before) || !isPlainObject(after)) return after;
  const keys = Object.keys({ ...before, ...after });
  return Object.fromEntries(keys.map((key) => [key, key in after ? replacing(before[key], after[key]) : null]));
}

function recordedSources(app: Application): RecordedSource[] | undefined {
  const sources = sourcesIn(app.status?.operationState?.syncResult);
  return sources.length > 0 ? withoutMark(sources) : undefined;
}

/** The guard reads its last refusal, which must not outlive the decision that answers it. */
function withoutRefusal(app: Application, patch: Patch): Patch {
  const conditions = app.status?.conditions ?? [];
  if (!conditions.some(isRefusal)) return patch;
  return { ...patch, status: { ...(patch.status as Patch), conditions: conditions.filter((one) => !isRefusal(one)) } };
}

export type RefreshType = 'hard' | 'normal';

/**
 * Both kinds read the ref anew, and render a commit that Argo CD has not seen. A hard one also renders every other source
 * and downloads its chart again. So it is only for where the cache may hold old manifests or an error under this commit.
 */
export function refreshTypeFor(app: Application): RefreshType {
  return hasPathsAnnotation(app) || renderError(app) ? 'hard' : 'normal';
}

export function refreshOnlyPatch(type: RefreshType): Patch {
  return { metadata: { annotations: { [ANNOTATIONS.refresh]: type } } };
}

export const HARD_REFRESH = refreshOnlyPatch('hard');

export function refreshPatch(app: Application, type: RefreshType): Patch {
  return withoutRefusal(app, refreshOnlyPatch(type));
}

/** With a refresh, as Argo CD's own webhook asks. If the hydrator is off, that is what takes the request away. */
export function hydratePatch(app: Application): Patch {
  // Argo CD 3.5 diffs the paths before it hydrates, too. Earlier ones ignore `hard`, and never set this field.
  const hydration = app.status?.sourceHydrator?.lastComparedDryRevision ? 'hard' : 'normal';
  const refresh = hasPathsAnnotation(app) ? 'hard' : 'normal';
  return { metadata: { annotations: { [ANNOTATIONS.refresh]: refresh, [ANNOTATIONS.hydrate]: hydration } } };
}

export interface Permit {
  revisions: string[];
  /** What runs now. */
  deployed: string[];
  refresh: RefreshType;
  refreshAgain: boolean;
  /** It also ends the auto-sync that waits to retry an older commit. */
  endsRetry: boolean;
}

export function permitPatch(app: Application, permit: Permit, now: number): Patch {
  const notes = { permit: asNote(permit.revisions), refreshAgain: permit.refreshAgain ? 'true' : undefined };
  const sources = withMark(recordedSources(app) ?? syncedSources(app));
  const edit = { notes: { ...notes, held: undefined }, sources, revisions: permit.deployed, now };
  const { operationState } = notesPatch(app, edit).status as { operationState: Patch };
  return withoutRefusal(app, {
    ...refreshOnlyPatch(permit.refresh),
    status: { operationState: { ...operationState, ...(permit.endsRetry && { phase: 'Terminating' }) } },
  });
}

const AUTO_SYNC_RETRY = { limit: 5 };

/** The operation that auto-sync would start, with `rules` to keep edits. It names no user, so holds and windows stop it. */
export function keepPatch(app: Application, revisions: string[], rules: IgnoreRule[]): Patch {
  const { automated, retry = AUTO_SYNC_RETRY } = app.spec.syncPolicy ?? {};
  const operation = {
    sync: { ...(hasSourceList(app) ? { revisions } : { revision: revisions[0] }), prune: automated?.prune === true },
    initiatedBy: { automated: true },
    // A retry must not move on to a commit that the rules were not made for.
    retry: { ...retry, refresh: undefined },
  };
  // Argo CD would merge the last operation's fields into its record of this one.
  return withoutRefusal(app, { ...keeping(app, operation, rules), status: { operationState: null } });
}

/** The rollback now stands against these revisions. A dry run may have erased its notes, so it writes them all. */
export function turnedDownPatch(app: Application, turnedDown: string[], now: number): Patch {
  const { revisions = [], sources = [], rolledBack } = deployedOn(app) ?? {};
  const notes = { ...NO_PERMIT, rolledBackFrom: asNote(turnedDown), rolledBackSources: rolledBack?.sources };
  const settled = deploys(app.status?.operationState?.operation) ? {} : { settled: asNote(revisions) };
  return notesPatch(app, { notes: { ...notes, ...settled }, sources, revisions, now });
}

const NO_PERMIT: Notes = { permit: undefined, refreshAgain: undefined };

export function withdrawPatch(app: Application, now: number): Patch {
  return notesPatch(app, { notes: NO_PERMIT, sources: recordedSources(app), now });
}

/** It records the present sources too, or the guard would take an edit that changed nothing for one still to deploy. */
export function settlePatch(app: Application, revisions: string[], now: number): Patch {
  const notes = { ...NO_PERMIT, settled: asNote(revisions), rolledBackFrom: undefined, rolledBackSources: undefined };
  return notesPatch(app, { notes, sources: syncedSources(app), revisions, now });
}

export function heldPatch(app: Application, held: string | undefined, now: number): Patch {
  return notesPatch(app, { notes: { held }, now });
}

/** Removes every trace of pathgate. Undefined if there is none. */
export function cleanPatch(app: Application): Patch | undefined {
  const [notes, rules] = [withoutNotes(app), restorePatch(app)];
  return (notes ?? rules) && { ...notes, ...rules };
}

function withoutNotes(app: Application): Patch | undefined {
  const state = app.status?.operationState;
  const info = state?.operation?.info ?? [];
  const others = info.filter(
    ({ name }) => ![...NOTE_NAMES, OPERATION_INFO.rollback, OPERATION_INFO.keep].includes(name),
  );
  if (others.length === info.length)
    return app.status?.conditions?.some(isRefusal) ? withoutRefusal(app, {}) : undefined;
  const { operationState } = withdrawPatch(app, 0).status as { operationState: Patch };
  const operation = { info: others.length > 0 ? others : null };
  return withoutRefusal(app, { status: { operationState: { ...operationState, operation } } });
}
