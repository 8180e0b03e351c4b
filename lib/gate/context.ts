import { LRUCache } from 'lru-cache';
import type { ArgoApi } from '../argocd/api.js';
import type { Clock, Cluster, DeadLetters, Ports } from '../common/ports.js';
import type { Settings } from '../common/settings.js';
import type { CommitStatuses, GitHost } from '../git/host.js';
import type { GeneratorReader, Selection } from '../watch/generators/fingerprint.js';
import { FIRST_PASS_SOURCES, type InferredPaths } from '../watch/inferred.js';
import { type Blobs, cachedBlobs } from '../watch/trees/files.js';
import { cachedTrees, type TreesOf } from '../watch/trees/trees.js';
import { type Outbox, outboxOf } from './outbox.js';
import { decisionLogSink, logSink, metricsSink, recorderOf, type Sink } from './reporting/recorder.js';
import { openStore, type Store } from './table/store.js';

// What handlers work with. Build a context once for a process: its store and its trees keep what they have read.

/** In Applications. */
const CACHED_INFERRED = 100_000;
/** In directories. */
const CACHED_SELECTIONS = 200_000;

export interface BaseContext {
  settings: Settings;
  clock: Clock;
  store: Store;
  outbox: Outbox;
  report: Sink;
  /** Absent with no connection to Argo CD's API. */
  argo?: ArgoApi;
  /** The installation has no webhook, and expects no delivery. */
  isSweepAlone?: boolean;
  /** When to stop, in epoch milliseconds. A later run does what is left. */
  deadline?: number;
}

export interface SweepContext extends BaseContext {
  cluster: Cluster;
}

export interface PlanContext extends BaseContext {
  git: GitHost;
  trees: TreesOf;
  blobs: Blobs;
  selections: GeneratorReader['selections'];
  /** By the stamp in a cursor. */
  inferred: LRUCache<string, InferredPaths>;
  firstPassSources: number;
  keepsReserve: boolean;
  deadLetters: DeadLetters;
}

export interface ApplyContext extends PlanContext {
  cluster: Cluster;
  statuses: CommitStatuses;
}

export interface Wiring extends Ports {
  settings: Settings;
  argo?: ArgoApi;
  isSweepAlone?: boolean;
  /** The longest chain of messages. The default is for Lambda, where each one is paid for. */
  hopLimit?: number;
  /** How many sources one run takes in the first pass of `auto`. */
  firstPassSources?: number;
  /** Whether the sweep leaves part of GitHub's allowance to pushes. It does unless this is false. */
  keepsReserve?: boolean;
  /** Beside the log, the metrics and the decision log. */
  sinks?: Sink[];
}

export function baseContext({
  settings,
  clock,
  table,
  queues,
  log,
  metrics,
  argo,
  isSweepAlone,
  hopLimit,
  sinks = [],
}: Wiring): BaseContext {
  const store = openStore(table);
  const decisions = decisionLogSink(store.decisionLog, settings.logRetentionDays, clock);
  const report = recorderOf([logSink(log), metricsSink(metrics), decisions, ...sinks]);
  return { settings, clock, store, report, argo, isSweepAlone, outbox: outboxOf(queues, report, hopLimit) };
}

export function planContext(wiring: Wiring & Pick<PlanContext, 'git' | 'deadLetters'>): PlanContext {
  const { git, deadLetters, firstPassSources = FIRST_PASS_SOURCES, keepsReserve = true } = wiring;
  const base = baseContext(wiring);
  const blobs = cachedBlobs(git, base.store.parsedBlobs, base.clock);
  const inferred = new LRUCache<string, InferredPaths>({
    maxSize: CACHED_INFERRED,
    sizeCalculation: ({ apps }) => apps.size + 1,
  });
  const selections = new LRUCache<string, Selection>({
    maxSize: CACHED_SELECTIONS,
    sizeCalculation: ({ links }) => links.length + 1,
  });
  return {
    ...base,
    git,
    trees: cachedTrees(git),
    blobs,
    selections,
    inferred,
    firstPassSources,
    keepsReserve,
    deadLetters,
  };
}

export function applyContext(
  wiring: Wiring & Pick<ApplyContext, 'git' | 'deadLetters' | 'cluster' | 'statuses'>,
): ApplyContext {
  return { ...planContext(wiring), cluster: wiring.cluster, statuses: wiring.statuses };
}

export function isOutOfTime({ deadline, clock }: BaseContext): boolean {
  return deadline !== undefined && clock.now() >= deadline;
}
