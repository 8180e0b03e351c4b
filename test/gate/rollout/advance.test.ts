import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { setPaused } from '../../../lib/gate/guard/settings.js';
import { readHolds } from '../../../lib/gate/hold/holds.js';
import { pauseRollout, promoteRollout, resumeRollout } from '../../../lib/gate/rollout/steer.js';
import { valuesOf } from '../../../lib/gate/table/collection.js';
import { cursorId } from '../../../lib/gate/table/cursor.js';
import { openStore } from '../../../lib/gate/table/store.js';
import { GITHUB_UNAVAILABLE } from '../../../lib/git/host.js';
import { memoryTable } from '../../../lib/hosts/memory/table.js';
import {
  applyRig,
  cursorAt,
  EXAMPLE,
  environment,
  liveApp,
  MINUTE,
  memberOf,
  NOW,
  REPO,
  rolloutOf,
  seed,
  synced,
} from './support.js';

const MESSAGE = { v: 1, kind: 'rollout', name: 'web', delivery: 'test', hops: 0 };
const DEGRADED = { health: { status: 'Degraded' } };

async function start(stages, names, { cursor } = {}) {
  const rig = applyRig();
  const rollout = rolloutOf(stages);
  await seed(
    rig.table,
    names.map((name) => memberOf(rollout, name)),
    { rollouts: [rollout], cursor },
  );
  for (const name of names) rig.live.set(name, liveApp(name));
  const onTheirWay = async () =>
    valuesOf(await rig.store.records.all())
      .filter(
        ({ target: { staging = {} } }) =>
          staging.admittedAt && !staging.passedAt && !staging.failure && !staging.promoted,
      )
      .map(({ app }) => app.replace('argocd/', ''));
  return {
    ...rig,
    onTheirWay,
    async advance() {
      await rig.dispatch(MESSAGE);
      return onTheirWay();
    },
    pass: (name) => rig.change(name, { passedAt: rig.clock.time }, { end: synced(rig.clock.time) }),
    halted: async () => (await rig.store.rolloutStates.get('web')).value?.halted,
  };
}

test('maxParallel holds however the calls of several workers interleave, and wherever one dies', async () => {
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.nat(60),
    fc.integer({ min: 10, max: 40 }),
    async (scheduler, dyingAt, arrivingAt) => {
      const names = ['a-1', 'a-2', 'a-3', 'a-4', 'a-5', 'a-6'];
      const { table, context, onTheirWay, pass, change, advance } = await start(
        [{ name: 'all', maxParallel: 2 }],
        names,
      );
      // Two that sort first join late, so that workers disagree on whose turn it is.
      const setLate = (retired) => Promise.all(['a-1', 'a-2'].map((name) => change(name, { retired })));
      await setLate(true);
      let calls = 0;
      let most = 0;
      const interleaved =
        (method) =>
        async (...args) => {
          await scheduler.schedule(Promise.resolve());
          if (calls === arrivingAt) await setLate(undefined);
          if (calls++ === dyingAt) throw new Error('killed');
          const answer = await table[method](...args);
          most = Math.max(most, (await onTheirWay()).length);
          return answer;
        };
      const shared = Object.fromEntries(
        ['get', 'getMany', 'query', 'put'].map((method) => [method, interleaved(method)]),
      );
      const work = async (index) => {
        for (let round = 0; round < 2; round++) {
          await advanceRollout({ ...context, store: openStore(shared) }, MESSAGE).catch((error) =>
            expect(error.message).toBe('killed'),
          );
          const started = await onTheirWay();
          if (index < 2 && started.length > 0) await pass(started.at(index - 1));
        }
      };
      await scheduler.waitFor(Promise.all([0, 1, 2, 3].map(work)));
      await scheduler.waitIdle();
      expect(most).toBeLessThanOrEqual(2);

      for (let next = await advance(); next.length > 0; next = await advance()) await Promise.all(next.map(pass));
      const records = await table.query('app');
      expect(records.filter(({ body }) => JSON.parse(body).target.staging.retired)).toHaveLength(names.length);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 30 });
});

test('a admission that is stored but not yet made takes up its slot', async () => {
  const { table, context, change, advance, onTheirWay } = await start(
    [{ name: 'all', maxParallel: 1 }],
    ['a-1', 'a-2'],
  );
  await change('a-1', { retired: true });
  async function put(item, expected) {
    const written = await table.put(item, expected);
    if (item.partition !== 'rollout-state') return written;
    await change('a-1', { retired: undefined });
    await advance();
    return written;
  }
  await advanceRollout({ ...context, store: openStore({ ...table, put }) }, MESSAGE);
  expect(await onTheirWay()).toEqual(['a-2']);
});

describe('nobody is let go', () => {
  const problem = (code) => ({ problem: { code, message: '', fix: '' } });

  test.each([
    ['plan is part-way through a push', { settled: false }],
    ['a ref is in doubt', { doubtUntil: NOW + 1 }],
    ['GitHub is away', problem(GITHUB_UNAVAILABLE)],
  ])('while %s', async (_, changes) => {
    const { advance, store } = await start(EXAMPLE, ['production-1'], { cursor: cursorAt(C2, changes) });
    expect(await advance()).toEqual([]);
    await store.cursors.update(cursorId(cursorAt(C2)), () => cursorAt(C2));
    expect(await advance()).toEqual(['production-1']);
  });

  test("while the canary's HEAD is behind production's main", async () => {
    const { advance, store } = await start(EXAMPLE, ['staging-1', 'production-1'], { cursor: cursorAt(C3) });
    await store.records.update('uid-staging-1', (record) => ({
      ...record,
      sources: [{ ...record.sources[0], ref: 'HEAD' }],
      target: { ...record.target, staging: undefined },
    }));
    const head = (commit) => cursorAt(commit, { ref: 'HEAD' });
    await store.cursors.update(cursorId(head(C2)), () => head(C2));
    expect(await advance()).toEqual([]);
    await store.cursors.update(cursorId(head(C3)), () => head(C3));
    expect(await advance()).toEqual(['production-1']);
  });

  /** The canary follows `ref`, which cannot be read, so it has no target for production's commit. */
  async function withUnreadCanary(ref, branch) {
    const rig = await start(EXAMPLE, ['staging-1', 'production-1'], { cursor: cursorAt(C3) });
    await rig.store.records.update('uid-staging-1', (record) => ({
      ...record,
      sources: [{ ...record.sources[0], ref }],
      target: { ...record.target, staging: undefined },
    }));
    const head = branch && { name: `refs/heads/${branch}`, object: C2, commit: C2 };
    const cursor = cursorAt(C2, { ref, head, problem: { code: 'repository-unreadable', message: '404', fix: '' } });
    await rig.store.cursors.update(cursorId(cursor), () => cursor);
    return rig;
  }

  test.each(['main', undefined])("while the canary's HEAD, last read as %s, answers 404", async (branch) => {
    const { advance, store } = await withUnreadCanary('HEAD', branch);
    expect(await advance()).toEqual([]);
    expect((await store.rolloutStates.get('web')).value.doubt.cause).toBe(
      'the ref of argocd/staging-1 cannot be read: 404',
    );
  });

  test('while a canary that has just joined cannot be planned, although its ref was read for others', async () => {
    const { advance, store } = await withUnreadCanary('HEAD', 'main');
    const id = cursorId({ repo: REPO, ref: 'HEAD' });
    await store.cursors.update(id, (cursor) => ({ ...cursor, head: cursorAt(C3).head }));
    await store.records.update('uid-staging-1', (record) => ({ ...record, positions: [{ revision: C2 }] }));
    expect(await advance()).toEqual([]);
  });

  test('but a canary whose own branch is gone holds up nobody', async () => {
    expect(await (await withUnreadCanary('preview', 'preview')).advance()).toEqual(['production-1']);
  });

  test('while the only canary cannot be served, unless another takes its place', async () => {
    const { advance, store, pass } = await start(EXAMPLE, ['staging-1', 'staging-2', 'production-1']);
    const refused = (record) => refuse(record, record, { code: 'unknown-mode', message: 'a typo', fix: '' }, NOW);
    await store.records.update('uid-staging-1', refused);
    const { value: standIn } = await store.records.get('uid-staging-2');
    await store.records.update('uid-staging-2', refused);
    expect(await advance()).toEqual([]);
    await store.records.update('uid-staging-2', () => standIn);
    expect(await advance()).toEqual(['staging-2']);
    await pass('staging-2');
    expect(await advance()).toEqual(['production-1']);
  });

  test('while a sweep is part-way through renaming the stages', async () => {
    const { advance, store } = await start([{ name: 'old', maxParallel: 1 }], ['a-1', 'a-2']);
    const renamed = rolloutOf([{ name: 'new', maxParallel: 1 }]);
    for (const name of ['a-1', 'a-2']) await store.records.update(`uid-${name}`, () => memberOf(renamed, name));
    expect(await advance()).toEqual([]);
    await store.rollouts.update('web', ({ members }) => ({ ...renamed, members }));
    expect(await advance()).toEqual(['a-1']);
  });

  test.each(['control', 'rollout-state'])(
    'and no time-out runs while the item of a %s pause cannot be read',
    async (partition) => {
      const { advance, table, clock, halted } = await start([{ name: 'all', maxParallel: 1 }], ['a-1', 'a-2']);
      await advance();
      await table.put({ partition, sort: partition === 'control' ? 'pause' : 'web', version: 50, body: '{"v":1,"pau' });
      clock.time += 60 * MINUTE;
      expect([await advance(), await advance(), await halted()]).toEqual([['a-1'], ['a-1'], undefined]);
    },
  );

  test("while a later release has written the canary's record", async () => {
    const { advance, table, store } = await start(EXAMPLE, ['staging-1', 'production-1']);
    await table.put({ partition: 'app', sort: 'uid-staging-1', version: 9, body: '{"v":2}' });
    expect(await advance()).toEqual([]);
    expect((await store.rolloutStates.get('web')).value.doubt.cause).toContain('uid-staging-1');
  });

  test('while the rollout or the installation is paused', async () => {
    const { advance, table } = await start(EXAMPLE, ['staging-1']);
    await pauseRollout(openStore(table), 'web', NOW);
    expect(await advance()).toEqual([]);
    await setPaused(openStore(table), true, NOW);
    await resumeRollout(openStore(table), 'web', NOW);
    expect(await advance()).toEqual([]);
    await setPaused(openStore(table), false, NOW);
    expect(await advance()).toEqual(['staging-1']);
  });
});

test('a canary that goes Degraded in the last second of its soak halts the rollout', async () => {
  const { advance, pass, live, clock, halted } = await start(EXAMPLE, ['production-1', 'production-2']);
  await advance();
  await pass('production-1');
  clock.time += 10 * MINUTE;
  live.set('production-1', liveApp('production-1', DEGRADED));
  expect([await advance(), await advance()]).toEqual([[], []]);
  expect(await halted()).toBe('argocd/production-1: Degraded');
});

describe('at the end of a soak for which nobody waits yet, as when the ref of production cannot be read', () => {
  async function soakedAlone(app) {
    const rig = await start(EXAMPLE, ['production-1']);
    await rig.advance();
    await rig.pass('production-1');
    rig.clock.time += 10 * MINUTE;
    rig.live.set('production-1', app);
    await rig.advance();
    await rig.advance();
    const isRetired = async () => (await rig.store.records.get('uid-production-1')).value.target.staging.retired;
    return { ...rig, isRetired };
  }

  test('a canary that has gone Degraded halts the rollout', async () => {
    const { halted } = await soakedAlone(liveApp('production-1', DEGRADED));
    expect(await halted()).toBe('argocd/production-1: Degraded');
  });

  test('a canary that is not seen Healthy stays in view until it is', async () => {
    const { advance, live, halted, isRetired } = await soakedAlone(undefined);
    expect([await halted(), await isRetired()]).toEqual([undefined, undefined]);
    live.set('production-1', liveApp('production-1'));
    await advance();
    expect(await isRetired()).toBe(true);
  });
});

describe('at the end of a soak', () => {
  const edited = (status) => {
    const app = liveApp('production-1', status);
    app.spec.source.kustomize = { images: ['web:good'] };
    return app;
  };
  const since = (status, minutes) => ({
    health: { status, lastTransitionTime: new Date(NOW + minutes * MINUTE).toISOString() },
  });
  async function soaked(app) {
    const rig = await start(EXAMPLE, ['production-1', 'production-2']);
    await rig.advance();
    await rig.pass('production-1');
    rig.clock.time += 10 * MINUTE;
    rig.live.set('production-1', app);
    await rig.advance();
    return { ...rig, doubt: async () => (await rig.store.rolloutStates.get('web')).value.doubt?.cause };
  }

  test.each([
    ['is Degraded', edited(DEGRADED), /Degraded$/],
    ['is Progressing', edited(since('Progressing', 9)), /edited during its soak/],
    ['has become Healthy again', edited(since('Healthy', 9)), /edited during its soak/],
  ])('a canary that was edited and %s halts the rollout', async (_, app, cause) => {
    const { advance, halted } = await soaked(app);
    expect(await advance()).toEqual([]);
    expect(await halted()).toMatch(cause);
  });

  test('a canary that was edited and stayed Healthy lets the next stage start', async () => {
    expect(await (await soaked(edited(since('Healthy', 0)))).advance()).toEqual(['production-2']);
  });

  test.each([
    ['is gone', undefined],
    ['is malformed', { ...liveApp('production-1'), spec: 7 }],
    ['is deselected', liveApp('production-1', {}, { namespace: 'other' })],
    ['is Progressing', liveApp('production-1', since('Progressing', 9))],
  ])('a canary that %s keeps the next stage shut, and says so, until it is seen Healthy', async (cause, app) => {
    const { advance, doubt, live } = await soaked(app);
    expect([await advance(), await doubt()]).toEqual([[], `argocd/production-1 ${cause}`]);
    live.set('production-1', liveApp('production-1'));
    expect([await advance(), await doubt()]).toEqual([['production-2'], undefined]);
  });

  test('a doubt that outlasts the time-out is a halt', async () => {
    const { advance, clock, halted } = await soaked(undefined);
    clock.time += 30 * MINUTE;
    expect([await advance(), await advance()]).toEqual([[], []]);
    expect(await halted()).toBe('argocd/production-1: past the time-out, it still is gone');
  });

  test('promote overrules a doubt', async () => {
    const { advance, table, clock } = await soaked(undefined);
    expect(await promoteRollout(openStore(table), 'web', clock.time)).toEqual({ stage: 'production', apps: [] });
    expect(await advance()).toEqual(['production-2']);
  });
});

test('a halt is raised also while GitHub is away', async () => {
  const cursor = cursorAt(C2, { problem: { code: GITHUB_UNAVAILABLE, message: '', fix: '' } });
  const { advance, change, halted } = await start(EXAMPLE, ['staging-1'], { cursor });
  await change('staging-1', { admittedAt: NOW, failure: 'Degraded' });
  await advance();
  expect(await halted()).toBe('argocd/staging-1: Degraded');
});

test('any number of messages set one alarm for the end of a soak', async () => {
  const { advance, pass, sent, clock } = await start(EXAMPLE, ['production-1', 'production-2']);
  await advance();
  await pass('production-1');
  for (let count = 0; count < 20; count++, clock.time += 1000) await advance();
  expect(sent.flatMap(({ delaySeconds }) => delaySeconds || [])).toEqual([600]);
});

test('a stage past its time-out halts, and resume gives it the time again', async () => {
  const { advance, table, clock, halted } = await start([{ name: 'all', timeout: '5m' }], ['a-1']);
  await advance();
  clock.time += 5 * MINUTE;
  await advance();
  await advance();
  expect(await halted()).toContain('past the time-out');
  expect(await resumeRollout(openStore(table), 'web', clock.time)).toEqual(['argocd/a-1']);
  clock.time += 4 * MINUTE;
  expect([await advance(), await halted()]).toEqual([['a-1'], undefined]);
});

test('resume lets no other Application go while the failed one is still Degraded', async () => {
  const { advance, pass, change, table, live, halted } = await start(
    [{ name: 'all', maxParallel: 2 }],
    ['a-1', 'a-2', 'a-3'],
  );
  await advance();
  await change('a-1', { failure: 'Degraded' }, { end: synced(NOW) });
  await pass('a-2');
  live.set('a-1', liveApp('a-1', DEGRADED));
  await resumeRollout(openStore(table), 'web', NOW);
  expect([await advance(), await advance(), await halted()]).toEqual([[], [], 'argocd/a-1: Degraded']);
});

describe('a held member', () => {
  const hold = {
    metadata: { namespace: 'argocd', name: 'h', labels: { 'pathgate/hold': 'true' } },
    data: { applications: 'staging-1' },
  };
  const stages = ['staging', 'production'].map((name) => ({ name, selector: environment(name), maxParallel: 1 }));

  test('takes no slot and no time, and keeps the next stage shut, before any sweep has seen its hold', async () => {
    const { advance, change, holds, clock, store } = await start(stages, ['staging-1', 'staging-2', 'production-1']);
    holds.push(hold);
    expect(await advance()).toEqual(['staging-2']);
    await change('staging-2', { passedAt: NOW }, { end: synced(NOW) });
    clock.time += 1000 * MINUTE;
    expect([await advance(), (await store.rolloutStates.get('web')).value.halted]).toEqual([[], undefined]);
    holds.pop();
    expect(await advance()).toEqual(['staging-1']);
  });

  test('can be promoted, and is then owed the change', async () => {
    const { advance, holds, store } = await start(stages, ['staging-1', 'production-1']);
    holds.push(hold);
    await store.records.update('uid-staging-1', (record) => withHold(record, readHolds(holds, NOW)));
    expect(await promoteRollout(store, 'web', NOW)).toEqual({ stage: 'staging', apps: ['argocd/staging-1'] });
    expect(await advance()).toEqual(['production-1']);
    expect(awaitsItsStage((await store.records.get('uid-staging-1')).value)).toBe(false);
  });
});

describe('promote', () => {
  test('passes what has started, and leaves the rest of the stage to its maxParallel', async () => {
    const { advance, change, table } = await start([{ name: 'all', maxParallel: 1 }], ['a-1', 'a-2', 'a-3']);
    await advance();
    await change('a-1', { failure: 'Degraded' });
    expect(await promoteRollout(openStore(table), 'web', NOW)).toEqual({ stage: 'all', apps: ['argocd/a-1'] });
    expect(await advance()).toEqual(['a-2']);
  });

  test('says why there is nothing to promote', async () => {
    const table = memoryTable();
    const promote = () => promoteRollout(openStore(table), 'web', NOW);
    await expect(promote()).rejects.toThrow('The last sweep found none');
    const [web, other] = ['web', 'other'].map((name) => rolloutOf(EXAMPLE, name));
    await seed(table, [], { rollouts: [web] });
    await expect(promote()).rejects.toThrow('no change is on its way');
    await seed(table, [memberOf([web, other], 'staging-1')], { rollouts: [web, other] });
    await expect(promote()).rejects.toThrow(/staging-1 is held, as more than one rollout .* narrow their selectors/);
    await seed(table, [], { rollouts: [rolloutOf([])] });
    await expect(promote()).rejects.toThrow(/rollout.yaml:4: .*list at least one stage/);
  });
});
