import { asApplication } from '../../core/argocd/application.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import type { RolloutView } from '../../core/rollout/assess.js';
import { type AppStatus, STATES } from '../../core/status/app-status.js';
import { firstFew } from '../../core/util/first-few.js';
import { type Coverage, countCoverage, proofBy, unproved } from '../../gate/coverage.js';
import { isServed } from '../../pipeline/live.js';
import { type GuardedOverview, readGuarded, settingsOf } from './guarded.js';
import { readLiveHolds, strayHolds } from './holds.js';
import { readCluster } from './live-applications.js';
import { guardNotice, type Notice, otherCluster } from './notices.js';
import type { Overview } from './overview.js';
import { ownerCheck } from './owners.js';

const NAMES_SHOWN = 3;

export interface FleetStatus {
  /** Those that need attention come first. */
  applications: AppStatus[];
  rollouts: RolloutView[];
  notices: Notice[];
  /** Absent if the cluster was not read. */
  coverage?: Coverage;
}

/** Page by page, so that memory does not grow with the Applications' status. */
export async function readStatuses(overview: Overview, open: () => Cluster, now = Date.now()): Promise<FleetStatus> {
  const { records, caches, appStatus, heartbeat } = overview;
  const settings = settingsOf(heartbeat);
  const known = [...records, ...caches];
  const recordOf = new Map(records.map((record) => [record.uid, record]));
  const cacheOf = new Map(caches.map((cache) => [cache.uid, cache]));
  const seen = new Map<string, AppStatus>();
  const owners = ownerCheck(open);
  let live: Awaited<ReturnType<typeof readLiveHolds>> | undefined;
  let guarded: GuardedOverview | undefined;
  let counted: { coverage: Coverage; fault?: Problem } | undefined;

  const unread = await readCluster(open, async (cluster) => {
    const holding = readLiveHolds(overview, cluster);
    if (caches[0]) guarded = await readGuarded(overview, now, cluster, (await holding).holds);
    // A person who may not read the guard's settings gets what the last sweep proved.
    const isHidden = !guarded?.guard && heartbeat?.guard !== undefined;
    const count = countCoverage(
      settings,
      isHidden && !heartbeat.unguarded ? undefined : guarded?.guard ? [guarded.guard] : [],
    );
    const namespaces = new Set([
      ...(heartbeat?.scope?.namespaces ?? []),
      ...known.map(({ app }) => app.slice(0, app.indexOf('/'))),
    ]);
    for (const namespace of namespaces) {
      for await (const page of cluster.listApplications(namespace)) {
        live = await holding;
        for (const app of page.flatMap((raw) => asApplication(raw) ?? [])) {
          const { uid } = app.metadata;
          const [record, cache] = [recordOf.get(uid), cacheOf.get(uid)];
          if (cache && guarded) seen.set(uid, guarded.appStatus(cache, app));
          else if (record)
            seen.set(uid, appStatus(record, app, await owners.hiddenEdits(app, record.mode), live.holds));
          const watched = cache?.heads ?? record?.positions ?? [];
          if (isServed(app, settings))
            count.add(
              app,
              watched.some((one) => one?.ungated ?? one?.fallback?.whole),
            );
        }
      }
    }
    live = await holding;
    counted = await count.finish(
      proofBy(cluster, (cause) => (heartbeat?.guard ? heartbeat.unguarded : unproved(cause))),
    );
  });

  guarded ??= await readGuarded(overview, now);
  const { appStatus: guardedStatus, rollouts } = guarded;
  const missing = known.filter((one) => !seen.has(one.uid) && !('refusal' in one && one.refusal)).map(({ app }) => app);
  const elsewhere = otherCluster(`Not in the cluster under the same UID: ${firstFew(missing.sort(), NAMES_SHOWN)}.`);
  const rank = ({ state }: AppStatus): number => STATES.indexOf(state);
  const applications = [
    ...records.map((record) => seen.get(record.uid) ?? appStatus(record, undefined, undefined, live?.holds)),
    ...caches.map((cache) => seen.get(cache.uid) ?? guardedStatus(cache)),
  ].sort((a, b) => rank(a) - rank(b) || (a.app < b.app ? -1 : 1));
  const fault = counted ? counted.fault : heartbeat?.unguarded;
  const notices = [
    ...(fault ? [guardNotice(fault)] : []),
    ...overview.notices,
    ...guarded.notices,
    ...(missing.length > 0 ? [unread ?? elsewhere] : []),
    ...owners.notices(),
    ...(known[0] ? (live?.notices ?? []) : []),
    ...strayHolds(overview, live?.holds),
  ];
  return { applications, rollouts, notices, coverage: counted?.coverage };
}
