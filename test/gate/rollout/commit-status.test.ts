import { expect, test } from 'vitest';
import { ForbiddenError, UnavailableError } from '../../../lib/common/errors.js';
import { openReport } from '../../../lib/gate/commit-status/post.js';
import { statusOf } from '../../../lib/gate/commit-status/status.js';
import { promoteRollout } from '../../../lib/gate/rollout/steer.js';
import { openStore } from '../../../lib/gate/table/store.js';
import { applyRig, EXAMPLE, MINUTE, memberOf, NOW, REPO, recordOf, rolloutOf, seed, synced } from './support.js';

const CHAIN = { v: 1, delivery: 'test', hops: 0 };
const rollout = rolloutOf(EXAMPLE);
const ended = { end: synced(NOW) };

async function start(records) {
  const rig = applyRig();
  const open = (examined, { commit = C2, ref = 'main', total = 412 } = {}) =>
    openReport(rig.context, { repo: REPO, commit, ref, total, examined }, CHAIN);
  await seed(rig.table, records, { rollouts: [rollout] });
  await open(records);
  return {
    ...rig,
    open,
    look: (commit = C2) => rig.dispatch({ ...CHAIN, kind: 'status', repo: REPO, commit }),
    shown: (commit = C2) =>
      rig.posted.filter(({ sha }) => sha === commit).map(({ state, description }) => `${state}: ${description}`),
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

test('a push gets pending once and then its result once, however many workers look', async () => {
  const { look, shown, table, isOpen } = await start([recordOf('cart')]);
  await Promise.all([look(), look(), look()]);
  await look();
  await seed(table, [recordOf('cart', ended)]);
  await Promise.all([look(), look(), look()]);
  expect(shown()).toEqual(['pending: 1 of 412 Applications affected', 'success: 1 of 412 Applications synced']);
  expect(await isOpen()).toBe(false);
});

test('a slow pending cannot land on top of the result', async () => {
  const { context, look, shown, table } = await start([recordOf('cart')]);
  const { post } = context.statuses;
  context.statuses.post = async (...args) => {
    context.statuses.post = post;
    await seed(table, [recordOf('cart', ended)]);
    await look();
    await post(...args);
  };
  await look();
  await look();
  expect(shown().map((status) => status.split(':')[0])).toEqual(['pending', 'success']);
});

test('a second ref that reaches the commit later does not hide the failure of the first', async () => {
  const { look, open, shown } = await start([recordOf('cart', { end: { ...ended.end, outcome: 'failed to sync' } })]);
  await look();
  await open([], { ref: 'HEAD', total: 8 });
  await look();
  expect(shown().at(-1)).toBe('failure: 1 of 420 Applications failed');
});

test('a failure that a second ref reports just as the report is closed turns the status red', async () => {
  const { table, look, open, shown, drain, isOpen } = await start([recordOf('cart', ended)]);
  const failed = recordOf('mail', { end: { ...ended.end, outcome: 'failed to sync' } });
  const { delete: remove } = table;
  table.delete = async (...args) => {
    table.delete = remove;
    await seed(table, [failed]);
    await open([failed], { ref: 'HEAD', total: 8 });
    return remove(...args);
  };
  await look();
  await drain();
  expect(shown()).toEqual(['success: 1 of 412 Applications synced', 'failure: 1 of 420 Applications failed, 1 synced']);
  expect(await isOpen()).toBe(false);
});

test('a halt fails the status, and promote can still turn it to success', async () => {
  const { look, shown, table } = await start([
    memberOf(rollout, 'staging-1', { admittedAt: NOW, failure: 'Degraded' }, ended),
  ]);
  await look();
  await promoteRollout(openStore(table), 'web', NOW);
  await look();
  expect(shown()).toEqual([
    'failure: 1 of 412 Applications failed; the rollout is halted',
    'success: 1 of 412 Applications synced',
  ]);
});

test('the broken commit stays failed, and its fix starts as pending though the halt is still stored', async () => {
  const canary = memberOf(rollout, 'staging-1', { admittedAt: NOW, failure: 'Degraded' }, ended);
  const { context, look, open, shown, table } = await start([canary, memberOf(rollout, 'production-1')]);
  await context.report({ event: 'closing', entry: logEntry(canary) });
  await advanceRollout(context, { ...CHAIN, kind: 'rollout', name: 'web' });
  await look();

  const fixed = ['staging-1', 'production-1'].map((name) =>
    memberOf(rollout, name, { change: C3 }, { number: 2, commit: C3, createdAt: NOW }),
  );
  await seed(table, fixed);
  await open(fixed, { commit: C3 });
  await Promise.all([look(C2), look(C3)]);
  expect([shown(C2), shown(C3)]).toEqual([[expect.stringMatching(/^failure/)], [expect.stringMatching(/^pending/)]]);
});

test('an outage of GitHub is waited out, and a refusal is given up after a day', async () => {
  const { context, look, sent, clock, isOpen } = await start([recordOf('cart', ended)]);
  context.statuses.post = () => Promise.reject(new UnavailableError('limited', { retryAfterSeconds: 30 }));
  await look();
  expect(sent.at(-1)).toMatchObject({ body: expect.stringContaining('"status"'), delaySeconds: 30 });
  context.statuses.post = () => Promise.reject(new ForbiddenError('not allowed'));
  clock.time += MINUTE;
  await look();
  expect(await isOpen()).toBe(true);
  clock.time += 25 * 60 * MINUTE;
  await look();
  expect(await isOpen()).toBe(false);
});

test.each([{ commitStatus: false }, { dryRun: true }])('with %j nothing is queued', async (settings) => {
  const { context, sent } = applyRig();
  Object.assign(context.settings, settings);
  await openReport(context, { repo: REPO, commit: C2, ref: 'main', total: 1, examined: [recordOf('cart')] }, CHAIN);
  expect(sent).toEqual([]);
});
