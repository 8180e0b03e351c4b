// What a command can learn of an installation. The cluster is enough. So is the table, but for what is deployed.

import { messageOf } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { type ClusterControls, controlsOf, readControls } from '../controls.js';
import { readHolds } from '../hold/holds.js';
import { type RolloutView, viewsOf } from '../rollout/progress.js';
import type { SweepReport } from '../sweeping/report.js';
import { type CursorOf, cursorsIn } from '../table/cursor.js';
import type { Store } from '../table/store.js';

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
  rollouts: RolloutView[];
  cursorOf: CursorOf;
  controlsFor: ReturnType<typeof controlsOf>;
}

/** The installation's settings, as far as its last sweep has noted them. */
export function settingsOf(report: SweepReport | undefined, given: Settings): Settings {
  return { ...given, ...report?.scope, dryRun: report?.dryRun ?? false };
}

/** A cluster that cannot be read is no error here: people ask most when something is down. */
export async function readOverview(installation: Installation, now: number): Promise<Overview> {
  const { settings, store, report } = installation;
  let { cluster, noCluster } = installation;
  const controls = await (cluster && readControls({ cluster, settings, store, clock: { now: () => now } }))?.catch(
    (error: unknown) => {
      if (!store) throw error;
      [cluster, noCluster] = [undefined, messageOf(error)];
      return undefined;
    },
  );
  const known = controls ?? { holds: readHolds([], now), rollouts: [], progress: [] };
  // Someone who may not read the Guard still learns from the last sweep that there is one.
  const reported = report?.guard
    ? { metadata: { namespace: '', name: '' }, spec: { v: 1 as const, namespaces: settings.namespaces } }
    : undefined;
  const pause = controls?.guard || !report?.paused ? controls?.pause : { paused: true, changedAt: 0 };
  return {
    ...{ ...installation, cluster, noCluster, now },
    controls: controls && { ...controls, pause },
    rollouts: controls && (controls.guard || !reported) ? viewsOf(controls, now) : [],
    cursorOf: cursorsIn((await store?.cursors.all()) ?? []),
    controlsFor: controlsOf({ ...known, pause, guard: controls?.guard ?? reported }, settings, now),
  };
}

export function isPaused({ controls, report }: Overview): boolean {
  return (controls ? controls.pause?.paused : report?.paused) === true;
}
