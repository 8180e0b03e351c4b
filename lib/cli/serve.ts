// `pathgate serve`: the whole gate in one process, and its previews in a second.

import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../common/errors.js';
import type { Log, LogFields, Table } from '../common/ports.js';
import { printable } from '../common/text.js';
import { applyContext, type SweepContext } from '../gate/context.js';
import { handleDecisions, handlePushes } from '../gate/dispatch.js';
import { kubernetesEvents } from '../gate/reporting/kubernetes-events.js';
import { coverageLine } from '../gate/status/coverage.js';
import { readFleetStatus } from '../gate/status/fleet.js';
import { readOverview } from '../gate/status/overview.js';
import { sweep } from '../gate/sweep.js';
import type { SweepReport } from '../gate/sweeping/report.js';
import { LAST_SWEEP } from '../gate/table/store.js';
import { credentialsFromEnvironment } from '../git/github/credentials.js';
import { githubHost } from '../git/github/host.js';
import { fixedConnection } from '../git/github/tokens.js';
import { argoFromEnvironment } from '../hosts/argocd.js';
import { githubApiUrl } from '../hosts/environment.js';
import { kubernetesCluster } from '../hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../hosts/kubernetes/config.js';
import { kubeconfigCures } from '../hosts/kubernetes/cures.js';
import { memoryTable } from '../hosts/memory/table.js';
import { openStateFolder } from '../hosts/serve/disk-table.js';
import { listen } from '../hosts/serve/http.js';
import { serveLinks } from '../hosts/serve/links.js';
import { embeddedQueues, takeFormerMessages } from '../hosts/serve/queues.js';
import { lockState } from '../hosts/serve/state-lock.js';
import { sweepRepeatedly } from '../hosts/serve/sweeper.js';
import { type SettingsOptions, settingsFrom } from './options.js';
import { paint } from './output/terminal.js';

export interface ServeOptions extends SettingsOptions {
  port: number;
  host: string;
  state?: string;
  sweepInterval: number;
  maxWrites: number;
}

const PREVIEW_PROCESS = new URL('serve-previews.js', import.meta.url);
const FIRST_PLAN_PATIENCE_MS = 20_000;
const SHUTDOWN_PATIENCE_MS = 10_000;
const EVENTS_PATIENCE_MS = 2000;
const NAMES_LOGGED = 20;
const EXPIRY_EVERY_MS = 60 * 60 * 1000;

interface Storage {
  table: Table;
  removeExpired(now: number): Promise<unknown>;
  trouble?(): string | undefined;
  close(): Promise<void>;
}

async function openStorage(dir: string | undefined, log: Log): Promise<Storage> {
  if (dir === undefined) return { table: memoryTable(), removeExpired: async () => 0, close: async () => undefined };
  const unlock = await lockState(dir);
  try {
    const table = openStateFolder(dir, (cause) =>
      log.warn('the state file was damaged, and is set aside; the decision log starts anew', { dir, cause }),
    );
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
  const connection = fixedConnection(githubApiUrl(env), credentialsFromEnvironment(env));
  if (settings.pullRequests && !env.GITHUB_TOKEN?.trim() && !env.GITHUB_APP_ID) {
    throw new InputError('--pull-requests needs credentials that may comment. Set GITHUB_TOKEN or GITHUB_APP_ID.');
  }
  const isSweepAlone = !env.GITHUB_WEBHOOK_SECRET;
  if (settings.pullRequests && isSweepAlone) {
    throw new InputError('--pull-requests needs a webhook. Set GITHUB_WEBHOOK_SECRET to its secret.');
  }
  const argo = argoFromEnvironment(env);
  const cluster = kubernetesCluster(localKubeConfig(), { cures: kubeconfigCures({ settings }, 'the kubeconfig') });
  const secrets = [env.GITHUB_WEBHOOK_SECRET, env.GITHUB_WEBHOOK_SECRET_PREVIOUS].flatMap((secret) => secret || []);
  const log = consoleLog();
  failIfOutputCloses();

  const storage = await openStorage(options.state, log);
  try {
    const { table } = storage;
    const embedded = embeddedQueues(log);
    const { deadLetters } = embedded;
    const queues = { ...embedded.queues, ...(!settings.pullRequests && { previews: undefined }) };
    await takeFormerMessages(table, queues);
    const github = { ...connection, serverUrl: settings.githubServerUrl, table };
    const git = githubHost(github);
    const events = kubernetesEvents(cluster, { log, settings, clock: Date });
    const wiring = {
      ...{ settings, table, queues, deadLetters, cluster, argo, log, isSweepAlone },
      metrics: { record: (): void => undefined },
      clock: Date,
      // The limit is there to bound Lambda's bill. Here the back-off alone ends a chain of messages.
      hopLimit: Number.POSITIVE_INFINITY,
    };
    const context = applyContext({ ...wiring, git, statuses: git, sinks: [events.sink] });
    const links = serveLinks(context, { cluster, github, argo: argo ?? null });

    let swept: SweepReport | undefined;
    const stop = stopSignal();
    const listener = await listen(
      options,
      {
        report: context.report,
        isSweepAlone,
        secrets: async () => secrets,
        pushes: queues.pushes,
        previews: queues.previews,
      },
      { swept: () => swept, trouble: storage.trouble, check: links.check },
    );
    const { namespaces, defaultMode, defaultPaths, defaultOnDrift, dryRun } = settings;
    log.info('listening', {
      url: listener.url,
      namespaces,
      defaultMode,
      defaultPaths,
      defaultOnDrift,
      dryRun,
      argoApi: argo ? 'connected' : 'not connected',
      state: options.state ?? 'in memory',
    });
    if (!env.GITHUB_TOKEN && !env.GITHUB_APP_ID) log.warn('without GITHUB_TOKEN, GitHub allows only 60 calls an hour');
    if (isSweepAlone)
      log.info('without GITHUB_WEBHOOK_SECRET, deliveries are refused, and the sweep alone finds pushes');
    if (!argo) {
      log.warn("without Argo CD's API, a change to an Application's own files overwrites its hand edits", {
        fix: 'Set ARGOCD_SERVER and ARGOCD_AUTH_TOKEN. "pathgate install" shows how to make the token.',
      });
    }

    embedded.consume(['pushes'], (batch) => handlePushes(context, batch), { concurrency: 16, batchSize: 500 });
    const isIdle = (): boolean => !embedded.hasReady(['decisions', 'waits']);
    embedded.consume(['decisions', 'waits'], (batch) => handleDecisions(context, batch, isIdle), {
      concurrency: options.maxWrites,
      batchSize: 10,
    });
    if (settings.pullRequests) {
      const { isolatedPreviews } = await import('../analysis/preview/process.js');
      const previews = isolatedPreviews(PREVIEW_PROCESS, wiring, github);
      embedded.consume(['previews'], previews.handle, { concurrency: 1, batchSize: 10 });
      stop.addEventListener('abort', previews.stop);
    }
    const proving = links.repeatUntil(stop);
    let expiredAt = 0;
    const intervalMs = options.sweepInterval * 1000;
    const sweeping = sweepRepeatedly(context, log, intervalMs, stop, async () => {
      await sweep(context, { intervalMs });
      if (!swept) {
        await Promise.race([embedded.idle(['pushes']), sleep(FIRST_PLAN_PATIENCE_MS, undefined, { ref: false })]);
        await logCoverage(context, log);
        log.info('ready');
      }
      swept = (await context.store.sweeps.get(LAST_SWEEP)).value;
      links.afterSweep(swept);
      if (Date.now() - expiredAt < EXPIRY_EVERY_MS) return;
      expiredAt = Date.now();
      await storage.removeExpired(expiredAt);
    });

    await Promise.race([sweeping, new Promise((resolve) => stop.addEventListener('abort', resolve))]);
    log.info('stopping');
    // Every step can be repeated, so work that hangs on a service is not worth waiting for.
    setTimeout(() => process.exit(), SHUTDOWN_PATIENCE_MS).unref();
    await Promise.all([listener.close(), sweeping, proving]);
    await embedded.stop();
    await events.flush(EVENTS_PATIENCE_MS);
  } finally {
    await storage.close();
  }
}

/** Says what is protected, as `status` does. */
async function logCoverage({ store, cluster, settings, clock }: SweepContext, log: Log): Promise<void> {
  const report = (await store.sweeps.get(LAST_SWEEP)).value;
  const { coverage } = await readFleetStatus(
    await readOverview({ name: '', settings, report, store, cluster }, clock.now()),
  );
  if (!coverage) return log.warn('cannot tell how many keep hand edits; see "pathgate status"');
  log.info(coverageLine(coverage), { kept: coverage.kept, total: coverage.total });
  for (const { code, message: cause, fix, apps } of coverage.exceptions) {
    log.warn('hand edits can be reverted', {
      code,
      apps: apps.slice(0, NAMES_LOGGED),
      count: apps.length,
      cause,
      fix,
    });
  }
}

function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort());
  return controller.signal;
}

const TONES = { info: 'green', warn: 'yellow', error: 'red' } as const;

/** Readable lines on a terminal, and one JSON object a line anywhere else. */
function consoleLog(): Log {
  const line = process.stdout.isTTY ? readableLine : jsonLine;
  const at =
    (level: keyof Log) =>
    (message: string, fields: LogFields = {}): void => {
      process.stdout.write(`${line(level, message, fields)}\n`);
    };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

/** Other commands end quietly when their reader goes. A server that ends so must be seen to have failed. */
function failIfOutputCloses(): void {
  process.stdout.prependListener('error', (error) => {
    const cure = 'Send the log to a file with room, or to a reader that stays.';
    process.stderr.write(`pathgate: stopping, since standard output cannot be written (${error.message}). ${cure}\n`);
    process.exit(1);
  });
}

/** The escapes that `printable` adds are JSON's own, so the line still parses to the same text. */
function jsonLine(level: keyof Log, message: string, fields: LogFields): string {
  return printable(JSON.stringify({ time: new Date().toISOString(), level, ...fields, message }));
}

function readableLine(level: keyof Log, message: string, fields: LogFields): string {
  const shown = Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = typeof value === 'string' && !/[\s"]/.test(value) ? value : JSON.stringify(value);
    return `${paint.dim(`${name}=`)}${printable(text)}`;
  });
  return [paint.dim(new Date().toTimeString().slice(0, 8)), paint[TONES[level]](message), ...shown].join(' ');
}
