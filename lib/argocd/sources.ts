import { digest, isPlainObject } from '../common/values.js';
import { isCommitSha, mayBeSha } from '../git/objects.js';
import { type Application, hasSourceList, type RecordedSource, sourcesOf, syncedSources } from './application.js';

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
 * Sorts keys, and drops the empty fields and nulls that Argo CD drops when it copies a source.
 * Inside Helm's `valuesObject`, `false` and `0` are the user's values and stay.
 */
function canonical(value: unknown, inValues: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => canonical(item, inValues));
  if (!isPlainObject(value)) return value;
  const fields = Object.keys(value)
    .sort()
    .map((key) => [key, canonical(value[key], inValues || key === 'valuesObject')] as const)
    .filter(([, item]) => (inValues ? item !== null : !isEmpty(item)));
  return Object.fromEntries(fields);
}

/** The same for a spec's sources and for Argo CD's record of them. */
export function sourcesDigest(sources: RecordedSource[]): string {
  return digest(canonical(sources, false));
}

export function recordSameSources(one: Recorded | undefined, other: Recorded | undefined): boolean {
  return sourcesDigest(sourcesIn(one)) === sourcesDigest(sourcesIn(other));
}

export function recordsPresentSources(app: Application, recorded: Recorded | undefined): boolean {
  return sourcesDigest(syncedSources(app)) === sourcesDigest(sourcesIn(recorded));
}

// `facade2` and `20260131` may each be a ref's name or a short SHA. Argo CD looks for a ref first.

/** What Argo CD last took the source's revision for; undefined if it has never resolved it. */
export function resolvedAs(app: Application, index: number): 'commit' | 'name' | undefined {
  const written = sourcesOf(app)[index]?.targetRevision ?? '';
  const { sync, history = [], sourceHydrator } = app.status ?? {};
  // After an error, the comparison only repeats what the spec says.
  const compared: Recorded[] =
    sync?.status === 'Synced' || sync?.status === 'OutOfSync'
      ? [{ ...sync.comparedTo, revision: sync.revision, revisions: sync.revisions }]
      : [];
  const last = [...history, ...compared].findLast((one) => sourcesIn(one)[index]?.targetRevision === written);
  const isDrySource = app.spec.sourceHydrator && index === 1;
  const revision = isDrySource ? sourceHydrator?.lastSuccessfulOperation?.drySHA : revisionsIn(last)[index];
  if (!revision) return undefined;
  return revision.toLowerCase().startsWith(written.toLowerCase()) ? 'commit' : 'name';
}

/** The commit that each source is fixed at, as it is written. What may be a short SHA is a name until Argo CD says otherwise. */
export function fixedCommits(app: Application): (string | undefined)[] {
  return sourcesOf(app).map(({ targetRevision: revision }, index) =>
    isCommitSha(revision) || (mayBeSha(revision) && resolvedAs(app, index) === 'commit') ? revision : undefined,
  );
}
