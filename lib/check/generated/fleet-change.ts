import type { Commits, Range } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import { type Fleet, type FleetApp, fleetAppOf } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { isSelected } from '../fleet/sets.js';
import { type Concerns, generations } from './generations.js';
import type { Generated, Generation } from './set-change.js';
import { appsFolderOf } from './versions.js';

/** One Application at both commits. It lacks `base` if it would be created, and `head` if it would be deleted. */
export interface AppChange {
  base?: FleetApp;
  head?: FleetApp;
  /** What its ApplicationSet or chart does to it. */
  generated?: Generated;
  generation?: Generation;
}

export interface FleetChange {
  apps: AppChange[];
  /** What was left out, the fleet's own findings included. */
  warnings: Warning[];
  /** The warnings that are about something that the change breaks. */
  breakages: Warning[];
}

/** The fleet as it is at the base, and as it would be at the head. */
export async function fleetChange(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  concerns: Concerns,
): Promise<FleetChange> {
  const made = await generations(fleet, commits, range, concerns, { folder: appsFolderOf(fleet) });
  const { apps, warnings } = withGenerated(fleet, made);
  return {
    apps,
    warnings: [...fleet.findings, ...made.flatMap((one) => one.warnings), ...warnings],
    breakages: made.flatMap((one) => (one.broken ? one.warnings : [])),
  };
}

/** An Application that is both given and generated counts once. */
export function withGenerated(fleet: Fleet, made: Generation[]): Pick<FleetChange, 'apps' | 'warnings'> {
  const given = new Map(fleet.apps.map((fleetApp) => [fleetApp.app, fleetApp]));
  const replaced = new Set<FleetApp | undefined>();
  const makers = new Map<string, string | undefined>();
  const apps: AppChange[] = [];
  const warnings: Warning[] = [];
  for (const generation of made) {
    const { set, chart, applications } = generation;
    for (const generated of applications) {
      const { app, base, head, change } = generated;
      if (![base, head].some((object) => object && isSelected(object, fleet.settings))) continue;
      // A cluster's own list decides which Applications exist.
      if (!change && !given.has(app) && 'cluster' in fleet.origin) continue;
      if (head && makers.has(app)) {
        warnings.push({ app: set?.name ?? chart, file: set?.file, line: set?.line, ...twice(app, makers.get(app)) });
        continue;
      }
      if (head) makers.set(app, set?.name ?? chart);
      replaced.add(given.get(app));
      apps.push({ ...bothSides(fleet, generated, given.get(app)), generated, generation });
    }
  }
  const others = fleet.apps.filter((fleetApp) => !replaced.has(fleetApp));
  return { apps: [...others.map((fleetApp) => ({ base: fleetApp, head: fleetApp })), ...apps], warnings };
}

function bothSides({ settings }: Fleet, generated: Generated, given?: FleetApp): AppChange {
  const at = (side: 'base' | 'head'): FleetApp | undefined => {
    const object = generated[side];
    return object && fleetAppOf({ object }, settings);
  };
  if (generated.change) return { base: at('base'), head: withStatus(at('head'), given) };
  const same = given ?? at('head');
  return { base: same, head: same };
}

/** Gives a generated Application the status of the live one, so that its drift shows. */
function withStatus(generated: FleetApp | undefined, live: FleetApp | undefined): FleetApp | undefined {
  if (!generated?.application || !live?.application) return generated;
  return { ...generated, application: { ...generated.application, status: live.application.status } };
}

function twice(app: string, first: string | undefined): Warning {
  const message = `It generates ${app}, and so does ${first}. Only that one counts here.`;
  return finding('duplicate-name', message, 'Rename one, or run this once for each Argo CD.');
}
