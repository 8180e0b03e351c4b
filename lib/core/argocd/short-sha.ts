import { type Application, sourcesOf } from './application.js';
import { type Recorded, revisionsIn, sourcesIn } from './sources.js';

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
