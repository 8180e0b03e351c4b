import { type AppOptions, type ModelApp, modelApp, withoutComments } from './argo.js';
import { createPeople, type People } from './people.js';
import { BrokenPromise, type Checker, createChecker } from './promises.js';
import { type Random, seededRandom } from './random.js';
import { ROLLOUT } from './stages.js';
import { createWorld, type Sabotage, type World } from './world.js';

/** `npm test` plays the seeds below this. */
export const CI_SEEDS = 120;

const ROUNDS = 3;
const SWEEP_MS = 60_000;
const MOST_SWEEPS = 25;

export interface Played {
  writes: number;
  crashes: number;
  trace: string[];
}

type Menu = [weight: number, action: () => unknown][];

/** Plays one random history, and throws `BrokenPromise` with its trace if the pipeline fails it. */
export async function playHistory(seed: number, sabotage: Sabotage = {}): Promise<Played> {
  const random = seededRandom(seed);
  const infers = seed % 3 === 1;
  const world = createWorld(random, sabotage, infers && seed % 12 >= 6 ? 2 : undefined);
  const isOnCall = seed % 5 >= 3;
  install(world, random, seed % 2 === 1, infers, isOnCall);
  const checker = createChecker(world);
  const people = createPeople(world, random, checker);
  for (const app of world.apps.filter(() => random.chance(0.3))) people.drift(app);
  const actions = actionsFor(world, random, checker, people, sabotage, isOnCall);
  world.meanwhile = async () => void (await random.weighted(actions.concurrent)());

  try {
    await settle(world, checker, people, {});
    for (let round = 0; round < ROUNDS; round++) {
      world.trace.push(`round ${round}`);
      const menu = actions.forRound();
      world.faulty = true;
      for (let steps = 5 + random.below(150); steps > 0; steps--) {
        await random.weighted(menu)();
        await checker.checkAlways();
      }
      world.faulty = false;
      await settle(world, checker, people, sabotage, !isOnCall || round === ROUNDS - 1 || random.chance(0.5));
    }
  } catch (error) {
    if (error instanceof BrokenPromise)
      Object.assign(error, { message: `${error.message} (seed ${seed})`, trace: world.trace });
    throw error;
  }
  const { trace } = world;
  return { writes: checker.writes(), crashes: trace.filter((line) => line === '  crash').length, trace };
}

const kustomization = (bases: string[]): string =>
  `resources: [${['manifest', ...bases.map((base) => `../../${base}`)].join(', ')}]`;

/** A fleet that Argo CD has deployed, on the day that pathgate is installed. */
function install(world: World, random: Random, withRollout: boolean, infers: boolean, isOnCall: boolean): void {
  const option = (name: string, mode: AppOptions['mode'], stage?: string): AppOptions => ({
    name,
    mode,
    usesBase: withRollout || random.chance(0.6),
    twoSources: random.chance(0.25),
    ref: random.pick(['main', 'HEAD']),
    retryLimit: random.pick([0, 1, -1]),
    labels: stage ? { stage } : undefined,
    auto: infers ? random.pick(['alone', 'too narrow']) : undefined,
    holdsOnDrift: isOnCall && mode !== 'refresh' && random.chance(0.5),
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

  world.apps.push(...fleet.map((options) => modelApp(world.git, world.clock, options)));
  const files = world.apps
    .flatMap(({ folders }) => folders.flatMap((folder) => [`${folder}/manifest`, `${folder}/README`]))
    .concat('base/manifest', 'docs/notes');
  const kustomizations = world.apps.flatMap(({ folders, usesBase }) =>
    folders.map((folder, index) => [folder, kustomization(usesBase && index === 0 ? ['base'] : [])]),
  );
  const inferred = [...kustomizations, ...['base', 'extra'].map((base) => [base, kustomization([])])]
    .map(([folder, text]) => [`${folder}/kustomization.yaml`, text])
    .concat([['extra/manifest', 'extra']]);
  world.git.moveTo(
    world.git.commit(Object.fromEntries([...files.map((file) => [file, 'first']), ...(infers ? inferred : [])])),
  );
  for (const app of world.apps) {
    const sync = app.asRevisions(app.folders.map(() => world.git.head()));
    if (app.mode === 'sync') app.startOperation({ sync, initiatedBy: { username: 'admin' } });
    while (app.step(true));
  }
  world.pass(SWEEP_MS);
}

function actionsFor(
  world: World,
  random: Random,
  checker: Checker,
  people: People,
  sabotage: Sabotage,
  isOnCall: boolean,
) {
  const { git, apps, trace } = world;
  const canary = checker.stages?.canary;
  const undelivered: object[] = [];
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
      [canary ? 1 : 0, 'sick'],
    ]);
  const folder = () => random.pick(random.pick(apps).folders);

  const unrelated = () => edit('docs/notes');
  const change = () => edit(`${random.chance(0.3) ? 'base' : folder()}/manifest`, kind());
  const readme = () => edit(`${folder()}/README`);
  const changeExtra = () => edit('extra/manifest');
  function addOrDropBase(): void {
    const file = `${folder()}/kustomization.yaml`;
    const bases = git.files()[file].match(/(?<=\.\.\/)\w+/g) ?? [];
    const text = kustomization(bases.includes('extra') ? bases.slice(0, -1) : [...bases, 'extra']);
    push(git.commit({ [file]: text }), false, `${file} = ${text}`);
  }
  function comment(): void {
    const file = `${random.pick([folder(), 'base', 'extra'])}/${random.pick(['manifest', 'kustomization.yaml'])}`;
    push(
      git.commit({ [file]: `# ${++edits}\n\n${withoutComments(git.files()[file])}` }),
      false,
      `a comment in ${file}`,
    );
  }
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
  async function poll(): Promise<void> {
    const app = random.pick(apps);
    if (app.poll() && app.mode !== 'sync' && !app.pins()) await checker.tookHead(app);
  }
  function dropOperation(): void {
    const app = random.pick(apps);
    if (app.object.operation?.initiatedBy.username !== 'pathgate' || app.object.status.operationState) return;
    trace.push(`the operation on ${app.name} vanishes`);
    app.patch({ operation: null });
  }
  function loseState(): void {
    trace.push('the table is lost');
    checker.lostTable();
    world.loseTable();
  }
  const sweep = () => sabotage.neverSweepsAgain || world.sweep();

  async function workFor(seconds: number): Promise<void> {
    for (let left = seconds; left > 0; left--) {
      while (await world.work()) for (const app of apps) while (app.step(true));
      world.pass(1000);
    }
  }

  /** A harmful commit to the base, some way into the rollout, and then whatever the person on call does about it. */
  async function incident(): Promise<void> {
    edit('base/manifest', random.pick(['sick', 'frail']));
    // Of all calls, this one tells those who follow `HEAD` from those who follow `main`.
    if (random.chance(0.5)) world.startRefusing(random.chance(0.7) ? 'defaultBranch' : undefined);
    await sweep();
    await workFor(random.below(9));
    people.relapse();
    await random.weighted([
      [4, () => people.editSpec(canary, 'cure')],
      [1, () => people.editAnnotation(canary)],
      [1, () => people.mistypeMode(canary)],
      [1, () => world.startRefusing()],
    ])();
    await workFor(random.below(9));
  }

  const steps: Menu = [
    [10, () => world.work()],
    [8, () => random.pick(apps).step(random.chance(0.5))],
    [1, poll],
    [4, deliver],
    [3, () => world.pass(random.below(1500))],
    [0.6, sweep],
  ];
  const machinery: Menu = [...steps, [2, () => world.workSideBySide()]];
  // A sabotage that only a race shows is found sooner if people race more often.
  const eagerness = sabotage.ignoresResourceVersion || sabotage.skipsFence ? 10 : 1;
  return {
    concurrent: [
      ...steps,
      [(canary ? 0.5 : 2) * eagerness, people.manualSync],
      ...(isOnCall ? [[eagerness, people.hold]] : []),
    ] as Menu,
    /** Rounds differ in kind, so that quiet ones, in which no write is allowed, are common. */
    forRound(): Menu {
      const often = (weight: number): number => (random.chance(0.5) ? weight : 0);
      const seldom = (weight: number): number => (random.chance(0.25) ? weight : 0);
      if (!canary && random.chance(0.1)) loseState();
      if (canary && random.chance(0.4)) return [...machinery, [0.4, incident], [seldom(0.3), people.undoEdits]];
      return [
        ...machinery,
        [2, unrelated],
        [1, people.drift],
        [often(2), change],
        [often(0.7), readme],
        ...(apps[0].auto
          ? [
              [1.5, comment],
              [often(1), addOrDropBase],
              [often(1), changeExtra],
              [seldom(0.5), () => world.startRefusing('blob')],
            ]
          : []),
        [often(0.7), revert],
        [often(0.7), forcePush],
        [often(1), people.rollBack],
        [often(1), people.manualSync],
        [often(2), dropOperation],
        [seldom(0.7), people.editSpec],
        [seldom(0.7), people.editAnnotation],
        [seldom(0.3), people.mistypeMode],
        [often(0.7), people.undoEdits],
        [seldom(0.2), people.undoPin],
        [often(0.5), world.startRefusing],
        [canary ? seldom(0.3) : 0, people.resume],
        [canary ? seldom(0.3) : 0, people.promote],
        ...(isOnCall
          ? [
              [often(0.7), people.hold],
              [often(1.5), people.unhold],
              [often(1), people.runRollback],
              [often(0.7), people.undoDrift],
            ]
          : []),
      ];
    },
  };
}

const failsToRender = ({ object }: ModelApp): boolean => object.status.sync.status === 'Unknown';

/**
 * Argo CD's poll finds that a broken commit is gone, and an operator then resumes the rollout that it halted.
 * Gives those whose change waits for that poll.
 */
async function retryRenders({ apps, git, store }: World, people: People): Promise<ModelApp[]> {
  const waiting = [];
  for (const app of apps.filter((one) => !one.rendered(git.head()).includes('broken'))) {
    if (failsToRender(app)) app.poll();
    const { target } = (await store.records.get(app.object.metadata.uid)).value ?? {};
    if (failsToRender(app) && target?.end?.outcome === 'failed to render') waiting.push(app);
    if (target?.progress.failedToRender && target.staging?.failure) await people.resume();
  }
  return waiting;
}

/** With no more faults, runs everything until a whole sweep leads to no write. */
async function runUntilQuiet(world: World, checker: Checker, people: People, sabotage: Sabotage): Promise<void> {
  const unheld = () => world.apps.filter((app) => !checker.holds.isHeld(app)).length;
  const progress = () => checker.writes() + unheld() + world.leftForSweep;
  // One that was cut off has not seen what happened since it began.
  const unfinished = (await world.store.bookmarks.all()).length;
  for (let sweeps = 0, quiet = false; !quiet; sweeps++) {
    if (sweeps === MOST_SWEEPS) throw new BrokenPromise('settles: the writes never end');
    const before = progress();
    const until = world.clock.now() + SWEEP_MS;
    const retried = await retryRenders(world, people);
    if (!sabotage.neverSweepsAgain) await world.sweep();
    while (world.clock.now() < until) {
      for (const app of world.apps) while (app.step(true));
      if (await world.work()) continue;
      await checker.checkAlways();
      world.pass(Math.min(until, world.nextDueAt()) - world.clock.now());
    }
    // Only the next sweep sees that one of them renders again.
    quiet = progress() === before && sweeps > unfinished && retried.every(failsToRender);
  }
}

/** What people have brought to a stop they set going again, but only once pathgate has had its chance to go wrong. */
async function settle(
  world: World,
  checker: Checker,
  people: People,
  sabotage: Sabotage,
  letsGo = true,
): Promise<void> {
  world.trace.push('settling');
  const run = () => runUntilQuiet(world, checker, people, sabotage);
  await run();
  const mistyped = world.apps.filter(({ object, mode }) => object.metadata.annotations['pathgate/mode'] !== mode);
  for (const app of mistyped) people.correctMode(app);
  if (mistyped.length > 0) await run();
  // Some holds stay, and some changes go on waiting for drift, into the next round.
  for (let left = world.apps.length + 1; left > 0 && letsGo; left--) {
    const stopped = [];
    for (const app of world.apps) if (checker.holds.isHeld(app) || (await checker.awaitsDrift(app))) stopped.push(app);
    if (stopped.length === 0) break;
    for (const app of stopped) await people.unhold(app);
    await run();
  }
  const mayPromote = checker.stages && people.meddled && !checker.mayStayHalted();
  for (let promotions = 0; mayPromote && promotions < 5 && (await people.promote()); promotions++) await run();
  await checker.checkRound();
}
