import type { Key, Table } from '../../core/ports.js';
import { type LogEntry, logEntrySchema } from '../../core/record/decision-log.js';
import { decodeBody } from './collection.js';

type Named = Pick<LogEntry, 'app' | 'createdAt' | 'number'>;

/** By name and not by UID, so that an Application's story goes on after it is deleted and made again. */
function keyOf({ app, createdAt, number }: Named): Key {
  return { partition: `log#${app}`, sort: `${new Date(createdAt).toISOString()}#${String(number).padStart(9, '0')}` };
}

export interface DecisionLog {
  /** `expiresAt` is in epoch seconds. */
  write(entry: LogEntry, expiresAt: number, unlessLogged: boolean): Promise<unknown>;
  find(decisions: Named[]): Promise<(LogEntry | undefined)[]>;
  /** Newest first. */
  recent(app: string, limit: number, now: number): Promise<LogEntry[]>;
}

export function decisionLog(table: Table): DecisionLog {
  return {
    write: (entry, expiresAt, unlessLogged) =>
      table.put({ ...keyOf(entry), version: 1, body: JSON.stringify(entry), expiresAt }, unlessLogged ? 0 : undefined),
    async find(decisions) {
      const items = await table.getMany(decisions.map(keyOf));
      return items.map((item) => item && decodeBody(item.body, logEntrySchema).value);
    },
    async recent(app, limit, now) {
      const items = await table.query(`log#${app}`, { descending: true, limit });
      // DynamoDB goes on returning expired items for days.
      const current = items.filter(({ expiresAt }) => expiresAt === undefined || expiresAt * 1000 > now);
      return current.flatMap(({ body }) => decodeBody(body, logEntrySchema).value ?? []);
    },
  };
}
