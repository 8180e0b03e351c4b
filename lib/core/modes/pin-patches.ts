import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, hasSourceList, type RecordedSource, sourcesOf } from '../argocd/application.js';
import { asRecorded, revisionsIn } from '../argocd/sources.js';
import { INITIATOR } from '../argocd/status.js';
import { formatPinned, formatTrack } from '../config/pin-annotations.js';
import { partsOf } from '../git/refs.js';
import { patchBetween } from '../kubernetes/merge-patch.js';
import type { Patch } from '../ports.js';
import { type AppRecord, targetRevisions } from '../record/schema.js';

/** A commit for each gated source, and null for the others. */
export type Pins = (string | null)[];

function pinnedSources(app: Application, pins: Pins): RecordedSource[] {
  return sourcesOf(app).map((source, index) => (pins[index] ? { ...source, targetRevision: pins[index] } : source));
}

/** As `targetRevision` would have them. */
function writtenRefs({ sources }: AppRecord): (string | null)[] {
  return sources.map((source) => source && partsOf(source.ref).revision);
}

/** A merge patch replaces a list, so a list is sent whole. */
export function pinnedSpec(app: Application, pins: Pins): Patch {
  return hasSourceList(app) ? { sources: pinnedSources(app, pins) } : { source: { targetRevision: pins[0] } };
}

/** Moves all sources in one write. */
export function pinPatch(app: Application, record: AppRecord, pins: Pins, hardRefresh: boolean): Patch {
  const annotations = {
    [ANNOTATIONS.track]: formatTrack(app, writtenRefs(record)),
    [ANNOTATIONS.pinned]: formatPinned(record.target.id, targetRevisions(record)),
    ...(hardRefresh && { [ANNOTATIONS.refresh]: 'hard' }),
  };
  return { metadata: { annotations }, spec: pinnedSpec(app, pins) };
}

/**
 * Makes `syncResult` name these pins. "This was already synced" is all that keeps auto-sync from reverting drift.
 * `others` has the revisions of the sources that are not gated.
 */
export function syncResultPatch(app: Application, pins: Pins, others: string[], now: number): Patch {
  const revisions = pins.map((pin, index) => pin ?? others[index] ?? '');
  const wanted = asRecorded(app, revisions, pinnedSources(app, pins));
  const state = app.status?.operationState;
  const source = wanted.source && patchBetween(state?.syncResult?.source, wanted.source);
  const syncResult = { ...(state?.syncResult ? {} : { revision: '' }), ...wanted, ...(source ? { source } : {}) };
  if (state) return { status: { operationState: { syncResult } } };

  // An Application that was in sync from the start has never had an operation to record this in.
  const at = new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
  const operationState = {
    operation: { sync: {}, initiatedBy: { automated: true, username: INITIATOR } },
    phase: 'Succeeded',
    message: 'already in sync; nothing was applied',
    startedAt: at,
    finishedAt: at,
    syncResult,
  };
  return { status: { operationState } };
}

/** Makes `syncResult` differ from the spec again, so that auto-sync tries once more. */
export function rearmPatch(app: Application, record: AppRecord, now: number): Patch {
  // Auto-sync runs only after a comparison, and a change of status does not cause one.
  const metadata = { annotations: { [ANNOTATIONS.refresh]: 'hard' } };
  return { metadata, ...syncResultPatch(app, writtenRefs(record), revisionsIn(app.status?.sync), now) };
}
