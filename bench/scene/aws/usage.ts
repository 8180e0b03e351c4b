// What was asked of AWS during some time, summed up from each call.
import { memoize } from '../../../lib/common/collections.js';
import { sum } from '../../support/statistics.js';
import type { Charge } from './charges.js';

export interface Invocation {
  name: string;
  seconds: number;
  logBytes: number;
}

export interface QueueRequest {
  queue: string;
  action: string;
  /** The size of each message that it sends. */
  sent: number[];
}

type Timed<T> = T & { at: number };

export interface Ledger {
  invocations: Invocation[];
  charges: Timed<Charge>[];
  requests: Timed<QueueRequest>[];
}

export interface Rate {
  total: number;
  busiestSecond: number;
}

/** Of the partition keys that differ only after a `#`. The busiest second is that of any one key. */
export interface PartitionUsage {
  keys: number;
  read: Rate;
  write: Rate;
  largestItem: number;
}

/** The busiest second is that of any one action. */
export interface QueueUsage {
  requests: Rate;
  messages: number;
  largestMessage: number;
}

export interface Usage {
  functions: Record<string, { invocations: number; seconds: number; longestSeconds: number }>;
  partitions: Record<string, PartitionUsage>;
  queues: Record<string, QueueUsage>;
  tableWrites: number;
  writtenBytes: number;
  logBytes: number;
}

export const emptyLedger = (): Ledger => ({ invocations: [], charges: [], requests: [] });

const largest = (values: number[]): number => values.reduce((most, value) => Math.max(most, value), 0);

/** Sums up each group of the items. */
function byKey<T, R>(items: T[], keyOf: (item: T) => string, sumUp: (group: T[]) => R): Record<string, R> {
  const groups = new Map<string, T[]>();
  for (const item of items) memoize(groups, keyOf(item), (): T[] => []).push(item);
  return Object.fromEntries([...groups].map(([key, group]) => [key, sumUp(group)]));
}

/** The most within any 1,000 ms. The items are in order of time. */
function busiestSecondOf(items: Timed<{ units: number }>[]): number {
  let [first, within, most] = [0, 0, 0];
  for (const { at, units } of items) {
    within += units;
    for (let old = items[first]; old && old.at <= at - 1000; old = items[++first]) within -= old.units;
    most = Math.max(most, within);
  }
  return most;
}

function rateOf<T extends Timed<{ units: number }>>(items: T[], limitedBy: (item: T) => string): Rate {
  return {
    total: sum(items.map(({ units }) => units)),
    busiestSecond: largest(Object.values(byKey(items, limitedBy, busiestSecondOf))),
  };
}

function partitionUsageOf(charges: Timed<Charge>[]): PartitionUsage {
  const rate = (wanted: Charge['kind']): Rate =>
    rateOf(
      charges.filter(({ kind }) => kind === wanted),
      ({ partition }) => partition,
    );
  return {
    keys: new Set(charges.map(({ partition }) => partition)).size,
    read: rate('read'),
    write: rate('write'),
    largestItem: largest(charges.map(({ bytes }) => bytes)),
  };
}

function queueUsageOf(requests: Timed<QueueRequest>[]): QueueUsage {
  const sent = requests.flatMap((request) => request.sent);
  const counted = requests.map((request) => ({ ...request, units: 1 }));
  return { requests: rateOf(counted, ({ action }) => action), messages: sent.length, largestMessage: largest(sent) };
}

function functionUsageOf(invocations: Invocation[]): Usage['functions'][string] {
  const times = invocations.map(({ seconds }) => seconds);
  return { invocations: times.length, seconds: sum(times), longestSeconds: largest(times) };
}

export function usageOf({ invocations, charges, requests }: Ledger): Usage {
  const writes = charges.filter(({ kind }) => kind === 'write');
  return {
    functions: byKey(invocations, ({ name }) => name, functionUsageOf),
    partitions: byKey(charges, ({ partition }) => partition.replace(/#.*/s, '#…'), partitionUsageOf),
    queues: byKey(requests, ({ queue }) => queue, queueUsageOf),
    tableWrites: writes.length,
    writtenBytes: sum(writes.map(({ bytes }) => bytes)),
    logBytes: sum(invocations.map(({ logBytes }) => logBytes)),
  };
}

export const invocationsIn = ({ functions }: Usage): number =>
  sum(Object.values(functions).map(({ invocations }) => invocations));

export const unitsIn = ({ partitions }: Usage, kind: Charge['kind']): number =>
  sum(Object.values(partitions).map((partition) => partition[kind].total));

export const isFifo = (queue: string): boolean => queue.endsWith('.fifo');

export const queueRequestsIn = ({ queues }: Usage, isWanted = (_queue: string) => true): number =>
  sum(Object.entries(queues).map(([queue, { requests }]) => (isWanted(queue) ? requests.total : 0)));
