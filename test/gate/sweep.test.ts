import { describe, expect, it } from 'vitest';
import { ForbiddenError, UnavailableError } from '../../lib/common/errors.js';
import { sweep } from '../../lib/gate/sweep.js';
import { range } from '../hosts/support.js';
import { fleetOf, startPipeline, watching } from './harness.js';

const TWO = { cart: {}, mail: {} };
const BOTH = { 'apps/cart/cm.yaml': 'new', 'apps/mail/cm.yaml': 'new' };
const CANNOT_SERVE = 'cannot serve an Application';

describe('a sweep', () => {
  it.each(['index', 'cursor'])('that cannot change an item of %s still finds a lost delivery', async (partition) => {
    const { edit, sync, push, faults, context, drain, patched } = await startPipeline({
      ...TWO,
      old: { targetRevision: 'gone' },
    });
    await edit('old', { spec: { source: { targetRevision: 'main' } } });
    await sync('old');
    push(BOTH);
    const refuse = (item) =>
      item.partition === partition ? Promise.reject(new UnavailableError('throttled')) : undefined;
    Object.assign(faults.table, { put: refuse, delete: refuse });
    await expect(sweep(context)).rejects.toThrow('throttled');
    Object.assign(faults.table, { put: undefined, delete: undefined });
    await drain();
    expect(patched().sort()).toEqual(['cart', 'mail']);
  });

  it('goes on serving the Applications of a namespace that it cannot list, and raises the alarm', async () => {
    const pipeline = await startPipeline(TWO, { settings: { namespaces: ['argocd', 'team-b'] } });
    const { repositories } = await pipeline.guard();
    pipeline.faults.cluster.listApplications = (namespace) => {
      if (namespace === 'argocd') throw new ForbiddenError('no right');
    };
    await pipeline.sweep();
    expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
    expect(await pipeline.notices()).toEqual([
      { code: 'sweep-gap', message: expect.stringMatching(/argocd.*no right/) },
    ]);
    await pipeline.pushed(BOTH);
    expect([pipeline.patched().sort(), (await pipeline.guard()).repositories]).toEqual([
      ['cart', 'mail'],
      repositories,
    ]);
  });

  it('tells the guard that pathgate is alive for ten more sweeps', async () => {
    const { sweep, guard, clock } = await startPipeline(TWO);
    await sweep(0);
    expect(Date.parse((await guard()).aliveUntil)).toBe(clock.now() + 600_000);
  });

  it.each([
    ['is not installed', { unguarded: true }],
    ['lets its probe through', {}],
  ])('raises the alarm if the guard %s', async (_, options) => {
    const { faults, sweep, metrics, lastSweep } = await startPipeline(TWO, options);
    faults.cluster.tryPatchApplication = async () => undefined;
    await sweep();
    expect([metrics.GuardMissing, (await lastSweep()).unguarded.code]).toEqual([1, 'guard-missing']);
  });

  it('counts the time that a change has waited for Argo CD, and not for a hold', async () => {
    const metadata = { name: 'freeze', namespace: 'argocd', labels: { 'pathgate/hold': 'true' } };
    const configMaps = [{ metadata, data: { applications: 'cart' } }];
    const { pushed, sweep, metrics, sync, permitted } = await startPipeline(TWO, { configMaps });
    await pushed(BOTH);
    await sweep(0);
    expect(metrics).toMatchObject({ ApplicationsWaiting: 2, OldestWaitSeconds: 60, ApplicationsHeld: 1 });
    await sync('mail');
    await sweep(0);
    await sweep(0);
    expect([metrics.ApplicationsWaiting, metrics.OldestWaitSeconds, permitted()]).toEqual([1, 0, ['mail']]);
  });
});

describe('the report of a sweep', () => {
  it('groups the Applications by their problem, and is in both the table and the Guard', async () => {
    const apps = { ...fleetOf(30, { mode: 'Gaurd' }), lost: { targetRevision: 'gone' }, cart: {} };
    const { pushed, sweep, lastSweep, guard } = await startPipeline(apps);
    const commit = await pushed({ 'apps/cart/cm.yaml': 'new' });
    await sweep();
    const report = await lastSweep();
    expect((await guard()).lastSweep).toEqual(report);
    expect(report.findings).toMatchObject({
      problems: [
        { code: 'unknown-mode', count: 30, apps: { length: 25 } },
        { code: 'ref-missing', effect: 'stops', count: 1, apps: ['argocd/lost'] },
      ],
      waiting: [{ app: 'argocd/cart', heads: [commit], commits: [commit] }],
      omitted: { problems: 5, waiting: 0 },
    });
  });

  it('is bounded, and keeps room for the problems that stop changes', async () => {
    const typos = range(60).map((n) => [`app-${n}`, watching('/base', { 'pathgate/mode': `typo-${n}` })]);
    const apps = { ...Object.fromEntries(typos), last: { spec: { source: undefined } } };
    const { pushed, sweep, lastSweep, metrics } = await startPipeline(apps);
    await pushed({ 'base/cm.yaml': 'new' });
    await sweep(0);
    const { problems, waiting, omitted } = (await lastSweep()).findings;
    expect([problems.length, waiting.length, omitted]).toEqual([21, 50, { problems: 40, waiting: 10 }]);
    expect([problems.some(({ code }) => code === 'no-source'), metrics.ApplicationsUnserved]).toEqual([true, 61]);
  });

  it.each([
    ['one cause', () => 'typo'],
    ['more causes than it can name', (n) => `typo-${n}`],
  ])('keeps later sweeps from logging %s again, also after a cold start', async (_, modeOf) => {
    const apps = Object.fromEntries(range(30).map((n) => [`app-${n}`, { mode: modeOf(n) }]));
    const { sweep, coldStart, logged } = await startPipeline(apps, { unswept: true });
    await sweep();
    expect(logged(CANNOT_SERVE)).toHaveLength(30);
    coldStart();
    await sweep();
    expect(logged(CANNOT_SERVE)).toHaveLength(30);
  });

  it('forgets a problem that has been put right', async () => {
    const { edit, sweep, guard, metrics } = await startPipeline({ cart: { mode: 'typo' } });
    await edit('cart', { metadata: { annotations: { 'pathgate/mode': null } } });
    await sweep();
    expect([(await guard()).lastSweep.findings.problems, metrics.ApplicationsUnserved]).toEqual([[], 0]);
  });
});

describe('one bad Application', () => {
  const deep = `apps/deep/${'d/'.repeat(120)}x`;
  const nested = range(200).reduce((inner) => ({ inner }), {});

  it.each([
    ['malformed-application', 'gets no permit', { spec: { source: { repoURL: 7 } } }],
    ['no-source', 'gets no permit', { spec: { source: undefined } }],
    ['ref-missing', 'gets no permit', { targetRevision: 'gone' }],
    ['over-limit', 'gets no permit', watching('/apps/deep', { 'pathgate/ignore': '*.md' })],
    ['over-limit', 'gets no permit', { spec: { source: { repoURL: 'x', helm: { valuesObject: nested } } } }],
    ['over-limit', 'is served', watching('x;'.repeat(300))],
    ['unknown-mode', 'is served', { mode: 'Guard' }],
  ])('is reported once as %s, %s, and holds up no other', async (code, fate, options) => {
    const pipeline = await startPipeline({ cart: {} }, { files: { [deep]: 'x', 'apps/bad/cm.yaml': 'bad' } });
    pipeline.cluster.put(pipeline.deployed('bad', options));
    await pipeline.sweep();
    await pipeline.pushed({ 'apps/cart/cm.yaml': 'new', 'apps/bad/cm.yaml': 'new' });
    await pipeline.sweep();
    expect(pipeline.patched().sort()).toEqual(fate === 'is served' ? ['bad', 'cart'] : ['cart']);
    expect(pipeline.logged(CANNOT_SERVE)).toMatchObject([{ app: 'argocd/bad', code, fix: expect.any(String) }]);
    expect((await pipeline.lastSweep()).findings.problems).toMatchObject([{ code, apps: ['argocd/bad'] }]);
    expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
  });
});
