// The absolute figures behind the targets.
import { bySize, type Results } from '../results.js';
import { PARTS } from '../settings.js';
import type { Timing } from '../support/statistics.js';
import { comparisonsOf } from './comparisons.js';
import { duration, NOT_MEASURED, table, whole } from './format.js';

export function machineText(results: Results): string {
  const machines = PARTS.flatMap((part) => Object.values(results[part] ?? {}).map((result) => result.machine));
  return [...new Set(machines)].map((text) => `Measured on ${text}.`).join('\n\n') || NOT_MEASURED;
}

export function headlinesTable(results: Results): string {
  const rows = comparisonsOf(results).flatMap(({ subject, isHeadline, times }) =>
    isHeadline && times ? [[subject, ...times.map(({ median }) => duration(median))]] : [],
  );
  return table(['median time', 'pathgate', 'Argo CD'], rows);
}

export function timesTable(results: Results): string {
  const cell = ({ median, p95 }: Timing): string => `${duration(median)} (${duration(p95)})`;
  const rows = comparisonsOf(results).flatMap(({ subject, baseline, times }) =>
    times ? [[subject, cell(times[0]), baseline, cell(times[1]), times[0].samples]] : [],
  );
  const withGit = bySize(results, 'latency').map(([size, { twoCommits }]) => [
    `Delivery of two commits to patch, among ${whole(size)}`,
    cell(twoCommits),
    '',
    '',
    twoCommits.samples,
  ]);
  return table(['measure', 'median (p95)', 'compared with', 'median (p95)', 'samples'], [...rows, ...withGit]);
}

const EVENTS = {
  first: 'the first pass',
  one: 'a push to one Application',
  many: 'a push to the bases of 1,000',
  idle: 'an idle sweep',
} as const;

export function functionsTable(results: Results): string {
  const [, fleet] = bySize(results, 'large-fleet').at(-1) ?? [];
  if (!fleet) return NOT_MEASURED;
  const events = Object.keys(EVENTS).map((name) => fleet.events[name as keyof typeof EVENTS]);
  const rows = Object.entries(fleet.stack.functions).map(([name, { megabytes, timeoutSeconds }]) => [
    name,
    `${whole(fleet.peakMegabytes[name] ?? 0)} of ${whole(megabytes)} MB`,
    `${timeoutSeconds} s`,
    ...events.map(({ usage }) => {
      const used = usage.seconds[name];
      return used ? `${whole(used.length)}; ${duration(1000 * Math.max(...used))}` : '';
    }),
  ]);
  const totals = ['until the queues are empty', '', '', ...events.map(({ milliseconds }) => duration(milliseconds))];
  const headers = [`with ${whole(fleet.served)} Applications`, 'peak memory', 'time-out', ...Object.values(EVENTS)];
  return table(headers, [...rows, totals]);
}
