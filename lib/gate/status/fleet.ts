// What `status` shows.

import { parseApplication } from '../../argocd/application.js';
import type { Problem } from '../../common/errors.js';
import { firstFew } from '../../common/text.js';
import { labelsOf, objectName } from '../../common/values.js';
import { configOf, isFollowed, malformedProblem } from '../config.js';
import { STATES } from '../deciding/facts.js';
import type { AppCache } from '../table/cache.js';
import { valuesOf } from '../table/collection.js';
import { type AppStatus, cachedStatus, liveStatuses, unfollowedStatus } from './application.js';
import { addToCensus, type Census, emptyCensus, whyOutOfScope, whyPassedOver } from './census.js';
import { type Coverage, countCoverage, proofBy, unproved } from './coverage.js';
import {
  idleNotices,
  type Notice,
  noticesOf,
  oldDriftNotices,
  otherCluster,
  partialViewNotices,
  strayHolds,
  unreadableCaches,
  webhookNotices,
} from './notices.js';
import { type Overview, withOrWithoutCluster } from './overview.js';
import { problemsOn } from './problems.js';

const NAMES_SHOWN = 3;

export interface FleetStatus {
  /** Those that need attention come first. */
  applications: AppStatus[];
  notices: Notice[];
  /** Absent if the cluster was not read. */
  coverage?: Coverage;
  /** Without the cluster, the last sweep's. Absent until a sweep has told the installation's settings. */
  census?: Census;
}

export function readFleetStatus(overview: Overview): Promise<FleetStatus> {
  return withOrWithoutCluster(overview, readFleet);
}

async function readFleet(overview: Overview): Promise<FleetStatus> {
  const stored = (await overview.store?.caches.all()) ?? [];
  const caches = new Map(valuesOf(stored).map((cache) => [cache.uid, cache]));
  const live = await readLive(overview, caches);
  const { report, settings, controls } = overview;
  const missing = [...caches.values()].filter(({ uid }) => !live?.statuses.has(uid));
  const known = [...(live?.statuses.values() ?? []), ...missing.map((cache) => cachedStatus(overview, cache))];
  const names = new Set(known.map(({ app }) => app));
  // These have no cache, so without the cluster only the last sweep knows of them.
  const unfollowed = (live ? [] : (report?.findings?.problems ?? [])).flatMap(({ apps, ...problem }) =>
    apps
      .filter((app) => names.size < names.add(app).size)
      .map((app) => unfollowedStatus(app, settings.defaultMode, [problem])),
  );
  const rank = ({ state }: AppStatus): number => STATES.indexOf(state);
  const applications = [...known, ...unfollowed].sort((a, b) => rank(a) - rank(b) || (a.app < b.app ? -1 : 1));

  const unreadable = stored.length - caches.size;
  const elsewhere = firstFew(missing.map(({ app }) => app).sort(), NAMES_SHOWN);
  const census = report && (live?.census ?? report.findings?.census);
  const notices = [
    ...noticesOf(overview, live ? live.fault : report?.unguarded),
    ...idleNotices(overview, census),
    ...webhookNotices(overview),
    ...oldDriftNotices(overview),
    ...partialViewNotices(overview),
    ...(unreadable > 0 ? [unreadableCaches(unreadable)] : []),
    ...(live && elsewhere ? [otherCluster(`Not in the cluster under the same UID: ${elsewhere}.`)] : []),
    ...strayHolds(controls?.holds, names),
  ];
  return { applications, notices, coverage: live?.coverage, census };
}

/** Page by page, so that memory does not grow with the Applications' status. `statuses` are by UID. */
async function readLive(
  overview: Overview,
  caches: ReadonlyMap<string, AppCache>,
): Promise<{ statuses: Map<unknown, AppStatus>; coverage: Coverage; census: Census; fault?: Problem } | undefined> {
  const { cluster, controls, settings, report, isGuardHidden } = overview;
  if (!cluster || !controls) return undefined;
  const statuses = new Map<unknown, AppStatus>();
  // Someone who may not read the Guard gets what the last sweep proved.
  const isProved = isGuardHidden && !report?.unguarded;
  const count = countCoverage(
    settings,
    isProved ? undefined : controls.guard && !isGuardHidden ? [controls.guard] : [],
  );
  const examine = liveStatuses(overview, controls);
  const census = emptyCensus();
  const met = new Set<string>();

  for (const namespace of settings.namespaces) {
    // With no selector, so as to count those that it leaves out.
    for await (const page of cluster.listApplications(namespace)) {
      for (const raw of page) {
        const name = objectName(raw);
        // A list that has expired starts over.
        if (met.size === met.add(name).size) continue;
        const outside = whyOutOfScope({ namespace, labels: labelsOf(raw) }, settings);
        if (outside) {
          addToCensus(census, name, outside);
          continue;
        }
        const parsed = parseApplication(raw);
        if ('malformed' in parsed) {
          const { uid, app } = parsed.malformed;
          addToCensus(census, name, false);
          statuses.set(uid, unfollowedStatus(app, settings.defaultMode, [malformedProblem(parsed.malformed)]));
          continue;
        }
        const app = parsed.application;
        const config = configOf(app, settings);
        const live = isFollowed(config) ? examine(app, config, caches.get(config.uid)) : undefined;
        const status = live?.status ?? unfollowedStatus(config.app, config.mode, problemsOn(app, config, controls));
        if (live || status.problems[0]) statuses.set(config.uid, status);
        addToCensus(census, name, whyPassedOver(app, settings, config) ?? live !== undefined);
        count.add(app, live?.watchesEverything === true);
      }
    }
  }
  return {
    statuses,
    census,
    ...(await count.finish(proofBy(cluster, (cause) => (report?.guard ? report.unguarded : unproved(cause))))),
  };
}
