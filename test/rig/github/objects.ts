import { spawn } from 'node:child_process';
import { gitEnvironment } from '../repository.js';

export interface StoredObject {
  sha: string;
  type: string;
  size: number;
  content: Buffer;
}

export interface StoredEntry {
  name: string;
  mode: string;
  type: 'blob' | 'tree' | 'commit';
  sha: string;
  size?: number;
}

export type ObjectStore = ReturnType<typeof openObjects>;

/** Reads a repository's objects through two long-lived processes, so that no call waits for Git to start. */
export function openObjects(dir: string) {
  const contents = catFile(dir, '--batch');
  const headers = catFile(dir, '--batch-check');
  const trees = new Map<string, Promise<StoredEntry[]>>();
  const sizes = new Map<string, number | undefined>();

  async function parseTree(sha: string): Promise<StoredEntry[]> {
    const content = (await contents.ask(sha))?.content ?? Buffer.alloc(0);
    const entries: StoredEntry[] = [];
    for (let at = 0; at < content.length; ) {
      const space = content.indexOf(' ', at);
      const end = content.indexOf(0, space);
      const mode = content.toString('utf8', at, space).padStart(6, '0');
      const type = mode === '040000' ? 'tree' : mode === '160000' ? 'commit' : 'blob';
      at = end + 21;
      entries.push({
        name: content.toString('utf8', space + 1, end),
        mode,
        type,
        sha: content.toString('hex', end + 1, at),
      });
    }
    const unsized = entries.filter((entry) => entry.type === 'blob' && !sizes.has(entry.sha));
    await Promise.all(unsized.map(async (entry) => sizes.set(entry.sha, (await headers.ask(entry.sha))?.size)));
    return entries.map((entry) => ({ ...entry, size: sizes.get(entry.sha) }));
  }

  return {
    read: contents.ask,
    /** As `read`, without the content. */
    describe: headers.ask,
    tree(sha: string): Promise<StoredEntry[]> {
      const entries = trees.get(sha) ?? parseTree(sha);
      trees.set(sha, entries);
      return entries;
    },
    close(): void {
      contents.close();
      headers.close();
    },
  };
}

function catFile(dir: string, mode: '--batch' | '--batch-check') {
  const child = spawn('git', ['cat-file', mode], {
    cwd: dir,
    env: gitEnvironment(),
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const waiting: { resolve(object: StoredObject | undefined): void; reject(error: Error): void }[] = [];
  let buffer = Buffer.alloc(0);
  let failure: Error | undefined;

  function fail(): void {
    failure = new Error(`git cat-file has ended in ${dir}`);
    for (const asker of waiting.splice(0)) asker.reject(failure);
  }
  child.on('error', fail).on('close', fail);
  child.stdin.on('error', fail);

  child.stdout.on('data', (chunk: Buffer) => {
    buffer = Buffer.concat([buffer, chunk]);
    for (let end = buffer.indexOf('\n'); end >= 0; end = buffer.indexOf('\n')) {
      const [, sha, type, size] = /^([0-9a-f]{40}) (\w+) (\d+)$/.exec(buffer.toString('utf8', 0, end)) ?? [];
      const next = end + 1 + (sha && mode === '--batch' ? Number(size) + 1 : 0);
      if (buffer.length < next) return;
      const content = buffer.subarray(end + 1, next - 1);
      waiting.shift()?.resolve(sha && type ? { sha, type, size: Number(size), content } : undefined);
      buffer = buffer.subarray(next);
    }
  });

  return {
    ask: (revision: string): Promise<StoredObject | undefined> =>
      new Promise((resolve, reject) => {
        if (failure) return reject(failure);
        if (/[\r\n\0]/.test(revision)) return resolve(undefined);
        waiting.push({ resolve, reject });
        child.stdin.write(`${revision}\n`);
      }),
    close: (): void => void child.stdin.end(),
  };
}
