import { afterAll, beforeAll, describe } from 'vitest';
import type { ServeOptions } from '../rig/serve.js';
import { startWorld, type World } from '../rig/world.js';
import { type Gate, startGate } from './serve-driver.js';

/** A commit that no Application watches. */
export const UNRELATED = { 'apps/other/notes.txt': 'Nothing watches this.\n' };

/**
 * Runs something for the tests of a file or a `describe`. The object is empty until its hook has run, so read its
 * fields only in a test or a later hook. Things start in the order of these calls, and stop in the reverse order.
 */
export function useRunning<T extends { stop(): Promise<void> }>(start: () => Promise<T>): T {
  const running: Partial<T> = {};
  beforeAll(async () => {
    Object.assign(running, await start());
  });
  afterAll(() => running.stop?.());
  return running as T;
}

export const useWorld = (options?: Parameters<typeof startWorld>[0]): World => useRunning(() => startWorld(options));

export const useGate = (world: World, options?: Partial<ServeOptions>): Gate =>
  useRunning(() => startGate(world, options));

/** Subjects share one cluster, since starting one costs more than most of their tests. Each starts with no Application. */
export function describeSubjects<T>(world: World, given: T, subjects: Record<string, (given: T) => void>): void {
  for (const [name, subject] of Object.entries(subjects)) {
    describe(name, () => {
      afterAll(() => world.deleteApplications());
      subject(given);
    });
  }
}
