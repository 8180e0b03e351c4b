import { ANNOTATIONS } from '../core/argocd/annotations.js';
import {
  type Application,
  hasSourceList,
  type Operation,
  type RecordedSource,
  sourcesOf,
} from '../core/argocd/application.js';
import { asRecorded, sourcesIn } from '../core/argocd/sources.js';
import { isRefusal, OPERATION_INFO } from '../core/argocd/status.js';
import type { Patch } from '../core/ports.js';

// What pathgate writes on an Application: notes in the `info` of its last operation. No owner undoes those, and the
// next operation removes them. docs/architecture.md lists them as a stored format.

export const NOTES = {
  version: 'pathgate/notes',
  /** Auto-sync may go to these revisions. */
  permit: 'pathgate/permit',
  /** The permit was written during another refresh, so Argo CD may not have rendered its commit afresh. */
  refreshAgain: 'pathgate/refresh-again',
  /** These revisions needed no sync, and count as deployed. */
  settled: 'pathgate/settled',
  /** A rollback left these revisions, and a digest of the sources of that time. */
  rolledBackFrom: 'pathgate/rolled-back-from',
  rolledBackSources: 'pathgate/rolled-back-sources',
  /** For people who look at Argo CD. */
  held: 'pathgate/held',
} as const;

export type Notes = Partial<Record<Exclude<keyof typeof NOTES, 'version'>, string>>;

const VERSION = '1';
const NAMES: readonly string[] = Object.values(NOTES);

/**
 * Auto-sync passes a commit over if its record of the last sync seems to cover it: after a person's dry run, and where
 * a paths annotation shows no change. It never does if the recorded source differs, so a permit changes this field of
 * that record. The guard and `withoutMark` leave the field out when they look for edits.
 */
export const MARKED_FIELD = 'ref';
const MARK = 'pathgate-permit:';

export function notesOn({ operation, status }: Application): Notes {
  const info = (operation ?? status?.operationState?.operation)?.info ?? [];
  const keys = Object.keys(NOTES).filter((key) => key !== 'version') as (keyof Notes)[];
  return Object.fromEntries(
    keys.flatMap((key) => info.filter(({ name }) => name === NOTES[key]).map(({ value }) => [key, value])),
  );
}

/** `others` are kept: a person's or another tool's. */
export function infoWith(notes: Notes, others: Operation['info'] = []): NonNullable<Operation['info']> {
  const own = Object.entries(notes).flatMap(([key, value]) =>
    value === undefined ? [] : { name: NOTES[key as keyof Notes], value },
  );
  const version = own.length > 0 ? [{ name: NOTES.version, value: VERSION }] : [];
  return [...others.filter(({ name }) => !NAMES.includes(name)), ...version, ...own];
}

/** A note has a revision for each source, in their order. */
export function asNote(revisions: string[]): string {
  return revisions.join(',');
}

export function revisionsOf(note: string | undefined): string[] | undefined {
  return note?.split(',');
}

export function withoutMark(sources: RecordedSource[]): RecordedSource[] {
  return sources.map(({ ref, ...rest }) => {
    const original = ref?.startsWith(MARK) ? ref.slice(MARK.length) : ref;
    return original ? { ...rest, ref: original } : rest;
  });
}

function withMark([first, ...rest]: RecordedSource[]): RecordedSource[] {
  return [{ ...first, ref: MARK + (first?.ref ?? '') }, ...rest];
}

interface Edit {
  notes: Notes;
  /** In place of those in the record of the last sync. */
  sources?: RecordedSource[];
  /** For an Application that has no such record. */
  revisions?: string[];
  now: number;
}

function notesPatch(app: Application, { notes, sources, revisions = [], now }: Edit): Patch {
  const state = app.status?.operationState;
  const info = infoWith({ ...notesOn(app), ...notes }, state?.operation?.info);
  const at = new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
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
  const isMap = (value: unknown): value is Record<string, unknown> =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap(before) || !isMap(after)) return after;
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

export function refreshPatch(app: Application, type: 'hard' | 'normal'): Patch {
  return withoutRefusal(app, { metadata: { annotations: { [ANNOTATIONS.refresh]: type } } });
}

export interface Permit {
  revisions: string[];
  /** What runs now. */
  deployed: string[];
  refreshAgain: boolean;
  /** It also ends the auto-sync that waits to retry an older commit. */
  endsRetry: boolean;
}

/** The refresh is hard, since Argo CD's own diff of the paths misses moved files, and then reuses old manifests. */
export function permitPatch(app: Application, permit: Permit, now: number): Patch {
  const notes = { permit: asNote(permit.revisions), refreshAgain: permit.refreshAgain ? 'true' : undefined };
  const sources = withMark(recordedSources(app) ?? sourcesOf(app));
  const edit = { notes: { ...notes, held: undefined }, sources, revisions: permit.deployed, now };
  const { operationState } = notesPatch(app, edit).status as { operationState: Patch };
  return withoutRefusal(app, {
    metadata: { annotations: { [ANNOTATIONS.refresh]: 'hard' } },
    status: { operationState: { ...operationState, ...(permit.endsRetry && { phase: 'Terminating' }) } },
  });
}

const NO_PERMIT: Notes = { permit: undefined, refreshAgain: undefined };

export function withdrawPatch(app: Application, now: number): Patch {
  return notesPatch(app, { notes: NO_PERMIT, sources: recordedSources(app), now });
}

/** It records the present sources too, or the guard would take an edit that changed nothing for one still to deploy. */
export function settlePatch(app: Application, revisions: string[], now: number): Patch {
  const notes = { ...NO_PERMIT, settled: asNote(revisions), rolledBackFrom: undefined, rolledBackSources: undefined };
  return notesPatch(app, { notes, sources: sourcesOf(app), revisions, now });
}

export function heldPatch(app: Application, held: string | undefined, now: number): Patch {
  return notesPatch(app, { notes: { held }, now });
}

/** Removes every trace of pathgate. Undefined if there is none. */
export function cleanPatch(app: Application): Patch | undefined {
  const state = app.status?.operationState;
  const info = state?.operation?.info ?? [];
  const others = info.filter(({ name }) => !NAMES.includes(name) && name !== OPERATION_INFO.rollback);
  if (others.length === info.length)
    return app.status?.conditions?.some(isRefusal) ? withoutRefusal(app, {}) : undefined;
  const { operationState } = withdrawPatch(app, 0).status as { operationState: Patch };
  const operation = { info: others.length > 0 ? others : null };
  return withoutRefusal(app, { status: { operationState: { ...operationState, operation } } });
}
