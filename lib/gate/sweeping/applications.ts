// The sweep's way through the Applications, a page at a time. Each gets a cache, and is reconciled if that would change
// anything. So no work exists only in a queue.

import pMap from 'p-map';
import { parseApplication, syncedSources } from '../../argocd/application.js';
import { syncMarker } from '../../argocd/deployed.js';
import { restorePatch } from '../../argocd/ignore-rules.js';
import { isManagedHere, likelyArgocdNamespace } from '../../argocd/namespace.js';
import { revisionsIn } from '../../argocd/sources.js';
import { messageOf, OutOfTimeError, type Problem, UnavailableError } from '../../common/errors.js';
import type { Stored } from '../../common/ports.js';
import { clipped } from '../../common/text.js';
import { isSameValue, metadataOf, textOf } from '../../common/values.js';
import { asCached } from '../compare.js';
import { configOf, followed, isFollowed, malformedProblem } from '../config.js';
import { isOutOfTime, type SweepContext } from '../context.js';
import { type ClusterControls, controlsOf } from '../controls.js';
import { decide } from '../decide.js';
import type { Facts, Verdict } from '../deciding/facts.js';
import { outcomeOf } from '../deciding/outcome.js';
import { repositoryKey } from '../guard/settings.js';
import type { Chain, Message } from '../messages.js';
import { type FormerRecord, isMigrated } from '../migrate/table.js';
import { unserved } from '../reporting/events.js';
import { addToCensus, whyPassedOver } from '../status/census.js';
import { oldDriftFix } from '../status/notices.js';
import { problemsIn, problemsOn, stopping } from '../status/problems.js';
import { type AppCache, openDecision, reconcileMessage, waitingCommits } from '../table/cache.js';
import type { CursorOf } from '../table/cursor.js';
import { cacheReader, formerRecords, type IndexUpdates, keepCache, type ReadCaches } from './caches.js';
import { type Checkpoint, markOf } from './checkpoint.js';
import {
  type AppProblem,
  addGauges,
  addOldDrift,
  addProblem,
  addWaiting,
  type Gauges,
  hasOldDrift,
  hasProblem,
  OLD_DRIFT_MS,
  type SweepReport,
} from './report.js';

const AT_ONCE = 16;

/** What one invocation of the sweep works with. */
export interface SweepRun {
  context: SweepContext;
  chain: Chain;
  /** What the sweep has found so far. */
  checkpoint: Checkpoint;
  /** The checkpoint's lists of the same names, as sets while they grow. */
  marks: Set<string>;
  repositories: Set<string>;
  /** The rollouts with a member that waits for its stage, or that their progress does not list yet. */
  awaitedRollouts: Set<string>;
  controls: ClusterControls;
  cursorOf: CursorOf;
  indexes: IndexUpdates;
  last?: SweepReport;
  /** Notes an error, so that the sweep can go on with all else and fail at its end. */
  tolerate(error: unknown): undefined;
}

/** False if it stopped before the end: at the deadline, or at a page that failed. */
export async function sweepApplications(run: SweepRun, cachesHeld: number): Promise<boolean> {
  const { context, checkpoint, tolerate } = run;
  const { cluster, settings, store } = context;
  const takeIn = pageTaker(run, await cacheReader(store, cachesHeld));
  // It never stops before it has made progress, so that the sweep ends however little time each invocation has.
  let hasProgressed = false;
  const mustStop = (): boolean => hasProgressed && isOutOfTime(context);

  for (let [namespace] = checkpoint.namespaces; namespace !== undefined; [namespace] = checkpoint.namespaces) {
    if (mustStop()) return false;
    const from = checkpoint.next;
    try {
      for await (const page of cluster.listApplications(namespace, settings.selector, from)) {
        if (await takeIn(page)) hasProgressed = true;
        checkpoint.next = page.next;
        if (page.next !== undefined && mustStop()) return false;
      }
    } catch (error) {
      if (error instanceof OutOfTimeError) return false;
      // Of hundreds of pages one may well fail. That must not keep the later names from ever being read.
      if (error instanceof UnavailableError && checkpoint.next !== from) return tolerate(error) ?? false;
      checkpoint.unlisted.push({ namespace, cause: clipped(messageOf(error)) });
      // With no namespace at all, it is the cluster that is away or closed to us.
      if (checkpoint.unlisted.length === settings.namespaces.length) markFailed(run, error);
    }
    checkpoint.namespaces.shift();
    checkpoint.next = undefined;
    hasProgressed = true;
  }
  return true;
}

/** For an error that no later invocation of this sweep makes up for, so that the sweep cannot count as whole. */
export function markFailed({ checkpoint, tolerate }: SweepRun, error: unknown): undefined {
  checkpoint.failure = clipped(messageOf(error));
  return tolerate(error);
}

/** The function says whether the page had an Application that this sweep had not met. */
function pageTaker(run: SweepRun, readCaches: ReadCaches): (page: unknown[]) => Promise<boolean> {
  const { context, chain, checkpoint, marks, controls, cursorOf } = run;
  const { settings, store, clock, report } = context;
  const controlsFor = controlsOf(controls, settings, clock.now());
  const members = new Set(
    controls.progress.flatMap(({ rollout, members: own }) => own.map(({ uid }) => `${rollout} ${uid}`)),
  );
  const isFirstSweep = controls.guard?.spec.lastSweep === undefined;
  const controllers = new Set([settings.argocdNamespace]);
  let probesHydrator = false;
  const count = (gauges: Gauges): void => void Object.assign(checkpoint.gauges, addGauges(checkpoint.gauges, gauges));

  /** One that is not followed gets a mark of another kind, so that it too is counted once if the list starts over. */
  function enterInCensus(uid: string, app: string, fate: Problem | boolean): void {
    const { census } = checkpoint.findings;
    const isNew = fate === true || marks.size < marks.add(markOf(checkpoint, `unfollowed ${uid}`)).size;
    if (census && isNew) addToCensus(census, app, fate);
  }

  /** Logs each of `own` that the last sweep did not report. Plan and reconcile have logged the `cached` ones. */
  async function noteProblems(app: string, own: AppProblem[], cached: AppProblem[] = []): Promise<void> {
    const copies = cached.map((problem) => ({ ...problem, isCopy: true }));
    for (const problem of [...own, ...copies]) addProblem(checkpoint.findings, app, problem);
    count({ ApplicationsUnserved: Number(own.length > 0 || cached.some(({ effect }) => effect === 'stops')) });
    for (const problem of own) if (!hasProblem(run.last?.findings, app, problem)) await report(unserved(app, problem));
  }

  async function noteOldDrift({ app, uid, driftedAt }: AppCache): Promise<void> {
    const { findings, startedAt } = checkpoint;
    if (driftedAt === undefined || startedAt < driftedAt + OLD_DRIFT_MS) return;
    addOldDrift(findings, app, driftedAt, startedAt);
    if (hasOldDrift(run.last?.findings, driftedAt)) return;
    await report({ event: 'old drift', app, uid, since: new Date(driftedAt).toISOString(), fix: oldDriftFix(app) });
  }

  async function takeIn(raw: unknown, known: Stored<AppCache>, former?: FormerRecord): Promise<Message | undefined> {
    const parsed = parseApplication(raw);
    if ('malformed' in parsed) {
      count({ Applications: 1 });
      enterInCensus(known.id, parsed.malformed.app, false);
      return void (await noteProblems(parsed.malformed.app, [stopping(malformedProblem(parsed.malformed))]));
    }
    const app = parsed.application;
    const config = configOf(app, settings);
    if (!isFollowed(config)) {
      // It was turned off during a sync that kept its edits, and no reconcile will come to undo that sync's rules.
      const { namespace, name, resourceVersion = '' } = app.metadata;
      const patch = settings.dryRun ? undefined : restorePatch(app);
      if (patch) await context.cluster.patchApplication(namespace, name, resourceVersion, patch);
      enterInCensus(known.id, config.app, whyPassedOver(app, settings, config) ?? false);
      count({ Applications: Number(config.problem !== undefined) });
      return void (await noteProblems(config.app, problemsOn(app, config, controls)));
    }

    const cache = await keepCache(context, { app, config }, known, { former, isFirstSweep });
    marks.add(markOf(checkpoint, known.id));
    enterInCensus(known.id, config.app, true);
    if (config.mode === 'guard') {
      const served = syncedSources(app).filter((_, at) => config.sources[at]);
      for (const { repoURL } of served) run.repositories.add(repositoryKey(repoURL));
      // An earlier policy left hydrators alone, so the proof takes one if there is one.
      if (served[0] && (app.spec.sourceHydrator || !probesHydrator)) {
        checkpoint.probe = config.app;
        probesHydrator = app.spec.sourceHydrator !== undefined;
      }
    }
    if (!cache) return void count({ Applications: 1, ApplicationsUnserved: 1 });
    run.indexes.add(cache);
    const found = app.status?.controllerNamespace;
    if (found && controllers.size < controllers.add(found).size && !(await isManagedHere(context, app))) {
      const fix = `set argocdNamespace, or --argocd-namespace, to ${likelyArgocdNamespace(app)}`;
      await report({ event: 'other namespace', found, expected: settings.argocdNamespace, fix });
    }

    const now = clock.now();
    const facts = {
      app,
      cache,
      onDrift: config.onDrift,
      now,
      ...controlsFor(app, config.mode),
      ...asCached(cache, cursorOf),
    };
    const verdict = decide(facts);
    const { stage, heads } = facts;
    await noteProblems(cache.app, problemsOn(app, config, controls, cache), problemsIn(cache, cursorOf));
    if (verdict.state !== 'up to date') await noteOldDrift(cache);
    count(gaugesOf(facts, verdict));
    if (stage && !stage.fault && (verdict.blocker === 'stage' || !members.has(`${stage.rollout} ${cache.uid}`)))
      run.awaitedRollouts.add(stage.rollout);
    if (heads && (openDecision(cache) ?? (verdict.owes && cache.standing))) {
      const commits = waitingCommits(cache).slice(-4);
      addWaiting(checkpoint.findings, {
        app: cache.app,
        marker: syncMarker(app),
        heads,
        commits,
        standing: cache.standing,
      });
    }
    const isBackingOff = now < (cache.slow?.retryAt ?? 0);
    return !isBackingOff && needsReconcile(facts, verdict)
      ? { ...reconcileMessage(cache, chain), swept: true }
      : undefined;
  }

  return async (page) => {
    const byUid = new Map(page.map((raw) => [textOf(metadataOf(raw).uid) ?? '', raw]));
    // A list that has expired starts over, so an Application can come twice.
    const uids = [...byUid.keys()].filter((uid) => uid && !marks.has(markOf(checkpoint, uid)));
    const caches = await readCaches(uids);
    const former = await formerRecords(
      store,
      caches.filter(
        ({ id, version }) => version === 0 && !isMigrated(controls.guard) && followed(byUid.get(id), settings),
      ),
    );
    const takeOne = (known: Stored<AppCache>): Promise<Message | undefined> =>
      takeIn(byUid.get(known.id), known, former.get(known.id)).catch((error: unknown) => markFailed(run, error));
    const messages = await pMap(caches, takeOne, { concurrency: AT_ONCE });
    await context.outbox.send(messages.filter((message) => message !== undefined)).catch(run.tolerate);
    return uids.some((uid) => marks.has(markOf(checkpoint, uid)));
  };
}

/** Whether a reconcile would write anything, to the cluster or to the table. */
function needsReconcile(facts: Facts, verdict: Verdict): boolean {
  const { app, cache, heads } = facts;
  if (verdict.write ?? verdict.requeue ?? verdict.asksApi) return true;
  const after = outcomeOf(facts, verdict, '').cache;
  const { revisions, failure, rolledBack } = after.remembered ?? {};
  const isInHistory = !failure && !rolledBack && isSameValue(revisions, revisionsIn(app.status?.history?.at(-1)));
  const ignored = {
    // Its files are still to be read, and reconcile would do that outside the first pass's share.
    ...(!heads && { standing: cache.standing }),
    // Argo CD's history has all that there is to remember, and no dry run can erase that.
    ...(!cache.remembered && isInHistory && { remembered: undefined }),
  };
  return !isSameValue({ ...after, ...ignored }, cache);
}

/** Waits that someone has asked for, which raise no alarm. */
const INTENDED: (string | undefined)[] = ['hold', 'stage', 'dry-run', 'merge'];

function gaugesOf({ cache, hold, now }: Facts, { blocker }: Verdict): Gauges {
  const open = openDecision(cache);
  // A change that has waited for its stage or a hold is late only from its first write on.
  const wasIntended = INTENDED.includes(blocker) || INTENDED.includes(cache.standing?.blocker);
  const since = open && !wasIntended ? (open.writes[0]?.at ?? open.createdAt) : now;
  return {
    Applications: 1,
    ApplicationsWaiting: Number(open !== undefined),
    OldestWaitSeconds: Math.round((now - since) / 1000),
    ApplicationsHeld: Number(hold !== undefined),
    // A hold with an end cannot be forgotten, so it raises no alarm.
    OldestHoldSeconds: hold && !hold.until ? Math.round((now - hold.since) / 1000) : 0,
  };
}
