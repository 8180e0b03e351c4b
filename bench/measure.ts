import { inspect } from 'node:util';
import { ensureBuilt } from '../test/rig/lambda-template.js';
import { MOST_DEPLOYED, measureDeployment } from './parts/deployment.js';
import { measureGuard } from './parts/guard.js';
import { measureIdleSweep } from './parts/idle-sweep.js';
import { measureCounts, measureLargeFleet } from './parts/lambda.js';
import { measureLatency, measureShared } from './parts/latency.js';
import { measureNeighbour } from './parts/neighbours/measure.js';
import { measureWidePush, WIDE_PUSH } from './parts/wide-push.js';
import { targetsTable } from './report/targets.js';
import { describeMachine, type Figures, type Key, mergeResult, readResults } from './results.js';
import { startFleet } from './scene/fleet.js';
import { type Scene, sceneOf } from './scene/scene.js';
import type { Part, Settings } from './settings.js';

/** Parts that run at one size take the largest up to this. */
const MIDDLE_SIZE = 1000;

interface FleetPart {
  part: Part;
  measure(scene: Scene, settings: Settings): Promise<Figures[Part]>;
  once?: true;
}

const FLEET_PARTS: FleetPart[] = [
  { part: 'latency', measure: measureLatency },
  { part: 'shared', measure: measureShared, once: true },
];

/** Runs a part, and stores and prints its figures. False if it failed. */
type Attempt = (part: Part, key: Key, measure: () => Promise<Figures[Part]>) => Promise<boolean>;

const say = (text: string): void => console.log(`[${process.uptime().toFixed(0).padStart(4)} s] ${text}`);

function readable(figures: object): string {
  const round = (_: string, value: unknown): unknown => (typeof value === 'number' ? Number(value.toFixed(2)) : value);
  return inspect(JSON.parse(JSON.stringify(figures, round)), {
    depth: null,
    breakLength: 160,
    compact: 4,
    maxArrayLength: 3,
  });
}

async function measureOnFleet(settings: Settings, attempt: Attempt): Promise<void> {
  const { only, sizes } = settings;
  const middle = sizes.findLast((size) => size <= MIDDLE_SIZE) ?? sizes[0];
  const partsAt = (size: number): FleetPart[] =>
    FLEET_PARTS.filter(({ part, once }) => only.includes(part) && (!once || size === middle));
  const needed = sizes.filter((size) => partsAt(size).length > 0);
  if (needed.length === 0) return;

  const fleet = await startFleet();
  const scene = sceneOf(fleet);
  const stop = (): Promise<void> => scene.stopPathgate().finally(fleet.stop);
  // The cluster's files come to gigabytes.
  process.once('SIGINT', () => stop().finally(() => process.exit(130)));
  try {
    for (const size of needed) {
      say(`growing the fleet to ${size} Applications`);
      await fleet.grow(size);
      for (const { part, measure } of partsAt(size)) {
        if (!(await attempt(part, size, () => measure(scene, settings)))) await scene.stopPathgate();
        await fleet.tidy();
      }
      await scene.stopPathgate();
    }
  } finally {
    await stop();
  }
}

async function measureOnStandIn(settings: Settings, attempt: Attempt): Promise<void> {
  await attempt('idle-sweep', 0, measureIdleSweep);
  for (const name of settings.cases) await attempt('neighbours', name, () => measureNeighbour(name, settings));
  for (const size of settings.sizes) await attempt('counts', size, () => measureCounts(size));
  await attempt('wide-push', WIDE_PUSH, () => measureWidePush(WIDE_PUSH));
  await attempt('large-fleet', settings.largeFleet, () => measureLargeFleet(settings.largeFleet));
}

/** Gives the parts that failed. */
export async function measure(settings: Settings): Promise<string[]> {
  const { only, results } = settings;
  // A file that cannot take results is refused before any time is spent.
  readResults(results);
  await ensureBuilt();
  const machine = await describeMachine();
  say(machine);

  const failed: string[] = [];
  const attempt: Attempt = async (part, key, measurePart) => {
    if (!only.includes(part)) return true;
    const name = key ? `${part} (${key})` : part;
    say(`${name} ...`);
    try {
      const figures = await measurePart();
      say(`${name}: ${readable(figures)}`);
      mergeResult(results, part, key, machine, figures);
      return true;
    } catch (error) {
      say(`${name} FAILED: ${inspect(error)}`);
      failed.push(name);
      return false;
    }
  };

  await measureOnStandIn(settings, attempt);
  await attempt('guard', settings.largeFleet, () => measureGuard(settings));
  await measureOnFleet(settings, attempt);
  for (const size of settings.sizes.filter((size) => size <= MOST_DEPLOYED))
    await attempt('deployment', size, () => measureDeployment(size, settings));
  console.log(`\n${targetsTable(readResults(results))}\n`);
  return failed;
}
