import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { basename } from 'node:path';
import { waitUntil } from './wait.js';

export interface ProcessOptions {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  /** Takes standard output and standard error. It is added to, so that it spans restarts. */
  logFile: string;
  /** Asked until it is true. A rejection counts as "not yet". */
  ready: () => Promise<boolean>;
}

export type RunningProcess = Awaited<ReturnType<typeof startProcess>>;

/**
 * Runs a program beside a watchdog, in a process group of their own. The watchdog kills that group when its
 * standard input closes, which happens when the program ends or when this process does, even by SIGKILL.
 */
const WITH_WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-';

/** Starts a server and waits until it is ready. If it ends or never gets there, the error has the end of its log. */
export async function startProcess({ command, args, env, logFile, ready }: ProcessOptions) {
  const output = openSync(logFile, 'a');
  const child = spawn('/bin/sh', ['-c', WITH_WATCHDOG, 'sh', command, ...args], {
    env,
    detached: true,
    stdio: ['pipe', output, output],
  });
  closeSync(output);
  const exited = once(child, 'exit');
  const name = basename(logFile, '.log');
  const detail = (): string => readFileSync(logFile, 'utf8').trimEnd().split('\n').slice(-25).join('\n');
  const running = (): boolean => child.exitCode === null && child.signalCode === null;

  /** Returns the exit status, or null if a signal ended the program. */
  async function stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    child.kill(signal);
    const lastResort = setTimeout(() => child.kill('SIGKILL'), 30_000);
    await exited.finally(() => clearTimeout(lastResort));
    return child.exitCode;
  }

  function isReady(): Promise<boolean> {
    if (!running()) throw new Error(`${name} ended at its start (${child.exitCode ?? child.signalCode}):\n${detail()}`);
    return ready().catch(() => false);
  }

  await undoOnFailure(stop, () => waitUntil(`${name} to start`, isReady, { timeout: 180_000, detail }));
  return { pid: child.pid, running, stop };
}

/** So that a start that fails half-way leaves nothing running. */
export async function undoOnFailure<T>(undo: () => Promise<unknown>, start: () => Promise<T>): Promise<T> {
  try {
    return await start();
  } catch (error) {
    await undo();
    throw error;
  }
}

const portsGiven = new Set<number>();

/** A port below those that the system hands out, so that no connection takes it before its server does. */
export async function freePort(): Promise<number> {
  const port = randomInt(12_000, 32_000);
  if (portsGiven.has(port)) return freePort();
  portsGiven.add(port);
  const server = createServer();
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await once(server.close(), 'close');
  return port;
}

export async function answersOk(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  await response.arrayBuffer();
  return response.ok;
}

export async function acceptsConnections(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  socket.destroy();
  return true;
}
