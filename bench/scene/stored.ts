// What the benchmark reads from pathgate's table, to know how far it has got.
import { valuesOf } from '../../lib/gate/table/collection.js';
import type { Store } from '../../lib/gate/table/store.js';

/** It changes when a whole sweep ends. */
export const lastSweepOf = async ({ heartbeat }: Store): Promise<number | undefined> =>
  (await heartbeat.get(HEARTBEAT_ID)).value?.at;

export const recordsIn = async ({ records }: Store): Promise<AppRecord[]> => valuesOf(await records.all());

/** It is up to date, and watches what it asks for and no more. */
export const isServed = (record: AppRecord): boolean =>
  isPlanned(record) &&
  record.target.end !== undefined &&
  !(record.problem ?? record.refusal) &&
  record.positions.every((position) => position && !position.fallback && !position.ungated);
