import { setImmediate } from 'node:timers/promises';
import { LimitError } from '../../core/errors.js';
import { LIMITS } from '../../core/limits.js';

/** Takes the entries that a walk is about to go through, in the directory `dir`. */
export type Spend = (entries: number, dir: string) => Promise<void>;

/** A few milliseconds' work, after which others get a turn. */
export const ENTRIES_IN_A_TURN = 2000;

/** Counts a walk's work. A few small trees can name each other so often that a walk would never end. */
export function budget(): Spend {
  let spent = 0;
  const pause = pauses();
  return async (entries, dir) => {
    spent += entries;
    if (spent > LIMITS.treeEntries) throw new LimitError(`the watched paths hold over ${LIMITS.treeEntries} entries`);
    checkDepth(dir);
    await pause(entries);
  };
}

export function checkDepth(dir: string): void {
  if (dir.length > LIMITS.treeDepth && dir.split('/').length > LIMITS.treeDepth) {
    throw new LimitError(`directories are nested over ${LIMITS.treeDepth} deep under /${dir.slice(0, 80)}`);
  }
}

/** A walk over cached trees never waits, and would keep deliveries from being answered. */
export function pauses(): (entries: number) => Promise<void> | undefined {
  let sincePause = 0;
  return (entries) => {
    sincePause += entries;
    if (sincePause < ENTRIES_IN_A_TURN) return undefined;
    sincePause = 0;
    return setImmediate();
  };
}
