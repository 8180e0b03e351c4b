import { phaseOf } from '../../lib/gate/rollout/stages.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { imageOf, type ModelApp, revisionsIn, sourcesIn, withoutImage } from './argo.js';
import { watchHolds } from './holds.js';
import { MAX_PARALLEL, watchCanary } from './stages.js';
import type { World } from './world.js';

// The promises, checked from what people did and what the cluster shows. A round ends when everything has settled.

export type Checker = ReturnType<typeof createChecker>;

export class BrokenPromise extends Error {}

interface Rollback {
  manifests: string;
  /** By source, the watched files that the branch had, and those that pathgate had decided on, at that time. */
  overruled: string[][];
  /** Pathgate had seen every change, so the rollback is later than all of them. */
  mustStand: boolean;
  older: string[];
  /** It succeeded under a hold that is still in force, and nobody has touched the Application since. */
  isHeld?: boolean;
}

interface Story {
  /** Something happened in this round that pathgate may answer with a write. */
  provoked: boolean;
  /** Something happened in this round that may revert drift. */
  disturbed: boolean;
  drifted: boolean;
  mayHaveOverruled?: boolean;
  edited?: boolean;
  /** In this round, pathgate had to start again from what the Application shows. */
  isForgotten?: boolean;
  /** The same in any round. */
  wasForgotten?: boolean;
  /** Pathgate may have missed an edit. A person's sync at the wrong moment then decides whether that is deployed. */
  missedEdit?: boolean;
  /** Pathgate started again while a failed sync was half applied, and has started no sync since. */
  lostFailure?: boolean;
  /** The target for which pathgate last asked for a refresh. */
  refreshedFor?: string;
  /** Argo CD served that refresh while the branch was away from the change, and the sync had old manifests. */
  refreshedInVain?: boolean;
  /** What a person promoted it on while it was held, which it gets when it is let go. */
  promoted?: string[];
  rollback?: Rollback;
  /** What pathgate had decided on when someone else took the head. If the branch comes back to it, the two cancel out. */
  bypassed: (string | undefined)[];
  /** By source, how far along the branch's timeline pathgate has taken it. */
  reached: number[];
}

/** Pathgate reads 40 commits after a force-push, some of which the two histories may share. */
const TOO_FAR = 35;

const refsOf = (spec): string[] => sourcesIn(spec).map(({ targetRevision }) => targetRevision);
const isSound = (manifests: string): boolean => !/bad|broken/.test(manifests);

const isHalfApplied = (app: ModelApp): boolean => app.live.manifests.startsWith('half');

function lastRanInPart({ object }: ModelApp): boolean {
  const { sync } = object.status.operationState?.operation ?? {};
  return Boolean(sync?.dryRun || sync?.resources);
}

export function createChecker(world: World) {
  const { git } = world;
  const stories = new Map<ModelApp, Story>(
    world.apps.map((app) => [app, { provoked: true, disturbed: false, drifted: false, bypassed: [], reached: [0, 0] }]),
  );
  const story = (app: ModelApp): Story => stories.get(app);
  const members = world.apps.filter(({ labels }) => labels);
  const stages = members[0] && watchCanary(world, members[0]);
  const holds = watchHolds(world);
  const broken: string[] = [];
  const promise = (name: string, kept: unknown, detail: string): void =>
    void (kept || broken.push(`${name}: ${detail}`));
  let writes = 0;
  let checkedWrites = 0;

  // Until then, it watches too much.
  world.onUnread = (app, { staging }) => {
    disturb(app);
    if (app === stages?.canary && staging && phaseOf(staging) === 'waiting') stages.judgedAfresh();
  };
  world.onWrite = (app, before, patch) => {
    writes++;
    world.trace.push(`  WRITE ${app.name} ${JSON.stringify(patch)}`);
    const hadCause = story(app).provoked || leavesOrphans(app, before, patch);
    promise('P1', hadCause, `${app.name} was written although its watched files had not changed`);

    const starts = startsSync(app, before, patch);
    if (starts) story(app).lostFailure = false;
    if (app.mode === 'sync') noteRefresh(app, patch);
    promise(
      'P6',
      !holds.isHeld(app) || !(starts || patch.operation || patch.status?.operationState?.phase === 'Terminating'),
      `${app.name} was deployed to while it was held`,
    );
    // A sync that is retried, and an Application with no pin, overwrite drift whatever pathgate does.
    const isInOurHands =
      !before.operation && (app.mode === 'sync' || (patch.spec && refsOf(before.spec)[0] !== app.ref));
    promise(
      'on-drift',
      !(starts && isInOurHands && holds.mustWaitForDrift(app)),
      `drift on ${app.name} was not waited for`,
    );

    if (before.operation) {
      const [was, is] = [before.status.operationState, app.object.status.operationState];
      const mayEnd = before.operation.initiatedBy.automated && was?.phase === 'Running' && was.finishedAt;
      const untouched = JSON.stringify(before.operation) === JSON.stringify(app.object.operation);
      promise(
        'P5',
        untouched && (was?.phase === is?.phase || mayEnd),
        `an operation on ${app.name} was overwritten or ended`,
      );
    }
    const was = patch.operation ? revisionsIn(before.status.history.at(-1)) : refsOf(before.spec);
    const is = patch.operation?.sync.dryRun
      ? []
      : patch.operation
        ? revisionsIn(patch.operation.sync)
        : patch.spec
          ? refsOf(patch.spec)
          : [];
    for (const [index, revision] of is.entries()) {
      if (revision !== was[index]) checkMove(app, index, revision, was[index]);
    }
  };

  function noteRefresh(app: ModelApp, { operation }): void {
    if (!operation) return void recordOf(app).then((record) => (story(app).refreshedFor = record?.target.id));
    const isFor = operation.info.some(({ value }) => value === story(app).refreshedFor);
    const wasAway = app.hardRefreshed && app.watched(app.hardRefreshed) !== app.watched(revisionsIn(operation.sync));
    if (operation.sync.dryRun) return;
    story(app).refreshedInVain = isFor && wasAway && app.comparedStale();
    // A canary is judged as it stands.
    if (story(app).refreshedInVain && app === stages?.canary) stages.promote(revisionsIn(operation.sync));
  }

  /** An operation, or a write after which auto-sync no longer counts the spec as synced. */
  function startsSync(app: ModelApp, before, patch): boolean {
    if (patch.operation) return !patch.operation.sync.dryRun;
    const syncResult = app.object.status.operationState?.syncResult;
    const isRecorded = syncResult && refsOf(syncResult).join() === refsOf(app.object.spec).join();
    const claimsMore =
      patch.spec &&
      isRecorded &&
      app.rendered(app.pins()) !==
        app.rendered(revisionsIn(before.status.operationState?.syncResult ?? before.status.history.at(-1)));
    return app.mode === 'pin' && Boolean(claimsMore || ((patch.spec || patch.status) && !isRecorded));
  }

  /** P1's one exception: each pin that moves was orphaned or may have been, and its new commit has the same watched files. */
  function leavesOrphans(app: ModelApp, before, patch): boolean {
    if (!patch.spec || patch.operation) return false;
    const [was, is] = [refsOf(before.spec), refsOf(patch.spec)];
    const moved = [...is.keys()].filter((index) => is[index] !== was[index]);
    const isSame = (index: number): boolean => app.watchedBy(index, was[index]) === app.watchedBy(index, is[index]);
    const isOrphan = (index: number): boolean => git.wasOrphaned(was[index]) || git.divergenceAt(is[index]) >= TOO_FAR;
    return moved.length > 0 && moved.every((index) => isOrphan(index) && isSame(index));
  }

  function checkMove(app: ModelApp, index: number, revision: string, from: string): void {
    const heads = git.timeline.map(({ sha }) => sha);
    const { reached } = story(app);
    const isSame = (sha: string): boolean => app.watchedBy(index, sha) === app.watchedBy(index, revision);
    const at = heads.findIndex((sha, position) => position >= reached[index] && isSame(sha));
    promise('P4', at >= 0, `${app.name} was taken back to ${revision}`);
    reached[index] = Math.max(at, reached[index]);

    // Without a pin Argo CD follows the branch itself, and content that it has already is not got again.
    if (app.labels?.stage !== 'production' || from === app.ref || isSame(from)) return;
    const vouched = heads.some(
      (sha) => isSame(sha) && (stages.vouchesFor(sha) || sha === story(app).promoted?.[index]),
    );
    promise('stages', vouched, `${app.name} got ${app.rendered(revision)} before the canary had passed it`);
  }

  const records = async () => valuesOf(await world.store.records.all());
  const recordOf = async (app: ModelApp) => (await world.store.records.get(app.object.metadata.uid)).value;

  /** With the table lost, that is what was last deployed. */
  async function decidedFor(app: ModelApp): Promise<string[]> {
    const record = await recordOf(app);
    return app.deployed().map((deployed, index) => record?.positions[index]?.revision ?? deployed);
  }

  /** A person's sync, or Argo CD by itself, took the head without pathgate. */
  async function tookHead(app: ModelApp): Promise<void> {
    const head = git.head();
    const [record, decided] = await Promise.all([recordOf(app), decidedFor(app)]);
    // Until its first plan, pathgate holds a person's syncs against every commit that is older than they are.
    story(app).mayHaveOverruled = !record || !isPlanned(record);
    story(app).bypassed = decided.map((revision, index) => {
      const watched = app.watchedBy(index, revision);
      return watched === app.watchedBy(index, head) ? undefined : watched;
    });
  }
  for (const app of world.apps.filter(({ mode }) => mode === 'refresh')) app.onRetriedRender = () => void tookHead(app);

  function checkSettled(app: ModelApp, record): void {
    const { rollback, drifted, disturbed, bypassed, mayHaveOverruled } = story(app);
    const wanted = app.wanted(git.head());
    const shown = `${app.name} runs "${app.live.manifests}" and the branch has "${wanted}"`;
    if (app.mode !== 'refresh')
      promise('P2', !drifted || disturbed || app.live.drift, `drift on ${app.name} was reverted`);
    const ids = app.started.flatMap(({ info }) => info?.find(({ name }) => name === 'pathgate/decision')?.value ?? []);
    promise('once', new Set(ids).size === ids.length, `a sync of ${app.name} ran twice`);
    promise(
      'whole',
      !app.started.some(
        ({ initiatedBy, sync }) => initiatedBy.automated && (sync.resources || (sync.dryRun && !sync.syncOptions)),
      ),
      `a sync of ${app.name} inherited a filter`,
    );

    if (app.labels && (mayStayHalted() || members.some(isStopped))) return;
    if (isStopped(app)) {
      const stands = !rollback?.isHeld || app.live.manifests === rollback.manifests;
      promise('P6', stands, `a rollback did not last through its hold: ${shown}`);
      return;
    }
    const retried = app.object.operation?.retry?.limit < 0 && app.rendered(revisionsIn(app.object.operation.sync));
    const stuck = retried && (!isSound(wanted) || (rollback && !isSound(retried)));
    promise('settles', record?.target.end || stuck, `${app.name} still waits for ${record?.target.waitingFor}`);

    const atHead = (_: unknown, index: number): string => app.watchedBy(index, git.head());
    const heads = app.folders.map(atHead);
    if (rollback?.mustStand) {
      promise('P4', app.live.manifests === rollback.manifests, `a rollback was undone: ${shown}`);
    } else if (
      mayHaveOverruled ||
      hidesFailure(app) ||
      looksRolledBack(app) ||
      story(app).refreshedInVain ||
      heads.some((watched, index) => bypassed[index] === watched)
    ) {
      return;
    } else if (app.mode === 'refresh') {
      const compared = app.object.status.sync;
      const seen =
        compared.status === 'Unknown'
          ? wanted.includes('broken')
          : app.watched(revisionsIn(compared)) === app.watched(git.head());
      promise('P3', seen, `Argo CD has not compared the change: ${shown}`);
    } else if (isSound(wanted) && !heads.some((watched, index) => rollback?.overruled[index].includes(watched))) {
      const essence = story(app).missedEdit ? withoutImage : String;
      promise('P3', essence(app.live.manifests) === essence(wanted), `a change was lost: ${shown}`);
      story(app).rollback = undefined;
    } else if (rollback && !app.twoSources) {
      // It raced with a change, and either may have won.
      if (app.live.manifests === wanted) story(app).rollback = undefined;
    }
  }

  /** Nothing tells any more of the failed sync, and the branch is back at what was deployed before it. */
  function hidesFailure(app: ModelApp): boolean {
    const isBack = app.watched(app.deployed()) === app.watched(git.head());
    return app.mode === 'sync' && story(app).lostFailure && isHalfApplied(app) && lastRanInPart(app) && isBack;
  }

  /**
   * A person went back to what was also the head then, or synced a head that a force-push had brought back.
   * The branch has no change with a later date.
   */
  function looksRolledBack(app: ModelApp): boolean {
    const { history } = app.object.status;
    const { initiatedBy, deployStartedAt } = history.at(-1);
    if (app.mode !== 'sync' || !story(app).wasForgotten || initiatedBy.automated) return false;
    const wasHeadTwice = git.timeline.filter(({ sha }) => sha === app.deployed()[0]).length > 1;
    const wentBack = /10+1/.test(history.map((entry) => Number(revisionsIn(entry)[0] === app.deployed()[0])).join(''));
    const isOlder = ({ sha, at }) => at < Date.parse(deployStartedAt) && app.watched(sha) === app.watched(git.head());
    return (wasHeadTwice || wentBack) && git.timeline.some(isOlder);
  }

  /** Those that wait for `unhold`. Only drift, or a failed sync that could hide some, may keep one waiting unheld. */
  const awaitingDrift = new Set<ModelApp>();
  const isStopped = (app: ModelApp): boolean => holds.isHeld(app) || awaitingDrift.has(app);

  async function noteDriftWaits(): Promise<void> {
    awaitingDrift.clear();
    for (const app of world.apps) {
      const { target } = (await recordOf(app)) ?? {};
      if (!target || target.end || target.blocker !== 'drift') continue;
      awaitingDrift.add(app);
      // What a failed sync has applied is as good as drift, once a person's dry run has replaced its record.
      const isHonest =
        app.live.drift ||
        isHalfApplied(app) ||
        target.waitingFor.startsWith('"pathgate unhold"') ||
        app.comparedStale();
      promise(
        'on-drift',
        app.holdsOnDrift && isHonest,
        `${app.name} runs "${app.live.manifests}" with no drift, and waits for ${target.waitingFor}`,
      );
    }
  }

  function mayStayHalted(): boolean {
    return members.some((member) => /bad|broken|sick/.test(member.rendered(git.head())));
  }

  /** Pathgate may write to it, and drift or a rollback may go. */
  function disturb(app: ModelApp): void {
    Object.assign(story(app), { provoked: true, disturbed: true });
    if (story(app).rollback) story(app).rollback.mustStand = false;
  }

  /** With no table and its operation replaced, a rollback that repeats the last deployment looks like any sync. */
  function hideRetreat(app: ModelApp): void {
    const { history } = app.object.status;
    const repeats = history.length > 1 && revisionsIn(history.at(-2)).join() === app.deployed().join();
    if (app.mode === 'sync' && repeats && story(app).rollback) story(app).rollback.mustStand = false;
  }

  /** Its history lacks the last change, or a rollback of its pin. */
  function isBehind(app: ModelApp): boolean {
    return [git.head(), app.pins()].some((at) => at && app.watched(at) !== app.watched(app.deployed()));
  }

  /** Pathgate starts again from what the Application shows. */
  function forgotten(app: ModelApp): void {
    // In mode sync, and after a partial sync, only the table knows that a change rendered nothing new.
    const cannotTell = app.mode === 'sync' || lastRanInPart(app);
    const behind = cannotTell && isBehind(app);
    Object.assign(story(app), { provoked: true, disturbed: story(app).disturbed || behind, missedEdit: true });
    Object.assign(story(app), { isForgotten: true, wasForgotten: true });
    // Its record keeps only pathgate's own failures.
    story(app).lostFailure ||= isHalfApplied(app) && app.failedByHand;
    // An edit that it had missed is now seen.
    const [deployed] = sourcesIn(app.object.status.history.at(-1));
    if (app.mode === 'sync' && imageOf(deployed) !== imageOf(app.sources()[0])) story(app).disturbed = true;
    // A rollback is then held against every commit that is older than it.
    const { overruled = [], older } = story(app).rollback ?? {};
    for (const [index, watched] of overruled.entries()) watched.push(...older.map((sha) => app.watchedBy(index, sha)));
  }

  return {
    stages,
    holds,
    awaitsDrift: async (app: ModelApp) => (await noteDriftWaits()) ?? awaitingDrift.has(app),
    /** `pathgate rollback` has said that the old version is back. */
    rollbackSucceeded(app: ModelApp, revisions: string[]): void {
      const manifests = withoutImage(app.live.manifests);
      promise('rollback', manifests === app.rendered(revisions), `${app.name} runs "${manifests}" after its rollback`);
      Object.assign(story(app).rollback, { manifests: app.live.manifests, isHeld: true });
    },
    /** From here on, a person or the end of a hold may replace a rollback. */
    touched(app: ModelApp): void {
      if (story(app).rollback) story(app).rollback.isHeld = false;
    },
    mayStayHalted,
    forgotten,
    lostTable(): void {
      for (const app of world.apps) {
        forgotten(app);
        story(app).lostFailure = isHalfApplied(app);
        if (lastRanInPart(app)) hideRetreat(app);
      }
    },
    synced: disturb,
    unpinned(app: ModelApp): void {
      disturb(app);
      story(app).missedEdit = true;
    },
    writes: () => writes,
    pushed(before: string, after: string): void {
      for (const app of world.apps.filter((app) => app.watched(before) !== app.watched(after))) {
        disturb(app);
        if (app === stages?.canary) stages.judgedAfresh();
      }
    },
    drifted(app: ModelApp): void {
      story(app).drifted = app.live.drift;
      holds.drifted(app, !story(app).provoked);
    },
    async edited(app: ModelApp): Promise<void> {
      disturb(app);
      // Two edits between sweeps can look like none.
      Object.assign(story(app), { missedEdit: story(app).missedEdit || story(app).edited, edited: true });
      const target = (await recordOf(app))?.target;
      const arrived =
        target?.end &&
        target.staging?.admittedAt &&
        app.watched(await decidedFor(app)) === app.watched(git.head()) &&
        withoutImage(app.live.manifests) === app.rendered(git.head());
      if (app === stages?.canary && arrived) stages.editedAfterArrival();
    },
    tookHead,
    /** A dry run or a partial sync hides as much if it comes before pathgate has started again. */
    async ranInPart(app: ModelApp): Promise<void> {
      const record = await recordOf(app);
      if (!record) hideRetreat(app);
      if (story(app).isForgotten && isBehind(app) && (!record?.target.end || record.refusal))
        story(app).disturbed = true;
    },
    async promoted(app: ModelApp): Promise<void> {
      const { refusal, target, hold } = await recordOf(app);
      // One that is not served has no positions, but still has its change.
      const revisions = refusal ? app.folders.map(() => target.staging.change) : await decidedFor(app);
      if (app === stages.canary) stages.promote(revisions);
      else if (hold) story(app).promoted = revisions;
    },
    async rolledBack(app: ModelApp, revisions: string[]): Promise<void> {
      const overruled = (await decidedFor(app)).map((decided, index) =>
        [git.head(), decided].map((revision) => app.watchedBy(index, revision)),
      );
      const older = git.timeline.map(({ sha }) => sha);
      story(app).rollback = { manifests: app.wanted(revisions), overruled, older, mustStand: !story(app).provoked };
      const record = await recordOf(app);
      if (!record || record.refusal) forgotten(app);
      // A pin that renders nothing new is recorded, whoever wrote it.
      Object.assign(story(app), { disturbed: true, provoked: story(app).provoked || app.mode === 'pin' });
    },
    async checkAlways(): Promise<void> {
      if (stages && checkedWrites !== world.tableWrites) {
        checkedWrites = world.tableWrites;
        const { resumedAt = 0 } = (await world.store.rolloutStates.get('fleet')).value ?? {};
        const moving = (await records()).filter(
          // One that is judged afresh after a resume had its change before.
          ({ target: { staging } }) =>
            staging?.stage === 'production' && phaseOf(staging) === 'moving' && staging.admittedAt > resumedAt,
        );
        promise('maxParallel', moving.length <= MAX_PARALLEL, `${moving.length} Applications move at once`);
      }
      const [first] = [...broken, ...world.faults];
      if (first) throw new BrokenPromise(first);
    },
    async checkRound(): Promise<void> {
      await noteDriftWaits();
      for (const app of world.apps) {
        const record = await recordOf(app);
        checkSettled(app, record);
        // A change that a halted rollout holds, or that fails to render, is still owed in the next round.
        const owed =
          !record?.target.end || record.target.end.outcome === 'failed to render' || Boolean(app.object.operation);
        Object.assign(story(app), {
          provoked: owed,
          disturbed: owed,
          drifted: app.live.drift,
          edited: false,
          isForgotten: false,
        });
      }
      await this.checkAlways();
    },
  };
}
