import { AT_ONCE } from '../parts/burst.js';
import type { Calls } from '../parts/counts.js';
import { FACTOR } from '../parts/growth/measure.js';
import { GITHUB_DELAY_MS } from '../parts/latency.js';
import { bySize, type Results, resultAt } from '../results.js';
import { invocationsIn, queueRequestsIn, unitsIn } from '../scene/aws/usage.js';
import { PARTS } from '../settings.js';
import type { Timing } from '../support/statistics.js';
import { duration, NOT_MEASURED, type Row, table, whole } from './format.js';
import { GROWTH_EVENTS, KIND_LABELS, NEIGHBOUR_LABELS } from './labels.js';

const TIMING_HEADERS = ['one change, median', 'p95', 'samples'];
const timingCells = ({ median, p95, samples }: Timing): Row => [duration(median), duration(p95), samples];

function machine(results: Results): string {
  const machines = PARTS.flatMap((part) => Object.values(results[part] ?? {}).map((result) => result.machine));
  return [...new Set(machines)].map((text) => `Measured on ${text}.`).join('\n\n') || NOT_MEASURED;
}

function latency(results: Results): string {
  const rows = bySize(results, 'latency').flatMap(([size, { pathgate, argo }]) => [
    [size, 'pathgate', ...timingCells(pathgate)],
    [size, 'Argo CD', ...timingCells(argo)],
  ]);
  return table(['Applications', 'webhook', ...TIMING_HEADERS], rows);
}

function shared(results: Results): string {
  const rows = bySize(results, 'shared').map(([size, { sharers, pathgate, argo, bare }]) => [
    size,
    sharers,
    ...[pathgate, argo, bare].map(({ median }) => duration(median)),
    pathgate.samples,
  ]);
  return table(['Applications', 'changed', 'pathgate', 'Argo CD', 'the patches alone', 'samples'], rows);
}

function variations(results: Results): string {
  const rows = (part: 'slow-github' | 'adapters', label: string): Row[] =>
    bySize(results, part).map(([size, times]) => [
      label,
      size,
      ...timingCells(times.one),
      duration(times.shared.median),
    ]);
  return table(
    ['pathgate', 'Applications', ...TIMING_HEADERS, 'shared change'],
    [
      ...rows('slow-github', `with ${GITHUB_DELAY_MS} ms added to each GitHub call`),
      ...rows('adapters', 'through the SQS and DynamoDB adapters'),
    ],
  );
}

function neighbours(results: Results): string {
  const cells = ({ median, worst }: Timing): Row => [duration(median), duration(worst)];
  const rows = Object.entries(NEIGHBOUR_LABELS).flatMap(([name, label]) => {
    const times = resultAt(results, 'neighbours', name);
    return times ? [[label, ...cells(times.alone), ...cells(times.beside), times.beside.samples]] : [];
  });
  return table(['the neighbour', 'alone, median', 'worst', 'beside it, median', 'worst', 'samples'], rows);
}

function growth(results: Results): string {
  const rows = Object.entries(KIND_LABELS).flatMap(([name, label]) => {
    const times = resultAt(results, 'growth', name);
    if (!times) return [];
    return [
      [label, times.size, ...GROWTH_EVENTS.map(([event]) => duration(times.small[event]))],
      [label, FACTOR * times.size, ...GROWTH_EVENTS.map(([event]) => duration(times.large[event]))],
    ];
  });
  return table(['with', 'Applications', ...GROWTH_EVENTS.map(([, label]) => label)], rows);
}

const CALL_HEADERS = [
  'Kubernetes calls (writes)',
  'GitHub calls (not 304)',
  'table writes',
  'read units',
  'SQS requests',
  'invocations',
];
const callCells = ({ kubernetes, kubernetesWrites, github, githubCharged, usage }: Calls): Row => [
  `${kubernetes} (${kubernetesWrites})`,
  `${whole(github)} (${whole(githubCharged)})`,
  usage.tableWrites,
  unitsIn(usage, 'read'),
  queueRequestsIn(usage),
  invocationsIn(usage),
];

function counts(results: Results): string {
  const events = { unrelated: 'an unrelated push', relevant: 'a push to one Application', sweep: 'a quiet sweep' };
  const rows = Object.entries(events).flatMap(([event, label]) =>
    bySize(results, 'counts').map(([size, figures]) => [
      label,
      whole(size) + (figures.treeIsCut ? ' (tree cut)' : ''),
      ...callCells(figures[event as keyof typeof events]),
    ]),
  );
  return table(['event', 'Applications', ...CALL_HEADERS], rows);
}

function auto(results: Results): string {
  const events = { first: 'the first pass', unrelated: 'an unrelated push', relevant: 'a push to one Application' };
  const [size = 0, figures] = bySize(results, 'auto').at(-1) ?? [];
  if (!figures) return NOT_MEASURED;
  const rows = Object.entries(events).flatMap(([event, label]) =>
    Object.entries(figures).map(([paths, one]) => [
      label,
      `\`${paths}\``,
      ...callCells(one[event as keyof typeof events]),
    ]),
  );
  const {
    annotation,
    auto: { first },
  } = figures;
  const times = `${duration(first.milliseconds)}, against ${duration(annotation.first.milliseconds)} with annotations`;
  const summary = `For ${whole(size)} Applications, the first pass reads ${whole(first.blobs)} files and takes ${times}.`;
  return `${table(['event', 'paths', ...CALL_HEADERS], rows)}\n\n${summary}`;
}

function burst(results: Results): string {
  const rows = bySize(results, 'burst').map(([size, { deliveries, accepted, p99, changed, lost, refReads }]) => [
    size,
    `${whole(deliveries)}, ${AT_ONCE} at a time`,
    accepted,
    duration(p99),
    `${lost} of ${changed}`,
    refReads,
  ]);
  return table(['Applications', 'deliveries', 'accepted', 'p99 answer', 'changes lost', 'reads of the ref'], rows);
}

function coldImport(results: Results): string {
  const rows = bySize(results, 'cold-import').map(([, { empty, receive }]) =>
    [empty, receive, receive - empty].map(duration),
  );
  return table(['an empty script', 'the receive bundle', 'difference'], rows);
}

function commands(results: Results): string {
  const rows = bySize(results, 'commands').map(([size, times]) => [
    size,
    duration(times.affected),
    duration(times.doctor),
  ]);
  return table(['Applications', '`affected`', '`doctor`'], rows);
}

/** The measured figures, by the name of their marker in a page. */
export const TABLES = {
  machine,
  latency,
  shared,
  variations,
  neighbours,
  growth,
  counts,
  auto,
  burst,
  'cold-import': coldImport,
  commands,
};
