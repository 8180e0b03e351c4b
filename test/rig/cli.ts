import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { childEnvironment } from './environment.js';

export interface RunOptions {
  /** Added to an environment that has none of the user's own settings. An undefined value unsets a variable. */
  env?: NodeJS.ProcessEnv;
  /** By default the project's root. */
  cwd?: string;
  input?: string | Buffer;
  /** Node's arguments that start the command, to run another build. */
  entry?: string[];
}

const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Node's arguments that start the command. It is built before the tests, since that starts far sooner than the source. */
export const PATHGATE = [`${PROJECT_ROOT}dist/bin/pathgate.js`];

/** Runs `pathgate` to its end, whatever its exit status. */
export async function runPathgate(args: string[], options: RunOptions = {}) {
  const { env, cwd = PROJECT_ROOT, input, entry = PATHGATE } = options;
  const child = spawn(process.execPath, [...entry, ...args], {
    cwd,
    env: childEnvironment(env),
    timeout: 110_000,
    killSignal: 'SIGKILL',
  });
  // The command may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status: child.exitCode, stdout, stderr };
}
