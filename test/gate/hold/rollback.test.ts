import { describe, expect, it } from 'vitest';
import { rollBack } from '../../../lib/gate/hold/rollback.js';
import { planRollback } from '../../../lib/gate/hold/rollback-plan.js';
import { runPathgate } from '../../rig/cli.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';

const [A, B, C] = ['aaaa1', 'aaaa2', 'c'].map((start) => start.padEnd(40, '0'));
const GIT = { repoURL: 'https://github.com/acme/fleet', path: 'apps/cart' };
const CHART = { repoURL: 'https://charts.example.com', chart: 'db', targetRevision: '2.0.0' };

/** `history` has the revisions of each deployment. A second source is a chart. */
function application(mode: string, history: string[][], status = {}) {
  const [present] = history.at(-1);
  const sources = [{ ...GIT, targetRevision: mode === 'pin' ? present : 'main' }, CHART].slice(0, history[0].length);
  return {
    metadata: {
      namespace: 'argocd',
      name: 'cart',
      uid: 'u',
      annotations: { 'pathgate/mode': mode, 'pathgate/track': JSON.stringify(['main', null].slice(0, sources.length)) },
    },
    spec: { sources, syncPolicy: mode === 'sync' ? {} : { automated: {} } },
    status: {
      sync: { status: 'Synced' },
      history: history.map((revisions, id) => ({ id, revisions, sources })),
      ...status,
    },
  };
}
const plan = (app, to?: string) => planRollback(app, configAsServed(app, REFRESH_SETTINGS), to);

describe('the plan of a rollback', () => {
  it('passes over deployments of the present revision', () => {
    expect(plan(application('sync', [[A], [B], [C], [C]]))).toMatchObject({ from: [C], to: [B] });
  });

  it('goes to the last deployment after a sync that failed, or from a pin that never ran', () => {
    const operationState = { phase: 'Failed', operation: { sync: { revisions: [C] } } };
    expect(plan(application('sync', [[A], [B]], { operationState }))).toMatchObject({ from: [C], to: [B] });
    const pinned = application('pin', [[A], [B]], { sync: { status: 'Unknown' } });
    pinned.spec.sources = [{ ...GIT, targetRevision: C }];
    expect(plan(pinned)).toMatchObject({ from: [C], to: [B], mustChange: false });
  });

  it('takes a chart back in sync, and says in pin that it cannot', () => {
    const history = [
      [A, '1.0.0'],
      [B, '2.0.0'],
    ];
    expect(plan(application('sync', history))).toMatchObject({ to: [A, '1.0.0'], warnings: [] });
    expect(plan(application('pin', history))).toMatchObject({
      to: [A, '2.0.0'],
      warnings: [expect.stringContaining('does not go back to 1.0.0')],
    });
  });

  it.each([
    ['sync', [[A]], undefined, /no earlier revision/],
    [
      'sync',
      [[A], [B], [A]],
      undefined,
      /taken back to aaaa100 already.*\nDeployed, newest first:\n {2}aaaa100\n {2}aaaa200/,
    ],
    ['sync', [[A], [B], [C]], 'aaaa', /could be aaaa10+ or aaaa20+/],
    ['sync', [[A], [C]], 'aaa', /no commit in Argo CD's history/],
    ['sync', [[A], [C]], 'HEAD~1', /"HEAD~1" is no commit/],
    [
      'pin',
      [
        [A, '1.0.0'],
        [A, '2.0.0'],
      ],
      undefined,
      /differs only in a source that pathgate does not pin/,
    ],
  ])('is refused in %s for %j and --to %s', (mode, history, to, cause) => {
    expect(() => plan(application(mode, history), to)).toThrow(cause);
  });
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
      { cluster, clock, settings: REFRESH_SETTINGS },
      app,
      { plan: plan(app), by: 'sre' },
      patience,
    );
    return { ...end, writes: patches.length };
  }

  it.each([
    ['pin', 'something has undone the pin'],
    ['sync', 'another operation has taken its place'],
  ])('in %s when its write does not last', async (mode, cause) => {
    expect(await attempt(application(mode, [[A], [B]]))).toEqual({ kind: 'failed', cause, writes: 1 });
  });

  it.each(['pin', 'sync'])("in %s at its time-out, and leaves a person's operation alone", async (mode) => {
    const operation = { sync: { revisions: [B] }, initiatedBy: { username: 'admin' } };
    const app = { ...application(mode, [[A], [B]], { operationState: { operation, phase: 'Running' } }), operation };
    expect(await attempt(app)).toEqual({
      kind: 'failed',
      cause: 'it is still waiting for an operation by admin to finish',
      writes: 0,
    });
  });
});

describe('a hold is refused', () => {
  const refusal = (app) => holdWouldFail(app, configAsServed(app, REFRESH_SETTINGS))?.message;

  it('wherever Argo CD would deploy regardless', () => {
    const [unpinned, automated] = [application('pin', [[A]]), application('sync', [[A]])];
    unpinned.spec.sources[0].targetRevision = 'main';
    automated.spec.syncPolicy = { automated: {} };
    expect([unpinned, automated, application('off', [[A]])].map(refusal)).toEqual(
      ['not pinned yet', 'auto-sync off', 'its mode is off'].map((cause) => expect.stringContaining(cause)),
    );
  });

  it("but not where the Application shows the installation's default mode", () => {
    const app = application('sync', [[A]]);
    app.metadata.annotations = {};
    expect(refusal(app)).toContain('mode refresh');
    app.status.history[0].initiatedBy = { automated: true, username: 'pathgate' };
    expect(refusal(app)).toBeUndefined();
  });

  it.each([
    [['cart'], /--reason/],
    [['cart', '--reason', ' '], /Say why/],
    [['cart', '--reason', 'x', '--for', '2 hours'], /90s, 2h/],
    [['cart', '--reason', 'x', '--for', '0s'], /a second or more/],
    [['--reason', 'x'], /names, --selector or --all/],
  ])('for the arguments %j', async (args, cause) => {
    expect(await runPathgate(['hold', ...args])).toMatchObject({ status: 2, stderr: expect.stringMatching(cause) });
  });
});
