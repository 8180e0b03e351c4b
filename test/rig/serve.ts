import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PATHGATE } from './cli.js';
import { type DeliveryOptions, deliver, WEBHOOK_SECRET } from './deliveries.js';
import { childEnvironment } from './environment.js';
import { answersOk, startProcess, undoOnFailure } from './processes.js';
import { waitUntil } from './wait.js';

export interface ServeOptions {
  kubeconfig: string;
  github: { url: string; apiUrl: string };
  /** By default a temporary folder that lasts until `stop`. */
  state?: string;
  /** In seconds. By default so long that only the first sweep runs. */
  sweepInterval?: number;
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** False returns as soon as it listens, for a cluster that is away. */
  waitForHealth?: boolean;
  /** Node's arguments that start the command, to run another build. */
  entry?: string[];
}

export type LogLine = { message: string } & Record<string, unknown>;
export type Serve = Awaited<ReturnType<typeof startServe>>;

export const GITHUB_TOKEN = 'test-github-token';

/** Runs `pathgate serve` on a free port, and waits until its first sweep is done. */
export async function startServe(options: ServeOptions) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-serve-'));
  const state = options.state ?? join(dir, 'state');
  const logFile = join(dir, 'serve.log');
  writeFileSync(logFile, '');
  const output = (): string => readFileSync(logFile, 'utf8');
  const logs = (): LogLine[] => output().split('\n').flatMap(parseLine);
  const addresses = (): unknown[] => logs().flatMap((line) => (line.message === 'listening' ? [line.url] : []));
  const url = (): string => String(addresses().at(-1));
  const removeFiles = async (): Promise<void> => rmSync(dir, { recursive: true, force: true });

  function start(changes: Partial<ServeOptions> = {}) {
    const { kubeconfig, github, sweepInterval = 3600, args = [], env, ...rest } = { ...options, ...changes };
    const flags = ['--port', '0', '--state', rest.state ?? state, '--sweep-interval', `${sweepInterval}`];
    const earlierStarts = addresses().length;
    return startProcess({
      command: process.execPath,
      args: [...(rest.entry ?? PATHGATE), 'serve', ...flags, ...args],
      env: childEnvironment({
        KUBECONFIG: kubeconfig,
        GITHUB_SERVER_URL: github.url,
        GITHUB_API_URL: github.apiUrl,
        GITHUB_WEBHOOK_SECRET: WEBHOOK_SECRET,
        GITHUB_TOKEN,
        ...env,
      }),
      logFile,
      ready: async () =>
        addresses().length > earlierStarts && (rest.waitForHealth === false || answersOk(`${url()}/healthz`)),
    });
  }

  let current = await undoOnFailure(removeFiles, start);

  return {
    /** It changes with each start. */
    get url(): string {
      return url();
    },
    get pid(): number | undefined {
      return current.pid;
    },
    state,
    /** Signs a payload and posts it. Returns the delivery's id and the answer, whatever its status. */
    deliver: (payload: unknown, delivery?: DeliveryOptions) => deliver(`${url()}/webhook`, payload, delivery),
    /** The JSON log lines of all its runs. */
    logs,
    /** All that it printed, on both streams. */
    output,
    waitForLog: (test: (line: LogLine) => unknown): Promise<LogLine> =>
      waitUntil(`a log line that passes ${test}`, () => logs().find(test), { detail: () => output().slice(-4000) }),
    /** A crash. The state and the logs stay, for `restart`. */
    kill: () => current.stop('SIGKILL'),
    /** Stops it if it runs, and starts it on the same state; with `wipeState` on none, and with `backup` on that copy. */
    async restart({
      wipeState,
      backup,
      ...changes
    }: Partial<ServeOptions> & { wipeState?: boolean; backup?: string } = {}) {
      await current.stop('SIGTERM');
      if (wipeState || backup) rmSync(state, { recursive: true, force: true });
      if (backup) cpSync(backup, state, { recursive: true });
      current = await start(changes);
    },
    /** Ends it with SIGTERM, removes its temporary files and returns its exit status. */
    stop: (): Promise<number | null> => current.stop('SIGTERM').finally(removeFiles),
  };
}

function parseLine(line: string): LogLine[] {
  try {
    return line.startsWith('{') ? [JSON.parse(line)] : [];
  } catch {
    // Still being written, or cut short by a kill.
    return [];
  }
}
