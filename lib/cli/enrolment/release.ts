import { planRelease } from '../../core/enrolment/release.js';
import { localCluster } from '../connect/cluster.js';
import { settingsFrom } from '../options/settings.js';
import type { Planner } from './carry-out.js';
import { changeFleet } from './change-fleet.js';
import { familyFinder } from './families.js';
import type { FleetOptions } from './options.js';
import { selectApplications } from './select.js';

export async function runRelease(names: string[], options: FleetOptions): Promise<void> {
  const settings = settingsFrom(options);
  const cluster = localCluster();
  const selected = await selectApplications(cluster, names, settings);
  const familyOf = familyFinder(cluster, settings, selected);
  const planner: Planner = async (app) => planRelease(app, settings, await familyOf(app));
  await changeFleet({ verb: 'release', cluster, selected, plannerFor: () => planner }, options);
}
