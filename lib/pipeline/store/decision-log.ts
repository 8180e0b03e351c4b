import type { Key, Table } from '../../core/ports.js';
import { type LogEntry, logEntrySchema } from '../../core/record/decision-log.js';
import type { BaseContext } from '../context.js';
import { decodeBody } from './collection.js';

const DAY_SECONDS = 24 * 60 * 60;

type Named = Pick<LogEntry, 'app' | 'createdAt' | 'number'>;

/** By name and not by UID, so that an Application's story goes on after it is deleted and made again. */
function keyOf({ app, createdAt, number }: Named): Key {
  return { partition: `log#${app}`, sort: `${new Date(createdAt).toISOString()}#${String(number).padStart(9, '0')}` };
}

/** Writing an entry again is harmless, so callers write it before the record that it describes. */
export async function logDecision(
  { table, settings, clock }: Pick<BaseContext, 'table' | 'settings' | 'clock'>,
  entry: LogEntry,
  { unlessEnded = false } = {},
): Promise<void> {
  const expiresAt = Math.floor(clock.now() / 1000) + settings.logRetentionDays * DAY_SECONDS;
  await table.put({ ...keyOf(entry), version: 1, body: JSON.stringify(entry), expiresAt }, unlessEnded ? 0 : undefined);
}

export async function loggedDecisions(table: Table, decisions: Named[]): Promise<(LogEntry | undefined)[]> {
  const items = await table.getMany(decisions.map(keyOf));
  return items.map((item) => item && decodeBody(item.body, logEntrySchema).value);
}

/** Newest first. */
export async function recentDecisions(table: Table, app: string, limit: number, now: number): Promise<LogEntry[]> {
  const items = await table.query(`log#${app}`, { descending: true, limit });
  // DynamoDB goes on returning expired items for days.
  const current = items.filter(({ expiresAt }) => expiresAt === undefined || expiresAt * 1000 > now);
  return current.flatMap(({ body }) => decodeBody(body, logEntrySchema).value ?? []);
}
