import { randomUUID } from 'node:crypto';
import type { StackFacts } from '../scene/aws/deployment.js';
import { type Metered, startLambdaSide } from '../scene/lambda-side.js';
import { editOfBase, FEW_FILES, type Files } from '../scene/layout.js';
import type { Change } from '../scene/side.js';
import { startStandInFleet } from '../scene/stand-in/fleet.js';
import { using } from '../support/lifetime.js';
import { range } from '../support/statistics.js';

export const LARGE_FLEET = 50_000;
/** A whole number of bases. */
const MANY = 1000;

export interface LargeFleet {
  /** After the first sweep and plan. */
  served: number;
  /** How many Applications the push to many changes. */
  many: number;
  /** Each lasts until the queues are empty. */
  events: Record<'first' | 'quiet' | 'one' | 'many', Metered>;
  /** By function, over all the events. */
  peakMegabytes: Record<string, number>;
  functions: StackFacts['functions'];
}

function editOfBases(apps: number[]): Files {
  const value = randomUUID();
  return Object.assign({}, ...apps.map((app) => editOfBase(app, value)));
}

export function measureLargeFleet(size: number): Promise<LargeFleet> {
  return using(startStandInFleet(), async (fleet) => {
    await fleet.commitApplications(size, { filesEach: FEW_FILES });
    await fleet.add(size);
    return using(startLambdaSide(fleet), async (side) => {
      const { deployment } = side;
      const push = (change: Change): Promise<Metered> =>
        side.metered(() => fleet.time(side, change).then(() => side.finished(change)));
      const sharers = range(0, Math.min(size, MANY));
      return {
        served: await deployment.countServed(),
        many: sharers.length,
        events: {
          first: side.firstRun,
          quiet: await side.metered(side.sweep),
          one: await push(await fleet.changeOne(size - 1)),
          many: await push(await fleet.change(editOfBases(sharers), sharers)),
        },
        peakMegabytes: await deployment.peakMegabytes(),
        functions: (await deployment.facts()).functions,
      };
    });
  });
}
