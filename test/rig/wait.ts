import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  timeout?: number;
  /** What to add to the error when time runs out, such as the last state seen. */
  detail?: () => string;
}

/** Asks until the answer is truthy, and returns it. `what` completes "Timed out waiting for". */
export async function waitUntil<T>(
  what: string,
  ask: () => T | Promise<T>,
  { timeout = 120_000, detail }: WaitOptions = {},
): Promise<NonNullable<T>> {
  const deadline = Date.now() + timeout;
  for (let pause = 20; ; pause = Math.min(pause * 1.5, 250)) {
    const answer = await ask();
    if (answer) return answer;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${what}.\n${detail?.() ?? ''}`.trimEnd());
    await sleep(pause);
  }
}
