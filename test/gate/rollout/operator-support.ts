import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { onTestFinished, vi } from 'vitest';
import { main } from '../../../lib/cli/main.js';
import { seed } from './support.js';

/** Runs the command line in this process, which is far quicker than starting one. Only one may run at a time. */
export async function runHere(...args: string[]) {
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockReturnValue(true),
  );
  const text = (spy) => stripVTControlCharacters(spy.mock.calls.map(([chunk]) => chunk).join(''));
  const listeners = process.stdout.listeners('error');
  try {
    await main(args);
    return { status: process.exitCode ?? 0, stdout: text(stdout), stderr: text(stderr) };
  } finally {
    vi.restoreAllMocks();
    process.exitCode = undefined;
    for (const added of process.stdout.listeners('error').slice(listeners.length)) process.stdout.off('error', added);
  }
}

/** A state folder that stays open, as it would under `serve`, and the command run against it with no cluster. */
export async function stateFolder(records, options = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-operator-'));
  const table = openDiskTable(dir);
  onTestFinished(() => table.close().finally(() => rmSync(dir, { recursive: true })));
  await seed(table, records, options);
  const pathgate = (...args: string[]) => runHere(...args, '--state', dir);
  return { table, pathgate, json: async (...args: string[]) => JSON.parse((await pathgate(...args, '--json')).stdout) };
}
