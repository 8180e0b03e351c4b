// Where a rollback goes, and what becomes of the hand edits.

import type { ArgoApi } from '../../argocd/api.js';
import type { Application, HistoryEntry, IgnoreRule } from '../../argocd/application.js';
import { selfHeals, syncedSources } from '../../argocd/application.js';
import { deployedOn } from '../../argocd/deployed.js';
import { recordsPresentSources, revisionsIn } from '../../argocd/sources.js';
import {
  activeOperation,
  byAutomation,
  finishedOperation,
  isFullSync,
  lastDeployment,
  operationRevisions,
} from '../../argocd/status.js';
import { InputError, UnavailableError } from '../../common/errors.js';
import { sentence } from '../../common/text.js';
import { type Drift, driftShown, driftText, fatesOf } from '../../drift/drift.js';
import { inspect, runningRevisions } from '../../drift/inspect.js';
import { rulesFor } from '../../drift/keep.js';
import { isCommitSha, revisionsText } from '../../git/objects.js';
import type { AppConfig } from '../config.js';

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
  /** What it overwrites. */
  drift?: Drift;
  kept?: Drift;
  /** The rules that keep those. */
  rules?: IgnoreRule[];
  warnings: string[];
}

/** Throws `InputError` if there is nowhere to go, or if it would have to guess. */
export function planRollback(app: Application, config: AppConfig, commit: string | undefined): RollbackPlan {
  const deployed = revisionsIn(lastDeployment(app));
  const attempted = attemptedRevisions(app);
  const from = attempted ?? deployed;
  const entry = commit === undefined ? entryBefore(app, from) : entryWith(app, commit);
  const to = entry ? revisionsIn(entry) : undeployed(app, config, commit ?? '');
  const drift = driftShown(app);
  const mustChange = !attempted && to.join() !== deployed.join();
  const syncedAt = !attempted && app.status?.sync?.status === 'Synced' ? revisionsIn(app.status.sync) : undefined;
  const plan = { from, to, entry, mustChange, syncedAt, drift };
  return { ...plan, warnings: warningsOn(app, plan) };
}

/** `plan`, keeping the edits that it can. In an emergency nothing waits, so the rest are named in its warnings. */
export async function keepingEdits(
  plan: RollbackPlan,
  app: Application,
  connect: () => ArgoApi | undefined,
): Promise<RollbackPlan> {
  const deployed = deployedOn(app);
  if (!deployed || !plan.drift || selfHeals(app)) return plan;
  const cannot = (cause: string): RollbackPlan => ({
    ...plan,
    warnings: [...plan.warnings, sentence(`it cannot keep hand edits, as ${cause}`)],
  });
  if (plan.entry && !recordsPresentSources(app, plan.entry))
    return cannot("Argo CD's API renders only the present sources");
  try {
    const argo = connect();
    if (!argo) return cannot('ARGOCD_SERVER and ARGOCD_AUTH_TOKEN are not set');
    // A sync that is still running may have applied some of its manifests.
    const running = new Map([plan.from, ...runningRevisions(app, deployed)].map((one) => [one.join(), one]));
    const { edits } = await inspect(argo, app, [...running.values()], plan.to);
    const { kept, overwritten: drift } = fatesOf(edits);
    const informed = { ...plan, drift, kept, rules: rulesFor(edits) };
    return { ...informed, warnings: warningsOn(app, informed) };
  } catch (error) {
    if (error instanceof UnavailableError || error instanceof InputError) return cannot(error.message);
    throw error;
  }
}

/** What Argo CD has tried in place of its last deployment. The history has only successes. */
function attemptedRevisions(app: Application): string[] | undefined {
  const deployed = revisionsIn(lastDeployment(app));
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

function undeployed(app: Application, config: AppConfig, commit: string): string[] {
  const deployed = revisionsIn(lastDeployment(app));
  const sources = config.sources.slice(0, syncedSources(app).length);
  const revisions = sources.map((source, index) => (source ? commit.trim().toLowerCase() : deployed[index]));
  const repos = new Set(sources.flatMap((source) => source?.repo ?? []));
  if (repos.size === 1 && revisions.every((revision) => revision !== undefined)) return revisions;
  throw new InputError(
    `That commit was never deployed, so nothing says which source it is for. Name one that was.${listing(app)}`,
  );
}

function warningsOn(app: Application, { entry, drift }: Omit<RollbackPlan, 'warnings'>): string[] {
  const active = activeOperation(app)?.operation;
  const warnings = [
    drift && `It overwrites ${driftText(drift)}.`,
    active &&
      (byAutomation(active.initiatedBy)
        ? 'It ends the automated sync that is running.'
        : `It waits for the operation by ${active.initiatedBy?.username ?? 'someone'}.`),
    entry &&
      !recordsPresentSources(app, entry) &&
      "The sources' options have been edited since. It syncs the old ones, and leaves the spec as it is.",
    !entry && 'That commit was never deployed, so nothing is pruned.',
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
