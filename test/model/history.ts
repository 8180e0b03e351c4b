import { resumeRollout } from '../../lib/pipeline/controls.js';
import { stateOf } from '../../lib/pipeline/state/state.js';
import { type AppOptions, type ModelApp, modelApp } from './argo.js';
import { BrokenPromise, type Checker, createChecker, MAX_PARALLEL } from './promises.js';
import { type Random, seededRandom } from './random.js';
import { createWorld, type Sabotage, type World } from './world.js';

const ROUNDS = 3;
const SWEEP_MS = 60_000;
const MOST_SWEEPS = 25;

const ROLLOUT = `
selector: {matchExpressions: [{key: stage, operator: Exists}]}
timeout: 24h
stages:
  - {name: staging, selector: {matchLabels: {stage: staging}}}
  - {name: canary, selector: {matchLabels: {stage: canary}}, soak: 5s}
  - {name: production, selector: {matchLabels: {stage: production}}, maxParallel: ${MAX_PARALLEL}}
`;

/** Plays one random history, and throws `BrokenPromise` with its trace if the pipeline fails it. */
export async function playHistory(seed: number, sabotage: Sabotage = {}): Promise<{ writes: number; crashes: number }> {
  const random = seededRandom(seed);
  const world = createWorld(random, sabotage);
  const withRollout = seed % 4 === 3;
  install(world, random, withRollout);
  const checker = createChecker(world);
  for (const app of world.apps.filter(() => random.chance(0.3))) {
    app.drift();
    checker.drifted(app);
  }
  const actions = actionsFor(world, random, checker, withRollout, sabotage);
  world.meanwhile = async () => void (await random.weighted(actions.concurrent)());

  try {
    await settle(world, checker, {});
    for (let round = 0; round < ROUNDS; round++) {
      world.trace.push(`round ${round}`);
      const menu = actions.forRound();
      world.faulty = true;
      for (let steps = 5 + random.below(150); steps > 0; steps--) {
        await random.weighted(menu)();
        await checker.checkAlways();
      }
      world.faulty = false;
      await settle(world, checker, sabotage);
    }
  } catch (error) {
    if (error instanceof BrokenPromise)
      Object.assign(error, { message: `${error.message} (seed ${seed})`, trace: world.trace });
    throw error;
  }
  return { writes: checker.writes(), crashes: world.trace.filter((line) => line === '  crash').length };
}

/** A fleet that Argo CD has deployed, on the day that pathgate is installed. */
function install(world: World, random: Random, withRollout: boolean): void {
  const option = (name: string, mode: AppOptions['mode'], stage?: string): AppOptions => ({
    name,
    mode,
    usesBase: withRollout || random.chance(0.6),
    ref: random.pick(['main', 'HEAD']),
    retryLimit: random.pick([0, 1, -1]),
    labels: stage ? { stage } : undefined,
  });
  const gated = () => random.pick(['pin', 'sync'] as const);
  const fleet = withRollout
    ? [
        option('canary', gated(), 'canary'),
        option('east', gated(), 'production'),
        option('west', gated(), 'production'),
      ]
    : [option('cart', 'pin'), option('mail', 'sync'), option('shop', random.pick(['pin', 'sync', 'refresh']))];
  if (withRollout) world.configMaps.push({ metadata: { name: 'fleet' }, data: { 'rollout.yaml': ROLLOUT } });

  const files = fleet
    .flatMap(({ name }) => [`apps/${name}/manifest`, `apps/${name}/README`])
    .concat('base/manifest', 'docs/notes');
  world.git.moveTo(world.git.commit(Object.fromEntries(files.map((file) => [file, 'first']))));
  world.apps.push(...fleet.map((options) => modelApp(world.git, world.clock, options)));
  for (const app of world.apps) {
    if (app.mode === 'sync')
      app.startOperation({ sync: { revision: world.git.head() }, initiatedBy: { username: 'admin' } });
    while (app.step(true));
  }
  world.pass(SWEEP_MS);
}

function actionsFor(world: World, random: Random, checker: Checker, withRollout: boolean, sabotage: Sabotage) {
  const { git, apps, trace } = world;
  const undelivered: object[] = [];
  const person = { username: 'admin' };
  let edits = 0;

  function push(after: string, forced: boolean, what: string): void {
    const before = git.head();
    git.moveTo(after);
    checker.pushed(before, after);
    trace.push(`${what}: ${after.slice(0, 7)} at ${world.clock.now()}`);
    const repository = { full_name: 'acme/fleet', default_branch: 'main' };
    if (random.chance(0.8)) undelivered.push({ ref: 'refs/heads/main', before, after, forced, repository });
  }
  function edit(file: string, kind = 'v'): void {
    const text = `${kind}${++edits}${kind === 'v' && random.chance(0.2) ? '!' : ''}`;
    push(git.commit({ [file]: text }), false, `${file} = ${text}`);
  }
  const kind = () =>
    random.weighted([
      [10, 'v'],
      [1, 'bad'],
      [1, 'broken'],
      [withRollout ? 1 : 0, 'sick'],
    ]);
  const gatedApp = (): ModelApp => random.pick(apps.filter(({ mode }) => mode !== 'refresh'));

  const unrelated = () => edit('docs/notes');
  const change = () => edit(random.chance(0.3) ? 'base/manifest' : `apps/${random.pick(apps).name}/manifest`, kind());
  const readme = () => edit(`apps/${random.pick(apps).name}/README`);
  function revert(): void {
    const parent = git.parent(git.head());
    if (parent) push(git.commit(git.files(parent)), false, 'revert');
  }
  function forcePush(): void {
    const older = random.chance(0.5) ? git.parent(git.head()) : random.pick(git.timeline).sha;
    if (older && older !== git.head())
      push(random.chance(0.5) ? older : git.commit({ 'docs/notes': `v${++edits}` }, older), true, 'force-push');
  }
  async function deliver(): Promise<void> {
    if (undelivered.length === 0) return;
    const index = random.chance(0.7) ? 0 : random.below(undelivered.length);
    const [payload] = random.chance(0.15) ? [undelivered[index]] : undelivered.splice(index, 1);
    await world.deliver(payload);
  }
  function drift(): void {
    const app = random.pick(apps);
    trace.push(`drift on ${app.name}`);
    app.drift();
    checker.drifted(app);
  }
  async function rollBack(): Promise<void> {
    const app = gatedApp();
    const { history } = app.object.status;
    const { revision } = random.pick(history);
    const idle = !app.object.operation && (app.mode === 'sync' || app.pin());
    if (!idle || revision === history.at(-1).revision || revision === app.pin()) return;
    world.pass(1000);
    await checker.rolledBack(app, revision);
    trace.push(`rollback of ${app.name} to ${revision.slice(0, 7)} at ${world.clock.now()}`);
    if (app.mode === 'pin')
      app.patch({
        metadata: { annotations: { 'argocd.argoproj.io/refresh': 'hard' } },
        spec: { source: { targetRevision: revision } },
      });
    else app.startOperation({ sync: { revision, source: app.object.spec.source }, initiatedBy: person });
    // What the person does is done before the next push, or nobody could say which came last.
    for (let steps = 0; steps < 12 && app.step(false); steps++);
    world.pass(1000);
  }
  async function manualSync(): Promise<void> {
    const app = gatedApp();
    const part = random.pick([{}, { dryRun: true }, { resources: [{ kind: 'Service', name: 'web' }] }]);
    const whole = Object.keys(part).length === 0;
    const replaced = app.object.status.operationState;
    if (!app.startOperation({ sync: { revision: app.pin() ?? git.head(), ...part }, initiatedBy: person })) return;
    // A failed sync leaves no other trace, so pathgate may now take it for one that vanished.
    if (replaced?.phase === 'Failed') app.started.pop();
    trace.push(`manual sync of ${app.name} ${JSON.stringify(part)} at ${world.clock.now()}`);
    if (whole) checker.synced(app);
    if (whole && app.mode === 'sync') await checker.tookHead(app);
  }
  async function poll(): Promise<void> {
    const app = random.pick(apps);
    if (app.poll() && app.mode === 'refresh') await checker.tookHead(app);
  }
  function dropOperation(): void {
    const app = gatedApp();
    if (app.object.operation?.initiatedBy.username !== 'pathgate' || app.object.status.operationState) return;
    trace.push(`the operation on ${app.name} vanishes`);
    app.patch({ operation: null });
  }
  function loseState(): void {
    trace.push('the table is lost');
    checker.lostState();
    world.loseTable();
  }

  const machinery: [number, () => unknown][] = [
    [10, () => world.work()],
    [8, () => random.pick(apps).step(random.chance(0.5))],
    [1, poll],
    [4, deliver],
    [3, () => world.pass(random.below(1500))],
    [sabotage.neverSweepsAgain ? 0 : 0.6, () => world.sweep()],
  ];
  const people = withRollout ? 0 : 1;
  return {
    concurrent: [...machinery, [people * 2, manualSync]] as typeof machinery,
    /** Rounds differ in kind, so that quiet ones, in which no write is allowed, are common. */
    forRound(): typeof machinery {
      const often = (weight: number): number => (random.chance(0.5) ? weight : 0);
      if (!withRollout && random.chance(0.1)) loseState();
      return [
        ...machinery,
        [2, unrelated],
        [1, drift],
        [often(2), change],
        [often(0.7), readme],
        [often(0.7), revert],
        [often(0.7), forcePush],
        [often(people), rollBack],
        [often(people), manualSync],
        [often(2), dropOperation],
      ];
    },
  };
}

/** Argo CD's poll finds that a broken commit is gone, and an operator then resumes the rollout that it halted. */
async function retryRenders({ apps, git, table, clock }: World): Promise<void> {
  for (const app of apps.filter((one) => !one.rendered(git.head()).includes('broken'))) {
    if (app.object.status.sync.status === 'Unknown') app.poll();
    const { target } = (await stateOf(table).records.get(app.object.metadata.uid)).value ?? {};
    if (target?.progress.failedToRender && target.staging?.failure) await resumeRollout(table, 'fleet', clock.now());
  }
}

/** With no more faults, runs everything until a whole sweep leads to no write. */
async function settle(world: World, checker: Checker, { neverSweepsAgain }: Sabotage): Promise<void> {
  world.trace.push('settling');
  for (let sweeps = 0, quiet = false; !quiet; sweeps++) {
    if (sweeps === MOST_SWEEPS) throw new BrokenPromise('settles: the writes never end');
    const writes = checker.writes();
    const until = world.clock.now() + SWEEP_MS;
    await retryRenders(world);
    if (!neverSweepsAgain) await world.sweep();
    while (world.clock.now() < until) {
      for (const app of world.apps) while (app.step(true));
      if (await world.work()) continue;
      await checker.checkAlways();
      world.pass(Math.min(until, ...world.messages.map(({ dueAt }) => dueAt)) - world.clock.now());
    }
    quiet = checker.writes() === writes && sweeps > 0;
  }
  await checker.checkRound();
}
