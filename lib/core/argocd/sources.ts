import { digest } from '../util/digest.js';
import { isPlainObject } from '../util/plain-object.js';
import { type Application, hasSourceList, type RecordedSource, sourcesOf } from './application.js';

/** The shape that operations, their results, history entries and comparisons share. */
export interface Recorded {
  revision?: string;
  revisions?: string[];
  source?: RecordedSource;
  sources?: RecordedSource[];
}

export function revisionsIn(recorded: Recorded | undefined): string[] {
  if (recorded?.revisions?.length) return recorded.revisions;
  return recorded?.revision ? [recorded.revision] : [];
}

export function sourcesIn(recorded: Recorded | undefined): RecordedSource[] {
  if (recorded?.sources?.length) return recorded.sources;
  return recorded?.source?.repoURL ? [recorded.source] : [];
}

/** The reverse of `revisionsIn` and `sourcesIn`, in the form that this Application's spec has. */
export function asRecorded(app: Application, revisions: string[], sources: RecordedSource[]): Recorded {
  return hasSourceList(app) ? { revisions, sources } : { revision: revisions[0], source: sources[0] };
}

function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isPlainObject(value) ? Object.keys(value).length === 0 : !value;
}

/**
 * Sorts keys, and drops the empty fields that Argo CD drops when it copies a source.
 * Inside Helm's `valuesObject`, `false` and `0` are the user's values and stay.
 */
function canonical(value: unknown, inValues: boolean, keepNulls: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => canonical(item, inValues, keepNulls));
  if (!isPlainObject(value)) return value;
  const fields = Object.keys(value)
    .sort()
    .map((key) => [key, canonical(value[key], inValues || key === 'valuesObject', keepNulls)] as const)
    .filter(([, item]) => (inValues ? keepNulls || item !== null : !isEmpty(item)));
  return Object.fromEntries(fields);
}

/** Which sources' `targetRevision` to leave out of a comparison, by position. */
type Gated = readonly unknown[];

function digestOf(sources: RecordedSource[], gated: Gated, keepNulls: boolean): string {
  const compared = sources.map((source, index) => (gated[index] ? { ...source, targetRevision: '' } : source));
  return digest(canonical(compared, false, keepNulls));
}

/** Changes when a person edits a source, and not when pathgate moves a pin. */
export function specDigest(app: Application, gated: Gated): string {
  return digestOf(sourcesOf(app), gated, true);
}

/** The same for a spec's sources and for Argo CD's record of them. */
export function sourcesDigest(sources: RecordedSource[]): string {
  return digestOf(sources, [], false);
}

/** Whether two of Argo CD's records have the same sources, whatever their `targetRevision`. */
export function recordSameSources(one: Recorded | undefined, other: Recorded | undefined): boolean {
  const [a, b] = [one, other].map(sourcesIn).map((sources) => digestOf(sources, sources, false));
  return a === b;
}

/** Whether Argo CD's record describes the present sources. Nulls do not count, since status patches lose them. */
export function recordsPresentSources(app: Application, recorded: Recorded | undefined, gated: Gated = []): boolean {
  return digestOf(sourcesOf(app), gated, false) === digestOf(sourcesIn(recorded), gated, false);
}
