import { z } from 'zod';
import type { Table } from '../../core/ports.js';
import { type AppRecord, recordSchema } from '../../core/record/schema.js';
import { type Rollout, type RolloutState, rolloutSchema, rolloutStateSchema } from '../../core/rollout/rollout.js';
import { MODES } from '../../core/settings.js';
import {
  type PushReport,
  type PushSubjects,
  pushReportSchema,
  pushSubjectsSchema,
} from '../../core/status/commit-status.js';
import { digest } from '../../core/util/digest.js';
import { type Cursor, cursorSchema } from '../../core/watch/cursor.js';
import { indexSchema, type RepositoryIndex } from '../../core/watch/repository-index.js';
import { chunkedCodec } from './chunked-codec.js';
import { type Collection, collection, jsonCodec } from './collection.js';

const controlSchema = z.object({
  v: z.literal(1),
  paused: z.boolean(),
  reason: z.string().optional(),
  by: z.string().optional(),
  changedAt: z.number(),
});

/** The emergency stop. */
export type Control = z.infer<typeof controlSchema>;
export const CONTROL_ID = 'pause';

const heartbeatSchema = z.object({
  v: z.literal(1),
  at: z.number(),
  /** The time since the sweep before. */
  afterMs: z.number().optional(),
  dryRun: z.boolean(),
  /** What the installation serves, so that a reader can tell why an Application has no record. */
  scope: z
    .object({
      namespaces: z.array(z.string()),
      selector: z.string().optional(),
      defaultMode: z.enum(MODES),
      githubServerUrl: z.string(),
    })
    .optional(),
});

/** When the last whole sweep ended, so that a reader of the table can tell how fresh it is. */
export type Heartbeat = z.infer<typeof heartbeatSchema>;
export const HEARTBEAT_ID = 'last';

/** The table's partitions, but for the decision log. docs/architecture.md lists them. */
export interface State {
  /** By the Application's UID. */
  records: Collection<AppRecord>;
  /** By repository. */
  indexes: Collection<RepositoryIndex>;
  /** By `cursorId`. */
  cursors: Collection<Cursor>;
  /** By the ConfigMap's name, like `rolloutStates`. */
  rollouts: Collection<Rollout>;
  rolloutStates: Collection<RolloutState>;
  /** By `reportId`, like `reportSubjects`. */
  reports: Collection<PushReport>;
  reportSubjects: Collection<PushSubjects>;
  control: Collection<Control>;
  heartbeat: Collection<Heartbeat>;
}

export function cursorId({ repo, ref }: { repo: string; ref: string }): string {
  return `${repo}#${digest(ref)}`;
}

export function reportId({ repo, commit }: { repo: string; commit: string }): string {
  return `${repo}#${commit}`;
}

const opened = new WeakMap<Table, State>();

/** Kept for as long as the table is, with what it has decoded. */
export function stateOf(table: Table): State {
  const state = opened.get(table) ?? {
    records: collection(table, 'app', jsonCodec(recordSchema)),
    indexes: collection(table, 'index', chunkedCodec(table, indexSchema)),
    cursors: collection(table, 'cursor', jsonCodec(cursorSchema)),
    rollouts: collection(table, 'rollout', chunkedCodec(table, rolloutSchema)),
    rolloutStates: collection(table, 'rollout-state', jsonCodec(rolloutStateSchema)),
    reports: collection(table, 'report', jsonCodec(pushReportSchema)),
    reportSubjects: collection(table, 'report-subjects', chunkedCodec(table, pushSubjectsSchema)),
    control: collection(table, 'control', jsonCodec(controlSchema)),
    heartbeat: collection(table, 'sweep', jsonCodec(heartbeatSchema)),
  };
  opened.set(table, state);
  return state;
}

export function valuesOf<T>(items: { value?: T }[]): T[] {
  return items.flatMap(({ value }) => (value === undefined ? [] : [value]));
}
