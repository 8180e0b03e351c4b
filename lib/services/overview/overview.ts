import { type Condition, readCondition } from '../../cli/output/notices.js';
import type { Application } from '../../core/argocd/application.js';
import type { Table } from '../../core/ports.js';
import type { AppRecord } from '../../core/record/schema.js';
import { type AppStatus, appStatusOf } from '../../core/status/app-status.js';
import { placesIn } from '../../core/status/places.js';
import { plural } from '../../core/util/plural.js';
import { type RolloutView, viewRollouts } from '../../pipeline/store/staging.js';
import { cursorId, stateOf, valuesOf } from '../../pipeline/store/store.js';

/** All that the table says, but for the decision log. */
export interface Overview extends Condition {
  records: AppRecord[];
  rollouts: RolloutView[];
  appStatus(record: AppRecord, app?: Application): AppStatus;
}

export async function readOverview(table: Table, now: number): Promise<Overview> {
  const state = stateOf(table);
  const [condition, stored, storedCursors, rollouts] = await Promise.all([
    readCondition(table, now),
    state.records.all(),
    state.cursors.all(),
    viewRollouts(table, now),
  ]);
  const records = valuesOf(stored);
  if (records.length < stored.length) {
    const missing = plural(stored.length - records.length, 'Application');
    const message = `This leaves out ${missing} that this release cannot read from the table. Use the installation's release.`;
    condition.notices.push({ code: 'unreadable-records', message });
  }
  const cursors = new Map(storedCursors.map(({ id, value }) => [id, value]));
  const places = new Map(
    rollouts.flatMap(({ rollout, state, assessment }) =>
      assessment ? [...placesIn(rollout.name, assessment, state.paused)] : [],
    ),
  );
  const appStatus = (record: AppRecord, app?: Application): AppStatus =>
    appStatusOf(record, {
      app,
      place: places.get(record.uid),
      paused: condition.paused,
      cursorOf: (source) => cursors.get(cursorId(source)),
    });
  return { ...condition, records, rollouts, appStatus };
}
