// Runs the `git` command.

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { Line } from '../../common/collections.js';
import { InputError, UnavailableError } from '../../common/errors.js';

export interface GitResult {
  ok: boolean;
  output: string;
  /** The first line that git wrote to standard error. */
  complaint: string;
}

/** Git sets these for its hooks, and they would point every command at another repository. */
const REPOSITORY_VARIABLES = /^GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX)$/;

function spawnGit(dir: string, args: string[]): ChildProcessWithoutNullStreams {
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

export interface RawObject {
  sha: string;
  type: string;
  content: Buffer;
}

export interface ObjectReader {
  /** `name` must be one line. Undefined if there is no such object. */
  read(name: string): Promise<RawObject | undefined>;
  close(): Promise<void>;
}

interface Request {
  resolve(object: RawObject | undefined): void;
  reject(error: Error): void;
}

/** Reads any number of objects through one `git cat-file --batch`, which answers in the order of asking. */
export function objectReader(dir: string): ObjectReader {
  const requests = new Line<Request>();
  let child: ChildProcessWithoutNullStreams | undefined;
  let ended = Promise.resolve();
  let [chunks, received, awaited]: [Buffer[], number, number] = [[], 0, 0];

  /** An idle reader must not keep the program from ending. */
  function holdProcess(hold: boolean): void {
    if (!child) return;
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle[hold ? 'ref' : 'unref']();
  }

  /** Chunks are joined only once they hold a whole object, so that a large one is copied once. */
  function receive(chunk: Buffer): void {
    chunks.push(chunk);
    received += chunk.length;
    if (received < awaited) return;
    let unread = Buffer.concat(chunks);
    awaited = 0;
    for (let newline = unread.indexOf('\n'); newline >= 0; newline = unread.indexOf('\n')) {
      const [sha = '', type = '', size] = unread.toString('latin1', 0, newline).split(' ');
      const end = size === undefined ? newline : newline + 1 + Number(size);
      if (unread.length <= end) {
        awaited = end + 1;
        break;
      }
      const content = unread.subarray(newline + 1, end);
      unread = unread.subarray(end + 1);
      requests.shift()?.resolve(size === undefined ? undefined : { sha, type, content });
    }
    [chunks, received] = [[unread], unread.length];
    if (requests.length === 0 && child?.stdin.writable) holdProcess(false);
  }

  function start(): ChildProcessWithoutNullStreams {
    const started = spawnGit(dir, ['cat-file', '--batch']);
    let complaint = '';
    started.stdout.on('data', receive);
    started.stderr.on('data', (chunk: Buffer) => {
      complaint = chunk.toString().trim();
    });
    started.on('error', (error) => {
      complaint = error.message;
    });
    ended = new Promise((resolve) => {
      started.on('close', () => {
        child = undefined;
        [chunks, received, awaited] = [[], 0, 0];
        while (requests.length > 0) requests.shift()?.reject(new UnavailableError(`git stopped: ${complaint}`));
        resolve();
      });
    });
    return started;
  }

  return {
    read: (name) =>
      new Promise((resolve, reject) => {
        child ??= start();
        requests.push({ resolve, reject });
        holdProcess(true);
        child.stdin.write(`${name}\n`);
      }),
    close() {
      holdProcess(true);
      child?.stdin.end();
      return ended;
    },
  };
}
