import { startArgoSide } from '../scene/argo-side.js';
import { bareSide } from '../scene/bare-side.js';
import { SHARERS } from '../scene/layout.js';
import type { Scene } from '../scene/scene.js';
import type { Side } from '../scene/side.js';
import { timeChanges } from '../scene/timing.js';
import type { Settings } from '../settings.js';
import { using } from '../support/lifetime.js';
import type { Timing } from '../support/statistics.js';

const WARM_UPS = 3;
const SHARED_SAMPLES = 5;

/** These are all in milliseconds. */
export type Comparison = Record<'pathgate' | 'argo', Timing>;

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
    await timeChanges(fleet, { pathgate, argo }, WARM_UPS, fleet.changeOne);
    return use({ pathgate, argo });
  });
}

export function measureLatency(scene: Scene, { samples }: Settings): Promise<Comparison> {
  return withBoth(scene, (sides) => timeChanges(scene.fleet, sides, samples, scene.fleet.changeOne));
}

export function measureShared(scene: Scene, { samples }: Settings): Promise<SharedChange> {
  const { fleet } = scene;
  const bare = bareSide(fleet);
  return withBoth(scene, async (sides) => ({
    ...(await timeChanges(fleet, { ...sides, bare }, Math.min(samples, SHARED_SAMPLES), fleet.changeShared)),
    sharers: Math.min(SHARERS, fleet.size),
  }));
}
