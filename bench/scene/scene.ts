import type { Fleet } from './fleet.js';
import { type LambdaSide, startLambdaSide } from './lambda-side.js';
import { type ServeSide, startServeSide } from './serve-side.js';
import { timeChange } from './timing.js';

/** A fleet, and at most one pathgate on it. Parts that follow each other share that pathgate, since it is slow to start. */
export interface Scene {
  fleet: Fleet;
  serve(): Promise<ServeSide>;
  lambda(): Promise<LambdaSide>;
  stopPathgate(): Promise<void>;
}

export function sceneOf(fleet: Fleet): Scene {
  let serve: ServeSide | undefined;
  let lambda: LambdaSide | undefined;

  async function stopPathgate(): Promise<void> {
    const running = serve ?? lambda;
    serve = lambda = undefined;
    await running?.stop();
  }

  return {
    fleet,
    stopPathgate,
    async serve() {
      if (lambda) await stopPathgate();
      if (serve) return serve;
      serve = await startServeSide(fleet);
      // It is healthy before a large fleet's first plan has ended.
      await timeChange(fleet, serve, await fleet.changeNone());
      return serve;
    },
    async lambda() {
      if (serve) await stopPathgate();
      lambda ??= await startLambdaSide(fleet);
      return lambda;
    },
  };
}
