import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { UnavailableError } from '../../core/errors.js';
import { Line } from '../embedded/line.js';
import { spawnGit } from './command.js';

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
  let unread = Buffer.alloc(0);

  /** An idle reader must not keep the program from ending. */
  function holdProcess(hold: boolean): void {
    if (!child) return;
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle[hold ? 'ref' : 'unref']();
  }

  function receive(chunk: Buffer): void {
    unread = Buffer.concat([unread, chunk]);
    for (let newline = unread.indexOf('\n'); newline >= 0; newline = unread.indexOf('\n')) {
      const [sha = '', type = '', size] = unread.toString('latin1', 0, newline).split(' ');
      const end = size === undefined ? newline : newline + 1 + Number(size);
      if (unread.length <= end) return;
      const content = unread.subarray(newline + 1, end);
      unread = unread.subarray(end + 1);
      requests.shift()?.resolve(size === undefined ? undefined : { sha, type, content });
    }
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
        unread = Buffer.alloc(0);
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
