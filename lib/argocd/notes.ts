import type { Application, Operation, RecordedSource } from './application.js';
import { isRefusal } from './status.js';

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
export const NOTE_NAMES: readonly string[] = Object.values(NOTES);

/**
 * Auto-sync passes a commit over if its record of the last sync seems to cover it: after a person's dry run, and where
 * a paths annotation shows no change. It never does if the recorded source differs, so a permit changes this field of
 * that record. The guard and `withoutMark` leave the field out when they look for edits.
 */
export const MARKED_FIELD = 'ref';
export const PERMIT_MARK = 'pathgate-permit:';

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
  return [...others.filter(({ name }) => !NOTE_NAMES.includes(name)), ...version, ...own];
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
    const original = ref?.startsWith(PERMIT_MARK) ? ref.slice(PERMIT_MARK.length) : ref;
    return original ? { ...rest, ref: original } : rest;
  });
}

// The guard's refusal, which Argo CD keeps on the Application as a SyncError. Its last sentence is the guard's memory.
// At the first refusal the guard can still see whether the Application was Synced, and it repeats that in each later one.

/** Each is followed by revisions and a full stop. */
export const FINDINGS = {
  /** It went OutOfSync while Git stood still, so that is drift. */
  edited: 'It was changed by hand after it matched',
  /** It went OutOfSync with a new commit. */
  clean: 'It had no manual change at',
} as const;

/** For both RE2 and JavaScript. A hold's reason comes earlier in the message, so it cannot pass for a finding. */
export const FINDING_PATTERN = `(${FINDINGS.edited}|${FINDINGS.clean}) ([^ ]+)[.]$`;

export interface Finding {
  kind: keyof typeof FINDINGS;
  /** Argo CD last showed it Synced at these. */
  revisions: string[];
  sentence: string;
}

/** Undefined if Argo CD shows none. */
export function refusalOn(app: Application): { finding?: Finding } | undefined {
  const message = app.status?.conditions?.find(isRefusal)?.message;
  if (message === undefined) return undefined;
  const [sentence, lead, revisions] = new RegExp(FINDING_PATTERN).exec(message) ?? [];
  if (!sentence || !revisions) return {};
  return {
    finding: { kind: lead === FINDINGS.edited ? 'edited' : 'clean', revisions: revisions.split(','), sentence },
  };
}
