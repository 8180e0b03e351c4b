import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { parseMessage } from '../../lib/gate/messages.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { embeddedQueues, takeFormerMessages } from '../../lib/hosts/serve/queues.js';
import { eventually, range } from './support.js';

function start() {
  const errors = [];
  const embedded = embeddedQueues({ error: (_, { cause }) => errors.push(cause) });
  onTestFinished(() => embedded.stop());
  const batches = [];
  return {
    ...embedded,
    errors,
    batches,
    /** A body's first letter is its group. */
    send: (bodies, name = 'decisions') => embedded.queues[name].send(bodies.map((body) => ({ body, group: body[0] }))),
    run(handler = () => {}, options = {}) {
      const recording = async (batch) => {
        batches.push(batch.map(({ body }) => body).join(' '));
        await handler(batch);
        return [];
      };
      embedded.consume(['decisions', 'waits'], recording, { concurrency: 1, batchSize: 10, ...options });
    },
  };
}

function gate() {
  let open = null;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

it('serves groups in turn, with one group in a batch', async () => {
  const rig = start();
  await rig.send(['a1', 'a2', 'a3', 'b1', 'a4', 'a5', 'c1', 'b2']);
  rig.run(undefined, { batchSize: 2 });
  await rig.idle(['decisions']);
  expect(rig.batches).toEqual(['a1 a2', 'b1 b2', 'c1', 'a3 a4', 'a5']);
});

it("keeps room for pushes however many of the sweep's hints hang", async () => {
  const rig = start();
  const [held, started] = [gate(), []];
  const hint = (repo, lane = undefined) => ({
    body: JSON.stringify({ v: 1, kind: 'hint', delivery: 'd', hops: 0, repo, lane }),
    group: repo,
  });
  const handler = async ([{ body }]) => {
    started.push(JSON.parse(body).repo);
    await held.opened;
    return [];
  };
  rig.consume(['pushes'], handler, { concurrency: 16, batchSize: 10 });
  await rig.queues.pushes.send([...'abcdef'].map((repo) => hint(repo)));
  await rig.queues.pushes.send([hint('pushed', 'refs/heads/main')]);
  await eventually(() => expect(started).toEqual([...'abcd', 'pushed']));
  held.open();
  await rig.idle(['pushes']);
  expect(started).toHaveLength(7);
});

it('keeps a write slot from each delivery, so that another push need not wait for its patches', async () => {
  const rig = start();
  const [held, started] = [gate(), []];
  const reconcile = (delivery) => (uid) => ({
    body: JSON.stringify({ v: 1, kind: 'reconcile', delivery, hops: 0, uid, app: uid }),
    group: uid,
  });
  rig.run(
    async ([{ body }]) => {
      started.push(JSON.parse(body).uid);
      await held.opened;
    },
    { concurrency: 4 },
  );
  await rig.queues.decisions.send([...'abcdef'].map(reconcile('wide')));
  await rig.queues.decisions.send(['fix'].map(reconcile('narrow')));
  await eventually(() => expect(started).toEqual([...'abc', 'fix']));
  held.open();
  await rig.idle(['decisions']);
  expect(started).toHaveLength(7);
});

it('gives a group one batch at a time, while other groups go on', async () => {
  const rig = start();
  const held = gate();
  rig.run(([{ body }]) => (body === 'a1' ? held.opened : []), { concurrency: 5 });
  await rig.send(['a1']);
  await rig.send(['a2', 'b1']);
  await eventually(() => expect(rig.batches).toEqual(['a1', 'b1']));
  held.open();
  await rig.idle(['decisions']);
  expect(rig.batches).toEqual(['a1', 'b1', 'a2']);
});

it('shares the concurrency among queues, and drains ten thousand groups before the queue that is named later', async () => {
  const rig = start();
  let running = 0;
  let most = 0;
  await rig.queues.decisions.send(range(10_000).map((n) => ({ body: `${n}`, group: `${n}` })));
  await rig.send(['w1', 'w2'], 'waits');
  const counting = async () => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
  };
  rig.run(counting, { concurrency: 8 });
  await rig.idle(['decisions', 'waits']);
  expect(most).toBe(8);
  expect(new Set(rig.batches).size).toBe(10_001);
  expect(rig.batches.at(-1)).toBe('w1 w2');
});

it('logs a batch that throws, and goes on with its group', async () => {
  const rig = start();
  await rig.send(['a1', 'a2']);
  rig.run(([{ body }]) => body === 'a1' && Promise.reject(new Error('bad')), { batchSize: 1 });
  await rig.idle(['decisions']);
  expect([rig.batches, rig.errors]).toEqual([['a1', 'a2'], ['bad']]);
});

it('stops only after the batch in flight, and starts no other', async () => {
  const rig = start();
  const [held, ended] = [gate(), []];
  await rig.send(['a1', 'b1']);
  rig.run(([{ body }]) => held.opened.then(() => ended.push(body)));
  const stopping = rig.stop();
  setTimeout(held.open, 10);
  await stopping;
  expect([ended, rig.batches]).toEqual([['a1'], ['a1']]);
});

it('takes over, once, the messages that release 0d87c60 left in the table', async () => {
  const { items } = JSON.parse(readFileSync(new URL('../formats/v1-serve-faults.json', import.meta.url), 'utf8'));
  const stored = (queue, sort, message) => ({
    partition: `queue#${queue}`,
    sort,
    version: 1,
    body: JSON.stringify({
      v: 1,
      body: JSON.stringify({ v: 1, delivery: 'd', hops: 1, ...message }),
      dueAt: 0,
      failures: 0,
    }),
  });
  const table = memoryTable();
  for (const item of [
    ...items,
    { partition: 'queue#decisions', sort: '0', version: 1, body: '{"v":99}' },
    stored('decisions', '1', { kind: 'decision', uid: 'u', app: 'argocd/cart', number: 3 }),
    stored('waits', '2', { kind: 'rollout', name: 'shop' }),
    stored('previews', '3', { kind: 'preview', repo: 'acme/fleet', number: 7 }),
  ])
    await table.put(item);

  const rig = start();
  const withoutPreviews = { ...rig.queues, previews: undefined };
  await takeFormerMessages(table, withoutPreviews);
  await takeFormerMessages(table, rig.queues);
  const [names, taken] = [Object.keys(rig.queues), []];
  const note = async (batch) => void taken.push(...batch.map(({ queue, body }) => [queue, parseMessage(body)]));
  rig.consume(names, note, { concurrency: 1, batchSize: 10 });
  await rig.idle(names);
  expect(taken).toMatchObject([
    ['pushes', { kind: 'hint', repo: 'acme/huge' }],
    ['decisions', { kind: 'reconcile', app: 'argocd/cart' }],
    ['waits', { kind: 'advance', name: 'shop' }],
  ]);
});
