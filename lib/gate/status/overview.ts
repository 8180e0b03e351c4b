// What a command can learn of an installation. The cluster is enough. So is the table, but for what is deployed.

import { messageOf, UnavailableError } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { type ClusterControls, readControls } from '../controls.js';
import { type RolloutView, viewsOf } from '../rollout/progress.js';
import type { SweepReport } from '../sweeping/report.js';
import { type CursorOf, cursorsIn } from '../table/cursor.js';
import type { Store } from '../table/store.js';
import { lastDelivery } from '../webhook/deliveries.js';
import { type Delivery, newest } from '../webhook/record.js';

export interface Installation {
  /** As people call it. */
  name: string;
  settings: Settings;
  /** The last whole sweep's. */
  report?: SweepReport;
  /** Each is absent if it could not be opened, and the next two then say why. */
  store?: Store;
  cluster?: Cluster;
  noTable?: string;
  noCluster?: string;
}

export interface Overview extends Installation {
  now: number;
  /** Present with `cluster`. */
  controls?: ClusterControls;
  /** The last sweep found a Guard that this person cannot read. `controls` then has what the report says of it. */
  isGuardHidden?: boolean;
  rollouts: RolloutView[];
  cursorOf: CursorOf;
  lastDelivery?: Delivery;
}

export async function readOverview(installation: Installation, now: number): Promise<Overview> {
  const { store, report } = installation;
  const [cursors = [], recorded] = await Promise.all([store?.cursors.all(), store && lastDelivery(store)]);
  const stored = { cursorOf: cursorsIn(cursors), lastDelivery: newest([report?.lastDelivery, recorded]) };
  return withOrWithoutCluster({ ...installation, ...stored, now, rollouts: [] }, withControls);
}

async function withControls(overview: Overview): Promise<Overview> {
  const { cluster, settings, store, report, now } = overview;
  if (!cluster) return overview;
  const controls = await readControls({ cluster, settings, store, clock: { now: () => now } });
  if (controls.guard || !report?.guard) return { ...overview, controls, rollouts: viewsOf(controls, now) };
  const guard = {
    metadata: { namespace: settings.argocdNamespace, name: settings.installation },
    spec: { v: 1 as const, namespaces: settings.namespaces },
  };
  const pause = { paused: report.paused === true, changedAt: 0 };
  return {
    ...overview,
    isGuardHidden: true,
    controls: { ...controls, guard, pause, isConnected: report.isConnected === true },
  };
}

/** People ask most when something is down. So if the cluster fails, `read` runs again with the table alone. */
export async function withOrWithoutCluster<T>(
  overview: Overview,
  read: (overview: Overview) => Promise<T>,
): Promise<T> {
  try {
    return await read(overview);
  } catch (error) {
    if (!overview.cluster || !overview.store || !(error instanceof UnavailableError)) throw error;
    return read({ ...overview, cluster: undefined, controls: undefined, rollouts: [], noCluster: messageOf(error) });
  }
}

export function isPaused({ controls, report }: Overview): boolean {
  return (controls ? controls.pause?.paused : report?.paused) === true;
}
