import { describe, expect, it } from 'vitest';
import { REPO, startPipeline } from './harness.js';

// The table is a cache: whatever happens to it, only the cluster and Git can cause a permit.

const change = (name: string, text: string) => ({ [`apps/${name}/cm.yaml`]: text });

/** `cart` has been synced to a change and `mail` has needed no sync for one. Both have drifted since. */
async function start() {
  const pipeline = await startPipeline({ cart: {}, mail: {} }, { unswept: true });
  const { table, calls, pushed, sweep } = pipeline;
  const keys = [];
  async function snapshot() {
    keys.push(...calls.table.flatMap(([method, item]) => (method === 'put' ? item : [])));
    return (await table.getMany(keys)).filter(Boolean);
  }
  const copies = { 'is deleted': [] };
  await sweep();
  copies['goes back to before a change'] = await snapshot();
  await pushed({ ...change('cart', 'new'), ...change('mail', 'new') });
  copies['goes back to when a change was on its way'] = await snapshot();
  await Promise.all([pipeline.sync('cart'), pipeline.compare('mail')]);
  await pipeline.drain();
  await Promise.all(['cart', 'mail'].map(pipeline.drift));
  await pushed({ 'docs/notes.md': 'more' });
  await sweep();

  async function befall(fate: string): Promise<void> {
    for (const item of await snapshot()) await table.delete(item);
    for (const item of copies[fate]) await table.put(item);
    pipeline.coldStart();
    pipeline.forgetCalls();
  }
  return { ...pipeline, befall };
}

describe.each(['is deleted', 'goes back to before a change', 'goes back to when a change was on its way'])(
  'when the table %s',
  (fate) => {
    it('no permit is written, and the next change is delivered', async () => {
      const { befall, sweep, permitted, pushed, permit, metrics } = await start();
      await befall(fate);
      await sweep();
      await sweep();
      expect([permitted(), metrics.ApplicationsWaiting]).toEqual([[], 0]);
      expect([await pushed(change('mail', 'newer')), permitted()]).toEqual([await permit('mail'), ['mail']]);
    });

    it('a change that came meanwhile is delivered, and no other', async () => {
      const { befall, push, sweep, permitted, permit } = await start();
      const { after } = push(change('cart', 'newer'));
      await befall(fate);
      await sweep();
      expect([permitted(), await permit('cart')]).toEqual([['cart'], after]);
    });

    it('a stale head leaves no permit behind', async () => {
      const { befall, github, first, sweep, permit } = await start();
      await befall(fate);
      github.staleHead(REPO, 'refs/heads/main', first, 1);
      await sweep();
      await sweep();
      expect([await permit('cart'), await permit('mail')]).toEqual([undefined, undefined]);
    });
  },
);

it.each([
  ['the first sweep holds it back', true],
  ['a lost table does not', false],
])('where Argo CD has passed over a change to a drifted Application, %s', async (_, unswept) => {
  const { table, push, compare, drift, sweep, cache } = await startPipeline({ cart: {} }, { unswept });
  push(change('cart', 'new'));
  await compare('cart');
  await drift('cart');
  for (const partition of ['cache', 'cursor', 'index'])
    for (const item of await table.query(partition)) await table.delete(item);
  await sweep(0);
  const { decision } = await cache('cart');
  expect(decision.writes.map(({ kind }) => kind)).toEqual([unswept ? 'check' : 'permit']);
});

it("a new table learns of a change that needed no sync, before a person's dry run erases the note", async () => {
  const { table, pushed, compare, drain, edit, drift, sweep, forgetCalls, patched } = await startPipeline({
    cart: {},
  });
  const revision = await pushed(change('cart', 'new'));
  await compare('cart');
  await drain();
  for (const partition of ['cache', 'cursor', 'index'])
    for (const item of await table.query(partition)) await table.delete(item);
  await sweep();
  await sweep();
  forgetCalls();
  const operation = { sync: { revision, dryRun: true }, initiatedBy: { username: 'admin' }, info: null };
  await edit('cart', { status: { operationState: { operation } } });
  await drift('cart');
  await sweep();
  expect(patched()).toEqual([]);
});

it('a damaged cache starts afresh, and one of a later release is left alone', async () => {
  const { table, push, sweep, patched, metrics } = await startPipeline({ cart: {}, mail: {} });
  const later = { partition: 'cache', sort: 'uid-mail', version: 9, body: '{"v":2}' };
  await table.put({ ...later, sort: 'uid-cart', body: '{"v":1,"uid' });
  await table.put(later);
  push({ ...change('cart', 'new'), ...change('mail', 'new') });
  await sweep();
  expect([patched(), metrics.ApplicationsUnserved]).toEqual([['cart'], 1]);
  expect(await table.get(later)).toMatchObject(later);
});
