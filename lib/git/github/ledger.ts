// The points that all processes have spent of one credential in the last minute. No answer of GitHub's says that.
//
// A process spends first and reports afterwards, so the few calls of a push or an idle sweep never wait for the table.
// Each report is an item of its own, so processes never contend for one.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { inTime } from '../../common/deadline.js';
import type { Table } from '../../common/ports.js';
import { fieldsOf, parseJson } from '../../common/values.js';
import { LIMITS_PARTITION } from './rate-limits.js';

export interface Ledger {
  spend(points: number): void;
  total(): number;
  /** When the oldest points stop counting. */
  easesAt(): number;
  /** This process has spent enough for a report. */
  isDue(): boolean;
  /** It has spent so much that it must end a report before its next call. */
  isBehind(): boolean;
  /** Tells the others, and learns what they have told. It never fails. */
  report(): Promise<void>;
}

interface Entry {
  at: number;
  points: number;
}

const WINDOW_MS = 60_000;
const DUE_POINTS = 11;
const BEHIND_POINTS = 12;
const PATIENCE_MS = 1000;
/** After the table has failed or been slow, a process goes by what it knows for this long. */
const ALONE_MS = 10_000;

export function ledgerOf(credential: string, table: Table | undefined): Ledger {
  const prefix = `${credential} `;
  /** By sort key. */
  const reported = new Map<string, Entry>();
  let unreported: Entry[] = [];
  let reporting: { points: number; done: Promise<void> } | undefined;
  let aloneUntil = 0;

  function current(): Entry[] {
    const counts = ({ at }: Entry): boolean => at > Date.now() - WINDOW_MS;
    unreported = unreported.filter(counts);
    for (const [sort, entry] of reported) if (!counts(entry)) reported.delete(sort);
    return [...reported.values(), ...unreported];
  }

  function owed(): number {
    current();
    return pointsOf(unreported);
  }

  async function exchange(shared: Table, sort: string, { at, points }: Entry): Promise<void> {
    const body = JSON.stringify({ v: 1, at, points });
    const [items] = await Promise.all([
      shared.query(LIMITS_PARTITION, { prefix, after: `${prefix}${at - WINDOW_MS}` }),
      shared.put({
        partition: LIMITS_PARTITION,
        sort,
        version: 1,
        body,
        expiresAt: Math.ceil((at + WINDOW_MS) / 1000),
      }),
    ]);
    for (const item of items) {
      const { v, at, points } = fieldsOf(parseJson(item.body));
      if (v === 1 && typeof at === 'number' && typeof points === 'number') reported.set(item.sort, { at, points });
    }
  }

  async function tell(entry: Entry): Promise<void> {
    const sort = `${prefix}${entry.at} ${randomUUID()}`;
    reported.set(sort, entry);
    if (!table || entry.at < aloneUntil) return;
    try {
      await inTime(PATIENCE_MS, (timeUp) =>
        Promise.race([exchange(table, sort, entry), once(timeUp, 'abort').then(() => timeUp.throwIfAborted())]),
      );
    } catch {
      aloneUntil = Date.now() + ALONE_MS;
    }
  }

  return {
    spend(points) {
      current();
      unreported.push({ at: Date.now(), points });
    },
    total: () => pointsOf(current()),
    easesAt: () => Math.min(Date.now(), ...current().map(({ at }) => at)) + WINDOW_MS,
    isDue: () => owed() >= DUE_POINTS,
    isBehind: () => owed() + (reporting?.points ?? 0) >= BEHIND_POINTS,
    report() {
      if (reporting) return reporting.done;
      const points = pointsOf(unreported.splice(0));
      const done = tell({ at: Date.now(), points }).finally(() => {
        reporting = undefined;
      });
      reporting = { points, done };
      return done;
    },
  };
}

function pointsOf(entries: Entry[]): number {
  return entries.reduce((sum, { points }) => sum + points, 0);
}
