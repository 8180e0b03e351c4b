import type { Fleet } from './fleet.js';
import { type ServeSide, startServeSide } from './serve-side.js';
import { timeChange } from './timing.js';

/** A fleet, and at most one pathgate on it. Parts that follow each other share that pathgate, since it is slow to start. */
export interface Scene {
  fleet: Fleet;
  serve(): Promise<ServeSide>;
  stopPathgate(): Promise<void>;
}

export function sceneOf(fleet: Fleet): Scene {
  let serve: ServeSide | undefined;

  async function stopPathgate(): Promise<void> {
    const running = serve;
    serve = undefined;
    await running?.stop();
  }

  return {
    fleet,
    stopPathgate,
    async serve() {
      if (serve) return serve;
      serve = await startServeSide(fleet);
      // It is healthy before a large fleet's first plan has ended.
      await timeChange(fleet, serve, await fleet.changeNone());
      return serve;
    },
  };
}
