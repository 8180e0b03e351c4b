import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { eventually, range } from './support.js';

async function start({ table = memoryTable(), retryMs = 1 } = {}) {
  const errors = [];
  const embedded = await openEmbeddedQueues(table, { log: { error: (message) => errors.push(message) }, retryMs });
  onTestFinished(() => embedded.stop());
  const batches = [];
  return {
    ...embedded,
    table,
    errors,
    batches,
    /** A body's first letter is its group. */
    send: (bodies, name = 'decisions') => embedded.queues[name].send(bodies.map((body) => ({ body, group: body[0] }))),
    run(handler = () => {}, options = {}) {
      const recording = async (batch) => {
        batches.push(batch.map(({ body }) => body).join(' '));
        return (await handler(batch)) ?? [];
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
  const rig = await start();
  await rig.send(['a1', 'a2', 'a3', 'b1', 'a4', 'a5', 'c1', 'b2']);
  rig.run(undefined, { batchSize: 2 });
  await rig.idle(['decisions']);
  expect(rig.batches).toEqual(['a1 a2', 'b1 b2', 'c1', 'a3 a4', 'a5']);
  expect(await rig.table.query('queue#decisions')).toEqual([]);
});

it("keeps room for pushes however many of the sweep's looks hang", async () => {
  const rig = await start();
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
  const rig = await start();
  const [held, started] = [gate(), []];
  const decision = (delivery) => (uid) => ({
    body: JSON.stringify({ v: 1, kind: 'decision', delivery, hops: 0, uid, app: uid, number: 1 }),
    group: uid,
  });
  rig.run(
    async ([{ body }]) => {
      started.push(JSON.parse(body).uid);
      await held.opened;
    },
    { concurrency: 4 },
  );
  await rig.queues.decisions.send([...'abcdef'].map(decision('wide')));
  await rig.queues.decisions.send(['fix'].map(decision('narrow')));
  await eventually(() => expect(started).toEqual([...'abc', 'fix']));
  held.open();
  await rig.idle(['decisions']);
  expect(started).toHaveLength(7);
});

it('gives a group one batch at a time, while other groups go on', async () => {
  const rig = await start();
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
  const rig = await start();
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

it('brings back only the failed messages, ahead of the rest of their group', async () => {
  const rig = await start();
  await rig.send(['a1', 'a2', 'a3']);
  rig.run((batch) => batch.slice(1).map(({ id }) => id), { batchSize: 2 });
  await eventually(() => expect(rig.batches).toEqual(['a1 a2', 'a2', 'a3']));
});

it('buries a poison message alone after five receives, and redrives it', async () => {
  const rig = await start();
  let poisoned = true;
  await rig.send(['a-poison', 'a-fine']);
  rig.run((batch) => {
    if (poisoned && batch.some(({ body }) => body === 'a-poison')) throw new Error('bad');
  });
  await eventually(() => expect(rig.batches).toEqual(['a-poison a-fine', ...Array(4).fill('a-poison'), 'a-fine']));
  poisoned = false;
  expect(await rig.redrive()).toBe(1);
  await rig.idle(['decisions']);
  expect(rig.batches.slice(6)).toEqual(['a-poison']);
  expect(await rig.redrive()).toBe(0);
});

it('is idle while a retry waits, and delivers it after a restart', async () => {
  const first = await start({ retryMs: 3_600_000 });
  await first.send(['a1']);
  first.run((batch) => batch.map(({ id }) => id));
  await first.idle(['decisions']);
  await first.send(['a2']);
  await first.queues.waits.send([{ body: 'late', delaySeconds: 900 }]);
  await first.stop();
  expect(first.batches).toEqual(['a1']);

  const second = await start({ table: first.table });
  second.run();
  await second.idle(['decisions', 'waits']);
  expect(second.batches).toEqual(['a1', 'a2']);
  expect(await second.table.query('queue#waits')).toHaveLength(1);
});

it('stops only after the batch in flight, and keeps what that batch sends', async () => {
  const rig = await start();
  const held = gate();
  await rig.send(['a1', 'b1']);
  rig.run(() => held.opened.then(() => rig.send(['c1'])));
  const stopping = rig.stop();
  setImmediate(held.open);
  await stopping;
  const kept = await rig.table.query('queue#decisions');
  expect(kept.map(({ body }) => JSON.parse(body).body)).toEqual(['b1', 'c1']);
});

it('fails a send that cannot be stored', async () => {
  const rig = await start({ table: { ...memoryTable(), put: () => Promise.reject(new Error('disk full')) } });
  await expect(rig.send(['a1'])).rejects.toThrow('disk full');
});

it('reports a stored message that it cannot read, and delivers the others', async () => {
  const table = memoryTable();
  await table.put({ partition: 'queue#decisions', sort: '0', version: 1, body: '{"v":99}' });
  const rig = await start({ table });
  await rig.send(['a1']);
  rig.run();
  await rig.idle(['decisions']);
  expect(rig.batches).toEqual(['a1']);
  expect(rig.errors).toEqual([expect.stringContaining('cannot be read')]);
});

describe('a message that ends the process', () => {
  /** One life of a process, and the table as that left it. It dies a moment after it is handed a poison. */
  async function live(items, sends = []) {
    const table = memoryTable();
    for (const item of items) await table.put(item);
    const rig = await start({ table });
    const contents = async () => [...(await table.query('queue#decisions')), ...(await table.query('dead#decisions'))];
    let atDeath = null;
    const handled = [];
    await rig.send(sends);
    const handler = async (batch) => {
      await new Promise(setImmediate);
      if (batch.some(({ body }) => body.includes('poison'))) atDeath ??= await contents();
      await new Promise(setImmediate);
      if (!atDeath) handled.push(...batch.map(({ body }) => body));
    };
    rig.run(handler, { concurrency: 5 });
    await rig.idle(['decisions']);
    return { ...rig, handled, died: atDeath !== null, items: atDeath ?? (await contents()) };
  }

  async function restartUntilItLives(first, each = []) {
    const lives = [await live([], first)];
    while (lives.at(-1).died && lives.length < 20) lives.push(await live(lives.at(-1).items, each));
    return lives;
  }

  it('goes to the dead letters after three starts, without those that were in flight beside it', async () => {
    const lives = await restartUntilItLives(['a-poison', 'a-fine', 'b-fine', 'c-fine']);
    expect(lives.map(({ died }) => died)).toEqual([true, true, true, false]);
    expect(lives.flatMap(({ handled }) => handled).sort()).toEqual(['a-fine', 'b-fine', 'c-fine']);
    const { items, errors, resting } = lives.at(-1);
    expect(items).toMatchObject([{ partition: 'dead#decisions', body: expect.stringContaining('a-poison') }]);
    expect([errors, resting()]).toEqual([[expect.stringContaining('kept ending')], []]);
  });

  it('and that each start sends anew has its group rest for an hour, or until an orderly restart', async () => {
    const lives = await restartUntilItLives(['a-poison'], ['a-poison']);
    expect(lives).toHaveLength(7);
    const next = await live(lives.at(-1).items, ['a-poison', 'b-fine']);
    expect([next.died, next.handled, next.resting()]).toEqual([false, ['b-fine'], ['a']]);

    await next.stop();
    expect((await start({ table: next.table })).resting()).toEqual([]);

    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect((await live(next.items, ['a-cured'])).handled).toEqual(['a-cured']);
  });
});
