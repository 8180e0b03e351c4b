import { describe, expect, it } from 'vitest';
import { ForbiddenError, RejectedError, UnavailableError } from '../../lib/common/errors.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { readOverview } from '../../lib/gate/status/overview.js';
import { sweep } from '../../lib/gate/sweep.js';
import { range } from '../hosts/support.js';
import { type Harness, REPO, startPipeline } from './harness.js';

const TWO = { cart: { mode: 'pin' }, mail: { mode: 'pin' } };
const BOTH = { 'apps/cart/cm.yaml': 'new', 'apps/mail/cm.yaml': 'new' };
const pinOf = async (pipeline: Harness, name: string) => (await pipeline.application(name)).spec.source.targetRevision;
const delays = ({ sent }: Harness) =>
  sent.filter(({ queue }) => queue === 'waits').map(({ delaySeconds }) => delaySeconds);
const statusOf = async ({ store, clock, record }: Harness, name: string) =>
  (await readOverview(store, clock.now())).appStatus(await record(name));
const times = (count: number, fault) => {
  let left = count;
  return (...args) => (left-- > 0 ? fault(...args) : undefined);
};

describe('GitHub', () => {
  it('is asked again when it still gives the head from before the delivery', async () => {
    const pipeline = await startPipeline(TWO);
    const payload = pipeline.push(BOTH);
    pipeline.github.staleHead(REPO, 'refs/heads/main', payload.before, 3);
    await pipeline.deliver(payload);
    await pipeline.drain(10);
    expect(await pinOf(pipeline, 'cart')).toBe(payload.after);
  });

  it('takes nothing back with a stale head, even when a late delivery names that head', async () => {
    const pipeline = await startPipeline(TWO);
    const [late, newer] = [pipeline.push(BOTH), pipeline.push({ 'apps/cart/cm.yaml': 'newer' })];
    await pipeline.deliver(newer);
    await pipeline.drain();
    pipeline.forgetCalls();
    pipeline.github.staleHead(REPO, 'refs/heads/main', late.after, 1);
    await pipeline.deliver(late);
    await pipeline.drain();
    expect(pipeline.logs.map(({ message }) => message)).toContain('the ref went back; reading it again before acting');
    expect(pipeline.patched()).toEqual([]);
  });

  it('takes nothing back with a stale head just after the table is lost', async () => {
    const pipeline = await startPipeline(TWO);
    const payload = pipeline.push(BOTH);
    await pipeline.deliver(payload);
    await pipeline.drain();
    for (const partition of ['app', 'cursor', 'index']) {
      for (const item of await pipeline.table.query(partition)) await pipeline.table.delete(item);
    }
    pipeline.github.staleHead(REPO, 'refs/heads/main', payload.before, 1);
    pipeline.forgetCalls();
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual([]);
    expect((await pipeline.record('cart')).positions[0]).toMatchObject({
      revision: payload.after,
      fingerprint: expect.any(String),
    });
  });

  it('is asked for a commit’s tree if it does not take the commit in its place', async () => {
    const pipeline = await startPipeline(TWO);
    const payload = pipeline.push(BOTH);
    pipeline.github.intercept(({ path }) =>
      path.endsWith(`/git/trees/${payload.after}`) ? { status: 422 } : undefined,
    );
    await pipeline.deliver(payload);
    await pipeline.drain(0);
    expect(await pinOf(pipeline, 'cart')).toBe(payload.after);
  });

  it('is left alone for as long as its rate limit says, and the change is still owed', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.github.rateLimit({ seconds: 600, kind: 'secondary', status: 429 });
    await pipeline.deliver(pipeline.push(BOTH));
    await pipeline.drain(0);
    await pipeline.sweep();
    await pipeline.sweep();
    // The ref, the check for a tag of its name, the commit and its tree set off together, before the limit is known.
    expect(pipeline.calls.github.length).toBeLessThanOrEqual(4);
    expect(delays(pipeline)[0]).toBeGreaterThan(500);
    expect(pipeline.metrics.ApplicationsUnserved).toBe(2);
    expect(pipeline.buried).toEqual([]);
  });

  it.each([
    ['is empty', { status: 200, body: { tree: [], truncated: false } }],
    ['is missing', { status: 404, body: { message: 'Not Found' } }],
    ['is not JSON', { status: 200, body: '{"tree":[' }],
  ])('moves nothing on a tree that %s, and catches up afterwards', async (_, answer) => {
    const pipeline = await startPipeline(TWO);
    const mend = pipeline.github.intercept(({ path }) => (path.includes('/git/trees/') ? answer : undefined));
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual([]);
    mend();
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
  });
});

describe('Kubernetes', () => {
  it('is read again after a conflict', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.patchApplication = times(2, () => 'conflict');
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain(0);
    expect(pipeline.calls.cluster.map(([name]) => name).join()).toBe(
      Array(3).fill('getApplication,listConfigMaps,patchApplication').join(),
    );
    expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
  });

  it('is left alone for its Retry-After, while other Applications go ahead', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.patchApplication = times(1, () =>
      Promise.reject(new UnavailableError('429', { retryAfterSeconds: 40 })),
    );
    await pipeline.deliver(pipeline.push(BOTH));
    await pipeline.drain(39);
    expect([await pinOf(pipeline, 'cart'), await pinOf(pipeline, 'mail')]).toEqual([
      pipeline.first,
      pipeline.repository.head(),
    ]);
    await pipeline.drain();
    expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
  });

  it('gets no second operation when the answer to the first is lost', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'sync' } });
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain(0);
    await pipeline.compare('cart');
    const compared = await pipeline.application('cart');
    pipeline.cluster.put({
      ...compared,
      status: { ...compared.status, sync: { ...compared.status.sync, status: 'OutOfSync' } },
    });
    pipeline.faults.cluster.patchApplication = async (...args) => {
      await pipeline.cluster.patchApplication(...args);
      throw new UnavailableError('timed out');
    };
    await pipeline.sweep();
    expect(pipeline.calls.cluster.filter(([, , , , patch]) => patch?.operation)).toHaveLength(1);
  });

  it('has a rejected write reported once, and tried again by each sweep', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.patchApplication = times(2, () => Promise.reject(new RejectedError('denied by policy')));
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain();
    await pipeline.sweep();
    expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
    await pipeline.sweep();
    expect(pipeline.logs.filter(({ code }) => code === 'write-rejected')).toHaveLength(1);
    expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
  });

  it.each(['patchApplication', 'getApplication'])(
    'has a 403 for %s reported as missing RBAC until it is granted',
    async (call) => {
      const pipeline = await startPipeline(TWO);
      pipeline.faults.cluster[call] = () => Promise.reject(new ForbiddenError('pathgate may not do that (403)'));
      await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
      await pipeline.drain();
      await pipeline.sweep();
      expect(await statusOf(pipeline, 'cart')).toMatchObject({
        state: 'not served',
        problems: [
          { code: 'forbidden', message: expect.stringContaining('403'), fix: expect.stringContaining('RBAC') },
        ],
      });
      expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
      expect(pipeline.logs.filter(({ code }) => code === 'forbidden')).toHaveLength(1);

      delete pipeline.faults.cluster[call];
      await pipeline.sweep();
      expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
      expect((await statusOf(pipeline, 'cart')).problems).toEqual([]);
    },
  );

  it('is named as what a change waits for while it is away', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.patchApplication = () => Promise.reject(new UnavailableError('the cluster answered 500'));
    await pipeline.deliver(pipeline.push(BOTH));
    await pipeline.drain();
    expect((await statusOf(pipeline, 'cart')).waitingFor).toBe('a service: the cluster answered 500');
  });

  it('loses no record to a list that fails, and lost deliveries are still found meanwhile', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.listApplications = () => {
      throw new UnavailableError('away');
    };
    pipeline.push(BOTH);
    await expect(sweep(pipeline.context)).rejects.toThrow('away');
    await pipeline.drain();
    expect(pipeline.patched().sort()).toEqual(['cart', 'mail']);
  });
});

describe('messages', () => {
  it('go to the dead letters alone when they cannot be read', async () => {
    const pipeline = await startPipeline(TWO);
    await pipeline.deliver(pipeline.push(BOTH));
    const [hint] = pipeline.sent;
    const poison = ['{', '{"v":2,"kind":"hint"}', 'null'].map((body, id) => ({ id: `p${id}`, queue: 'pushes', body }));
    expect(await handlePushes(pipeline.context, [poison[0], hint, ...poison.slice(1)])).toEqual([]);
    expect(pipeline.buried).toEqual(poison);
    expect((await pipeline.record('cart')).target.commit).toBe(pipeline.repository.head());
  });

  it('go to the dead letters when they keep failing, and do no harm when redriven after newer ones', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.cluster.getApplication = (_, name) =>
      name === 'cart' ? Promise.reject(new TypeError('a bug')) : undefined;
    await pipeline.deliver(pipeline.push(BOTH));
    await pipeline.drain();
    expect(pipeline.buried.map(({ body }) => JSON.parse(body).app)).toEqual(['argocd/cart']);
    expect(pipeline.patched()).toEqual(['mail']);

    delete pipeline.faults.cluster.getApplication;
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'newer' }));
    await pipeline.drain();
    pipeline.forgetCalls();
    await handleDecisions(pipeline.context, pipeline.buried);
    expect(pipeline.patched()).toEqual([]);
    expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
  });

  it('are tried again after an unexpected error, however long they have waited for Argo CD', async () => {
    const pipeline = await startPipeline(TWO);
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain(7);
    pipeline.faults.cluster.getApplication = times(1, () => Promise.reject(new TypeError('a bug')));
    await pipeline.compare('cart');
    await pipeline.drain(10);
    expect(pipeline.logs.filter(({ message }) => message === 'could not handle a message')).toHaveLength(1);
    expect(pipeline.buried).toEqual([]);
    expect((await pipeline.record('cart')).target.end).toMatchObject({ outcome: 'nothing to sync' });
  });

  it('come again, and only they, when they can be neither handled nor set aside', async () => {
    const pipeline = await startPipeline(TWO);
    await pipeline.deliver(pipeline.push(BOTH));
    await handlePushes(pipeline.context, [...pipeline.sent]);
    const decisions = pipeline.sent.filter(({ queue }) => queue === 'decisions');
    pipeline.faults.queue.send = ([{ body }]) =>
      body.includes('cart') ? Promise.reject(new UnavailableError('no')) : undefined;
    expect(await handleDecisions(pipeline.context, decisions)).toEqual([decisions[0].id]);
  });

  it('back off, and end their chain while Argo CD does nothing', async () => {
    const pipeline = await startPipeline(TWO);
    const payload = pipeline.push({ 'apps/cart/cm.yaml': 'new' });
    pipeline.github.staleHead(REPO, 'refs/heads/main', payload.before, 5);
    await pipeline.deliver(payload);
    await pipeline.drain();
    expect(pipeline.patched()).toEqual(['cart']);
    expect(delays(pipeline).slice(0, 8)).toEqual([1, 2, 4, 8, 15, 1, 1, 2]);
    expect(pipeline.sent.filter(({ queue }) => queue !== 'pushes').length).toBeLessThan(16);
    expect(pipeline.logs.at(-1)).toMatchObject({ message: 'left the rest to the sweep', app: 'argocd/cart' });

    pipeline.forgetCalls();
    await pipeline.sweep();
    expect(pipeline.sent.map(({ queue }) => queue).sort()).toEqual(['decisions', 'pushes']);
  });
});

describe('a plan that is cut short', () => {
  it('is made good even if the next push reverts its commit', async () => {
    const pipeline = await startPipeline(TWO);
    let claimed = false;
    pipeline.faults.table.put = ({ partition }) => {
      if (partition !== 'cursor') return undefined;
      if (claimed) return Promise.reject(new UnavailableError('the function died'));
      claimed = true;
      return undefined;
    };
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual(['cart']);
    delete pipeline.faults.table.put;
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'cart' }));
    await pipeline.drain(0);
    expect(await pinOf(pipeline, 'cart')).toBe(pipeline.repository.head());
  });

  it('by the function’s deadline goes on in a later run', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.faults.table.put = () => void Object.assign(pipeline.context, { deadline: 0 });
    await pipeline.deliver(pipeline.push(BOTH));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual([]);
    delete pipeline.faults.table.put;
    delete pipeline.context.deadline;
    await pipeline.drain(5);
    expect(pipeline.patched().sort()).toEqual(['cart', 'mail']);
  });
});

describe('a sweep', () => {
  it.each(['index', 'cursor'])('that cannot change an item of %s still finds a lost delivery', async (partition) => {
    const pipeline = await startPipeline({ ...TWO, old: { targetRevision: 'gone' } });
    await pipeline.edit('old', { spec: { source: { targetRevision: 'main' } } });
    pipeline.push(BOTH);
    const refuse = (item) =>
      item.partition === partition ? Promise.reject(new UnavailableError('throttled')) : undefined;
    Object.assign(pipeline.faults.table, { put: refuse, delete: refuse });
    await expect(sweep(pipeline.context)).rejects.toThrow('throttled');
    Object.assign(pipeline.faults.table, { put: undefined, delete: undefined });
    await pipeline.drain();
    expect(pipeline.patched().sort()).toEqual(['cart', 'mail']);
  });

  it('that may not read one owner leaves that Application out, with a notice and the alarm', async () => {
    const pipeline = await startPipeline(TWO);
    const ownerReferences = [
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'ApplicationSet', name: 'set', uid: 'set', controller: true },
    ];
    await pipeline.edit('cart', {
      metadata: { ownerReferences, annotations: { 'pathgate/owner-ignores-pin': 'true' } },
    });
    pipeline.faults.cluster.getApplicationSet = () => Promise.reject(new ForbiddenError('no right'));
    await expect(sweep(pipeline.context)).rejects.toThrow('no right');
    await sweep(pipeline.context, { leavesGaps: true, resting: ['acme/huge'] });
    expect(pipeline.metrics).toMatchObject({ Applications: 2, ApplicationsUnserved: 1 });
    expect((await readOverview(pipeline.store, pipeline.clock.now())).notices).toEqual([
      { code: 'sweep-gap', message: expect.stringMatching(/argocd\/cart.*no right/) },
      { code: 'resting', message: expect.stringContaining('acme/huge') },
    ]);
  });

  it('keeps the records of a namespace that it cannot list', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.context.settings.namespaces = ['argocd', 'team-b'];
    pipeline.faults.cluster.listApplications = (namespace) => {
      if (namespace === 'argocd') throw new ForbiddenError('no right');
    };
    await sweep(pipeline.context, { leavesGaps: true });
    expect(pipeline.metrics).toMatchObject({ Applications: 2, ApplicationsUnserved: 1, SweepsCompleted: 1 });
  });

  it('reports a pause that cannot be read as a pause, and apply writes nothing', async () => {
    const pipeline = await startPipeline(TWO);
    await pipeline.table.put({ partition: 'control', sort: 'pause', version: 1, body: '{"v":1,"pau' });
    pipeline.push(BOTH);
    await pipeline.sweep();
    expect([pipeline.metrics.Paused, pipeline.patched()]).toEqual([1, []]);
    expect(await statusOf(pipeline, 'cart')).toMatchObject({ blocker: 'paused', waitingFor: '"pathgate resume"' });
  });
});

describe('one bad Application', () => {
  const deep = `apps/deep/${'d/'.repeat(120)}x`;
  it.each([
    ['malformed-application', { spec: { source: { repoURL: 7 } } }],
    ['unknown-mode', { mode: 'Pin' }],
    ['over-limit', { paths: 'x;'.repeat(300) }],
    ['over-limit', { paths: '/apps/deep', annotations: { 'pathgate/ignore': '*.md' } }],
    [
      'over-limit',
      {
        paths: range(200).join(';'),
        spec: { source: { repoURL: 'http://127.0.0.1/acme/fleet', path: 'p'.repeat(4000) } },
      },
    ],
    [
      'over-limit',
      { spec: { source: { repoURL: 'x', helm: { valuesObject: range(200).reduce((inner) => ({ inner }), {}) } } } },
    ],
    ['ref-missing', { targetRevision: 'gone' }],
    ['invalid-track', { mode: 'pin', targetRevision: 'c'.repeat(40), annotations: { 'pathgate/track': '["a","b"]' } }],
  ])('is reported once as %s, gets no write, and holds up no other', async (code, options) => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } }, { files: { [deep]: 'x' } });
    pipeline.cluster.put(pipeline.deployed('bad', options));
    await pipeline.sweep();
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new', 'apps/bad/cm.yaml': 'new' }));
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
    const reports = pipeline.logs.filter(({ message }) => message === 'cannot serve an Application');
    expect(reports).toEqual([expect.objectContaining({ app: 'argocd/bad', code, fix: expect.any(String) })]);
    expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
  });

  it('starts afresh if its record is damaged, and is left alone if a later release wrote it', async () => {
    const pipeline = await startPipeline(TWO);
    const later = { partition: 'app', sort: 'uid-mail', version: 9, body: '{"v":2}' };
    await pipeline.table.put({ ...later, sort: 'uid-cart', body: '{"v":1,"uid' });
    await pipeline.table.put(later);
    pipeline.push(BOTH);
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
    expect(await pipeline.table.get(later)).toMatchObject(later);
    expect(pipeline.metrics.ApplicationsUnserved).toBe(1);
  });
});
