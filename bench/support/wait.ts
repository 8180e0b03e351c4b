import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../test/rig/wait.js';

export const PATIENCE_MS = 300_000;

export const patiently = <T>(what: string, ask: () => T | Promise<T>): Promise<NonNullable<T>> =>
  waitUntil(what, ask, { timeout: PATIENCE_MS });

/** Waits until a counter has stood still for a while, and gives it. */
export async function standstill(read: () => Promise<number>, milliseconds: number): Promise<number> {
  const { value } = await patiently('a counter to stand still', async () => {
    const before = await read();
    await sleep(milliseconds);
    return (await read()) === before ? { value: before } : undefined;
  });
  return value;
}
