import { describe, expect, it } from 'vitest';
import { ForbiddenError } from '../../lib/common/errors.js';
import { commitsOf } from '../../lib/gate/table/decisions.js';
import { startPipeline } from './harness.js';

const change = (text) => ({ 'apps/cart/cm.yaml': text });
const short = (sha) => sha.slice(0, 7);

describe('the commits that a decision names', () => {
  it.for(['delivered', 'lost'])('are one only if it made the change, when the push is %s', async (fate) => {
    const pipeline = await startPipeline({ cart: {} });
    const { repository } = pipeline;
    async function named(...commits) {
      const before = repository.head();
      const after = commits.map((files) => repository.commit(files)).at(-1);
      if (fate === 'lost') await pipeline.sweep();
      else await pipeline.deliver(pipeline.payload({ before, after })).then(() => pipeline.drain());
      return { before, after, text: commitsOf((await pipeline.record('cart')).target) };
    }
    await named({ 'docs/notes.md': 'one' });
    const one = await named(change('a'));
    expect(one.text).toBe(`commit ${short(one.after)}`);
    const two = await named(change('b'), { 'docs/notes.md': 'two' });
    expect(two.text).toBe(`the range ${short(two.before)}..${short(two.after)}`);
  });
});

describe('after a force-push', () => {
  const DOCS = { 'docs/notes.md': 'more' };

  /** `cart` is pinned at the second commit, and `mail` at the first. */
  async function pinned() {
    const pipeline = await startPipeline({ mail: { mode: 'pin' } }, { files: change('cart') });
    const second = pipeline.repository.commit(change('second'));
    const cart = pipeline.deployed('cart', { mode: 'pin' });
    pipeline.cluster.put(JSON.parse(JSON.stringify(cart).replaceAll(pipeline.first, second)));
    await pipeline.sweep();
    const pins = () =>
      Promise.all(['cart', 'mail'].map(async (name) => (await pipeline.application(name)).spec.source.targetRevision));
    expect(await pins()).toEqual([second, pipeline.first]);
    async function rewrite(commits, { delivered = true } = {}) {
      const before = pipeline.repository.head();
      pipeline.repository.reset('main', pipeline.first);
      const after = commits.map((files) => pipeline.repository.commit(files, { message: `After ${before}` })).at(-1);
      if (delivered) await pipeline.deliver(pipeline.payload({ before, after })).then(() => pipeline.drain());
      else await pipeline.sweep();
      return after;
    }
    pipeline.forgetCalls();
    return { ...pipeline, second, pins, rewrite };
  }

  it.for([true, false])(
    'only an orphaned pin moves, as synced and with no refresh; delivered: %s',
    async (delivered) => {
      const { first, pins, rewrite, application, patched } = await pinned();
      const head = await rewrite([change('second'), DOCS], { delivered });
      expect([await pins(), patched()]).toEqual([[head, first], ['cart']]);
      const { metadata, status } = await application('cart');
      expect(status.operationState.syncResult).toMatchObject({ revision: head, source: { targetRevision: head } });
      expect(metadata.annotations['argocd.argoproj.io/refresh']).toBeUndefined();
    },
  );

  it('a commit that is briefly not found makes no pin an orphan, and hides none', async () => {
    const { first, github, pins, rewrite, sweep } = await pinned();
    const mend = github.intercept(({ path }) => (path.includes('/commits/') ? { status: 404 } : undefined));
    const head = await rewrite([change('second'), DOCS]);
    mend();
    await sweep();
    expect(await pins()).toEqual([head, first]);
  });

  it('a rollback stands', async () => {
    const { first, pins, rewrite, edit } = await pinned();
    await edit('cart', { spec: { source: { targetRevision: first } } });
    await rewrite([change('second')]);
    expect(await pins()).toEqual([first, first]);
  });

  it('a rewrite that is too long to follow counts, and a jump forward as long does not', async () => {
    const { repository, sweep, patched, pins, rewrite } = await pinned();
    const many = Array.from({ length: 45 }, (_, at) => ({ 'docs/notes.md': `${at}` }));
    for (const files of many) repository.commit(files);
    await sweep();
    expect(patched()).toEqual([]);
    const head = await rewrite([change('second'), ...many]);
    expect((await pins())[0]).toBe(head);
  });
});

describe('the project of an Argo CD whose controller runs elsewhere', () => {
  async function pushed(project) {
    const pipeline = await startPipeline({ cart: { mode: 'sync' } });
    await pipeline.edit('cart', { status: { controllerNamespace: 'managed' } });
    pipeline.faults.cluster.getProject = async (namespace) => {
      if (namespace === 'managed') throw new ForbiddenError('pathgate may not get appprojects in managed');
      return project;
    };
    await pipeline.deliver(pipeline.push(change('new')));
    await pipeline.drain(0);
    return { patched: pipeline.patched(), ...(await pipeline.record('cart')) };
  }

  it('is read from the configured namespace, windows and all', async () => {
    expect(await pushed({ spec: {} })).toMatchObject({ patched: ['cart'] });
    const syncWindows = [{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] }];
    expect(await pushed({ spec: { syncWindows } })).toMatchObject({ patched: [], target: { blocker: 'sync-window' } });
  });

  it('is a problem if it is not there either', async () => {
    expect(await pushed(undefined)).toMatchObject({ patched: [], problem: { code: 'forbidden' } });
  });
});

it.for([
  [{}, 'normal'],
  [{ lastComparedDryRevision: 'a'.repeat(40) }, 'hard'],
])('a hydrator with the status %j is asked for a %s hydration', async ([status, type]) => {
  const pipeline = await startPipeline({ cart: {} });
  const { repository, github, first } = pipeline;
  repository.branch('hydrated');
  const drySource = { repoURL: github.repoUrl('acme/fleet'), targetRevision: 'main', path: 'apps/cart' };
  await pipeline.edit('cart', {
    spec: { source: null, sourceHydrator: { drySource, syncSource: { targetBranch: 'hydrated', path: 'apps/cart' } } },
    status: { sourceHydrator: { lastSuccessfulOperation: { drySHA: first }, ...status } },
  });
  await pipeline.sweep();
  await pipeline.deliver(pipeline.push(change('new')));
  await pipeline.drain(0);
  expect((await pipeline.application('cart')).metadata.annotations['argocd.argoproj.io/hydrate']).toBe(type);
});
