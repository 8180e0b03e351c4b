import { describe, expect, test } from 'vitest';
import { ForbiddenError, RejectedError } from '../../../lib/common/errors.js';
import { setPaused } from '../../../lib/gate/guard/settings.js';
import { startFleet } from '../../rig/fleet.js';
import { BOTH, CLUSTER, explainWith, statusWith, TABLE, VIEWS } from './support.js';

const WAITS_FOR_DRIFT = { annotations: { 'pathgate/on-drift': 'hold' } };
const pause = (rig) => setPaused(rig.access, { paused: true });

/** What happens to `cart`, and how it must then be shown. Argo CD and a sweep run twice after each. */
const STORIES: [string, object, (rig) => Promise<unknown>, object][] = [
  ['an unrelated commit', {}, (rig) => rig.push(), { state: 'up to date', problems: [] }],
  ['a change', {}, (rig) => rig.push('cart'), { state: 'up to date', problems: [] }],
  ['a hand edit', {}, (rig) => rig.drift('cart'), { state: 'drifted', reason: 'on ConfigMap/cart' }],
  [
    'a hand edit and an unrelated commit',
    {},
    (rig) => rig.drift('cart').then(() => rig.push()),
    { state: 'drifted', reason: 'on ConfigMap/cart', problems: [] },
  ],
  [
    'a hand edit and an unrelated commit that Argo CD sees together',
    {},
    (rig) =>
      rig
        .push()
        .then(() => rig.drift('cart'))
        .then(() => rig.sweep()),
    { state: 'drifted', reason: 'on ConfigMap/cart' },
  ],
  ['a hold', {}, (rig) => rig.hold(['cart']), { state: 'up to date', hold: { by: 'sre', waiting: [] } }],
  [
    'a hold, a hand edit and two changes',
    {},
    async (rig) => {
      await rig.hold(['cart']);
      await rig.drift('cart');
      for (const _ of [1, 2]) await rig.push('cart');
    },
    {
      state: 'waiting',
      blocker: 'hold',
      waitingFor: 'the end of the hold by sre (incident)',
      hold: { waiting: { length: 2 } },
    },
  ],
  [
    'a pause and a change',
    {},
    (rig) => pause(rig).then(() => rig.push('cart')),
    { state: 'waiting', blocker: 'paused' },
  ],
  [
    'a change that meets drift',
    WAITS_FOR_DRIFT,
    (rig) => rig.drift('cart').then(() => rig.push('cart')),
    { state: 'waiting', blocker: 'drift', waitingFor: 'the drift on ConfigMap/cart to go, or for "pathgate unhold"' },
  ],
  [
    'a rollback, the end of its hold and an unrelated commit',
    {},
    async (rig) => {
      await rig.push('cart');
      await rig.step();
      await rig.rollBack('cart');
      await rig.unhold(['cart']);
      await rig.push();
    },
    { state: 'rolled back', reason: expect.stringMatching(/^sre \(pathgate rollback\) took it to /), problems: [] },
  ],
  [
    "a rollback in Argo CD's UI",
    { autoSync: false },
    async (rig) => {
      await rig.syncByHand('cart', await rig.push('cart'));
      await rig.step();
      await rig.syncByHand('cart', rig.first);
    },
    { state: 'rolled back', reason: expect.stringMatching(/^admin took it to /) },
  ],
  [
    'a change with auto-sync off',
    { autoSync: false },
    (rig) => rig.push('cart'),
    { state: 'waiting', waitingFor: "a person's sync, as auto-sync is off" },
  ],
  [
    'a sync that fails',
    {},
    async (rig) => {
      await rig.push('cart');
      await rig.argo();
      await rig.edit('cart', { status: { operationState: { phase: 'Failed', message: 'invalid' } } });
      await rig.drift('cart');
    },
    { state: 'failed', problems: [{ code: 'failed-to-sync', message: 'failed to sync: invalid' }] },
  ],
  [
    'a patch that the cluster rejects',
    {},
    (rig) => {
      rig.cluster.patchApplication = () => Promise.reject(new RejectedError('denied'));
      return rig.push('cart');
    },
    { state: 'not served', problems: [{ code: 'write-rejected' }] },
  ],
  [
    'a ref that does not exist',
    { targetRevision: 'gone' },
    async () => {},
    { state: 'not served', problems: [{ code: 'ref-missing' }] },
  ],
  [
    'an upgrade from mode sync',
    { mode: 'sync', autoSync: false },
    async () => {},
    { state: 'not served', problems: [{ code: 'auto-sync-off' }] },
  ],
  [
    'losing its source',
    {},
    (rig) => rig.edit('cart', { spec: { source: null, syncPolicy: { automated: null } } }),
    { state: 'not served', problems: [{ code: 'no-source' }] },
  ],
];

test.for(STORIES)('status and explain agree in every view after %s', async ([, cart, happen, expected]) => {
  const rig = await startFleet({ cart, mail: {} });
  await happen(rig);
  for (const _ of [1, 2]) await rig.step();
  for (const view of VIEWS) {
    const { applications } = await statusWith(view, rig);
    const own = applications.find(({ app }) => app === 'argocd/cart');
    expect(own, view).toMatchObject(expected);
    expect(await explainWith(view, rig, 'cart'), view).toMatchObject(expected);
    expect(applications.find(({ app }) => app === 'argocd/mail').state, view).toBe('up to date');
  }
});

describe('nothing that is stuck is up to date', () => {
  const cartIn = async (rig, view) => (await statusWith(view, rig)).applications[0];

  test('with the cluster alone: all who follow a ref that cannot be read, although the report names only 25', async () => {
    const apps = Array.from({ length: 30 }, (_, at) => [`app-${at}`, { targetRevision: 'gone' }]);
    const { applications } = await statusWith(CLUSTER, await startFleet(Object.fromEntries(apps)));
    expect(applications.map(({ problems }) => problems.map(({ code }) => code))).toEqual(
      apps.map(() => ['ref-missing']),
    );
  });

  test('with the cluster alone: a held change that Argo CD has seen, and no sweep yet', async () => {
    const rig = await startFleet({ cart: {} });
    await rig.hold(['cart']);
    const commit = await rig.push('cart');
    await rig.argo();
    expect(await cartIn(rig, CLUSTER)).toMatchObject({ blocker: 'hold', hold: { waiting: [commit] } });
  });

  test.for([{}, { mode: 'refresh' }])('a paused change to %j that Argo CD has not seen', async (cart) => {
    const rig = await startFleet({ cart });
    await pause(rig);
    await rig.push('cart');
    await rig.sweep();
    for (const view of VIEWS) expect((await cartIn(rig, view)).blocker, view).toBe('paused');
  });

  test('with the table alone: a change to a drifted Application that reconcile has not got to', async () => {
    const rig = await startFleet({ cart: {} });
    await rig.drift('cart');
    await rig.sweep();
    rig.broker.queues.decisions.send = async () => {};
    await rig.push('cart');
    for (const view of [BOTH, TABLE]) expect((await cartIn(rig, view)).waitingFor).toBe('its turn in the queue');
  });

  test('one that Argo CD cannot compare', async () => {
    const rig = await startFleet({ cart: {} });
    await rig.edit('cart', { status: { sync: { status: 'Unknown' } } });
    for (const view of [BOTH, CLUSTER]) expect((await cartIn(rig, view)).waitingFor).toBe('Argo CD to compare it');
  });
});

describe('notices', () => {
  const noticesWith = async (view, rig) => (await statusWith(view, rig)).notices.map(({ code }) => code);
  const forbidden = () => Promise.reject(new ForbiddenError('403'));

  test.for(['listConfigMaps', 'listApplications'])('say that the table alone was read if %s fails', async (call) => {
    const rig = await startFleet({ cart: {} });
    rig.cluster.getApplication = forbidden;
    rig.cluster[call] =
      call === 'listApplications' ? () => ({ [Symbol.asyncIterator]: () => ({ next: forbidden }) }) : forbidden;
    const notices = [{ code: 'no-cluster', message: expect.stringContaining('403') }];
    expect(await statusWith(BOTH, rig)).toMatchObject({ applications: [{ state: 'up to date' }], notices });
    expect(await explainWith(BOTH, rig, 'cart')).toMatchObject({ state: 'up to date', notices });
    await expect(statusWith(CLUSTER, rig)).rejects.toThrow('403');
  });

  test('say that the Guard may not be read, and take the pause from the last sweep', async () => {
    const rig = await startFleet({ cart: {} });
    await pause(rig);
    await rig.push('cart');
    await rig.sweep();
    rig.cluster.getOwn = forbidden;
    expect(await noticesWith(BOTH, rig)).toEqual(['paused', 'guard-unread']);
    expect((await explainWith(BOTH, rig, 'cart')).blocker).toBe('paused');
  });

  test('say that it is a dry run', async () => {
    const rig = await startFleet({ cart: {} }, { settings: { dryRun: true } });
    await rig.push('cart');
    const explained = await explainWith(BOTH, rig, 'cart');
    expect(explained).toMatchObject({ blocker: 'dry-run', notices: [{ code: 'dry-run' }] });
  });

  test('name a hold that holds nobody', async () => {
    const metadata = { namespace: 'argocd', name: 'freeze', labels: { 'pathgate/hold': 'true' } };
    const rig = await startFleet({ cart: {} }, { configMaps: [{ metadata, data: { applications: 'crat' } }] });
    expect(await noticesWith(BOTH, rig)).toEqual(['stray-hold']);
  });

  test('name an Application that the table has and the cluster lacks', async () => {
    const rig = await startFleet({ cart: {} });
    await rig.edit('cart', { metadata: { uid: 'another' } });
    expect(await noticesWith(BOTH, rig)).toEqual(['other-cluster']);
    expect((await explainWith(BOTH, rig, 'cart')).notices[0].message).toContain('has another UID');
  });
});
