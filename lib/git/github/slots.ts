// Caps the calls to GitHub that are under way, so that one kind that hangs stops no other.

import { memoize } from '../../common/collections.js';

/** Runs a call when its group may have another under way. */
export type InSlot = <T>(group: string, call: () => Promise<T>) => Promise<T>;

/**
 * GitHub allows 100, for all of a credential's processes together. On AWS, five plans and two previews can run at once,
 * beside reconciles that seldom have more than one call under way.
 */
export const CALLS_AT_ONCE = { alone: 32, lambda: 14, preview: 8 };

const MOST_IN_A_GROUP = 16;
/** A group always gets this many, so that calls which hang in others cannot stop it. */
const SURE_IN_A_GROUP = 4;

interface Group {
  running: number;
  /** How many of its calls have been answered. */
  answered: number;
  waiting: { start: () => void; fail: (error: unknown) => void }[];
}

export function slots(mostInAll: number = CALLS_AT_ONCE.alone): InSlot {
  const groups = new Map<string, Group>();
  let running = 0;

  function admit(): void {
    const mayStart = (group: Group): boolean =>
      group.waiting.length > 0 && group.running < (running < mostInAll ? MOST_IN_A_GROUP : SURE_IN_A_GROUP);
    const [next] = [...groups.values()].filter(mayStart).sort((a, b) => a.running - b.running);
    if (!next) return;
    next.running++;
    running++;
    next.waiting.shift()?.start();
    admit();
  }

  return async (name, call) => {
    const group = memoize(groups, name, (): Group => ({ running: 0, answered: 0, waiting: [] }));
    await new Promise<void>((start, fail) => {
      group.waiting.push({ start, fail });
      admit();
    });
    const { answered } = group;
    try {
      const answer = await call();
      group.answered++;
      return answer;
    } catch (error) {
      // The whole group has stood still. Those that wait would hang in their turn, and keep later calls out for minutes.
      if (group.answered === answered) for (const { fail } of group.waiting.splice(0)) fail(error);
      throw error;
    } finally {
      group.running--;
      running--;
      if (group.running + group.waiting.length === 0) groups.delete(name);
      admit();
    }
  };
}
