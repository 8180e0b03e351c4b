import { describe, expect, it } from 'vitest';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { asTimestamp } from '../../lib/argocd/status.js';
import { setPaused } from '../../lib/gate/guard/settings.js';
import { seededRandom } from '../model/random.js';
import { REPO, startPipeline } from './harness.js';

const CART = 'apps/cart/cm.yaml';
const MINUTE = 60_000;
const KINDS = [
  {},
  { paths: '.' },
  { mode: 'refresh' },
  { autoSync: false },
  { syncPolicy: { automated: { selfHeal: true } } },
];

/**
 * cart hydrates `apps/cart` of main to `out/cart` of live. The hydrator is as in Argo CD 3.4, which
 * test/cluster/hydrator.test.ts runs, and acts only when a test calls `take` and `finish`.
 */
async function start({ status = {}, options = {}, ...hydrator } = {}) {
  const rig = await startPipeline(
    { cart: { paths: null, ...options } },
    { unswept: true, files: { 'out/cart/manifest.yaml': 'cart' } },
  );
  const { repository, first, clock, edit, application } = rig;
  const repoURL = rig.github.repoUrl(REPO);
  for (const branch of ['live', 'next']) repository.branch(branch);
  const source = { repoURL, path: 'out/cart', targetRevision: 'live' };
  const sourceHydrator = {
    drySource: { repoURL, targetRevision: 'main', path: 'apps/cart' },
    syncSource: { targetBranch: 'live', path: 'out/cart' },
    ...hydrator,
  };
  const record = (changes: object) => edit('cart', { status: { sourceHydrator: changes } });
  await edit('cart', {
    spec: { source: null, sourceHydrator },
    status: { history: [{ id: 0, revision: first, source }], operationState: { syncResult: { source } } },
  });
  await record({ lastSuccessfulOperation: { drySHA: first, hydratedSHA: first }, ...status });
  await rig.sweep();
  await rig.sweep();
  let running: string | undefined;

  return {
    ...rig,
    record,
    requests: (): string[] =>
      rig.calls.cluster.flatMap(([, , , , patch]) => patch?.metadata?.annotations?.[ANNOTATIONS.hydrate] ?? []),
    /** Erases the requests, and starts a hydration of the head unless one runs or the hydrator is off. */
    async take(isOn = true): Promise<void> {
      const isAsked = (await application('cart')).metadata.annotations[ANNOTATIONS.hydrate];
      await edit('cart', { metadata: { annotations: { [ANNOTATIONS.refresh]: null, [ANNOTATIONS.hydrate]: null } } });
      if (!isAsked || !isOn || running) return;
      running = repository.head();
      await record({ currentOperation: null });
      await record({ currentOperation: { phase: 'Hydrating', startedAt: asTimestamp(clock.now()) } });
    },
    /** The manifests stay the same, unless it is given the commit that has others. */
    async finish({ failure = '', hydratedSHA = first } = {}): Promise<void> {
      if (!running) return;
      const [result, finishedAt] = [{ drySHA: running, hydratedSHA }, asTimestamp(clock.now())];
      running = undefined;
      await record(
        failure
          ? { currentOperation: { phase: 'Failed', message: failure, finishedAt } }
          : { currentOperation: { phase: 'Hydrated', ...result, finishedAt }, lastSuccessfulOperation: result },
      );
    },
    hydrated: async () => (await application('cart')).status.sourceHydrator.lastSuccessfulOperation.drySHA,
  };
}

describe('a source hydrator', () => {
  it.for([
    [{}, 'normal'],
    [{ lastComparedDryRevision: 'a'.repeat(40) }, 'hard'],
  ])('with the status %j is asked once for a %s hydration, and only of a change', async ([status, type]) => {
    const { pushed, take, finish, sweep, requests, cache, explain } = await start({ status });
    await pushed({ 'docs/notes.md': 'more' });
    await sweep();
    expect(requests()).toEqual([]);
    const commit = await pushed({ [CART]: 'new' });
    await take();
    await sweep();
    expect((await explain('cart')).waitingFor).toBe(`Argo CD to hydrate ${commit.slice(0, 7)}`);
    await finish();
    await sweep();
    expect(requests()).toEqual([type]);
    expect((await explain('cart')).sources).toMatchObject([{ ref: 'live' }, { ref: 'main', hydrated: commit }]);
    expect((await cache('cart')).decision).toMatchObject({ commit, end: { outcome: 'compared' } });
  });

  it('is asked again for a commit that lands during a hydration, once that has ended', async () => {
    const { pushed, take, finish, drain, requests } = await start();
    await pushed({ [CART]: 'one' });
    await take();
    await pushed({ [CART]: 'cart' }, 5);
    expect(requests()).toHaveLength(1);
    await finish();
    await drain(30);
    expect(requests()).toHaveLength(2);
  });

  it('is not asked during the pause, and is after it', async () => {
    const { context, pushed, sweep, requests, explain } = await start();
    await setPaused(context, { paused: true });
    await pushed({ [CART]: 'new' });
    expect([requests(), (await explain('cart')).blocker]).toEqual([[], 'paused']);
    await setPaused(context, { paused: false });
    await sweep(0);
    expect(requests()).toEqual(['normal']);
  });

  it('gets a permit for its manifests, and none for its records or for a neighbour', async () => {
    const { repository, sweep, permit, patched } = await start();
    const records = { 'out/cart/README.md': 'new', 'out/cart/hydrator.metadata': '{}' };
    repository.commit({ ...records, 'out/mail/manifest.yaml': 'new' }, { branch: 'live' });
    await sweep();
    expect(patched()).toEqual([]);
    const commit = repository.commit({ 'out/cart/manifest.yaml': 'new' }, { branch: 'live' });
    await sweep();
    expect(await permit('cart')).toBe(commit);
  });

  it('that fails is asked again for each commit, and after ten minutes', async () => {
    const { pushed, take, finish, sweep, requests, explain, clock } = await start();
    async function fail(): Promise<number> {
      await take();
      await finish({ failure: 'Failed to hydrate: https://me:hunter2@example.com/base is away' });
      await sweep();
      await sweep();
      return requests().length;
    }
    await pushed({ [CART]: 'new' });
    expect(await fail()).toBe(1);
    const explained = await explain('cart');
    expect(explained).toMatchObject({ state: 'failed', reason: expect.stringContaining('Failed to hydrate') });
    expect(JSON.stringify(explained)).not.toContain('hunter2');
    await pushed({ 'apps/mail/cm.yaml': 'mended' });
    await sweep();
    expect(await fail()).toBe(2);
    clock.time += 10 * MINUTE;
    await sweep();
    expect(await fail()).toBe(3);
  });

  it('that was turned off is asked ever more rarely, is named, and gets the commit once it is on', async () => {
    const { pushed, take, finish, sweep, requests, explain, hydrated } = await start();
    const commit = await pushed({ [CART]: 'new' });
    async function after(minutes: number, isOn: boolean): Promise<number> {
      const before = requests().length;
      for (let minute = 0; minute < minutes; minute++) {
        await take(isOn);
        await finish();
        await sweep(0);
      }
      return requests().length - before;
    }
    expect(await after(120, false)).toBeLessThan(16);
    expect(await after(60, false)).toBe(1);
    expect((await explain('cart')).waitingFor).toContain('check that its hydrator is on');
    await after(62, true);
    expect([await hydrated(), (await explain('cart')).state]).toEqual([commit, 'up to date']);
  });

  it('with hydrateTo waits for the merge, which raises no alarm', async () => {
    const rig = await start({ hydrateTo: { targetBranch: 'next' } });
    await rig.pushed({ [CART]: 'new' });
    await rig.take();
    const manifests = { 'out/cart/manifest.yaml': 'new' };
    await rig.finish({ hydratedSHA: rig.repository.commit(manifests, { branch: 'next' }) });
    for (const _ of [1, 2]) await rig.sweep();
    expect(await rig.explain('cart')).toMatchObject({ blocker: 'merge' });
    expect(rig.metrics).toMatchObject({ ApplicationsWaiting: 1, OldestWaitSeconds: 0 });
    const squashed = rig.repository.commit({ ...manifests, 'notes.md': 'merged' }, { branch: 'live' });
    await rig.sweep();
    expect(await rig.permit('cart')).toBe(squashed);
  });

  it('is what the sweep proves the guard on, since an earlier policy left hydrators alone', async () => {
    const { cluster, deployed, sweep, calls, forgetCalls } = await start();
    for (const name of ['a', 'z']) cluster.put(deployed(name, {}));
    forgetCalls();
    await sweep();
    expect(calls.cluster.filter(([call]) => call === 'tryPatchApplication').map(([, , name]) => name)).toEqual([
      'cart',
    ]);
  });

  it.each([...Array(15).keys()])('ends with the last change hydrated, and then left alone: seed %d', async (seed) => {
    const rig = await start({ options: KINDS[seed % KINDS.length] });
    const random = seededRandom(seed);
    const versions = new Map([[rig.first, 'cart']]);
    let version = 'cart';
    const commit = (files: object) => {
      const push = rig.push(files);
      versions.set(rig.repository.head(), version);
      return random.chance(0.7) ? rig.deliver(push) : undefined;
    };
    const steps = [
      () => {
        version = random.pick(['cart', 'one', 'two']);
        return commit({ [CART]: version, 'docs/notes.md': `${versions.size}` });
      },
      () => commit({ 'docs/notes.md': `${versions.size}` }),
      () => rig.take(random.chance(0.7)),
      () => rig.finish({ failure: random.chance(0.3) ? 'failed' : '' }),
      () => rig.drain(3),
      () => rig.sweep(0),
      async () => random.chance(0.3) && rig.store.caches.remove(await rig.store.caches.get('uid-cart')),
    ];
    for (let step = 0; step < 30; step++) await random.pick(steps)();
    for (let round = 0; round < 4; round++) {
      await rig.take();
      await rig.finish();
      rig.clock.time += 10 * MINUTE;
      await rig.sweep(0);
    }
    rig.forgetCalls();
    await rig.sweep();
    expect([versions.get(await rig.hydrated()), rig.patched()]).toEqual([version, []]);
    expect((await rig.explain('cart')).state).toBe('up to date');
  });
});
