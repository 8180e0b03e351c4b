import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { InputError } from '../../core/errors.js';

export interface GitResult {
  ok: boolean;
  output: string;
  /** The first line that git wrote to standard error. */
  complaint: string;
}

/** Git sets these for its hooks, and they would point every command at another repository. */
const REPOSITORY_VARIABLES = /^GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX)$/;

export function spawnGit(dir: string, args: string[]): ChildProcessWithoutNullStreams {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };
  const child = spawn('git', ['-C', dir, '--no-replace-objects', ...args], { env });
  // A git that stops reading says why with its exit status.
  child.stdin.on('error', () => undefined);
  return child;
}

export function runGit(dir: string, args: string[], input?: Buffer): Promise<GitResult> {
  return new Promise((resolve, reject) => {
    const child = spawnGit(dir, args);
    const output: Buffer[] = [];
    const errors: Buffer[] = [];
    child.stdout.on('data', (chunk: Buffer) => output.push(chunk));
    child.stderr.on('data', (chunk: Buffer) => errors.push(chunk));
    child.on('error', (error) => {
      reject(new InputError(`Cannot run git (${error.message}). Install Git, and put it on the PATH.`));
    });
    child.on('close', (code) => {
      const [line = ''] = Buffer.concat(errors).toString().split('\n');
      const complaint = line.replace(/^(?:fatal|error): /, '');
      resolve({ ok: code === 0, output: Buffer.concat(output).toString(), complaint });
    });
    child.stdin.end(input);
  });
}
