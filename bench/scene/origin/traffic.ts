import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, GitHub } from '../../../test/rig/github.js';
import { spans } from '../../support/spans.js';

/** What the stand-in for GitHub is asked, and how promptly it answers. Times are those of `now`. */
export interface Traffic {
  /** The REST calls since this was last asked. */
  takeCalls(): Call[];
  /** When each call arrived, Git's own protocol included. */
  arrivalsAfter(time: number): number[];
  /** How many calls were delayed or held back at that time. */
  waitingAt(time: number): number;
  setLatency(milliseconds: number): void;
  /** From now on, holds back each call whose path fits this regular expression. */
  hold(pattern: string): void;
  stopHolding(): void;
  /** Answers in full from now on, as GitHub does to a token that did not get the ETag. */
  ignoreEtags(): void;
}

export function trafficOf(github: GitHub): Traffic {
  const waits = spans();
  const held: (() => void)[] = [];
  let holding: RegExp | undefined;
  let latency = 0;
  let honoursEtags = true;

  github.intercept(({ path, headers }) =>
    waits.during(async () => {
      if (latency) await sleep(latency);
      if (holding?.test(path)) await new Promise<void>((resolve) => held.push(resolve));
      if (!honoursEtags) headers['if-none-match'] = undefined;
      return undefined;
    }),
  );

  return {
    takeCalls: () => github.calls.splice(0),
    arrivalsAfter: waits.beganAfter,
    waitingAt: waits.openAt,
    setLatency(milliseconds) {
      latency = milliseconds;
    },
    hold(pattern) {
      holding = new RegExp(pattern);
    },
    stopHolding() {
      holding = undefined;
      for (const letThrough of held.splice(0)) letThrough();
    },
    ignoreEtags() {
      honoursEtags = false;
    },
  };
}
