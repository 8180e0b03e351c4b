import type { Application } from '../../core/argocd/application.js';
import type { Holds } from '../../core/hold/holds.js';
import { obeysHolds } from '../../core/hold/reach.js';
import type { Problem } from '../../core/problem.js';
import { withHold } from '../../core/record/on-hold.js';
import type { AppRecord } from '../../core/record/schema.js';
import type { RolloutView } from '../../core/rollout/assess.js';
import { type AppStatus, appStatusOf } from '../../core/status/app-status.js';
import { holdProblems } from '../../core/status/held.js';
import { placesIn } from '../../core/status/places.js';
import { plural } from '../../core/util/plural.js';
import type { CursorOf } from '../../core/watch/cursor.js';
import type { AppCache } from '../../gate/cache.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { viewRollouts } from '../../pipeline/store/rollouts.js';
import { cursorsIn, type Store } from '../../pipeline/store/store.js';
import { type Condition, readCondition } from './notices.js';

/** All that the table says, but for the decision log. */
export interface Overview extends Condition {
  records: AppRecord[];
  caches: AppCache[];
  cursorOf: CursorOf;
  rollouts: RolloutView[];
  /** Without `holds`, it goes by those that the last sweep saw. */
  appStatus(record: AppRecord, app?: Application, hidden?: Problem[], holds?: Holds): AppStatus;
}

export async function readOverview(store: Store, now: number): Promise<Overview> {
  const [condition, stored, storedCaches, storedCursors, rollouts] = await Promise.all([
    readCondition(store, now),
    store.records.all(),
    store.appCaches.all(),
    store.cursors.all(),
    viewRollouts(store, now),
  ]);
  const records = valuesOf(stored);
  const caches = valuesOf(storedCaches);
  const unreadable = stored.length + storedCaches.length - records.length - caches.length;
  if (unreadable > 0) {
    const missing = plural(unreadable, 'Application');
    const message = `This leaves out ${missing} that this release cannot read from the table. Use the installation's release.`;
    condition.notices.push({ code: 'unreadable-records', message });
  }
  const cursorOf = cursorsIn(storedCursors);
  const places = new Map(
    rollouts.flatMap(({ rollout, state, assessment }) =>
      assessment ? [...placesIn(rollout.name, assessment, state)] : [],
    ),
  );
  const appStatus: Overview['appStatus'] = (record, app, hidden, holds) => {
    // A hold for everyone is not for those that cannot be held.
    const named = holds ? holds.on(record.app, !obeysHolds(record.mode)) : record.hold;
    return appStatusOf(holds ? withHold(record, holds) : record, {
      app,
      hidden,
      ofHold: holdProblems(record, named, app, condition.heartbeat?.scope?.githubServerUrl),
      place: places.get(record.uid),
      paused: condition.paused,
      dryRun: condition.heartbeat?.dryRun === true,
      cursorOf,
      now,
    });
  };
  return { ...condition, records, caches, cursorOf, rollouts, appStatus };
}
