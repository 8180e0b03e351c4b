import type { Work } from '../parts/argo-work.js';
import { AT_ONCE } from '../parts/burst.js';
import type { Calls } from '../parts/counts.js';
import { GITHUB_DELAY_MS, type Latency } from '../parts/latency.js';
import { bySize, type Results } from '../results.js';
import { PARTS } from '../settings.js';
import { duration, NOT_MEASURED, table, whole } from './format.js';

type Row = (string | number)[];

const LATENCY_HEADERS = ['one change, median', 'p95', 'samples', 'shared change'];
const latencyCells = ({ one, shared }: Latency): Row => [
  duration(one.median),
  duration(one.p95),
  one.samples,
  duration(shared.median),
];

function machine(results: Results): string {
  const machines = PARTS.flatMap((part) => Object.values(results[part] ?? {}).map((result) => result.machine));
  return [...new Set(machines)].map((text) => `Measured on ${text}.`).join('\n\n') || NOT_MEASURED;
}

function latency(results: Results): string {
  const rows = bySize(results, 'latency').flatMap(([size, { pathgate, argo, barePatches, sharers }]) => [
    [size, 'pathgate', ...latencyCells(pathgate), sharers],
    [size, 'Argo CD', ...latencyCells(argo), sharers],
    [size, 'none: the patches alone', '', '', '', duration(barePatches.median), sharers],
  ]);
  return table(['Applications', 'webhook', ...LATENCY_HEADERS, 'Applications that it moves'], rows);
}

function variations(results: Results): string {
  const rows = (part: 'slow-github' | 'adapters', label: string): Row[] =>
    bySize(results, part).map(([size, figures]) => [label, size, ...latencyCells(figures)]);
  return table(
    ['pathgate', 'Applications', ...LATENCY_HEADERS],
    [
      ...rows('slow-github', `with ${GITHUB_DELAY_MS} ms added to each GitHub call`),
      ...rows('adapters', 'through the SQS and DynamoDB adapters'),
    ],
  );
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
  usage.readUnits,
  usage.fifoRequests + usage.standardRequests,
  usage.invocations,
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

function argoWork(results: Results): string {
  const cells = (work: Work): Row => [
    work.manifests,
    work.fetches,
    work.lsRemotes,
    work.syncs,
    duration(work.milliseconds),
  ];
  const rows = bySize(results, 'argo-work')
    .slice(-1)
    .flatMap(([size, work]) => [
      ['an unrelated commit, Argo CD alone', size, ...cells(work.alone)],
      ['an unrelated commit, mode `pin`', size, ...cells(work.pinned)],
      ['a cold cache, all pinned to one commit', size, ...cells(work.coldOneCommit)],
      ['a cold cache, each pinned to its own commit', size, ...cells(work.coldDistinctCommits)],
    ]);
  return table(
    ['a poll after', 'Applications', 'manifests generated', 'fetches', '`ls-remote`', 'syncs', 'time'],
    rows,
  );
}

function memory(results: Results): string {
  const rows = bySize(results, 'memory').map(([size, { files, first, steady }]) => [
    size,
    files,
    ...[first.sweep, steady.sweep, first.plan, steady.plan].map((megabytes) => `${whole(megabytes)} MB`),
  ]);
  return table(['Applications', 'files', 'sweep, first', 'sweep, steady', 'plan, first', 'plan, steady'], rows);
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
  variations,
  counts,
  auto,
  'argo-work': argoWork,
  memory,
  burst,
  'cold-import': coldImport,
  commands,
};
