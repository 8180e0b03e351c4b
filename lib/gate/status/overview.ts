// What a command can learn of an installation. The cluster is enough. So is the table, but for what is deployed.

import { messageOf, UnavailableError } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { newest } from '../../common/time.js';
import { type ClusterControls, readControls } from '../controls.js';
import type { Link } from '../links/link.js';
import { storedBrokenLinks } from '../links/repeat.js';
import { type RolloutView, viewsOf } from '../rollout/progress.js';
import type { SweepFailure } from '../sweeping/failure.js';
import type { SweepReport } from '../sweeping/report.js';
import { type CursorOf, cursorsIn } from '../table/cursor.js';
import { LAST_SWEEP, type Store } from '../table/store.js';
import { type Deliveries, deliveriesIn } from '../webhook/deliveries.js';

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

export interface Overview extends Installation, Deliveries {
  now: number;
  /** Present with `cluster`. */
  controls?: ClusterControls;
  /** The last sweep found a Guard that this person cannot read. `controls` then has what the report says of it. */
  isGuardHidden?: boolean;
  rollouts: RolloutView[];
  cursorOf: CursorOf;
  /** Of the latest sweep, if that failed. */
  sweepFailure?: SweepFailure;
  /** By the functions' own last proofs. */
  brokenLinks: Link[];
}

export async function readOverview(installation: Installation, now: number): Promise<Overview> {
  const { store, report } = installation;
  const [cursors = [], records, failed, links] = await Promise.all([
    store?.cursors.all(),
    store?.deliveries.all(),
    store?.sweepFailures.get(LAST_SWEEP),
    store && storedBrokenLinks(store, now),
  ]);
  const recorded = records && deliveriesIn(records, now);
  const stored = {
    cursorOf: cursorsIn(cursors),
    lastDelivery: newest([report?.lastDelivery, recorded?.lastDelivery]),
    undelivered: recorded?.undelivered ?? report?.undelivered ?? [],
  };
  const overview = await withOrWithoutCluster(
    { ...installation, ...stored, now, rollouts: [], brokenLinks: [] },
    withControls,
  );
  const failure = newest([failed?.value, overview.controls?.guard?.spec.sweepFailure]);
  const brokenLinks = links ?? overview.controls?.guard?.spec.brokenLinks ?? [];
  return { ...overview, brokenLinks, sweepFailure: failure && failure.at > (report?.at ?? 0) ? failure : undefined };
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
