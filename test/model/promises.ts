import { stateOf, valuesOf } from '../../lib/pipeline/state/state.js';
import type { ModelApp } from './argo.js';
import type { World } from './world.js';

// The promises, checked from what people did and what the cluster shows. A round ends when everything has settled.

export type Checker = ReturnType<typeof createChecker>;

export class BrokenPromise extends Error {}

interface Rollback {
  manifests: string;
  /** The watched files that the branch had, and those that pathgate had decided on, when the person rolled back. */
  overruled: string[];
  /** Pathgate had seen every change, so the rollback is later than all of them. */
  mustStand: boolean;
}

interface Story {
  /** Something happened in this round that pathgate may answer with a write. */
  provoked: boolean;
  /** Something happened in this round that may revert drift. */
  disturbed: boolean;
  drifted: boolean;
  rollback?: Rollback;
  /** What pathgate had decided on when someone else took the head. If the branch comes back to it, the two cancel out. */
  bypassed?: string;
  /** How far along the branch's timeline pathgate has taken it. */
  reached: number;
}

export const MAX_PARALLEL = 1;
const isSound = (manifests: string): boolean => !/bad|broken/.test(manifests);

export function createChecker(world: World) {
  const { git } = world;
  const stories = new Map<ModelApp, Story>(
    world.apps.map((app) => [app, { provoked: true, disturbed: false, drifted: false, reached: 0 }]),
  );
  const story = (app: ModelApp): Story => stories.get(app);
  const staged = (stage: string): ModelApp[] => world.apps.filter(({ labels }) => labels?.stage === stage);
  const broken: string[] = [];
  const promise = (name: string, kept: unknown, detail: string): void =>
    void (kept || broken.push(`${name}: ${detail}`));
  let writes = 0;

  world.onWrite = (app, before, patch) => {
    writes++;
    world.trace.push(`  WRITE ${app.name} ${JSON.stringify(patch)}`);
    promise('P1', story(app).provoked, `${app.name} was written although its watched files had not changed`);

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
    const revision = patch.operation?.sync.revision ?? patch.spec?.source.targetRevision;
    const keepsPin = revision === before.spec.source.targetRevision;
    if (revision && !keepsPin) checkMove(app, revision, before);
  };

  function checkMove(app: ModelApp, revision: string, before): void {
    const heads = git.timeline.map(({ sha }) => sha);
    const isSame = (sha: string): boolean => app.watched(sha) === app.watched(revision);
    const reached = heads.findIndex((sha, index) => index >= story(app).reached && isSame(sha));
    promise('P4', reached >= 0, `${app.name} was taken back to ${revision}`);
    story(app).reached = Math.max(reached, story(app).reached);

    const enrolling = app.mode === 'pin' && before.spec.source.targetRevision === app.ref;
    if (app.labels?.stage !== 'production' || enrolling) return;
    const proved = heads.some(
      (sha) => isSame(sha) && staged('canary').every((canary) => canary.proven.has(canary.rendered(sha))),
    );
    promise('stages', proved, `${app.name} got ${app.rendered(revision)} before the canary had passed it`);
  }

  async function records() {
    return valuesOf(await stateOf(world.table).records.all());
  }

  /** With the table lost, that is what was last deployed. */
  async function decidedFor(app: ModelApp): Promise<string> {
    const { value: record } = await stateOf(world.table).records.get(app.object.metadata.uid);
    return record?.positions[0]?.revision ?? app.object.status.history.at(-1).revision;
  }

  function checkSettled(app: ModelApp, record): void {
    const { rollback, drifted, disturbed, bypassed } = story(app);
    const wanted = app.rendered(git.head());
    const shown = `${app.name} runs "${app.live.manifests}" and the branch has "${wanted}"`;
    if (app.mode !== 'refresh')
      promise('P2', !drifted || disturbed || app.live.drift, `drift on ${app.name} was reverted`);
    const ids = app.started.flatMap(({ info }) => info?.find(({ name }) => name === 'pathgate/decision')?.value ?? []);
    promise('once', new Set(ids).size === ids.length, `a sync of ${app.name} ran twice`);
    promise(
      'whole',
      !app.started.some(({ initiatedBy, sync }) => initiatedBy.automated && (sync.resources || sync.dryRun)),
      `a sync of ${app.name} inherited a filter`,
    );

    const halted = staged('canary')
      .concat(staged('production'))
      .some((member) => /bad|broken|sick/.test(member.rendered(git.head())));
    if (app.labels && halted) return;
    const stuck = app.object.operation?.retry?.limit < 0 && !isSound(wanted);
    promise('settles', record?.target.end || stuck, `${app.name} still waits for ${record?.target.waitingFor}`);

    if (rollback?.mustStand) {
      promise('P4', app.live.manifests === rollback.manifests, `a rollback was undone: ${shown}`);
    } else if (bypassed === app.watched(git.head())) {
      return;
    } else if (app.mode === 'refresh') {
      const compared = app.object.status.sync;
      const seen =
        compared.status === 'Unknown'
          ? wanted.includes('broken')
          : app.watched(compared.revision) === app.watched(git.head());
      promise('P3', seen, `Argo CD has not compared the change: ${shown}`);
    } else if (isSound(wanted) && !rollback?.overruled.includes(app.watched(git.head()))) {
      promise('P3', app.live.manifests === wanted, `a change was lost: ${shown}`);
      story(app).rollback = undefined;
    } else if (rollback) {
      // It raced with a change, and either may have won.
      if (app.live.manifests === wanted) story(app).rollback = undefined;
    }
  }

  return {
    writes: () => writes,
    pushed(before: string, after: string): void {
      for (const app of world.apps.filter((app) => app.watched(before) !== app.watched(after))) {
        Object.assign(story(app), { provoked: true, disturbed: true });
        if (story(app).rollback) story(app).rollback.mustStand = false;
      }
    },
    drifted(app: ModelApp): void {
      story(app).drifted = true;
    },
    /** A person's sync, or Argo CD's poll, took the head without pathgate. */
    async tookHead(app: ModelApp): Promise<void> {
      const decided = await decidedFor(app);
      story(app).bypassed = app.watched(decided) === app.watched(git.head()) ? undefined : app.watched(decided);
    },
    synced(app: ModelApp): void {
      Object.assign(story(app), { provoked: true, disturbed: true });
      if (story(app).rollback) story(app).rollback.mustStand = false;
    },
    async rolledBack(app: ModelApp, revision: string): Promise<void> {
      const decided = await decidedFor(app);
      const quiet = !story(app).provoked;
      const overruled = [git.head(), decided].map(app.watched);
      story(app).rollback = { manifests: app.rendered(revision), overruled, mustStand: quiet };
      // A pin that renders nothing new is recorded, whoever wrote it.
      Object.assign(story(app), { disturbed: true, provoked: story(app).provoked || app.mode === 'pin' });
    },
    lostState(): void {
      for (const app of world.apps) {
        const deployed = app.object.status.history.at(-1).revision;
        // In mode sync, only the table knows that a change rendered nothing new.
        const behind = app.mode === 'sync' && app.watched(deployed) !== app.watched(git.head());
        Object.assign(story(app), { provoked: true, disturbed: story(app).disturbed || behind });
      }
    },
    async checkAlways(): Promise<void> {
      if (staged('production').length > 0) {
        const moving = (await records()).filter(
          ({ target: { staging } }) => staging?.stage === 'production' && !staging.passedAt && !staging.failure,
        );
        promise('maxParallel', moving.length <= MAX_PARALLEL, `${moving.length} Applications move at once`);
      }
      const [first] = [...broken, ...world.faults];
      if (first) throw new BrokenPromise(first);
    },
    async checkRound(): Promise<void> {
      const stored = await records();
      for (const app of world.apps) {
        const record = stored.find(({ uid }) => uid === app.object.metadata.uid);
        checkSettled(app, record);
        // A change that a halted rollout holds, or that fails to render, is still owed in the next round.
        const owed =
          !record?.target.end || record.target.end.outcome === 'failed to render' || Boolean(app.object.operation);
        Object.assign(story(app), { provoked: owed, disturbed: owed, drifted: app.live.drift });
      }
      await this.checkAlways();
    },
  };
}
