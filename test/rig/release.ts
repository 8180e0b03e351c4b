import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './lambda-template.js';
import { toolsFolder } from './tools.js';

/** Builds a release from the history, unless that was done before, and gives Node's arguments that start its command. */
export async function ensureRelease(commit: string): Promise<string[]> {
  const dir = join(toolsFolder(), `release-${commit}`);
  if (!existsSync(join(dir, 'dist/.stamp'))) {
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(dir, { recursive: true });
    const input = execFileSync('git', ['archive', commit], { cwd: ROOT, maxBuffer: 2 ** 26 });
    execFileSync('tar', ['-x'], { cwd: dir, input });
    await run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'], { cwd: dir });
  }
  return [join(dir, 'dist/bin/pathgate.js')];
}
