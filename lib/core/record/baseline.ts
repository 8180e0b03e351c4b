import { type Application, autoSyncIsOn, type HistoryEntry, sourcesOf } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  activeOperation,
  byAutomation,
  comparedRevisions,
  finishedOperation,
  historyId,
  infoOf,
  isFullSync,
  lastDeployment,
  mayBeHalfApplied,
  timeOf,
} from '../argocd/status.js';
import type { AppConfig, GatedSource } from '../config/config.js';
import { parsePinned } from '../config/pin-annotations.js';
import { isCommitSha } from '../git/objects.js';
import { parseRepositoryUrl } from '../git/repository.js';
import type { Position, Target } from './schema.js';

// Where to start with an Application that the table knows nothing about, read from the Application itself.

export function baselinePosition(
  app: Application,
  config: AppConfig,
  index: number,
  source: GatedSource,
  syncStartedAfter?: number,
): Position {
  const deployed = deployedRevision(app, index);
  if (config.mode === 'refresh') return { revision: lastSeenRevision(app, index) };
  if (config.mode !== 'pin')
    return { revision: deployed, left: departure(app, index) ?? retreat(app, index, syncStartedAfter) };
  if (!source.pin) return { revision: deployed, takeHead: true };
  // What we last pinned, and not the pin itself: a person's rollback must not look like a missed change.
  const decided = parsePinned(app)?.revisions[index];
  if (isCommitSha(decided ?? undefined)) return { revision: decided ?? undefined };
  const left = source.pin === deployed ? departure(app, index) : undefined;
  return { revision: source.pin, left: left?.returned ? left : undefined };
}

function revisionAt(app: Application, deployment: HistoryEntry | undefined, index: number): string | undefined {
  const repositoryOf = (url: string | undefined): string | undefined => parseRepositoryUrl(url ?? '')?.repository;
  const recorded = sourcesIn(deployment)[index];
  if (recorded && repositoryOf(recorded.repoURL) !== repositoryOf(sourcesOf(app)[index]?.repoURL)) return undefined;
  const revision = revisionsIn(deployment)[index];
  return isCommitSha(revision) ? revision : undefined;
}

/** From the history, since `syncResult` also records dry runs, partial syncs and failures. */
export function deployedRevision(app: Application, index: number): string | undefined {
  if (!app.spec.sourceHydrator || index === 0) return revisionAt(app, lastDeployment(app), index);
  const hydrated = app.status?.sourceHydrator?.lastSuccessfulOperation?.drySHA;
  return isCommitSha(hydrated) ? hydrated : undefined;
}

/** Mode `refresh` owes only a comparison, so it starts from Argo CD's last one. */
function lastSeenRevision(app: Application, index: number): string | undefined {
  const compared = comparedRevisions(app)[index];
  return isCommitSha(compared) ? compared : deployedRevision(app, index);
}

/** The revision that was deployed before the present one, if someone other than pathgate may have left it. */
function departure(app: Application, index: number): Position['left'] {
  const history = app.status?.history ?? [];
  const revisions = history.map((deployment) => revisionAt(app, deployment, index));
  const present = revisions.at(-1);
  const before = revisions.findLastIndex((revision) => revision !== present);
  const from = revisions[before];
  const arrival = history[before + 1];
  if (!present || !from || !arrival) return undefined;
  // A pin is rolled back by editing it, and auto-sync then does the rest.
  const isPinned = sourcesOf(app)[index]?.targetRevision === present;
  if (byAutomation(arrival.initiatedBy) && !isPinned) return undefined;
  // A sync of a pin chooses nothing. Without one, a person who goes back again overrules what came in between.
  const chosen = (!isPinned && history.findLast(({ initiatedBy }) => !byAutomation(initiatedBy))) || arrival;
  return { from, at: startOf(chosen), returned: revisions.slice(0, before).includes(present) };
}

/** A failed sync is in no history, so a rollback from it only repeats the last entry, as any sync by hand may. */
function retreat(app: Application, index: number, syncStartedAfter: number | undefined): Position['left'] {
  const [newest, last] = [lastDeployment(app), finishedOperation(app)];
  const from = revisionAt(app, newest, index);
  if (!newest || !from || byAutomation(newest.initiatedBy)) return undefined;
  const [before, ...since] =
    app.status?.history?.filter((entry) => historyId(entry) >= (syncStartedAfter ?? Infinity)) ?? [];
  const followsOurFailure =
    since.length > 0 &&
    revisionAt(app, before, index) === from &&
    since.every(({ initiatedBy }) => !byAutomation(initiatedBy));
  const saysSo = last?.phase === 'Succeeded' && infoOf(last.operation, 'rollback') !== undefined;
  return followsOurFailure || saysSo ? { from, at: startOf(newest), returned: true } : undefined;
}

function startOf({ deployStartedAt, deployedAt }: HistoryEntry): number {
  return timeOf(typeof deployStartedAt === 'string' ? deployStartedAt : deployedAt) || 0;
}

/**
 * Why a newly met Application needs a look even if its watched files are as deployed; undefined if it does not.
 * `syncStartedAfter` is from its record, if it was served before.
 */
export function openingCause(app: Application, config: AppConfig, syncStartedAfter = -1): Target['cause'] | undefined {
  const gated = config.sources.flatMap((source, index) => (source ? [{ source, index }] : []));
  if (config.mode === 'pin') {
    const recorded = revisionsIn(app.status?.operationState?.syncResult);
    if (gated.some(({ source }) => !source.pin)) return 'enrolled';
    // A pin that rendered nothing new may still have to be recorded.
    const lagging = gated.some(({ source, index }) => recorded[index] !== source.pin);
    // A dry run or a partial sync may have got in before auto-sync, which then takes the pin for attempted.
    const isPartial = !isFullSync(finishedOperation(app)?.operation);
    return (lagging || isPartial) && autoSyncIsOn(app) ? 'edited' : undefined;
  }
  const known = config.mode === 'sync' ? deployedRevision : lastSeenRevision;
  if (gated.some(({ index }) => !known(app, index))) return 'enrolled';
  if (config.mode !== 'sync') return undefined;

  const deployment = lastDeployment(app);
  // One that is under way may have applied part of another commit, and may retry it for ever.
  if (!deployment || byAutomation(activeOperation(app)?.operation.initiatedBy)) return 'enrolled';
  if (failedGoingForward(app) || (historyId(deployment) <= syncStartedAfter && mayHideFailure(app))) return 'enrolled';
  const edited = sourcesIn(deployment).length > 0 && !recordsPresentSources(app, deployment, config.sources);
  return edited && !restoresEarlierSources(app, deployment) ? 'edited' : undefined;
}

/** Asking for an operation clears the last one's record, also if it then vanishes or applies nothing. */
function mayHideFailure(app: Application): boolean {
  const active = activeOperation(app);
  if (active) return !isFullSync(active.operation);
  return !finishedOperation(app) || mayBeHalfApplied(app);
}

/** The last sync may have applied part of a commit that the branch has since dropped. A failed rollback is the person's. */
function failedGoingForward(app: Application): boolean {
  const last = finishedOperation(app);
  if (!last || last.phase === 'Succeeded' || !isFullSync(last.operation)) return false;
  if (byAutomation(last.operation?.initiatedBy)) return true;
  const tried = revisionsIn(last.syncResult).join();
  const wentBack =
    infoOf(last.operation, 'rollback') || app.status?.history?.some((entry) => revisionsIn(entry).join() === tried);
  return tried !== '' && !wentBack;
}

/** A rollback brings back the old source as well as the old revision. That is no edit to catch up with. */
function restoresEarlierSources(app: Application, deployment: HistoryEntry): boolean {
  const content = (deployment: HistoryEntry): string =>
    JSON.stringify([revisionsIn(deployment), sourcesIn(deployment)]);
  const earlier = app.status?.history?.slice(0, -2) ?? [];
  return !byAutomation(deployment.initiatedBy) && earlier.some((config) => content(config) === content(deployment));
}
