import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { writeFiles } from '../../analysis/doctor/support.js';
import { childEnvironment } from '../../rig/environment.js';
import { CLUSTER_TOOL, ensureTool } from '../../rig/tools.js';

export interface Command {
  args: string[];
  cwd?: string;
}

export const inRoot = (...lines: string[]): Command[] => lines.map((line) => ({ args: line.split(' ') }));

/** The output of the last command, run on a fresh copy of the files. */
export async function render(files, commands: Command[]): Promise<string> {
  const bin = await ensureTool(CLUSTER_TOOL);
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-render-'));
  const homes = { HELM_CACHE_HOME: dir, HELM_CONFIG_HOME: dir, HELM_DATA_HOME: dir };
  const env = childEnvironment({ ...homes, PATH: bin + delimiter + process.env.PATH });
  try {
    writeFiles(dir, files);
    let output = '';
    for (const { args, cwd = '' } of commands) {
      output = (await promisify(execFile)(args[0], args.slice(1), { cwd: join(dir, cwd), env })).stdout;
    }
    return output;
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
