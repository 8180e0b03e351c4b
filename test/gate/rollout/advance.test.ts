import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { NotFoundError, UnavailableError } from '../../../lib/common/errors.js';
import { setPaused } from '../../../lib/gate/guard/settings.js';
import { advance } from '../../../lib/gate/rollout/advance.js';
import { readProgress } from '../../../lib/gate/rollout/progress.js';
import { phaseOf } from '../../../lib/gate/rollout/stages.js';
import { pauseRollout, promoteRollout, resumeRollout, steerRollout } from '../../../lib/gate/rollout/steer.js';
import { HOUR, MINUTE, rolloutMap, startFleet, webApps } from '../../rig/fleet.js';
import { EXAMPLE, environment } from './support.js';

const ADVANCE = { v: 1, kind: 'advance', name: 'web', delivery: 'test', hops: 0 };
const CANARY_FIRST = ['staging', 'production'].map((name) => ({ name, selector: environment(name), maxParallel: 1 }));

async function start(stages: object[], names: string[], changes = {}) {
  const apps = Object.entries(webApps(...names)).map(([name, options]) => [name, { ...options, ...changes[name] }]);
  const rig = await startFleet(Object.fromEntries(apps), { configMaps: [rolloutMap(stages)], hopLimit: Infinity });
  const progress = async () => (await readProgress(rig.access, 'web')).spec;
  return {
    ...rig,
    progress,
    halted: async () => (await progress()).halted,
    doubt: async () => (await progress()).doubt?.cause,
    pushAll: () => rig.push(...names),
    /** Argo CD syncs these, or all that have a permit. Gives those that then have one. */
    async next(...some: string[]): Promise<string[]> {
      await rig.step(...some);
      return rig.permitted();
    },
    async steer(how) {
      const steered = await steerRollout(rig.access, 'web', how);
      await rig.sweep();
      return steered;
    },
  };
}

test('a change goes through the stages in order, by its own messages and with no sweep', async () => {
  const names = ['production-1', 'production-2', 'staging-1', 'staging-2', 'staging-3', 'staging-4'];
  const rig = await start(EXAMPLE, names);
  const commit = await rig.pushAll();
  const rounds = [];
  for (const seconds of [5, 5, 5, 590, 20, 5]) {
    rounds.push((await rig.permitted()).join(' '));
    await rig.argo();
    const then = rig.clock.time + seconds * 1000;
    await rig.drain(seconds);
    rig.clock.time = then;
  }
  expect(rounds).toEqual(['staging-1', 'staging-2 staging-3', 'staging-4', 'production-1', '', 'production-2']);
  expect(await Promise.all(names.map(rig.deployed))).toEqual(names.map(() => commit));
  expect((await rig.progress()).members.filter(({ staging }) => staging)).toEqual([]);
});

test('maxParallel holds however the calls of several workers interleave, and wherever one dies', async () => {
  const names = ['a-1', 'a-2', 'a-3', 'a-4', 'a-5'];
  const property = fc.asyncProperty(fc.scheduler(), fc.nat(40), async (scheduler, dyingAt) => {
    const rig = await start([{ name: 'all', maxParallel: 2 }], names);
    // The two that sort first join late, so that workers disagree on whose turn it is.
    await rig.push(...names.slice(2));
    await rig.argo('a-3');
    let [calls, most] = [0, 0];
    const interleaved =
      (method: string) =>
      async (...args) => {
        await scheduler.schedule(Promise.resolve());
        if (calls === 10) rig.commitFiles({ 'apps/a-1/cm.yaml': 'late: 1', 'apps/a-2/cm.yaml': 'late: 1' });
        if (calls++ === dyingAt) throw new Error('killed');
        const answer = await rig.cluster[method](...args);
        const { members } = await rig.progress();
        most = Math.max(most, members.filter(({ staging }) => staging && phaseOf(staging) === 'moving').length);
        return answer;
      };
    const methods = ['getOwn', 'listOwn', 'putOwn'].map((method) => [method, interleaved(method)]);
    const context = { ...rig.context, cluster: { ...rig.cluster, ...Object.fromEntries(methods) } };
    async function work(): Promise<void> {
      for (const _ of [1, 2]) await advance(context, ADVANCE).catch((error) => expect(error.message).toBe('killed'));
    }
    await scheduler.waitFor(Promise.all([1, 2, 3, 4].map(work)));
    expect(most).toBe(2);
  });
  await fc.assert(property, { seed: 6, numRuns: 6 });
});

describe('a halt', () => {
  async function halted(stages = CANARY_FIRST, names = ['staging-1', 'production-1']) {
    const rig = await start(stages, names);
    await rig.pushAll();
    await rig.health(names[0], 'Degraded');
    expect([await rig.next(), await rig.halted()]).toEqual([[], `argocd/${names[0]}: Degraded`]);
    return rig;
  }

  test('is logged once and counted, and outlasts a recovery and the loss of the table', async () => {
    const rig = await halted();
    await rig.health('staging-1', 'Healthy');
    for (const partition of ['cache', 'cursor', 'index', 'sweep'])
      for (const item of await rig.table.query(partition)) await rig.table.delete(item);
    expect([await rig.next(), await rig.next(), rig.metrics.RolloutsHalted]).toEqual([[], [], 1]);
    expect(rig.logs.filter(({ message }) => message.includes('halted'))).toMatchObject([{ app: 'argocd/staging-1' }]);
  });

  test('ends with a fix, which starts at the canary again', async () => {
    const rig = await halted();
    const fix = await rig.push('staging-1');
    await rig.health('staging-1', 'Healthy');
    expect([await rig.permitted(), await rig.halted()]).toEqual([['staging-1'], undefined]);
    expect([await rig.next(), await rig.permit('production-1')]).toEqual([['production-1'], fix]);
  });

  test('ends with resume only if its cause has gone', async () => {
    const rig = await halted([{ name: 'all', maxParallel: 2 }], ['a-1', 'a-2']);
    await rig.push();
    expect((await rig.steer(resumeRollout)).apps).toEqual(['argocd/a-1']);
    expect(await rig.halted()).toBe('argocd/a-1: Degraded');
    await rig.health('a-1', 'Healthy');
    await rig.steer(resumeRollout);
    expect(await rig.halted()).toBeUndefined();
  });

  test('lets no other member go at a resume while the failed one is still Degraded', async () => {
    const rig = await start([{ name: 'all', maxParallel: 2 }], ['a-1', 'a-2', 'a-3']);
    await rig.pushAll();
    await rig.health('a-1', 'Degraded');
    await rig.step();
    await rig.steer(resumeRollout);
    expect([await rig.permitted(), await rig.halted()]).toEqual([[], 'argocd/a-1: Degraded']);
  });

  test('ends with promote, which leaves the rest of the stage to its maxParallel', async () => {
    const rig = await halted([{ name: 'all', maxParallel: 1 }], ['a-1', 'a-2', 'a-3']);
    expect(await rig.steer(promoteRollout)).toMatchObject({ stage: 'all', apps: ['argocd/a-1'] });
    expect(await rig.permitted()).toEqual(['a-2']);
  });

  test.each([
    ['is being deleted', { deletionTimestamp: '2030-01-01T00:00:00Z' }],
    ['leaves the rollout', { labels: { app: 'other' } }],
  ])('ends when the failed member %s', async (_, metadata) => {
    const rig = await halted();
    await rig.edit('staging-1', { metadata });
    expect([await rig.next(), await rig.halted()]).toEqual([['production-1'], undefined]);
  });

  test('comes of a rollback of the canary', async () => {
    const rig = await start(EXAMPLE, ['production-1', 'production-2']);
    await rig.pushAll();
    await rig.step();
    await rig.rollBack('production-1');
    await rig.sweep(HOUR);
    expect([await rig.permitted(), await rig.halted()]).toEqual([[], 'argocd/production-1: a person rolled it back']);
  });

  test('comes of a time-out, and resume gives the stage its time again', async () => {
    const rig = await start([{ name: 'all', timeout: '5m' }], ['a-1']);
    await rig.health('a-1', 'Progressing');
    await rig.pushAll();
    await rig.argo();
    await rig.drain(310);
    expect(await rig.halted()).toContain('past the time-out');
    await rig.steer(resumeRollout);
    await rig.sweep(4 * MINUTE);
    expect(await rig.halted()).toBeUndefined();
  });
});

describe('nobody is let go', () => {
  test('while the rollout or the installation is paused, and no time-out runs meanwhile', async () => {
    const rig = await start([{ name: 'all', maxParallel: 1 }], ['a-1', 'a-2']);
    await rig.health('a-1', 'Progressing');
    await rig.pushAll();
    await rig.steer(pauseRollout);
    await rig.argo();
    await rig.sweep(HOUR);
    await setPaused(rig.access, { paused: true });
    await rig.steer(resumeRollout);
    await rig.sweep(HOUR);
    await rig.health('a-1', 'Healthy');
    expect([await rig.next(), await rig.halted()]).toEqual([[], undefined]);
    await setPaused(rig.access, { paused: false });
    expect(await rig.next()).toEqual(['a-2']);
  });

  test('ahead of a canary whose ref, HEAD, plan has not read yet', async () => {
    const rig = await start(CANARY_FIRST, ['staging-1', 'production-1'], { 'staging-1': { targetRevision: 'HEAD' } });
    const { send } = rig.broker.queues.pushes;
    rig.broker.queues.pushes.send = (messages) =>
      send(
        messages.map((one) => ({
          ...one,
          body: JSON.stringify({ ...JSON.parse(one.body), push: undefined, tracked: 'main' }),
        })),
      );
    await rig.pushAll();
    expect(await rig.permit('production-1')).toBeUndefined();
    expect((await rig.progress()).members).toMatchObject([{ staging: {} }, { staging: { stage: 'staging' } }]);
  });

  test("while the canary's ref cannot be read, unless a person promotes", async () => {
    const rig = await start(CANARY_FIRST, ['staging-1', 'production-1'], { 'staging-1': { targetRevision: 'HEAD' } });
    const read = vi.spyOn(rig.host, 'defaultBranch').mockRejectedValue(new UnavailableError('503'));
    await rig.pushAll();
    expect(await rig.next()).toEqual([]);
    read.mockRejectedValue(new NotFoundError('404'));
    expect([await rig.next(), await rig.doubt()]).toEqual([[], expect.stringContaining('staging-1 cannot be read')]);
    expect(await rig.steer(promoteRollout)).toMatchObject({ stage: 'production', apps: [] });
    expect(await rig.permitted()).toEqual(['production-1']);
  });

  test('but a canary whose own branch is gone holds up nobody', async () => {
    const rig = await start(CANARY_FIRST, ['staging-1', 'production-1'], { 'staging-1': { targetRevision: 'gone' } });
    await rig.pushAll();
    expect(await rig.permitted()).toEqual(['production-1']);
  });

  test('while the rollout is invalid, which keeps its selector and so holds no other Application', async () => {
    const rig = await start(CANARY_FIRST, ['staging-1', 'other-1'], { 'other-1': { labels: {} } });
    rig.configMaps[0].data['rollout.yaml'] = '{';
    await rig.sweep();
    await rig.pushAll();
    expect(await rig.permitted()).toEqual(['other-1']);
    await expect(rig.steer(promoteRollout)).rejects.toThrow(/the rollout web is invalid.*correct or delete/);
    rig.configMaps[0] = rolloutMap(CANARY_FIRST);
    expect(await rig.next()).toEqual(['staging-1']);
  });

  test('while two rollouts select it', async () => {
    const rig = await start(CANARY_FIRST, ['staging-1']);
    rig.configMaps.push(rolloutMap(CANARY_FIRST, 'other'));
    await rig.pushAll();
    expect(await rig.next()).toEqual([]);
    await expect(rig.steer(promoteRollout)).rejects.toThrow(/staging-1 is held, as more than one .* narrow their/);
    rig.configMaps.pop();
    expect(await rig.next()).toEqual(['staging-1']);
  });

  test("while a later release has written the rollout's progress", async () => {
    const rig = await start(CANARY_FIRST, ['staging-1']);
    const stored = await readProgress(rig.access, 'web');
    await rig.cluster.putOwn('rolloutstates', { ...stored, spec: { v: 2 } });
    await rig.pushAll();
    expect([await rig.next(), await rig.cluster.listOwn('rolloutstates', 'argocd')]).toMatchObject([
      [],
      [{ spec: { v: 2 } }],
    ]);
  });
});

describe('a soak', () => {
  async function soaking(names = ['production-1', 'production-2']) {
    const rig = await start(EXAMPLE, names);
    await rig.pushAll();
    await rig.step();
    await rig.sweep(9 * MINUTE);
    expect(await rig.permitted()).toEqual([]);
    return rig;
  }

  test('has one delayed message, however often the rollout is advanced', async () => {
    const rig = await soaking();
    const before = rig.sent.length;
    for (let count = 0; count < 5; count++) await rig.dispatch(ADVANCE);
    expect(rig.sent.slice(before)).toEqual([]);
    await rig.drain(120);
    expect(await rig.permitted()).toEqual(['production-2']);
  });

  test.each([[['production-1', 'production-2']], [['production-1']]])(
    'halts if the canary of %j goes Degraded in its last minute',
    async (names) => {
      const rig = await soaking(names);
      await rig.health('production-1', 'Degraded');
      await rig.drain(120);
      expect([await rig.permitted(), await rig.halted()]).toEqual([[], 'argocd/production-1: Degraded']);
    },
  );

  describe('that ends with the canary Progressing', () => {
    async function inDoubt() {
      const rig = await soaking();
      await rig.health('production-1', 'Progressing');
      await rig.sweep(2 * MINUTE);
      expect([await rig.permitted(), await rig.doubt()]).toEqual([[], 'argocd/production-1 is Progressing']);
      return rig;
    }

    test('keeps the next stage shut until it is Healthy', async () => {
      const rig = await inDoubt();
      await rig.health('production-1', 'Healthy');
      expect([await rig.next(), await rig.doubt()]).toEqual([['production-2'], undefined]);
    });

    test('halts at the time-out', async () => {
      const rig = await inDoubt();
      await rig.sweep(30 * MINUTE);
      expect(await rig.halted()).toBe('argocd/production-1: past the time-out, it still is Progressing');
    });

    test('is overruled by promote', async () => {
      const rig = await inDoubt();
      expect(await rig.steer(promoteRollout)).toMatchObject({ stage: 'production', apps: [] });
      expect(await rig.permitted()).toEqual(['production-2']);
    });
  });

  test.each([
    ['halts if an edit of the canary may have cured it', 0, [], 'argocd/production-1: it was edited during its soak'],
    ['ends as usual if the canary was edited and stayed Healthy', HOUR, ['production-2'], undefined],
  ])('%s', async (_, healthyForMs, permitted, halted) => {
    const rig = await soaking();
    const health = { status: 'Healthy', lastTransitionTime: new Date(rig.clock.now() - healthyForMs).toISOString() };
    await rig.edit('production-1', { spec: { source: { directory: { recurse: true } } }, status: { health } });
    await rig.syncByHand('production-1', await rig.deployed('production-1'));
    await rig.sweep(2 * MINUTE);
    expect([await rig.permitted(), (await rig.halted())?.split(',')[0]]).toEqual([permitted, halted]);
  });
});

describe('a held member', () => {
  async function withHeldCanary(names: string[]) {
    const rig = await start(CANARY_FIRST, names);
    await rig.hold(['staging-1']);
    await rig.pushAll();
    return rig;
  }

  test('takes no slot and no time, and keeps the next stage shut', async () => {
    const rig = await withHeldCanary(['staging-1', 'staging-2', 'production-1']);
    expect(await rig.permitted()).toEqual(['staging-2']);
    await rig.step();
    await rig.sweep(20 * HOUR);
    expect([await rig.permitted(), await rig.halted()]).toEqual([[], undefined]);
    await rig.unhold(['staging-1']);
    expect(await rig.next()).toEqual(['staging-1']);
  });

  test('can be promoted, and gets the change when its hold ends', async () => {
    const rig = await withHeldCanary(['staging-1', 'production-1']);
    expect(await rig.steer(promoteRollout)).toMatchObject({ stage: 'staging', apps: ['argocd/staging-1'] });
    expect([await rig.permitted(), await rig.next()]).toEqual([['production-1'], []]);
    await rig.unhold(['staging-1']);
    expect(await rig.next()).toEqual(['staging-1']);
  });
});

test('a member that passes while GitHub is away does not run into its time-out', async () => {
  const rig = await start(CANARY_FIRST, ['staging-1', 'production-1']);
  await rig.pushAll();
  const away = ['ref', 'refs'].map((call) => vi.spyOn(rig.host, call).mockRejectedValue(new UnavailableError('503')));
  await rig.step();
  await rig.sweep(HOUR);
  for (const spy of away) spy.mockRestore();
  expect([await rig.next(), await rig.halted()]).toEqual([['production-1'], undefined]);
});

test('an Application in mode refresh takes no part, and an idle rollout has nothing to promote', async () => {
  const rig = await start(CANARY_FIRST, ['staging-1', 'production-1'], { 'staging-1': { mode: 'refresh' } });
  await expect(rig.steer(promoteRollout)).rejects.toThrow('no change is on its way');
  await rig.pushAll();
  expect(await rig.permitted()).toEqual(['production-1']);
});
