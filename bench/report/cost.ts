import { METRIC_NAMES } from '../../lib/common/ports.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import type { Counts } from '../parts/lambda.js';
import { bySize, type Results } from '../results.js';
import { invocationsIn, kindOf, type Usage } from '../scene/aws/usage.js';
import type { Metered } from '../scene/lambda-side.js';
import { sum } from '../support/statistics.js';
import { NOT_MEASURED, table, whole } from './format.js';

/** List prices in US dollars, for us-east-1. */
const PRICES = {
  invocations: 0.2, // a million Lambda invocations
  gigabyteSeconds: 13.3334, // a million GB-seconds of Lambda on arm64
  fifo: 0.5, // a million SQS FIFO requests
  standard: 0.4, // a million SQS standard requests
  reads: 0.125, // a million DynamoDB read units, on demand
  writes: 0.625, // a million DynamoDB write units, on demand
  storage: 0.45, // a GB-month in DynamoDB, with point-in-time recovery
  logs: 0.59, // a GB of logs, taken in and kept for three months
  metric: 0.3, // a custom metric for a month
  alarm: 0.1, // a metric in an alarm for a month
  dashboard: 3, // a dashboard for a month
  secret: 0.4, // a secret for a month
};
type Quantities = Partial<Record<keyof typeof PRICES, number>>;

const MINUTES = 30 * 24 * 60;
const CHANGES_PER_APPLICATION = 8;
/** The webhook's, GitHub's, and the token for Argo CD's API. The stack holds only the first. */
const SECRETS = 3;
const MINUTES_BETWEEN_PROOFS = 15;
/** Lambda keeps five 20-second polls open on each queue. */
const IDLE_POLLS = 5 * 3 * MINUTES;
/** Lambda gives a function a whole core at this much memory, and a share of one below. */
const MEGABYTES_PER_CORE = 1769;
const MILLION = 1e6;
const GIGABYTE = 2 ** 30;

/** How long Lambda might take for what took `seconds` here, if all of it were computing. */
const onLambda = (seconds: number, megabytes: number): number => seconds * Math.max(1, MEGABYTES_PER_CORE / megabytes);

function monthlyQuantities(size: number, { events, stack }: Counts): Record<string, Quantities> {
  const { first, idle, proving, one, unrelated } = events;
  const pushes = size * CHANGES_PER_APPLICATION;
  const proofs = MINUTES / MINUTES_BETWEEN_PROOFS;
  // A sweep that takes several invocations takes as many minutes.
  const sweeps = MINUTES / (idle.usage.seconds.sweep?.length ?? 1);
  const monthly = (of: (usage: Usage) => number): number =>
    (sweeps - proofs) * of(idle.usage) + proofs * of(proving.usage) + pushes * (of(one.usage) + of(unrelated.usage));
  const gigabyteSeconds = ({ seconds }: Usage): number =>
    sum(
      Object.entries(stack.functions).map(
        ([name, { megabytes }]) => (onLambda(sum(seconds[name] ?? []), megabytes) * megabytes) / 1024,
      ),
    );
  const requests = (kind: keyof Usage['requests']): number =>
    monthly((usage) => usage.requests[kind]) + IDLE_POLLS * stack.queues.filter((arn) => kindOf(arn) === kind).length;
  const kept = (pushes * one.usage.writtenBytes * DEFAULT_SETTINGS.logRetentionDays) / 30;
  return {
    Lambda: { invocations: monthly(invocationsIn) / MILLION, gigabyteSeconds: monthly(gigabyteSeconds) / MILLION },
    SQS: { fifo: requests('fifo') / MILLION, standard: requests('standard') / MILLION },
    DynamoDB: {
      reads: monthly(({ readUnits }) => readUnits) / MILLION,
      writes: monthly(({ writeUnits }) => writeUnits) / MILLION,
      storage: (first.usage.writtenBytes + kept) / GIGABYTE,
    },
    CloudWatch: {
      logs: monthly(({ logBytes }) => logBytes) / GIGABYTE,
      metric: METRIC_NAMES.length,
      alarm: stack.alarmMetrics,
      dashboard: stack.dashboards,
    },
    'Secrets Manager': { secret: SECRETS },
  };
}

const dollarsOf = (quantities: Quantities): number =>
  sum(Object.entries(quantities).map(([name, quantity]) => quantity * PRICES[name as keyof Quantities]));

export function costTable(results: Results): string {
  const months = bySize(results, 'counts').map(([size, counts]) => ({ size, bill: monthlyQuantities(size, counts) }));
  const rows = months.map(({ size, bill }) => {
    const dollars = Object.values(bill).map(dollarsOf);
    const cells = dollars.map((amount) => `$${amount.toFixed(2)}`);
    return [size, 2 * size * CHANGES_PER_APPLICATION, ...cells, `**$${sum(dollars).toFixed(2)}**`];
  });
  return table(['Applications', 'pushes', ...Object.keys(months[0]?.bill ?? {}), 'a month'], rows);
}

const EVENTS = {
  unrelated: 'an unrelated push',
  one: 'a push to one Application',
  idle: 'an idle sweep',
  proving: 'the same, with the proofs',
} as const;

/** Each cell has a figure for each size. */
export function callsTable(results: Results): string {
  const sizes = bySize(results, 'counts');
  if (sizes.length === 0) return NOT_MEASURED;
  const columns: Record<string, (event: Metered) => number> = {
    'GitHub calls': ({ githubCalls }) => githubCalls,
    invocations: ({ usage }) => invocationsIn(usage),
    'SQS requests': ({ usage }) => usage.requests.fifo + usage.requests.standard,
    'read units': ({ usage }) => usage.readUnits,
    'write units': ({ usage }) => usage.writeUnits,
  };
  const rows = Object.entries(EVENTS).map(([name, label]) => [
    label,
    ...Object.values(columns).map((of) =>
      sizes.map(([, { events }]) => whole(of(events[name as keyof typeof EVENTS]))).join(' / '),
    ),
  ]);
  return table([`among ${sizes.map(([size]) => whole(size)).join(' / ')}`, ...Object.keys(columns)], rows);
}
