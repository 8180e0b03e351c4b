import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, GitHub } from '../../../test/rig/github.js';
import { spans } from '../../support/spans.js';

/** What the stand-in for GitHub is asked, and how promptly it answers. Times are those of `now`. */
export interface Traffic {
  /** The REST calls since this was last asked. */
  takeCalls(): Call[];
  countCalls(): number;
  /** When each call arrived, Git's own protocol included. */
  arrivalsAfter(time: number): number[];
  /** How many calls were delayed or held back at that time. */
  waitingAt(time: number): number;
  /** Whether a REST call has been let through, and is not yet answered. */
  isAnswering(): boolean;
  setLatency(milliseconds: number): void;
  /** From now on, holds back each call whose path fits this regular expression. */
  hold(pattern: string): void;
  /** Lets those through that are held back now, and counts them. */
  release(): number;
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
  /** REST calls that were let through, less those that have been taken. */
  let passed = 0;

  github.intercept(({ api, path, headers }) =>
    waits.during(async () => {
      if (latency) await sleep(latency);
      if (holding?.test(path)) await new Promise<void>((resolve) => held.push(resolve));
      if (!honoursEtags) headers['if-none-match'] = undefined;
      if (api) passed++;
      return undefined;
    }),
  );

  const release = (): number => held.splice(0).map((letThrough) => letThrough()).length;

  return {
    takeCalls() {
      passed -= github.calls.length;
      return github.calls.splice(0);
    },
    countCalls: () => github.calls.length,
    arrivalsAfter: waits.beganAfter,
    waitingAt: waits.openAt,
    isAnswering: () => passed > github.calls.length,
    setLatency(milliseconds) {
      latency = milliseconds;
    },
    hold(pattern) {
      holding = new RegExp(pattern);
    },
    release,
    stopHolding() {
      holding = undefined;
      release();
    },
    ignoreEtags() {
      honoursEtags = false;
    },
  };
}
