import { type SetRecord, setRecordSchema } from '../../core/application-set/record.js';
import { type ReadList, readListSchema } from '../../core/inputs/read-list.js';
import { type Bookmark, bookmarkSchema } from '../../core/installation/bookmark.js';
import { isCurrent, type Reserve, reserveSchema } from '../../core/installation/reserve.js';
import {
  type EventRefusal,
  eventRefusalSchema,
  type Heartbeat,
  heartbeatSchema,
  type Pause,
  pauseSchema,
} from '../../core/installation/state.js';
import type { Table } from '../../core/ports.js';
import { type PreviewComment, previewCommentSchema } from '../../core/preview/comment.js';
import { type AppRecord, recordSchema } from '../../core/record/schema.js';
import {
  NEW_ROLLOUT_STATE,
  type Rollout,
  type RolloutState,
  rolloutSchema,
  rolloutStateSchema,
} from '../../core/rollout/rollout.js';
import {
  type PushReport,
  type PushSubjects,
  pushReportSchema,
  pushSubjectsSchema,
} from '../../core/status/commit-status.js';
import { type StatusHold, statusHoldSchema } from '../../core/status/status-hold.js';
import { digest } from '../../core/util/digest.js';
import { memoize } from '../../core/util/memoize.js';
import { type Cursor, type CursorOf, cursorSchema } from '../../core/watch/cursor.js';
import { type Inferred, inferredSchema } from '../../core/watch/inferred.js';
import { type ParsedBlob, parsedBlobSchema } from '../../core/watch/parsed-blob.js';
import { indexSchema, type RepositoryIndex } from '../../core/watch/repository-index.js';
import { type AppCache, appCacheSchema } from '../../gate/cache.js';
import { chunkedCodec } from './chunked-codec.js';
import { type Collection, collection, jsonCodec, type Stored } from './collection.js';
import { type DecisionLog, decisionLog } from './decision-log.js';

export const PAUSE_ID = 'pause';
export const HEARTBEAT_ID = 'last';
export const BOOKMARK_ID = 'sweep';

/** The table's partitions. docs/architecture.md lists them. */
export interface Store {
  /** By the Application's UID, like `records`. */
  appCaches: Collection<AppCache>;
  records: Collection<AppRecord>;
  /** By repository. */
  indexes: Collection<RepositoryIndex>;
  /** By `cursorId`, like `inferred`. */
  cursors: Collection<Cursor>;
  inferred: Collection<Inferred>;
  /** By `setId`. */
  sets: Collection<SetRecord>;
  /** By `readListId`. */
  readLists: Collection<ReadList>;
  /** By the blob's id and the parser's name. */
  parsedBlobs: Collection<ParsedBlob>;
  /** By the ConfigMap's name, like `rolloutStates`. */
  rollouts: Collection<Rollout>;
  rolloutStates: Collection<RolloutState>;
  /** By `reportId`, like `reportSubjects`. */
  reports: Collection<PushReport>;
  reportSubjects: Collection<PushSubjects>;
  /** By repository. */
  statusHolds: Collection<StatusHold>;
  /** By repository. */
  reserves: Collection<Reserve>;
  /** By the repository and the pull request's number. */
  previewComments: Collection<PreviewComment>;
  /** By namespace. */
  eventRefusals: Collection<EventRefusal>;
  control: Collection<Pause>;
  heartbeat: Collection<Heartbeat>;
  bookmarks: Collection<Bookmark>;
  decisionLog: DecisionLog;
}

/** Open it once and pass it on: it keeps what it has decoded. */
export function openStore(table: Table): Store {
  return {
    appCaches: collection(table, 'cache', jsonCodec(appCacheSchema)),
    records: collection(table, 'app', jsonCodec(recordSchema)),
    indexes: collection(table, 'index', chunkedCodec(table, indexSchema)),
    cursors: collection(table, 'cursor', jsonCodec(cursorSchema)),
    inferred: collection(table, 'inferred', chunkedCodec(table, inferredSchema)),
    sets: collection(table, 'set', jsonCodec(setRecordSchema)),
    readLists: collection(table, 'reads', jsonCodec(readListSchema)),
    parsedBlobs: collection(table, 'parsed', jsonCodec(parsedBlobSchema)),
    rollouts: collection(table, 'rollout', chunkedCodec(table, rolloutSchema)),
    rolloutStates: collection(table, 'rollout-state', jsonCodec(rolloutStateSchema)),
    reports: collection(table, 'report', jsonCodec(pushReportSchema)),
    reportSubjects: collection(table, 'report-subjects', chunkedCodec(table, pushSubjectsSchema)),
    statusHolds: collection(table, 'status-hold', jsonCodec(statusHoldSchema)),
    reserves: collection(table, 'reserve', jsonCodec(reserveSchema)),
    previewComments: collection(table, 'preview', jsonCodec(previewCommentSchema)),
    eventRefusals: collection(table, 'event-refusal', jsonCodec(eventRefusalSchema)),
    control: collection(table, 'control', jsonCodec(pauseSchema)),
    heartbeat: collection(table, 'sweep', jsonCodec(heartbeatSchema)),
    bookmarks: collection(table, 'bookmark', chunkedCodec(table, bookmarkSchema)),
    decisionLog: decisionLog(table),
  };
}

/** A pause that cannot be read is a pause. */
export async function readPause({ control }: Store): Promise<Pause> {
  const { value, version } = await control.get(PAUSE_ID);
  return value ?? { v: 1, paused: version > 0, changedAt: 0 };
}

/** The repositories at which the sweep does not look for now. */
export async function reposDownToReserve({ reserves }: Store, now: number): Promise<string[]> {
  return (await reserves.all()).filter(({ value }) => isCurrent(value, now)).map(({ id }) => id);
}

/** As with the installation's pause, one that cannot be read is paused. */
export function rolloutStateIn({ value, version }: Stored<RolloutState>): RolloutState {
  return value ?? { ...NEW_ROLLOUT_STATE, paused: version > 0 };
}

export function cursorId({ repo, ref }: { repo: string; ref: string }): string {
  return `${repo}#${digest(ref)}`;
}

export function cursorsIn(stored: Stored<Cursor>[]): CursorOf {
  const byId = new Map(stored.map(({ id, value }) => [id, value]));
  // Thousands of Applications share a few refs, and an id is a hash.
  const ids = new Map<string, string>();
  return (source) => byId.get(memoize(ids, `${source.repo} ${source.ref}`, () => cursorId(source)));
}

/** `index` is the source's position. */
export function readListId(uid: string, index: number): string {
  return `${uid}#${index}`;
}

export function setId({ repo, uid }: { repo: string; uid: string }): string {
  return `${repo}#${uid}`;
}

export function reportId({ repo, commit }: { repo: string; commit: string }): string {
  return `${repo}#${commit}`;
}
