import { afterEach, expect, it, vi } from 'vitest';
import { pacedTable } from '../../lib/hosts/aws/paced-table.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { range } from './support.js';

const clock = vi.hoisted(() => ({ time: 0 }));
vi.mock('node:timers/promises', () => ({
  setTimeout: async (ms) => {
    clock.time += ms;
  },
}));
afterEach(() => vi.restoreAllMocks());

/** How many seconds the table makes `work` wait. */
async function waitOf(work) {
  vi.spyOn(Date, 'now').mockImplementation(() => clock.time);
  clock.time = 1e9;
  await work(pacedTable(memoryTable()));
  return Math.round((clock.time - 1e9) / 100) / 10;
}

const writes = (count, body, partitionOf) => async (table) => {
  for (const n of range(count)) await table.put({ partition: partitionOf(n), sort: String(n), version: 1, body });
};

it('keeps each partition to 400 write units a second, after the first 200', async () => {
  expect(await waitOf(writes(200, 'x', () => 'app'))).toBe(0);
  expect(await waitOf(writes(1000, 'x', () => 'app'))).toBe(2);
  expect(await waitOf(writes(500, 'x'.repeat(1500), () => 'app'))).toBe(2);
  expect(await waitOf(writes(1000, 'x', (n) => `log#${n}`))).toBe(0);
});

it('keeps it to 1,200 read units a second, of which each key takes one', async () => {
  const keys = range(3000).map((n) => ({ partition: 'app', sort: String(n) }));
  expect(await waitOf((table) => table.getMany(keys))).toBe(2);
});
