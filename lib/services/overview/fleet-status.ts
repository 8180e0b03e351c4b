import type { Cluster } from '../../core/ports.js';
import { type AppStatus, STATES } from '../../core/status/app-status.js';
import { firstFew } from '../../core/util/first-few.js';
import { readLiveHolds, strayHolds } from './holds.js';
import { asApplication, readCluster } from './live-applications.js';
import { type Notice, otherCluster } from './notices.js';
import type { Overview } from './overview.js';
import { ownerCheck } from './owners.js';

const NAMES_SHOWN = 3;

/** Page by page, so that memory does not grow with the Applications' status. Those that need attention come first. */
export async function readStatuses(
  overview: Overview,
  open: () => Cluster,
): Promise<{ applications: AppStatus[]; notices: Notice[] }> {
  const { records, appStatus } = overview;
  let live: Awaited<ReturnType<typeof readLiveHolds>> | undefined;
  const byUid = new Map(records.map((record) => [record.uid, record]));
  const seen = new Map<string, AppStatus>();
  const owners = ownerCheck(open);
  const unread = await readCluster(open, async (cluster) => {
    const holding = readLiveHolds(overview, cluster);
    for (const namespace of new Set(records.map(({ app }) => app.slice(0, app.indexOf('/'))))) {
      for await (const page of cluster.listApplications(namespace)) {
        live = await holding;
        for (const app of page.map(asApplication)) {
          const record = app && byUid.get(app.metadata.uid);
          if (record)
            seen.set(record.uid, appStatus(record, app, await owners.hiddenEdits(app, record.mode), live.holds));
        }
      }
    }
    live = await holding;
  });
  const missing = records.filter(({ uid, refusal }) => !seen.has(uid) && !refusal).map(({ app }) => app);
  const elsewhere = otherCluster(`Not in the cluster under the same UID: ${firstFew(missing.sort(), NAMES_SHOWN)}.`);
  const rank = ({ state }: AppStatus): number => STATES.indexOf(state);
  const applications = records
    .map((record) => seen.get(record.uid) ?? appStatus(record, undefined, undefined, live?.holds))
    .sort((a, b) => rank(a) - rank(b) || (a.app < b.app ? -1 : 1));
  const ofHolds = [...(records[0] ? (live?.notices ?? []) : []), ...strayHolds(overview, live?.holds)];
  return {
    applications,
    notices: [...(missing.length > 0 ? [unread ?? elsewhere] : []), ...owners.notices(), ...ofHolds],
  };
}
