import { z } from 'zod';
import type { Collection, Table } from '../../common/ports.js';
import { storedObject } from '../../common/values.js';
import { type Inferred, inferredSchema } from '../../watch/inferred.js';
import { type ReadList, readListSchema } from '../../watch/inputs/fallback.js';
import { indexSchema, type RepositoryIndex } from '../../watch/repository-index.js';
import { type ParsedBlob, parsedBlobSchema } from '../../watch/trees/files.js';
import {
  type PushReport,
  type PushSubjects,
  pushReportSchema,
  pushSubjectsSchema,
  type StatusBackOff,
  statusBackOffSchema,
} from '../commit-status/status.js';
import { type LinkRecord, linkRecordSchema } from '../links/records.js';
import { type FormerTable, formerTable } from '../migrate/table.js';
import { type SetRecord, setRecordSchema } from '../sets/record.js';
import { type Checkpoint, checkpointSchema } from '../sweeping/checkpoint.js';
import { type SweepFailure, sweepFailureSchema } from '../sweeping/failure.js';
import { type SweepReport, sweepReportSchema } from '../sweeping/report.js';
import { type DeliveryRecord, deliveryRecordSchema } from '../webhook/record.js';
import { type AppCache, appCacheSchema } from './cache.js';
import { chunkedCodec, collection, jsonCodec } from './collection.js';
import { type Cursor, cursorSchema } from './cursor.js';
import { type DecisionLog, decisionLog } from './decisions.js';

export const LAST_SWEEP = 'last';
export const UNFINISHED_SWEEP = 'sweep';

/** The table's partitions. The table is a cache: deleting it, or restoring an old copy, changes no deployment. */
export interface Store {
  /** By the Application's UID. */
  caches: Collection<AppCache>;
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
  /** By `reportId`, like `reportSubjects`. */
  reports: Collection<PushReport>;
  reportSubjects: Collection<PushSubjects>;
  /** By repository: posting commit statuses to it has failed. */
  statusHolds: Collection<StatusBackOff>;
  /** By repository. */
  reserves: Collection<Reserve>;
  /** By the repository and the pull request's number. */
  previewComments: Collection<PreviewComment>;
  /** By the function's name, or `serve`. The preview function's is apart, since its role may write no other. */
  links: Collection<LinkRecord>;
  previewLinks: Collection<LinkRecord>;
  /** By repository, or under `ELSEWHERE`. */
  deliveries: Collection<DeliveryRecord>;
  /** Under `LAST_SWEEP`. */
  sweeps: Collection<SweepReport>;
  /** Under `LAST_SWEEP`. */
  sweepFailures: Collection<SweepFailure>;
  /** Under `UNFINISHED_SWEEP`. */
  checkpoints: Collection<Checkpoint>;
  decisionLog: DecisionLog;
  former: FormerTable;
}

/** Open it once and pass it on: it keeps what it has decoded. */
export function openStore(table: Table): Store {
  return {
    caches: collection(table, 'cache', jsonCodec(appCacheSchema)),
    indexes: collection(table, 'index', chunkedCodec(table, indexSchema)),
    cursors: collection(table, 'cursor', jsonCodec(cursorSchema)),
    inferred: collection(table, 'inferred', chunkedCodec(table, inferredSchema)),
    sets: collection(table, 'set', jsonCodec(setRecordSchema)),
    readLists: collection(table, 'reads', jsonCodec(readListSchema)),
    parsedBlobs: collection(table, 'parsed', jsonCodec(parsedBlobSchema)),
    reports: collection(table, 'report', jsonCodec(pushReportSchema)),
    reportSubjects: collection(table, 'report-subjects', chunkedCodec(table, pushSubjectsSchema)),
    statusHolds: collection(table, 'status-hold', jsonCodec(statusBackOffSchema)),
    reserves: collection(table, 'reserve', jsonCodec(reserveSchema)),
    previewComments: collection(table, 'preview', jsonCodec(previewCommentSchema)),
    links: collection(table, 'links', jsonCodec(linkRecordSchema)),
    previewLinks: collection(table, 'preview-links', jsonCodec(linkRecordSchema)),
    deliveries: collection(table, 'delivery', jsonCodec(deliveryRecordSchema)),
    sweeps: collection(table, 'sweep', jsonCodec(sweepReportSchema)),
    sweepFailures: collection(table, 'sweep-failure', jsonCodec(sweepFailureSchema)),
    checkpoints: collection(table, 'bookmark', chunkedCodec(table, checkpointSchema)),
    decisionLog: decisionLog(table),
    former: formerTable(table),
  };
}

/** The repositories that the sweep leaves alone until GitHub renews the allowance. */
export async function reposDownToReserve({ reserves }: Store, now: number): Promise<string[]> {
  return (await reserves.all()).filter(({ value }) => isCurrent(value, now)).map(({ id }) => id);
}

/** `index` is the source's position. */
export function readListId(uid: string, index: number): string {
  return readListPrefix(uid) + index;
}

export function readListPrefix(uid: string): string {
  return `${uid}#`;
}

export function setId({ repo, uid }: { repo: string; uid: string }): string {
  return `${repo}#${uid}`;
}

export function reportId({ repo, commit }: { repo: string; commit: string }): string {
  return `${repo}#${commit}`;
}

/** GitHub renews the allowance within this time. */
export const RESERVE_LASTS_MS = 60 * 60 * 1000;

/** Only the reserve was left when the sweep last came to this repository. */
const reserveSchema = storedObject({ v: z.literal(1), at: z.number(), limit: z.number() });

export type Reserve = z.infer<typeof reserveSchema>;

export function isCurrent(reserve: Reserve | undefined, now: number): boolean {
  return reserve !== undefined && now < reserve.at + RESERVE_LASTS_MS;
}

/** The comment that was last written on a pull request. GitHub's list may not show it yet. */
const previewCommentSchema = storedObject({ v: z.literal(1), id: z.number() });

export type PreviewComment = z.infer<typeof previewCommentSchema>;

/** Starts the comment, and is how it is found again. Installations that share a repository have one each. */
export function markerOf(installation: string): string {
  return `<!-- pathgate preview: ${installation} -->`;
}
