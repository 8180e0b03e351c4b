// A run keeps its ref from every later push. While GitHub hangs that could be minutes, so a slow run gives way.

import { cached } from '../../common/collections.js';
import type { PlanContext } from '../context.js';
import type { RefRead } from './refs.js';

/** For one Application. A little less than a call to GitHub may take. */
const SLOW_MS = 10_000;

export interface Lookout {
  /** Plans one Application. If that was slow, it then reads the refs again. */
  during<T>(planning: () => Promise<T>): Promise<T>;
  /** A ref has moved on. Only that stops a run, so one Application that hangs cannot keep the others unread. */
  isOvertaken(): boolean;
}

export function lookout({ git, clock }: PlanContext, reads: RefRead[]): Lookout {
  let isOvertaken = false;
  const look = cached(async () => {
    for (const { repo, refState } of reads) {
      if (refState.kind !== 'believed') continue;
      const present = await git.ref(repo, refState.head.name).catch(() => undefined);
      if (present && present.sha !== refState.head.object) isOvertaken = true;
    }
  }, clock);

  return {
    async during(planning) {
      const startedAt = clock.now();
      const planned = await planning();
      if (clock.now() - startedAt >= SLOW_MS) await look(SLOW_MS);
      return planned;
    },
    isOvertaken: () => isOvertaken,
  };
}
