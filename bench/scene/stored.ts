// What the benchmark reads from pathgate's table, to know how far it has got.
import { type AppRecord, isPlanned } from '../../lib/core/record/schema.js';
import { valuesOf } from '../../lib/pipeline/store/collection.js';
import { HEARTBEAT_ID, type Store } from '../../lib/pipeline/store/store.js';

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
