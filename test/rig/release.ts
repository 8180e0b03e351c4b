import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './lambda-template.js';
import { toolsFolder } from './tools.js';

/** What users run today, and upgrade from. */
export const RELEASE = '22ff50d';

/** A shallow clone or an archive lacks it. */
export const hasRelease = (): boolean => spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: ROOT }).status === 0;

/** Builds the release from the history, unless that was done before, and gives its command. */
export async function ensureRelease(): Promise<string> {
  const dir = join(toolsFolder(), `release-${RELEASE}`);
  if (!existsSync(join(dir, 'dist/.stamp'))) {
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(dir, { recursive: true });
    const input = execFileSync('git', ['archive', RELEASE], { cwd: ROOT, maxBuffer: 2 ** 26 });
    execFileSync('tar', ['-x'], { cwd: dir, input });
    await run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'], { cwd: dir });
  }
  return join(dir, 'dist/bin/pathgate.js');
}
