import { startArgoSide } from '../scene/argo-side.js';
import { bareSide } from '../scene/bare-side.js';
import type { Fleet } from '../scene/fleet.js';
import { SHARERS } from '../scene/layout.js';
import { GITHUB_DELAY_MS } from '../scene/origin/origin.js';
import type { Scene } from '../scene/scene.js';
import type { Change, Side } from '../scene/side.js';
import { timeChanges } from '../scene/timing.js';
import type { Settings } from '../settings.js';
import { using } from '../support/lifetime.js';
import type { Timing } from '../support/statistics.js';

const WARM_UPS = 3;
const SHARED_SAMPLES = 5;

/** These are all in milliseconds. */
type Comparison = Record<'pathgate' | 'argo', Timing>;

export interface Latency extends Comparison {
  /** pathgate takes no delivery's word for a push of several commits, and reads Git first. */
  twoCommits: Timing;
}

export interface SharedChange extends Comparison {
  /** The patches alone, sent straight to the API server. No webhook can be quicker. */
  bare: Timing;
  sharers: number;
}

/** Argo CD runs during pathgate's samples too, so that both sides pay for its watch of the Applications. */
async function withBoth<T>(scene: Scene, use: (sides: Record<keyof Comparison, Side>) => Promise<T>): Promise<T> {
  const { fleet } = scene;
  const pathgate = await scene.serve();
  return using(startArgoSide(fleet), async (argo) => {
    await fleet.origin.setLatency(GITHUB_DELAY_MS);
    await timeChanges(fleet, { pathgate, argo }, WARM_UPS, fleet.changeOne);
    return use({ pathgate, argo });
  });
}

export function measureLatency(scene: Scene, { samples }: Settings): Promise<Latency> {
  const { fleet } = scene;
  return withBoth(scene, async (sides) => {
    const both = await timeChanges(fleet, sides, samples, fleet.changeOne);
    const { pathgate } = sides;
    const alone = await timeChanges(fleet, { pathgate }, Math.ceil(samples / 2), () => twoCommits(fleet));
    return { ...both, twoCommits: alone.pathgate };
  });
}

async function twoCommits(fleet: Fleet): Promise<Change> {
  const { before, commits } = (await fleet.changeNone()).payload;
  const { payload, apps } = await fleet.changeOne();
  return { apps, payload: { ...payload, before, commits: [...commits, ...payload.commits] } };
}

export function measureShared(scene: Scene, { samples }: Settings): Promise<SharedChange> {
  const { fleet } = scene;
  const bare = bareSide(fleet);
  return withBoth(scene, async (sides) => ({
    ...(await timeChanges(fleet, { ...sides, bare }, Math.min(samples, SHARED_SAMPLES), fleet.changeShared)),
    sharers: Math.min(SHARERS, fleet.size),
  }));
}
