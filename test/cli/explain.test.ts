import { describe, expect, test } from 'vitest';
import { whyUnserved } from '../../lib/gate/status/problems.js';
import { openStore } from '../../lib/gate/table/store.js';
import { stateFolder } from '../gate/rollout/operator-support.js';
import {
  cursorAt,
  EXAMPLE,
  liveApp,
  MINUTE,
  memberOf,
  NOW,
  recordOf,
  rolloutOf,
  synced,
} from '../gate/rollout/support.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';

const log = (table, record) => openStore(table).decisionLog.write(logEntry(record), Date.now(), false);

describe('pathgate explain', () => {
  test('answers in its first lines, and then lists the decisions with delivery, files, writes and end', async () => {
    const createdAt = Date.now() - 120 * MINUTE;
    const writes = [{ at: createdAt + 1000, kind: 'sync', detail: 'started a sync of c2c2c2c' }];
    const record = recordOf('cart', {
      number: 2,
      sole: true,
      createdAt,
      writes,
      files: ['a\nb.yaml'],
      end: synced(createdAt + 3000),
    });
    const { pathgate, table } = await stateFolder([record], { cursor: cursorAt(C3) });
    await log(table, record);
    await log(table, recordOf('cart', { commit: C1, createdAt: createdAt - MINUTE, end: synced(createdAt) }));
    const { status, stdout } = await pathgate('explain', 'cart');
    expect(status).toBe(0);
    expect(stdout.split('\n').slice(0, 4)).toEqual([
      'argocd/cart: up to date',
      expect.stringMatching(/^Commit c2c2c2c changed a\\nb.yaml 2h.* ago\.$/),
      expect.stringMatching(/^That was synced .* ago\.$/),
      'main has since moved to c3c3c3c, which left its watched files as they were.',
    ]);
    expect(stdout.match(/^Decision \d: [^,]+/gm)).toEqual([
      'Decision 2: commit c2c2c2c',
      'Decision 1: the commits up to c1c1c1c',
    ]);
    expect(stdout).toMatch(
      /delivery +delivery-1\n +files +a\\nb.yaml\n +\+1s +started a sync of c2c2c2c\n +\+3s +synced/,
    );
  });

  test('names the halted stage that an Application waits for', async () => {
    const rollout = rolloutOf(EXAMPLE);
    const records = [
      memberOf(rollout, 'staging-1', { admittedAt: NOW, failure: 'Degraded' }),
      memberOf(rollout, 'production-1'),
    ];
    const { json } = await stateFolder(records, { rollouts: [rollout] });
    expect(await json('explain', 'argocd/production-1')).toMatchObject({
      state: 'waiting',
      waitingFor: 'the rollout web, which is halted in the stage "staging canary"',
      rollout: { name: 'web', stage: 'production canary' },
      decisions: [{ delivery: 'delivery-1', files: ['base/web.yaml'] }],
    });
  });

  test('still tells the story of an Application that is gone', async () => {
    const { pathgate, table } = await stateFolder([]);
    await log(table, recordOf('cart', { end: synced(NOW) }));
    const { status, stdout } = await pathgate('explain', 'cart');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^argocd\/cart: not served\n.*\nDecision 1/s)]);
  });

  test.for([
    ['crat', 'Did you mean argocd/cart, team/cart?'],
    ['cart', 'Give one of: argocd/cart, team/cart.'],
    ['a/b/c', 'Give "name" or "namespace/name".'],
  ])('helps someone who types %s', async ([typed, help]) => {
    const { pathgate } = await stateFolder([recordOf('cart'), recordOf('twin', {}, { app: 'team/cart' })]);
    expect(await pathgate('explain', typed)).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining(help) });
  });
});

test('near names are those with a slip or two, and then those that contain the text', () => {
  const apps = ['argocd/payments-eu', 'argocd/payment', 'argocd/search', 'team/paymnets'];
  expect(nearNames('Payments', apps)).toEqual(['argocd/payment', 'team/paymnets', 'argocd/payments-eu']);
  expect(nearNames('zebra', apps)).toEqual([]);
});

describe('where an Application stands', () => {
  const outOfSync = {
    sync: { status: 'OutOfSync' },
    resources: [
      { kind: 'Deployment', name: 'web', status: 'OutOfSync' },
      { kind: 'Service', name: 'web', status: 'Synced' },
    ],
  };
  const standing = (record, status) =>
    appStatusOf(record, { app: liveApp('cart', status), paused: false, cursorOf: () => cursorAt(C2) });
  const failed = recordOf('cart', { end: { outcome: 'failed to sync', at: NOW, message: 'invalid' } });

  test('a difference is drift only once the change is through', () => {
    expect(standing(recordOf('cart', { end: synced(NOW) }), outOfSync)).toMatchObject({
      state: 'drifted',
      drift: ['Deployment/web'],
    });
    expect(standing(recordOf('cart'), outOfSync)).toMatchObject({ state: 'waiting', drift: [] });
    expect(standing(failed, { ...outOfSync, history: [{ id: 0, revision: C1 }] })).toMatchObject({
      state: 'failed',
      drift: [],
    });
  });

  const ended = (rest) => recordOf('cart', { end: synced(NOW) }, rest);
  const at = (revision) => ({ ...outOfSync, sync: { status: 'OutOfSync', revision } });
  const leftOver = { kind: 'ConfigMap', name: 'old', status: 'OutOfSync', requiresPruning: true };

  test.for([
    ['to read main, where Argo CD has already seen c3c3c3c', {}, at(C3)],
    ['Argo CD or a person to sync c3c3c3c', { mode: 'refresh' }, at(C3)],
    ['its sources were edited', { specDigest: 'earlier' }, outOfSync],
    ['its destination was edited from shop on a', { destination: 'shop on a' }, outOfSync],
    ['prunes ConfigMap/old, which Git no longer has', {}, { ...outOfSync, resources: [leftOver] }],
    ['a sync to finish', {}, { ...outOfSync, operationState: { phase: 'Running' } }],
    ['Argo CD to compare it', {}, { sync: { status: 'Unknown' } }],
  ])('it is neither drift nor up to date while it waits for: %s', ([words, rest, status]) => {
    expect(standing(ended(rest), status)).toMatchObject({
      state: 'waiting',
      drift: [],
      reason: expect.stringContaining(words),
    });
  });

  test('a source that is not gated and has moved is no drift', () => {
    const record = ended({ sources: [null], positions: [null], specDigest: specDigest(liveApp('cart'), [null]) });
    expect(standing(record, at(C3))).toMatchObject({
      state: 'waiting',
      reason: expect.stringContaining('does not gate'),
    });
  });

  test('drift is told from what Git has removed, in any mode', () => {
    const status = { ...at(C2), resources: [...outOfSync.resources, leftOver] };
    for (const mode of ['sync', 'refresh']) {
      expect(standing(ended({ mode }), status)).toMatchObject({
        state: 'drifted',
        drift: ['Deployment/web'],
        unpruned: ['ConfigMap/old'],
      });
    }
  });

  test.for(['ComparisonError', 'InvalidSpecError', 'SyncError', 'DeletionError'])("Argo CD's %s is shown", (type) => {
    const conditions = [
      { type: 'OrphanedResourceWarning', message: 'harmless' },
      { type, message: 'it broke' },
    ];
    const problems = [{ code: 'argocd-error', message: `Argo CD shows ${type}: it broke` }];
    expect(standing(ended(), { conditions })).toMatchObject({ state: 'failed', problems });
    expect(standing(recordOf('cart'), { conditions })).toMatchObject({ state: 'waiting', problems });
  });

  test('a failure is over once a person has synced the commit', () => {
    expect(standing(failed, {})).toMatchObject({ state: 'up to date', problems: [] });
  });

  test("a person's overruling shows also without a cluster", () => {
    const record = recordOf('cart', { end: { outcome: 'superseded', at: NOW, message: "by a person's rollback" } });
    expect(appStatusOf(record, { paused: false, cursorOf: () => undefined }).state).toBe('rolled back');
  });

  test("a pin with auto-sync off waits for a person's sync", () => {
    const record = recordOf('cart', { end: { outcome: 'compared', at: NOW, message: '' } }, { mode: 'pin' });
    expect(standing(record, { ...outOfSync, history: [{ id: 0, revision: C1 }] }).waitingFor).toContain(
      'auto-sync is off',
    );
  });
});

test.each([
  ['other-namespace', { namespaces: ['team'] }, {}],
  ['not-selected', { selector: 'tier=web' }, {}],
  ['mode-off', { defaultMode: 'off' }, {}],
  ['other-host', {}, { repoURL: 'https://gitlab.example/acme/fleet' }],
  ['fixed-revision', {}, { targetRevision: C1 }],
  ['not-swept', {}, {}],
])('an Application without a record is explained as %s', (code, settings, source) => {
  const app = liveApp('cart', {}, { annotations: {} });
  Object.assign(app.spec.source, source);
  expect(whyUnserved(app, { ...REFRESH_SETTINGS, ...settings }).code).toBe(code);
});
