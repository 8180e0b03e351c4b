import { type StandInFleet, startStandInFleet } from '../../scene/stand-in/fleet.js';
import { type SteeredServe, startSteeredServe } from '../../scene/steered-serve.js';
import { isServed } from '../../scene/stored.js';
import type { Settings } from '../../settings.js';
import { now } from '../../support/clock.js';
import { using } from '../../support/lifetime.js';
import { percentile, repeat } from '../../support/statistics.js';
import { KINDS, type Kind, type KindName } from './kinds.js';

export const FACTOR = 10;
const ROUNDS = 3;
const PUSHES_A_ROUND = 3;

/** Medians, in milliseconds. */
export type Times = Record<'firstPlan' | 'push' | 'sweep', number>;
export type Growth = Record<'small' | 'large', Times> & { size: number };

/** From the first call that a sweep causes to this server, to the last thing that it causes. */
async function timeSweep(side: SteeredServe, arrivalsAfter: (time: number) => Promise<number[]>): Promise<number> {
  const askedAt = now();
  const end = await side.sweep();
  const [start] = await arrivalsAfter(askedAt);
  if (start === undefined) throw new Error('The sweep made no call.');
  return end - start;
}

/** A new process on an empty table. */
async function round(fleet: StandInFleet, kind: Kind, size: number): Promise<Record<keyof Times, number[]>> {
  await fleet.cluster.clear();
  return using(startSteeredServe(fleet, kind.args), async (side) => {
    await fleet.add(size, kind.variantOf);
    const firstPlan = await timeSweep(side, fleet.origin.arrivalsAfter);
    const served = (await side.caches()).filter(isServed).length;
    if (served !== size) throw new Error(`The first plan served ${served} of ${size} Applications.`);
    const push = await repeat(PUSHES_A_ROUND, async (nth) => {
      const change = await kind.change(fleet, Math.floor(((nth + 0.5) * size) / PUSHES_A_ROUND));
      const { milliseconds } = await fleet.time(side, change);
      await side.idle();
      return milliseconds;
    });
    return { firstPlan: [firstPlan], push, sweep: [await timeSweep(side, fleet.cluster.arrivalsAfter)] };
  });
}

function measureSize(kind: Kind, size: number, { samples }: Settings): Promise<Times> {
  return using(startStandInFleet(), async (fleet) => {
    await kind.prepare(fleet, size);
    const rounds = await repeat(Math.min(ROUNDS, samples), () => round(fleet, kind, size));
    const median = (of: keyof Times): number =>
      percentile(
        rounds.flatMap((times) => times[of]),
        50,
      );
    return { firstPlan: median('firstPlan'), push: median('push'), sweep: median('sweep') };
  });
}

export async function measureGrowth(name: KindName, settings: Settings): Promise<Growth> {
  const size = settings.growFrom;
  const small = await measureSize(KINDS[name], size, settings);
  return { size, small, large: await measureSize(KINDS[name], FACTOR * size, settings) };
}
