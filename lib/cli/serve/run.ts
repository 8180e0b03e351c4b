import { setTimeout as sleep } from 'node:timers/promises';
import { openDiskTable } from '../../adapters/embedded/disk-table.js';
import { memoryTable } from '../../adapters/embedded/memory-table.js';
import { openEmbeddedQueues } from '../../adapters/embedded/queues.js';
import { lockState } from '../../adapters/embedded/state-lock.js';
import { githubApiUrl } from '../../adapters/environment/settings.js';
import { credentialsFromEnvironment } from '../../adapters/github/credentials.js';
import { githubHost } from '../../adapters/github/host.js';
import { kubernetesCluster } from '../../adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../adapters/kubernetes/config.js';
import { InputError } from '../../core/errors.js';
import type { Heartbeat } from '../../core/installation/state.js';
import type { Table } from '../../core/ports.js';
import { applyContext } from '../../pipeline/context.js';
import { handleDecisions, handlePushes } from '../../pipeline/dispatch.js';
import { kubernetesEvents } from '../../pipeline/kubernetes-events.js';
import { HEARTBEAT_ID } from '../../pipeline/store/store.js';
import { sweep } from '../../pipeline/sweep/sweep.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { logCoverage } from './coverage.js';
import { healthOf } from './health.js';
import { holdWatcher } from './hold-watcher.js';
import { listen } from './http.js';
import { consoleLog, failIfOutputCloses } from './log.js';
import { sweepRepeatedly } from './sweeper.js';

export interface ServeOptions extends SettingsOptions {
  port: number;
  host: string;
  state?: string;
  sweepInterval: number;
  maxWrites: number;
}

const FIRST_PLAN_PATIENCE_MS = 20_000;
const SHUTDOWN_PATIENCE_MS = 10_000;
const EVENTS_PATIENCE_MS = 2000;
const EXPIRY_EVERY_MS = 60 * 60 * 1000;

interface Storage {
  table: Table;
  removeExpired(now: number): Promise<unknown>;
  trouble?(): string | undefined;
  close(): Promise<void>;
}

async function openStorage(dir: string | undefined): Promise<Storage> {
  if (dir === undefined) return { table: memoryTable(), removeExpired: async () => 0, close: async () => undefined };
  const unlock = await lockState(dir);
  try {
    const table = openDiskTable(dir);
    return { ...table, table, close: () => table.close().finally(unlock) };
  } catch (error) {
    await unlock();
    throw error;
  }
}

/** Runs until SIGINT or SIGTERM. */
export async function serve(options: ServeOptions): Promise<void> {
  const { env } = process;
  const settings = settingsFrom(options);
  const apiUrl = githubApiUrl(env);
  const auth = credentialsFromEnvironment(env, apiUrl);
  if (settings.pullRequests && !env.GITHUB_TOKEN?.trim() && !env.GITHUB_APP_ID) {
    throw new InputError('--pull-requests needs credentials that may comment. Set GITHUB_TOKEN or GITHUB_APP_ID.');
  }
  const cluster = kubernetesCluster(localKubeConfig());
  const secrets = [env.GITHUB_WEBHOOK_SECRET, env.GITHUB_WEBHOOK_SECRET_PREVIOUS].flatMap((secret) => secret || []);
  const log = consoleLog();
  failIfOutputCloses();

  const storage = await openStorage(options.state);
  try {
    const { table } = storage;
    const embedded = await openEmbeddedQueues(table, { log });
    const { deadLetters } = embedded;
    const queues = { ...embedded.queues, ...(!settings.pullRequests && { previews: undefined }) };
    const github = { apiUrl, serverUrl: settings.githubServerUrl, auth, table };
    const git = githubHost(github);
    const events = kubernetesEvents(cluster, { table, log, settings, clock: Date });
    const holds = holdWatcher();
    const wiring = {
      ...{ settings, table, queues, deadLetters, cluster, log },
      metrics: { record: (): void => undefined },
      clock: Date,
      // A chain's back-off ends it, and here a hop costs nothing.
      hopLimit: Number.POSITIVE_INFINITY,
    };
    const context = applyContext({ ...wiring, git, statuses: git, sinks: [events.sink, holds.sink] });

    let swept: Heartbeat | undefined;
    const stop = stopSignal();
    const listener = await listen(
      options,
      { report: context.report, secrets: async () => secrets, pushes: queues.pushes, previews: queues.previews },
      () => healthOf(swept, storage.trouble?.()),
    );
    const { namespaces, defaultMode, defaultPaths, defaultOnDrift, dryRun } = settings;
    log.info('listening', {
      url: listener.url,
      namespaces,
      defaultMode,
      defaultPaths,
      defaultOnDrift,
      dryRun,
      state: options.state ?? 'in memory',
    });
    if (!env.GITHUB_TOKEN && !env.GITHUB_APP_ID) log.warn('without GITHUB_TOKEN, GitHub allows only 60 calls an hour');

    embedded.consume(['pushes'], (batch) => handlePushes(context, batch), { concurrency: 16, batchSize: 500 });
    embedded.consume(['decisions', 'waits'], (batch) => handleDecisions(context, batch), {
      concurrency: options.maxWrites,
      batchSize: 10,
    });
    if (settings.pullRequests) {
      const { previewHandler } = await import('./previews.js');
      embedded.consume(['previews'], previewHandler(wiring, github), { concurrency: 1, batchSize: 10 });
    }
    const watching = holds.run(context, stop);
    let expiredAt = 0;
    const intervalMs = options.sweepInterval * 1000;
    const sweeping = sweepRepeatedly(context.store, log, intervalMs, stop, async () => {
      await sweep(context, { leavesGaps: true, resting: embedded.resting(), intervalMs });
      if (!swept) {
        await Promise.race([embedded.idle(['pushes']), sleep(FIRST_PLAN_PATIENCE_MS, undefined, { ref: false })]);
        await logCoverage(context, log);
        log.info('ready');
      }
      swept = (await context.store.heartbeat.get(HEARTBEAT_ID)).value;
      if (Date.now() - expiredAt < EXPIRY_EVERY_MS) return;
      expiredAt = Date.now();
      await storage.removeExpired(expiredAt);
    });

    await Promise.race([sweeping, new Promise((resolve) => stop.addEventListener('abort', resolve))]);
    log.info('stopping');
    // Every step can be repeated, so work that hangs on a service is not worth waiting for.
    setTimeout(() => process.exit(), SHUTDOWN_PATIENCE_MS).unref();
    await Promise.all([listener.close(), sweeping, watching]);
    await embedded.stop();
    await events.flush(EVENTS_PATIENCE_MS);
  } finally {
    await storage.close();
  }
}

function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort());
  return controller.signal;
}
