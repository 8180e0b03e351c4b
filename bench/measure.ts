import { inspect } from 'node:util';
import { ensureBuilt } from '../test/rig/lambda-template.js';
import { measureAuto } from './parts/auto.js';
import { measureBurst } from './parts/burst.js';
import { measureColdImport } from './parts/cold-import.js';
import { measureCommands } from './parts/commands.js';
import { measureCounts } from './parts/counts.js';
import { KINDS, type KindName } from './parts/growth/kinds.js';
import { measureGrowth } from './parts/growth/measure.js';
import { measureIdleSweep } from './parts/idle-sweep.js';
import { measureLargeFleet } from './parts/large-fleet.js';
import { measureAdapters, measureLatency, measureShared, measureSlowGitHub } from './parts/latency.js';
import { CASES, type CaseName } from './parts/neighbours/cases.js';
import { measureNeighbour } from './parts/neighbours/measure.js';
import { measureRoundTrips, TREES } from './parts/round-trips.js';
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

/** Those that use the same kind of pathgate stand together. */
const FLEET_PARTS: FleetPart[] = [
  { part: 'latency', measure: measureLatency },
  { part: 'shared', measure: measureShared, once: true },
  { part: 'slow-github', measure: measureSlowGitHub, once: true },
  { part: 'burst', measure: measureBurst, once: true },
  { part: 'counts', measure: measureCounts },
  { part: 'adapters', measure: measureAdapters, once: true },
  { part: 'auto', measure: measureAuto, once: true },
];

/** Runs a part, and stores and prints its figures. False if it failed. */
type Attempt = (part: Part, key: Key, measure: () => Promise<Figures[Part]>) => Promise<boolean>;

const say = (text: string): void => console.log(`[${process.uptime().toFixed(0).padStart(4)} s] ${text}`);

function readable(figures: object): string {
  const round = (_: string, value: unknown): unknown => (typeof value === 'number' ? Number(value.toFixed(2)) : value);
  return inspect(JSON.parse(JSON.stringify(figures, round)), { depth: null, breakLength: 160, compact: 4 });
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
  const wanted = (cases: object): string[] =>
    Object.keys(cases).filter((name) => settings.cases?.includes(name) ?? true);
  for (const tree of TREES) await attempt('round-trips', tree, () => measureRoundTrips(tree));
  await attempt('idle-sweep', 0, measureIdleSweep);
  for (const name of wanted(CASES))
    await attempt('neighbours', name, () => measureNeighbour(name as CaseName, settings));
  for (const name of wanted(KINDS)) await attempt('growth', name, () => measureGrowth(name as KindName, settings));
  await attempt('large-fleet', settings.largeFleet, () => measureLargeFleet(settings.largeFleet));
}

/** Gives the parts that failed. */
export async function measure(settings: Settings): Promise<string[]> {
  const { only, sizes, results } = settings;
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

  await attempt('cold-import', 0, () => measureColdImport(settings));
  for (const size of sizes.slice(-2)) await attempt('commands', size, () => measureCommands(size, settings));
  await measureOnStandIn(settings, attempt);
  await measureOnFleet(settings, attempt);
  return failed;
}
