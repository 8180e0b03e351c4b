import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type RunningSide, startArgoAlone, startGated } from '../scene/running/sides.js';
import type { Settings } from '../settings.js';
import { using } from '../support/lifetime.js';
import { repeat, type Timing, timingOf } from '../support/statistics.js';

/** Argo CD has to sync each Application first, on both sides. */
export const MOST_DEPLOYED = 1000;
const WARM_UPS = 2;
const SAMPLES = 15;
const REST_MS = 200;
const REPLICAS_BY_HAND = 7;

/** Milliseconds from sending the delivery to a watch seeing the Deployment's new image. */
export interface Deployment {
  pathgate: Timing;
  argo: Timing;
  /** Through pathgate, to a Deployment that was scaled by hand, and stays so. */
  kept: Timing;
}

/** It returns once the side is at rest. */
async function timeDeployment(side: RunningSide, app: number, replicasByHand?: number): Promise<number> {
  const { fleet } = side;
  const image = `web:${randomUUID()}`;
  if (replicasByHand) await fleet.scale(app, replicasByHand);
  const { seen } = await fleet.watchFor(app, image);
  await sleep(REST_MS);
  // Nothing comes between the push and its delivery, in which a sweep could find the commit first.
  const payload = await fleet.pushImage(app, image);
  const start = performance.now();
  const [end] = await Promise.all([seen, side.deliver(payload)]);

  const { spec } = await fleet.rested(app, payload.after, replicasByHand ? 'OutOfSync' : 'Synced');
  if (spec.replicas !== (replicasByHand ?? 1)) throw new Error(`The sync left ${spec.replicas} replicas.`);
  await side.finished(payload);
  return end - start;
}

export function measureDeployment(size: number, { samples }: Settings): Promise<Deployment> {
  const rounds = WARM_UPS + Math.min(samples, SAMPLES, Math.floor(size / 2) - WARM_UPS);
  return using(startGated(size), (gated) =>
    using(startArgoAlone(size), async (alone) => {
      // The sides take turns, so that a drift in the machine's speed meets them alike. No Application is changed twice.
      const times = await repeat(rounds, async (round) => {
        const app = Math.floor((round * size) / rounds);
        return {
          pathgate: await timeDeployment(gated, app),
          argo: await timeDeployment(alone, app),
          kept: await timeDeployment(gated, app + 1, REPLICAS_BY_HAND),
        };
      });
      const of = (name: keyof Deployment): Timing => timingOf(times.slice(WARM_UPS).map((round) => round[name]));
      return { pathgate: of('pathgate'), argo: of('argo'), kept: of('kept') };
    }),
  );
}
