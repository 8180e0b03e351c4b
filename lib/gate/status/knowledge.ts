// What a command knows of an Application's changes in Git, which it never reads: from the table, or else from the last
// sweep's report and the marks that the guard leaves on the Application.

import { type Application, autoSyncIsOn } from '../../argocd/application.js';
import { deployedOn, syncMarker } from '../../argocd/deployed.js';
import { notesOn, refusalOn, revisionsOf } from '../../argocd/notes.js';
import { comparedRevisions, staysBackAt } from '../../argocd/status.js';
import { lastDriftCheck } from '../../drift/dry-run.js';
import { asCached } from '../compare.js';
import type { AppConfig } from '../config.js';
import type { Facts } from '../deciding/facts.js';
import type { AppProblem, SweepReport } from '../sweeping/report.js';
import { type AppCache, cacheFor, waitingCommits } from '../table/cache.js';
import type { Overview } from './overview.js';
import { problemsIn, stopping } from './problems.js';

export interface Knowledge extends Pick<Facts, 'cache' | 'heads' | 'isLikeHead'> {
  /** Those that plan or reconcile has met. */
  problems: AppProblem[];
  /** The commits at which the changes that wait were found, oldest first. */
  commits: string[];
}

export function fromTable({ cursorOf }: Overview, cache: AppCache): Knowledge {
  return { cache, ...asCached(cache, cursorOf), problems: problemsIn(cache, cursorOf), commits: waitingCommits(cache) };
}

export function fromCluster({ report, now }: Overview, app: Application, config: AppConfig): Knowledge {
  // A sync since the sweep has made its entry out of date.
  const reported = report?.findings?.waiting.find((one) => one.app === config.app && one.marker === syncMarker(app));
  const awaited = revisionsOf(notesOn(app).permit) ?? reported?.heads;
  const heads = awaited ?? comparedRevisions(app);
  const turnedDown = deployedOn(app)?.rolledBack?.from;
  const isRolledBackInArgoCd = !autoSyncIsOn(app) && staysBackAt(app) !== undefined;
  const hasChanged = awaited !== undefined || isRolledBackInArgoCd || (!turnedDown && guardSawChange(app));
  const unreadRefs = (report?.refs ?? []).filter(({ repo, ref }) =>
    config.sources.some((source) => source?.repo === repo && source.ref === ref),
  );
  return {
    cache: { ...cacheFor(undefined, app, config, now), standing: reported?.standing },
    heads: heads[0] === undefined ? undefined : heads,
    // Without a sign of a change, the head has the files that were deployed, or those that a rollback turned down.
    isLikeHead: (source, revision) => !hasChanged && (!turnedDown || turnedDown[source] === revision),
    problems: [...unreadRefs.map(({ problem }) => stopping(problem)), ...reportedProblems(report, config.app)],
    commits: reported?.commits[0] ? reported.commits : heads.filter(Boolean).slice(0, 1),
  };
}

/** A new commit made it OutOfSync, and no dry run has since shown that to be drift. */
function guardSawChange(app: Application): boolean {
  const finding = refusalOn(app)?.finding;
  const check = lastDriftCheck(app);
  return finding?.kind === 'clean' && !(check?.finding === finding.sentence && check.drift.length > 0);
}

export function reportedProblems(report: SweepReport | undefined, app: string): AppProblem[] {
  return (report?.findings?.problems ?? [])
    .filter(({ apps }) => apps.includes(app))
    .map(({ apps, count, ...problem }) => problem);
}
