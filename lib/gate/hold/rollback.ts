// A rollback is a sync in a person's name, which the guard never refuses, with notes that keep it standing afterwards.

import {
  type Application,
  appName,
  asApplication,
  hasPathsAnnotation,
  type Operation,
  syncedSources,
} from '../../argocd/application.js';
import { deployedOn, deploys, ROLLBACK_SUFFIX } from '../../argocd/deployed.js';
import { keeping, restorePatch } from '../../argocd/ignore-rules.js';
import { asNote, infoWith } from '../../argocd/notes.js';
import { asRecorded, revisionsIn, sourcesDigest, sourcesIn } from '../../argocd/sources.js';
import {
  type ActiveOperation,
  activeOperation,
  byAutomation,
  comparedRevisions,
  finishedOperation,
  infoOf,
  messageIn,
  OPERATION_INFO,
  refreshIsPending,
  waitsToRetry,
} from '../../argocd/status.js';
import { ForbiddenError, messageOf, RejectedError, UnavailableError } from '../../common/errors.js';
import { holdsNull } from '../../common/merge-patch.js';
import type { Patch } from '../../common/ports.js';
import { clipped, firstFew } from '../../common/text.js';
import { revisionsText } from '../../git/objects.js';
import { HARD_REFRESH } from '../deciding/patches.js';
import { announce, type OnCall } from './on-call.js';
import type { RollbackPlan } from './rollback-plan.js';

const NAMES_SHOWN = 5;

interface Rollback {
  plan: RollbackPlan;
  /** Marks its operation. */
  id: string;
  by: string;
  /** Further notes for its operation. */
  info: Operation['info'];
  /** The writes that have gone through. */
  done: { synced?: true; refreshed?: true };
}

type RollbackStep =
  | { kind: 'write'; patch: Patch; done?: Rollback['done'] }
  /** `reason` completes "waiting for …". */
  | { kind: 'wait'; reason: string }
  | RollbackEnd;

export type RollbackEnd = { kind: 'succeeded'; warnings: string[] } | { kind: 'failed'; cause: string };

export interface Patience {
  /** Epoch milliseconds. */
  until: number;
  /** Resolves when it is time for the next read. `reason` completes "waiting for …". */
  pause(reason: string): Promise<void>;
}

/** Takes a held Application back, and follows Argo CD until it has a result. */
export async function rollBack(
  onCall: OnCall,
  known: Application,
  { plan, by }: Pick<Rollback, 'plan' | 'by'>,
  { until, pause }: Patience,
): Promise<RollbackEnd> {
  const { cluster, clock } = onCall;
  const { namespace, name, uid } = known.metadata;
  const id = new Date(clock.now()).toISOString();
  const rollback: Rollback = { plan, id, by: by + ROLLBACK_SUFFIX, info: turnedDown(known, plan.from), done: {} };

  async function takeStep(): Promise<Exclude<RollbackStep, { kind: 'write' }>> {
    const app = asApplication(await cluster.getApplication(namespace, name));
    if (app?.metadata.uid !== uid) return { kind: 'failed', cause: 'the Application was deleted or replaced' };
    const step = nextRollbackStep(app, rollback);
    if (step.kind !== 'write') return step;
    const result = await cluster.patchApplication(namespace, name, app.metadata.resourceVersion ?? '', step.patch);
    if (result === 'written') rollback.done = { ...rollback.done, ...step.done };
    return { kind: 'wait', reason: '' };
  }

  for (let reason = 'Argo CD'; ; await pause(reason)) {
    const step = await takeStep().catch((error: unknown): Exclude<RollbackStep, { kind: 'write' }> => {
      const mayPass = error instanceof UnavailableError && !(error instanceof ForbiddenError);
      if (mayPass) return { kind: 'wait', reason: `the cluster: ${error.message}` };
      if (error instanceof ForbiddenError || error instanceof RejectedError)
        return { kind: 'failed', cause: messageOf(error) };
      throw error;
    });
    if (step.kind === 'succeeded' && plan.drift && !plan.drift.doubt) {
      await announce(onCall, { event: 'overwrote drift', app: appName(known), uid, commit: plan.to[0], ...plan.drift });
    }
    if (step.kind === 'succeeded' && plan.kept) {
      await announce(onCall, { event: 'kept drift', app: appName(known), uid, commit: plan.to[0], ...plan.kept });
    }
    if (step.kind !== 'wait') return step;
    reason = step.reason || reason;
    if (clock.now() >= until) return { kind: 'failed', cause: `it is still waiting for ${reason}` };
  }
}

const wait = (reason: string): RollbackStep => ({ kind: 'wait', reason });
const failed = (cause: string): RollbackStep => ({ kind: 'failed', cause: clipped(cause) });

/** The notes that keep pathgate from deploying the bad revisions again, also those that are just being synced. */
function turnedDown(app: Application, planned: string[]): Operation['info'] {
  const active = activeOperation(app)?.operation;
  const deployed = deployedOn(app);
  const known =
    active && deploys(active) ? revisionsIn(active.sync) : (deployed?.rolledBack?.from ?? deployed?.revisions);
  const from = known?.[0] ? known : planned;
  // An edit that has not been deployed yet is turned down too, since its sync would bring the bad commit back.
  const rolledBackSources = sourcesDigest(syncedSources(app));
  return infoWith({ rolledBackFrom: asNote(from), rolledBackSources });
}

function nextRollbackStep(app: Application, rollback: Rollback): RollbackStep {
  const { plan, id, done } = rollback;
  const [active, last] = [activeOperation(app), finishedOperation(app)];
  if (active) return infoOf(active.operation, 'rollback') === id ? awaitSync(app, active) : makeWay(active);
  const restore = restorePatch(app);
  if (restore) return { kind: 'write', patch: restore };
  if (!done.synced && infoOf(last?.operation, 'rollback') !== id) return syncStep(app, rollback);
  if (infoOf(last?.operation, 'rollback') !== id) return failed('another operation has taken its place');
  if (last?.phase !== 'Succeeded') return failed(`the sync failed: ${messageIn(app, last)}`);

  // A rollback can succeed and change nothing, which only a fresh comparison shows.
  if (!done.refreshed) return { kind: 'write', patch: HARD_REFRESH, done: { refreshed: true } };
  if (refreshIsPending(app)) return wait('Argo CD to compare the result');
  const compared = comparedRevisions(app).join();
  const wasRunning =
    compared !== plan.to.join() &&
    (compared === plan.syncedAt?.join() || (plan.mustChange && compared === plan.from.join()));
  const results = (last.syncResult?.resources ?? []).filter(
    ({ hookType, status }) => !hookType && status !== 'PruneSkipped',
  );
  const changedNothing = results.length > 0 && results.every(({ message }) => message?.endsWith(' unchanged'));
  const stillRuns = (wasRunning && app.status?.sync?.status === 'Synced') || (plan.mustChange && changedNothing);
  return stillRuns ? nothingChanged(plan) : succeeded(app);
}

/** An automated sync of the bad version may wait for its health for ever. A person's is theirs to end. */
function makeWay(active: ActiveOperation): RollbackStep {
  const mayEnd = byAutomation(active.operation.initiatedBy) && active.state?.phase === 'Running';
  if (mayEnd) return { kind: 'write', patch: { status: { operationState: { phase: 'Terminating' } } } };
  return wait(`an operation by ${active.operation.initiatedBy?.username ?? 'auto-sync'} to finish`);
}

function awaitSync(app: Application, active: ActiveOperation): RollbackStep {
  const message = messageIn(app, active.state);
  if (waitsToRetry(active)) return failed(`the sync failed, and Argo CD goes on trying it: ${message}`);
  return wait(active.state ? `the sync to finish${message ? `: ${message}` : ''}` : 'Argo CD to start the sync');
}

function syncStep(app: Application, { plan: { to, entry, rules = [] }, id, by, info = [] }: Rollback): RollbackStep {
  const old = sourcesIn(entry);
  // The history entry's own form counts, since the spec may have gone from one source to a list.
  const recorded = entry?.sources?.length ? { revisions: to, sources: old } : { revision: to[0], source: old[0] };
  const { source, ...rest } = old.length > 0 ? recorded : asRecorded(app, to, syncedSources(app));
  const { syncOptions, automated } = app.spec.syncPolicy ?? {};
  const prune = automated?.prune === true && entry !== undefined;
  const operation = {
    sync: { ...rest, ...(source && !holdsNull(source) && { source }), prune, ...(syncOptions && { syncOptions }) },
    initiatedBy: { username: by },
    info: [{ name: OPERATION_INFO.rollback, value: id }, ...info],
  };
  // Where the annotation shows no change since the compared commit, Argo CD would sync that commit's manifests instead.
  const forget = hasPathsAnnotation(app) && { sync: { revision: null, revisions: null } };
  return {
    kind: 'write',
    patch: { ...keeping(app, operation, rules), status: { operationState: null, ...forget } },
    done: { synced: true },
  };
}

function succeeded(app: Application): RollbackStep {
  const left = (finishedOperation(app)?.syncResult?.resources ?? []).filter(({ status }) => status === 'PruneSkipped');
  const names = firstFew(
    left.map(({ kind, name }) => `${kind}/${name}`),
    NAMES_SHOWN,
  );
  return {
    kind: 'succeeded',
    warnings: names ? [`The old version lacks ${names}, which was not pruned.`] : [],
  };
}

function nothingChanged({ to }: RollbackPlan): RollbackStep {
  return failed(
    `nothing changed in the cluster: for ${revisionsText(to)}, Argo CD has the manifests that were running. Name an older commit with --to`,
  );
}
