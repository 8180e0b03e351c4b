import { describe, expect, it } from 'vitest';
import { FINDINGS, infoWith, notesOn } from '../../../lib/argocd/notes.js';
import { sourcesDigest } from '../../../lib/argocd/sources.js';
import { REFUSAL_LEAD } from '../../../lib/argocd/status.js';
import { DEFAULT_SETTINGS } from '../../../lib/common/settings.js';
import { configOf } from '../../../lib/gate/config.js';
import { rollBack } from '../../../lib/gate/hold/rollback.js';
import { planRollback } from '../../../lib/gate/hold/rollback-plan.js';
import { startFleet } from '../../rig/fleet.js';

const [A, B, C] = ['aaaa1', 'aaaa2', 'c'].map((start) => start.padEnd(40, '0'));
const GIT = { repoURL: 'https://github.com/acme/fleet', path: 'apps/cart' };
const CHART = { repoURL: 'https://charts.example.com', chart: 'db', targetRevision: '2.0.0' };

/** `history` has the revisions of each deployment. A second source is a chart. */
function application(history: string[][], status = {}) {
  const sources = [{ ...GIT, targetRevision: 'main' }, CHART].slice(0, history[0].length);
  return {
    metadata: { namespace: 'argocd', name: 'cart', uid: 'u' },
    spec: { sources, syncPolicy: { automated: {} } },
    status: {
      sync: { status: 'Synced' },
      history: history.map((revisions, id) => ({ id, revisions, sources })),
      ...status,
    },
  };
}
const plan = (app, to?: string) => planRollback(app, configOf(app, DEFAULT_SETTINGS), to);

describe('the plan of a rollback', () => {
  it('passes over deployments of the present revision', () => {
    expect(plan(application([[A], [B], [C], [C]]))).toMatchObject({ from: [C], to: [B] });
  });

  it('goes to the last deployment after a sync that failed', () => {
    const operationState = { phase: 'Failed', operation: { sync: { revisions: [C] } } };
    expect(plan(application([[A], [B]], { operationState }))).toMatchObject({ from: [C], to: [B], mustChange: false });
  });

  it('takes a chart back too, and leaves it where it is for a commit that was never deployed', () => {
    const app = application([
      [A, '1.0.0'],
      [B, '2.0.0'],
    ]);
    expect(plan(app)).toMatchObject({ to: [A, '1.0.0'], warnings: [] });
    expect(plan(app, C)).toMatchObject({ to: [C, '2.0.0'], warnings: [expect.stringContaining('never deployed')] });
  });

  it.each([
    [[[A]], undefined, /no earlier revision/],
    [[[A], [B], [A]], undefined, /taken back to aaaa100 already.*\nDeployed, newest first:\n {2}aaaa100\n {2}aaaa200/],
    [[[A], [B], [C]], 'aaaa', /could be aaaa10+ or aaaa20+/],
    [[[A], [C]], 'aaa', /no commit in Argo CD's history/],
    [[[A], [C]], 'HEAD~1', /"HEAD~1" is no commit/],
  ])('is refused for %j and --to %s', (history, to, cause) => {
    expect(() => plan(application(history), to)).toThrow(cause);
  });
});

it('a rollback stands through the end of its hold and unrelated commits, until its files change', async () => {
  const rig = await startFleet({ cart: {} });
  await rig.push('cart');
  await rig.step();
  expect(await rig.rollBack('cart')).toEqual({ kind: 'succeeded', warnings: [] });
  await rig.unhold(['cart']);
  await rig.push();
  for (const _ of [1, 2]) await rig.step();
  expect([await rig.deployed('cart'), await rig.permitted()]).toEqual([rig.first, []]);
  expect(await rig.push('cart')).toBe(await rig.permit('cart'));
});

it('a rollback turns down the commit that selfHeal is just syncing', async () => {
  const rig = await startFleet({ cart: {} });
  await rig.push('cart');
  await rig.step();
  const revision = await rig.push('cart');
  const sync = { revision, resources: [{ kind: 'ConfigMap', name: 'cart' }] };
  await rig.edit('cart', { operation: { sync, initiatedBy: { automated: true } } });
  await rig.rollBack('cart');
  expect(notesOn(await rig.application('cart')).rolledBackFrom).toBe(revision);
});

it('a rollback to other sources is not taken for drift at the same commit', async () => {
  const rig = await startFleet({ cart: {} });
  const { source } = (await rig.application('cart')).spec;
  await rig.edit('cart', { spec: { source: { kustomize: { images: ['web:bad'] } } } });
  const rolledBackSources = sourcesDigest([(await rig.application('cart')).spec.source]);
  const [permit] = ['version: 1', 'version: 0'].map((text) => rig.commitFiles({ 'apps/cart/cm.yaml': text }));
  const info = infoWith({ rolledBackFrom: rig.first, rolledBackSources, permit });
  const conditions = [{ type: 'SyncError', message: `${REFUSAL_LEAD}no. ${FINDINGS.edited} ${rig.first}.` }];
  const operationState = { operation: { info }, syncResult: { source }, finishedAt: '2020-01-01T00:00:00Z' };
  await rig.edit('cart', { status: { sync: { status: 'OutOfSync' }, conditions, operationState } });
  for (const _ of [1, 2]) await rig.sweep();
  expect(notesOn(await rig.application('cart'))).toEqual({ rolledBackFrom: rig.first, rolledBackSources });
});

it('a second rollback keeps the commit that the first turned down', async () => {
  const rig = await startFleet({ cart: {} });
  await rig.push('cart');
  await rig.step();
  await rig.push('cart');
  await rig.step();
  const bad = await rig.deployed('cart');
  await rig.rollBack('cart');
  await rig.rollBack('cart', rig.first);
  expect([await rig.deployed('cart'), notesOn(await rig.application('cart')).rolledBackFrom]).toEqual([rig.first, bad]);
});

describe('a rollback fails', () => {
  /** Over a cluster that takes every write and keeps none. */
  async function attempt(app) {
    const clock = { time: 0, now: () => clock.time };
    const patches = [];
    const cluster = {
      getApplication: async () => app,
      patchApplication: async (...args) => patches.push(args[3]) && 'written',
    };
    const patience = { until: 5, pause: async () => void clock.time++ };
    const end = await rollBack(
      { cluster, clock, settings: DEFAULT_SETTINGS },
      app,
      { plan: plan(app), by: 'sre' },
      patience,
    );
    return { ...end, writes: patches.length };
  }

  it('when its write does not last', async () => {
    const cause = 'another operation has taken its place';
    expect(await attempt(application([[A], [B]]))).toEqual({ kind: 'failed', cause, writes: 1 });
  });

  it("at its time-out, and leaves a person's operation alone", async () => {
    const operation = { sync: { revisions: [B] }, initiatedBy: { username: 'admin' } };
    const app = { ...application([[A], [B]], { operationState: { operation, phase: 'Running' } }), operation };
    const cause = 'it is still waiting for an operation by admin to finish';
    expect(await attempt(app)).toEqual({ kind: 'failed', cause, writes: 0 });
  });
});
