import { expect, test } from 'vitest';
import { ForbiddenError, UnavailableError } from '../../../lib/common/errors.js';
import { openReport } from '../../../lib/gate/commit-status/post.js';
import { statusOf } from '../../../lib/gate/commit-status/status.js';
import { promoteRollout, steerRollout } from '../../../lib/gate/rollout/steer.js';
import { HOUR, MINUTE, REPO, rolloutMap, startFleet, webApps } from '../../rig/fleet.js';

const CHAIN = { v: 1, delivery: 'test', hops: 0 };

/** After a push that changes `a`, one of three Applications. */
async function pushed({ apps = { a: {}, b: {}, c: {} }, changed = ['a'], configMaps = [], settings = {} } = {}) {
  const rig = await startFleet(apps, { configMaps, settings: { commitStatus: true, ...settings } });
  const commit = await rig.push(...changed);
  return {
    ...rig,
    post: () => rig.dispatch({ ...CHAIN, kind: 'status', repo: REPO, commit }),
    /** As reconcile would, but with no message to follow. */
    end: (outcome: string) =>
      rig.store.caches.update('uid-a', (cache) => ({
        ...cache,
        decision: { ...cache.decision, end: { outcome, at: 0, message: '' } },
      })),
    /** The ref `HEAD` of 8 Applications reaches the same commit. */
    reachAgain: (examined) => openReport(rig.context, { repo: REPO, commit, ref: 'HEAD', total: 8, examined }, CHAIN),
    failedElsewhere: async () => {
      const cache = await rig.cache('a');
      const decision = { ...cache.decision, end: { outcome: 'failed to sync', at: 0, message: '' } };
      return (await rig.store.caches.update('other', () => ({ ...cache, uid: 'other', decision }))).value;
    },
    shown: () => rig.statusesOf(commit),
    isOpen: async () => (await rig.store.reports.all()).length > 0,
  };
}

test.each([
  [[], 'success', '0 of 412 Applications affected'],
  [['synced', 'pending'], 'pending', '2 of 412 Applications affected'],
  [['synced', 'synced', 'synced'], 'success', '3 of 412 Applications synced'],
  [['unchanged', 'refreshed', 'superseded'], 'success', '1 of 412 Applications refreshed, 1 unchanged, 1 superseded'],
  [['synced', 'failed', 'pending'], 'failure', '1 of 412 Applications failed, 1 synced'],
])('%j is %s: %s', (fates, state, description) => {
  expect(statusOf('eu', fates, 412)).toEqual({ context: 'pathgate/eu', state, description });
});

test('a push gets pending once and then its result once, however many workers post', async () => {
  const { post, shown, end, isOpen } = await pushed();
  await Promise.all([post(), post(), post()]);
  await end('synced');
  await Promise.all([post(), post(), post()]);
  expect(shown()).toEqual(['pending: 1 of 3 Applications affected', 'success: 1 of 3 Applications synced']);
  expect(await isOpen()).toBe(false);
});

test('a slow pending cannot land on top of the result', async () => {
  const { context, store, post, shown, end } = await pushed();
  const [{ id }] = await store.reports.all();
  await store.reports.update(id, (report) => ({ ...report, posted: undefined }));
  const { post: send } = context.statuses;
  context.statuses.post = async (...args) => {
    context.statuses.post = send;
    await end('synced');
    await post();
    await send(...args);
  };
  await post();
  await post();
  expect(shown().map((status) => status.split(':')[0])).toEqual(['pending', 'pending', 'success']);
});

test('a second ref that reaches the commit later does not hide the failure of the first', async () => {
  const { post, end, reachAgain, shown } = await pushed();
  await end('failed to sync');
  await post();
  await reachAgain([]);
  await post();
  expect(shown().at(-1)).toBe('failure: 1 of 11 Applications failed');
});

test('a failure that a second ref reports just as the report is closed turns the status red', async () => {
  const { table, post, end, reachAgain, failedElsewhere, shown, drain, isOpen } = await pushed();
  await end('synced');
  const { delete: remove } = table;
  table.delete = async (...args) => {
    table.delete = remove;
    await reachAgain([await failedElsewhere()]);
    return remove(...args);
  };
  await post();
  await drain(0);
  expect(shown().slice(1)).toEqual([
    'success: 1 of 3 Applications synced',
    'failure: 1 of 11 Applications failed, 1 synced',
  ]);
  expect(await isOpen()).toBe(false);
});

async function halted() {
  const configMaps = [rolloutMap([{ name: 'canary', maxTargets: 1 }, { name: 'rest' }])];
  const rig = await pushed({ apps: webApps('a', 'b'), changed: ['a', 'b'], configMaps });
  await rig.health('a', 'Degraded');
  await rig.step();
  expect(rig.shown().at(-1)).toBe('failure: 1 of 2 Applications failed; the rollout is halted');
  return rig;
}

test('a halt fails the status, and promote can still turn it to success', async () => {
  const { access, step, shown } = await halted();
  await steerRollout(access, 'web', promoteRollout);
  for (const _ of [1, 2, 3]) await step();
  expect(shown().at(-1)).toBe('success: 2 of 2 Applications synced');
});

test('the broken commit stays failed, and its fix is pending until it is through', async () => {
  const { push, health, step, shown, statusesOf } = await halted();
  const fix = await push('a', 'b');
  await health('a', 'Healthy');
  for (const _ of [1, 2, 3]) await step();
  expect([shown().at(-1), ...statusesOf(fix)].map((text) => text.split(':')[0])).toEqual([
    'failure',
    'pending',
    'success',
  ]);
});

test('an outage of GitHub is waited out, and a refusal is given up after a day', async () => {
  const { context, post, end, sent, clock, isOpen } = await pushed();
  await end('synced');
  context.statuses.post = () => Promise.reject(new UnavailableError('limited', { retryAfterSeconds: 30 }));
  await post();
  expect(sent.at(-1)).toMatchObject({ body: expect.stringContaining('"status"'), delaySeconds: 30 });
  context.statuses.post = () => Promise.reject(new ForbiddenError('not allowed'));
  clock.time += MINUTE;
  await post();
  expect(await isOpen()).toBe(true);
  clock.time += 25 * HOUR;
  await post();
  expect(await isOpen()).toBe(false);
});

test.each([{ commitStatus: false }, { dryRun: true }])('with %j nothing is posted or kept', async (settings) => {
  const { shown, isOpen } = await pushed({ settings });
  expect([shown(), await isOpen()]).toEqual([[], false]);
});
