// One history: a small fleet, a few rounds of random events, and after each a rest in which everything must come right.

import { resumeRollout, steerRollout } from '../../lib/gate/rollout/steer.js';
import type { AppOptions, ModelApp } from './argo.js';
import { EVENTS, edit, letGo, pause, type Scene } from './events.js';
import { promises, type Tally } from './promises.js';
import { type Random, seededRandom } from './random.js';
import { type Hooks, modelWorld, ROLLOUT, SWEEP_MS } from './world.js';

/** The sweeps within which everything has to come right, once nothing fails any more. A Degraded canary gets five minutes. */
const PATIENCE = 8;

export interface Played {
  seed: number;
  /** How often each promise was asserted, and each exception used. */
  tally: Tally;
  failure?: string;
  trace: string[];
}

function fleetOf(random: Random, isConnected: boolean): AppOptions[] {
  const version = random.pick([2, 3] as const);
  const stages = random.chance(0.25) ? (['canary', 'production'] as const) : [undefined];
  return stages.map((stage) => {
    const name = stage ?? 'shop';
    const selfHeal = random.chance(0.12);
    return {
      ...{ name, version, stage, selfHeal, isConnected },
      folders: random.chance(0.12) ? [`apps/${name}`, `settings/${name}`] : [`apps/${name}`],
      paths: random.weighted([
        [6, undefined],
        [3, '.;/base'],
        [1, '.'],
      ] as const),
      waitsForDrift: !selfHeal && random.chance(0.2),
      historyLimit: random.weighted([
        [7, 10],
        [2, 2],
        [1, 0],
      ]),
      retriesForEver: random.chance(0.3),
    };
  });
}

async function rest(scene: Scene): Promise<void> {
  const { world, promises, say } = scene;
  const { apps, faults, clock } = world;
  say('rest');
  Object.assign(faults, { crashIn: Infinity, githubIsDown: false, apiIsDown: false, isBusy: false });
  let quiet = 0;
  for (let sweeps = 0; quiet < 1 && sweeps < PATIENCE; sweeps++) {
    const activity = () => apps.map((app) => promises.of(app).patches + promises.of(app).syncs).join();
    await world.runFor(10);
    const before = activity();
    clock.time += SWEEP_MS;
    for (const app of apps) app.poll();
    await world.sweep();
    await world.runFor(10);
    const halt = apps[0].stage && (await world.halt());
    const isLate = promises.late(apps).length > 0;
    // pathgate says that it cannot tell, and the person on call lets the change go.
    const awaited = apps.filter((one) => promises.late(apps).includes(one) || (isLate && one.stage === 'canary'));
    for (const app of awaited.filter((one) => sweeps > 1 && promises.of(one).hasNoRecord)) {
      promises.excuse('noRecord');
      if (sweeps === 2) await letGo(scene, app);
      else app.startOperation({});
    }
    for (const app of sweeps === 2 ? awaited : []) {
      const { badFiles, listedAsBad, areNotesErased } = promises.of(app);
      if (app.isConnected && badFiles?.includes('broken')) {
        promises.excuse('badDoesNotRender');
        await letGo(scene, app);
      } else if (areNotesErased && app.live.hasFailed && listedAsBad === app.reads()) {
        promises.excuse('erasedFailure');
        app.startOperation({});
      }
    }
    for (const app of promises.late(apps).filter((one) => sweeps > 1 && promises.of(one).runsOldManifests)) {
      say(`hard refresh and sync ${app.name} by hand`);
      promises.excuse('oldManifests');
      app.patch({ metadata: { annotations: { 'argocd.argoproj.io/refresh': 'hard' } } });
      while (app.step(true));
      app.startOperation({});
    }
    // As the person on call would, once the cause is gone.
    if (halt && isLate && promises.fleet.hadTrouble) {
      say('rollout resume');
      await steerRollout(world.access, ROLLOUT, resumeRollout);
    }
    const owesHalt = apps[0].stage && !halt && promises.mustHalt(apps);
    // One sweep fills a new table, and the next acts on it.
    const isFilling = promises.fleet.isTableNew && sweeps === 0;
    // A change that renders nothing new is not late, and still comes after the canary's soak.
    const isSoaking =
      sweeps === 0 && apps.some((app) => app.stage === 'production' && app.live.drift && promises.of(app).isOwed);
    if (!isLate && !owesHalt && !isFilling && !isSoaking && (before === activity() || sweeps > 1)) quiet++;
  }
  if (apps[0].stage) promises.halted(apps, await world.halt());
}

async function randomRound(scene: Scene): Promise<void> {
  const { random, world } = scene;
  world.faults.isBusy = true;
  for (let left = 2 + random.below(5); left > 0; left--) {
    await random.weighted(EVENTS)(scene, random.pick(world.apps));
    world.clock.time += random.pick([0, 200, 1000, 3000]);
    for (let steps = random.pick([0, 1, 2, 4, 12]); steps > 0; steps--) {
      if (random.chance(0.6)) world.stepArgo();
      else await world.work();
    }
  }
  await rest(scene);
}

async function unrelatedRound(scene: Scene): Promise<void> {
  const { world, promises } = scene;
  const atRest = world.apps.filter((app) => promises.isAtRest(app) && !app.selfHeal);
  edit(scene, ['docs'], 'value');
  await rest(scene);
  promises.afterUnrelated(atRest);
}

async function outageRound(scene: Scene): Promise<void> {
  const { world, promises, say } = scene;
  const { apps, clock } = world;
  const isClean = (app: ModelApp) => !app.live.drift && !app.live.hasFailed && app.live.manifests === app.wanted();
  const clean = apps.filter(
    (app) =>
      isClean(app) && !app.stage && app.paths !== '.' && promises.isFree(app, apps) && !promises.of(app).turnedDown,
  );
  say('pathgate is down, and Argo CD polls');
  clock.time += 11 * SWEEP_MS;
  promises.fleet.mayBeAway = true;
  edit(scene, ['base'], 'value');
  world.loseMessages();
  for (const app of apps) app.poll();
  for (let steps = 0; steps < 20 && world.stepArgo(); ) steps++;
  promises.inOutage(clean);
  await rest(scene);
}

/** Ends whatever keeps a change back, so that each history asserts that everything arrives. */
async function lastRound(scene: Scene): Promise<void> {
  const { world, promises } = scene;
  const { apps, git } = world;
  if (promises.fleet.isPaused) await pause(scene, false);
  const faulty = Object.keys(git.files()).filter((folder) => !git.files()[folder].value.startsWith('v'));
  if (faulty[0] || apps.some((app) => promises.of(app).turnedDown))
    edit(scene, [...new Set([...faulty, 'base'])], 'value');
  // A consent is for the change that waits, so it is given once pathgate has seen that.
  for (let tries = 0; tries < apps.length; tries++) {
    if (apps.some((app) => app.waitsForDrift || app.isConnected)) await rest(scene);
    world.clock.time += 1000;
    for (const app of apps.filter((one) => !promises.isFree(one, apps))) await letGo(scene, app);
  }
  await rest(scene);
  await rest(scene);
}

export async function play(seed: number, hooks: Hooks = {}): Promise<Played> {
  const random = seededRandom(seed);
  const [tally, trace] = [{}, []];
  const fleet = fleetOf(random, seed % 2 === 1);
  const kept = promises(tally, (line) => trace.push(`  ${line}`));
  const world = modelWorld(random, fleet, kept, hooks);
  const scene = { random, world, promises: kept, say: (line: string) => void trace.push(line) };
  const { apps } = world;
  kept.use(world.git);
  const played = async (round: (scene: Scene) => Promise<void>): Promise<void> => {
    if (kept.broken[0]) return;
    await round(scene);
    kept.atRest(apps, apps[0].stage && (await world.halt()));
  };
  try {
    trace.push(...fleet.map((options) => JSON.stringify(options)));
    // The Application may be newer than the guard.
    if (random.chance(0.1)) await world.sweep();
    while (world.stepArgo());
    await world.sweep();
    await world.runFor(10);
    for (let rounds = 2; rounds > 0; rounds--) await played(randomRound);
    const last = random.weighted([
      [3, unrelatedRound],
      [2, outageRound],
      [2, undefined],
    ]);
    if (last) await played(last);
    if (apps.some((app) => !kept.isFree(app, apps))) await played(lastRound);
    return { seed, tally, trace, failure: kept.broken[0] };
  } catch (error) {
    return { seed, tally, trace, failure: kept.broken[0] ?? error.stack };
  }
}
