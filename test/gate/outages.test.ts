import { describe, expect, it } from 'vitest';
import { ForbiddenError, RejectedError, UnavailableError } from '../../lib/common/errors.js';
import { sweep } from '../../lib/gate/sweep.js';
import { REPO, startPipeline, times } from './harness.js';

const TWO = { cart: {}, mail: {} };
const CART = { 'apps/cart/cm.yaml': 'new' };
const BOTH = { ...CART, 'apps/mail/cm.yaml': 'new' };

describe('GitHub', () => {
  it('is asked again when it still gives the head from before the delivery', async () => {
    const { github, first, pushed, permit } = await startPipeline(TWO);
    github.staleHead(REPO, 'refs/heads/main', first, 3);
    expect(await pushed(BOTH, 10)).toBe(await permit('cart'));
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
    expect(pipeline.logged('the ref went back; reading it again before acting')).toHaveLength(1);
    expect(pipeline.patched()).toEqual([]);
  });

  it('is asked for a commit’s tree if it does not take the commit in its place', async () => {
    const { github, repository, pushed, permit } = await startPipeline(TWO);
    const isOfHead = (path) => path.endsWith(`/git/trees/${repository.head()}`);
    github.intercept(({ path }) => (isOfHead(path) ? { status: 422 } : undefined));
    expect(await pushed(BOTH)).toBe(await permit('cart'));
  });

  it('is left alone for as long as its rate limit says, and the alarm is raised', async () => {
    const pipeline = await startPipeline(TWO);
    pipeline.github.rateLimit({ seconds: 600, kind: 'secondary', status: 429 });
    await pipeline.pushed(BOTH);
    await pipeline.sweep();
    await pipeline.sweep();
    // The ref, the check for a tag of its name, the commit and its tree set off together, before the limit is known.
    expect(pipeline.calls.github.length).toBeLessThanOrEqual(4);
    expect(pipeline.sent.find(({ queue }) => queue === 'waits').delaySeconds).toBeGreaterThan(500);
    expect([pipeline.metrics.ApplicationsUnserved, pipeline.buried]).toEqual([2, []]);
  });

  it.each([
    ['is empty', { status: 200, body: { tree: [], truncated: false } }],
    ['is missing', { status: 404, body: { message: 'Not Found' } }],
    ['is not JSON', { status: 200, body: '{"tree":[' }],
  ])('permits nothing on a tree that %s, and catches up afterwards', async (_, answer) => {
    const { github, pushed, sweep, patched } = await startPipeline(TWO);
    const mend = github.intercept(({ path }) => (path.includes('/git/trees/') ? answer : undefined));
    await pushed(CART);
    expect(patched()).toEqual([]);
    mend();
    await sweep();
    expect(patched()).toEqual(['cart']);
  });
});

describe('Kubernetes', () => {
  it('is read again after a conflict', async () => {
    const { faults, calls, pushed, permit } = await startPipeline(TWO);
    faults.cluster.patchApplication = times(2, () => 'conflict');
    expect(await pushed(CART)).toBe(await permit('cart'));
    const asked = calls.cluster.map(([name]) => name).filter((name) => name.endsWith('Application'));
    expect(asked).toEqual(Array(3).fill(['getApplication', 'patchApplication']).flat());
  });

  it('is left alone for its Retry-After, while other Applications go ahead', async () => {
    const { faults, pushed, drain, permit } = await startPipeline(TWO);
    const tooMany = new UnavailableError('429', { retryAfterSeconds: 40 });
    faults.cluster.patchApplication = times(1, () => Promise.reject(tooMany));
    const commit = await pushed(BOTH, 39);
    expect([await permit('cart'), await permit('mail')]).toEqual([undefined, commit]);
    await drain();
    expect(await permit('cart')).toBe(commit);
  });

  it('gets no second patch when the answer to the first is lost', async () => {
    const { faults, cluster, pushed, sweep, patched } = await startPipeline(TWO);
    faults.cluster.patchApplication = async (...args) => {
      await cluster.patchApplication(...args);
      throw new UnavailableError('timed out');
    };
    await pushed(CART);
    await sweep();
    expect(patched()).toEqual(['cart']);
  });

  it('has a rejected write reported once, and tried again by each sweep', async () => {
    const { faults, pushed, sweep, metrics, logs, permit } = await startPipeline(TWO);
    faults.cluster.patchApplication = times(2, () => Promise.reject(new RejectedError('denied by policy')));
    const commit = await pushed(CART, 3600);
    await sweep();
    expect(metrics.ApplicationsUnserved).toBe(1);
    await sweep();
    expect(logs.filter(({ code }) => code === 'write-rejected')).toHaveLength(1);
    expect(await permit('cart')).toBe(commit);
  });

  it.each(['patchApplication', 'getApplication'])('has a 403 for %s reported until it ends', async (call) => {
    const { faults, pushed, sweep, explain, metrics, logs, permit } = await startPipeline(TWO);
    faults.cluster[call] = () => Promise.reject(new ForbiddenError('pathgate may not do that (403)'));
    const commit = await pushed(CART, 3600);
    await sweep();
    expect(await explain('cart')).toMatchObject({
      state: 'not served',
      problems: [
        {
          code: 'forbidden',
          message: expect.stringContaining('403'),
          fix: expect.stringContaining('pathgate install'),
        },
      ],
    });
    expect(metrics.ApplicationsUnserved).toBe(1);
    expect(logs.filter(({ code }) => code === 'forbidden')).toHaveLength(1);

    delete faults.cluster[call];
    await sweep();
    expect([await permit('cart'), (await explain('cart')).problems]).toEqual([commit, []]);
  });

  it('loses no Application to a list that fails, and lost deliveries are still found meanwhile', async () => {
    const { faults, context, push, drain, patched } = await startPipeline(TWO);
    faults.cluster.listApplications = () => {
      throw new UnavailableError('away');
    };
    push(BOTH);
    await expect(sweep(context)).rejects.toThrow('away');
    await drain();
    expect(patched().sort()).toEqual(['cart', 'mail']);
  });
});
