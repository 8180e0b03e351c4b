import { InputError } from '../../lib/common/errors.js';
import { configOf } from '../../lib/gate/config.js';
import { hold, unhold } from '../../lib/gate/hold/on-call.js';
import { rollBack } from '../../lib/gate/hold/rollback.js';
import { planRollback } from '../../lib/gate/hold/rollback-plan.js';
import { promoteRollout, resumeRollout } from '../../lib/gate/rollout/steer.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { imageOf, type ModelApp, PATHS, REFRESH, revisionsIn } from './argo.js';
import type { Checker } from './promises.js';
import type { Random } from './random.js';
import type { World } from './world.js';

// What people, owners and workloads do to Applications. Each tells the checker, which knows nothing else of them.

export type People = ReturnType<typeof createPeople>;

const ADMIN = { username: 'admin' };

export function createPeople(world: World, random: Random, checker: Checker) {
  const { git, apps } = world;
  const { stages } = checker;
  const note = (what: string) => world.trace.push(`${what} at ${world.clock.now()}`);
  /** In an incident, people go to the canary first. */
  const gatedApp = (): ModelApp =>
    stages && random.chance(0.5) ? stages.canary : random.pick(apps.filter(({ mode }) => mode !== 'refresh'));
  const letArgoWork = (app: ModelApp, steps: number) => {
    for (let left = steps; left > 0 && app.step(false); left--);
  };
  const annotate = (app: ModelApp, annotations: object) => {
    note(`annotations of ${app.name} ${JSON.stringify(annotations)}`);
    app.patch({ metadata: { annotations } });
  };

  async function setImage(app: ModelApp, value: string | undefined): Promise<void> {
    if (imageOf(app.sources()[0]) === value) return;
    people.meddled = true;
    checker.touched(app);
    await checker.edited(app);
    note(`image of ${app.name} = ${value}`);
    const helm = value ? { parameters: [{ name: 'image', value }] } : null;
    const options = app.auto ? { kustomize: value ? { images: [value] } : null } : { helm };
    app.editSources((index) => (index === 0 ? options : {}));
  }

  const people = {
    /** Something has happened that may rightly halt a rollout of sound commits. */
    meddled: false,

    drift(app = random.pick(apps), present = true): void {
      note(`drift on ${app.name}${present ? '' : ' is undone'}`);
      app.drift(present);
      // Nobody can wait for drift that Argo CD has not noticed.
      if (app.holdsOnDrift) app.compare();
      checker.drifted(app);
    },
    undoDrift: () => people.drift(random.pick(apps), false),
    /** False if the command refuses. */
    async hold(app = gatedApp(), seconds = random.pick([undefined, undefined, 3, 90])): Promise<boolean> {
      if (holdWouldFail(app.object, configOf(app.object, REFRESH_SETTINGS))) return false;
      note(`hold of ${app.name} for ${seconds}`);
      const since = world.clock.now();
      const until = seconds ? since + seconds * 1000 : undefined;
      await hold(world.onCall, [app.object], { since, until });
      checker.holds.held(app, until);
      if (seconds) checker.touched(app);
      return true;
    },
    async unhold(app = gatedApp()): Promise<void> {
      note(`unhold of ${app.name}`);
      await unhold(world.onCall, [app.object], {});
      checker.holds.unheld(app);
      // What is decided from here on is later than the consent.
      world.pass(1);
      checker.touched(app);
    },
    /** `pathgate rollback`, while pathgate itself goes on working. */
    async runRollback(): Promise<void> {
      const app = gatedApp();
      const commit = random.chance(0.3)
        ? revisionsIn(random.pick(app.object.status.history))[0].slice(0, 7)
        : undefined;
      const plan = await (async () => planRollback(app.object, configOf(app.object, REFRESH_SETTINGS), commit))().catch(
        refused,
      );
      if (!plan || !(await people.hold(app, 0))) return;
      people.meddled = true;
      world.pass(1000);
      await checker.rolledBack(app, plan.to);
      note(`pathgate rollback ${app.name} to ${plan.to.map((revision) => revision.slice(0, 7))}`);
      async function pause(): Promise<void> {
        letArgoWork(app, 1 + random.below(3));
        if (random.chance(0.3)) await world.alone(world.work);
        world.pass(200);
      }
      const end = await rollBack(
        world.onCall,
        app.object,
        { plan, by: 'admin' },
        { until: world.clock.now() + 30_000, pause },
      );
      note(`the rollback has ended: ${JSON.stringify(end)}`);
      if (end.kind === 'succeeded') checker.rollbackSucceeded(app, plan.to);
      else checker.synced(app);
      world.pass(1000);
    },
    async rollBack(): Promise<void> {
      const app = gatedApp();
      const revisions = revisionsIn(random.pick(app.object.status.history));
      const idle = !app.object.operation && (app.mode === 'sync' || app.pins());
      if (!idle || [app.deployed(), app.pins()].some((present) => present?.join() === revisions.join())) return;
      people.meddled = true;
      world.pass(1000);
      await checker.rolledBack(app, revisions);
      note(`rollback of ${app.name} to ${revisions.map((revision) => revision.slice(0, 7))}`);
      if (app.mode === 'pin')
        app.editSources((index) => ({ targetRevision: revisions[index] }), { annotations: { [REFRESH]: 'hard' } });
      else
        app.startOperation({
          sync: { ...app.asRevisions(revisions), ...app.asSources(app.sources()) },
          initiatedBy: ADMIN,
        });
      // What the person does is done before the next push, or nobody could say which came last.
      letArgoWork(app, 12);
      world.pass(1000);
    },
    async manualSync(): Promise<void> {
      const app = gatedApp();
      const part = random.pick([{}, { dryRun: true }, { resources: [{ kind: 'Service', name: 'web' }] }]);
      const whole = Object.keys(part).length === 0;
      const replaced = app.object.status.operationState;
      const revisions = app.pins() ?? app.folders.map(() => git.head());
      if (!app.startOperation({ sync: { ...app.asRevisions(revisions), ...part }, initiatedBy: ADMIN })) return;
      people.meddled = true;
      // A failed sync leaves no other trace, so pathgate may now take it for one that vanished.
      if (replaced?.phase === 'Failed') app.started.pop();
      note(`manual sync of ${app.name} ${JSON.stringify(part)}`);
      checker.touched(app);
      if (whole) checker.synced(app);
      else await checker.ranInPart(app);
      if (whole && app.mode === 'sync') await checker.tookHead(app);
    },
    async editSpec(app = gatedApp(), image = random.pick(['cure', 'other'])): Promise<void> {
      await setImage(app, image);
      letArgoWork(app, random.below(12));
    },
    /** Neither changes which files are watched, so neither may cause a write. */
    editAnnotation(app = gatedApp()): void {
      const paths = `${app.usesBase ? '.;/base' : '.'};/unused/${random.below(100)}`;
      annotate(app, random.pick([{ [PATHS]: paths }, { 'pathgate/ignore': `*.${random.below(100)}` }]));
    },
    mistypeMode(app = gatedApp()): void {
      people.meddled = true;
      annotate(app, { 'pathgate/mode': app.mode.toUpperCase() });
    },
    /** As an ApplicationSet or a parent does. */
    async undoEdits(app = gatedApp()): Promise<void> {
      people.correctMode(app);
      await setImage(app, undefined);
    },
    correctMode(app: ModelApp): void {
      if (app.object.metadata.annotations['pathgate/mode'] === app.mode) return;
      annotate(app, { 'pathgate/mode': app.mode });
      checker.forgotten(app);
    },
    async undoPin(): Promise<void> {
      const app = gatedApp();
      if (!app.pins()) return;
      people.meddled = true;
      note(`the pin of ${app.name} is undone`);
      app.editSources(() => ({ targetRevision: app.ref }));
      checker.touched(app);
      checker.unpinned(app);
      await checker.tookHead(app);
    },
    /** The canary's frail content gives way, and Argo CD shows it. False if it has none. */
    relapse(): boolean {
      const { canary } = stages;
      const { manifests, health } = canary.live;
      if (!manifests.includes('frail') || manifests.includes('+cure') || health !== 'Healthy') return false;
      people.meddled = true;
      // Argo CD's times have whole seconds.
      world.pass(1000);
      note('the canary goes Degraded');
      canary.degrade();
      for (let steps = 0; steps < 4; steps++) canary.step(true);
      stages.degraded();
      return true;
    },
    async resume(): Promise<void> {
      note('rollout resume');
      if ((await resumeRollout(world.store, 'fleet', world.clock.now()).catch(refused))?.length) stages.judgedAfresh();
    },
    /** False if there was nothing to promote. */
    async promote(): Promise<boolean> {
      const promoted = await promoteRollout(world.store, 'fleet', world.clock.now()).catch(refused);
      note(`rollout promote ${JSON.stringify(promoted)}`);
      for (const app of apps.filter(({ name }) => promoted?.apps.includes(`argocd/${name}`)))
        await checker.promoted(app);
      if (promoted?.apps.length === 0) stages.waive();
      return promoted !== undefined;
    },
  };
  return people;
}

function refused(error: unknown): undefined {
  if (!(error instanceof InputError)) throw error;
}
