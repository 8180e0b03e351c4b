import { type Application, autoSyncIsOn, type HistoryEntry, sourcesOf } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  activeOperation,
  byAutomation,
  finishedOperation,
  isFullSync,
  lastDeployment,
  operationRevisions,
} from '../argocd/status.js';
import { type AppConfig, pinsOf } from '../config/config.js';
import { type Drift, driftShown, driftText, lastApplied } from '../drift/drift.js';
import { InputError } from '../errors.js';
import { isCommitSha, shortSha } from '../git/objects.js';
import { parseRepositoryUrl } from '../git/repository.js';

// Where a rollback goes, worked out from the Application alone.

const SHORTEST_SHA = 4;
const ENTRIES_LISTED = 10;

export interface RollbackPlan {
  /** A revision for each source, like `to`. */
  from: string[];
  to: string[];
  /** The deployment that it goes back to. Absent for a commit that was never deployed. */
  entry?: HistoryEntry;
  /** `from` was deployed in full, so a rollback that changes nothing has failed. */
  mustChange: boolean;
  /** The revisions at which Argo CD says Synced, if it does and nothing has been tried since the last deployment. */
  syncedAt?: string[];
  drift?: Drift;
  warnings: string[];
}

export function revisionsText(revisions: string[]): string {
  return revisions.map(shortSha).join(', ');
}

/** Throws `InputError` if there is nowhere to go, or if it would have to guess. */
export function planRollback(app: Application, config: AppConfig, commit: string | undefined): RollbackPlan {
  const deployed = revisionsIn(lastDeployment(app));
  const attempted = attemptedRevisions(app, config);
  const from = attempted ?? deployed;
  const entry = commit === undefined ? entryBefore(app, from) : entryWith(app, commit);
  const wanted = entry ? revisionsIn(entry) : undeployed(app, config, commit ?? '');
  const to = config.mode === 'pin' ? reachableByPins(app, config, wanted, entry) : wanted;
  const drift = driftShown(app, lastApplied(app), () => false);
  const mustChange = !attempted && to.join() !== deployed.join();
  const syncedAt = !attempted && app.status?.sync?.status === 'Synced' ? revisionsIn(app.status.sync) : undefined;
  const plan = { from, to, entry, mustChange, syncedAt, drift };
  return { ...plan, warnings: warningsOn(app, config, plan, wanted) };
}

/** What Argo CD has tried, or is about to try, in place of its last deployment. The history has only successes. */
function attemptedRevisions(app: Application, config: AppConfig): string[] | undefined {
  const deployed = revisionsIn(lastDeployment(app));
  const applied = revisionsIn(lastApplied(app));
  const pins = pinsOf(config);
  if (pins.some((pin, index) => pin && !applied[index]?.startsWith(pin) && !deployed[index]?.startsWith(pin))) {
    // A pin that renders nothing new is as good as deployed.
    if (app.status?.sync?.status !== 'Synced') return pins.map((pin, index) => pin ?? deployed[index] ?? '');
  }
  const [active, last] = [activeOperation(app)?.operation, finishedOperation(app)];
  const failed = last && last.phase !== 'Succeeded' && isFullSync(last.operation) ? operationRevisions(last) : [];
  const tried = active && isFullSync(active) ? revisionsIn(active.sync) : failed;
  return tried.length > 0 && tried.join() !== deployed.join() ? tried : undefined;
}

function entryBefore(app: Application, present: string[]): HistoryEntry {
  const history = deployments(app);
  const isPresent = (entry: HistoryEntry): boolean => revisionsIn(entry).join() === present.join();
  const at = history.findLastIndex((entry) => !isPresent(entry));
  const entry = history[at];
  if (!entry)
    throw new InputError(`Argo CD's history has no earlier revision. Name a commit with --to and its whole SHA.`);
  // A second try must not bring back what the first has removed.
  if (history.slice(0, at).some(isPresent)) {
    throw new InputError(
      `It has been taken back to ${revisionsText(present)} already, so the revision before is the one that was rolled back. Name a commit with --to.${listing(app)}`,
    );
  }
  return entry;
}

function entryWith(app: Application, commit: string): HistoryEntry | undefined {
  const typed = commit.trim().toLowerCase();
  const matches = (revision: string): boolean =>
    isCommitSha(revision) ? typed.length >= SHORTEST_SHA && revision.startsWith(typed) : revision === commit.trim();
  const history = deployments(app);
  const found = [...new Set(history.flatMap(revisionsIn).filter(matches))];
  if (found.length > 1) throw new InputError(`--to could be ${found.join(' or ')}. Give more of the SHA.`);
  const having = history.filter((entry) => revisionsIn(entry).some(matches));
  // One source can have kept its commit through several deployments.
  const present = revisionsIn(history.at(-1)).join();
  const entry = having.findLast((one) => revisionsIn(one).join() !== present) ?? having.at(-1);
  if (entry || isCommitSha(typed)) return entry;
  throw new InputError(
    `${JSON.stringify(commit.slice(0, 70))} is no commit in Argo CD's history. Give ${SHORTEST_SHA} or more characters of one that is, or the whole SHA of another.${listing(app)}`,
  );
}

function undeployed(app: Application, { sources }: AppConfig, commit: string): string[] {
  const deployed = revisionsIn(lastDeployment(app));
  const revisions = sources.map((source, index) => (source ? commit.trim().toLowerCase() : deployed[index]));
  const repos = new Set(sources.flatMap((source) => source?.repo ?? []));
  if (repos.size === 1 && revisions.every((revision) => revision !== undefined)) return revisions;
  throw new InputError(
    `That commit was never deployed, so nothing says which source it is for. Name one that was.${listing(app)}`,
  );
}

/** Only gated sources are pinned. pathgate would never move another one forward again. */
function reachableByPins(app: Application, config: AppConfig, wanted: string[], entry?: HistoryEntry): string[] {
  const repositories = (sources: { repoURL?: string }[]): string =>
    sources.map(({ repoURL = '' }) => parseRepositoryUrl(repoURL)?.repository ?? repoURL).join();
  if (entry && repositories(sourcesIn(entry)) !== repositories(sourcesOf(app))) {
    throw new InputError(
      `${revisionsText(wanted)} was deployed from other sources than it has now. Put its spec back instead.`,
    );
  }
  const deployed = revisionsIn(lastDeployment(app));
  const to = wanted.map((revision, index) => (config.sources[index] ? revision : (deployed[index] ?? revision)));
  if (to.join() !== deployed.join() || wanted.join() === deployed.join()) return to;
  throw new InputError(
    `${revisionsText(wanted)} differs only in a source that pathgate does not pin. Set that source's targetRevision, or name an older commit with --to.${listing(app)}`,
  );
}

function warningsOn(
  app: Application,
  config: AppConfig,
  plan: Omit<RollbackPlan, 'warnings'>,
  wanted: string[],
): string[] {
  const { to, entry, drift } = plan;
  const active = activeOperation(app)?.operation;
  const wasEdited = entry && !recordsPresentSources(app, entry, sourcesOf(app));
  const warnings = [
    drift && `It overwrites ${driftText(drift)}.`,
    active &&
      (byAutomation(active.initiatedBy)
        ? 'It ends the automated sync that is running.'
        : `It waits for the operation by ${active.initiatedBy?.username ?? 'someone'}.`),
    ...wanted.map(
      (revision, index) =>
        revision !== to[index] &&
        `Source ${index + 1} is not pinned by pathgate, and does not go back to ${shortSha(revision)}.`,
    ),
    wasEdited &&
      (config.mode === 'pin'
        ? "The sources' options have been edited since, and stay as they are now."
        : "The sources' options have been edited since. It syncs the old ones, and leaves the spec as it is."),
    !entry && !autoSyncIsOn(app) && 'That commit was never deployed, so nothing is pruned.',
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}

function deployments(app: Application): HistoryEntry[] {
  const last = lastDeployment(app);
  return app.status?.history?.length ? app.status.history : last ? [last] : [];
}

function listing(app: Application): string {
  const lines = deployments(app)
    .slice(-ENTRIES_LISTED)
    .reverse()
    .map((entry) => `\n  ${revisionsText(revisionsIn(entry))}  ${entry.deployedAt ?? ''}`.trimEnd());
  return lines.length > 0 ? `\nDeployed, newest first:${lines.join('')}` : '';
}
