import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../test/rig/wait.js';

export const PATIENCE_MS = 300_000;
const PROMPT_MS = 5;

export const patiently = <T>(what: string, ask: () => T | Promise<T>, timeout = PATIENCE_MS): Promise<NonNullable<T>> =>
  waitUntil(what, ask, { timeout });

/** For a moment that is timed: it asks far more often than `patiently`. */
export async function promptly<T>(what: string, ask: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(PROMPT_MS)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`Timed out waiting for ${what}.`);
}

/** Waits until a counter has stood still for a while, and gives it. */
export async function standstill(read: () => Promise<number>, milliseconds: number): Promise<number> {
  const { value } = await patiently('a counter to stand still', async () => {
    const before = await read();
    await sleep(milliseconds);
    return (await read()) === before ? { value: before } : undefined;
  });
  return value;
}
