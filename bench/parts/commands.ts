import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { childEnvironment } from '../../test/rig/environment.js';
import { run } from '../../test/rig/lambda-template.js';
import { createRepository } from '../../test/rig/repository.js';
import { REFRESH_VARIABLES } from '../../test/rig/settings.js';
import { manifestOf } from '../scene/application.js';
import { editOfBase, FEW_FILES, filesOf, REPOSITORY, SHARERS } from '../scene/layout.js';
import { BUILT_COMMAND } from '../scene/serve-side.js';
import type { Settings } from '../settings.js';
import { millisecondsOf, percentile, range } from '../support/statistics.js';

const RUNS = 3;
const REPO_URL = `https://github.com/${REPOSITORY}.git`;

/** Medians, in milliseconds. */
export interface Commands {
  affected: number;
  doctor: number;
}

export async function measureCommands(size: number, { samples }: Settings): Promise<Commands> {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-bench-'));
  const repository = createRepository();
  const [manifests, checkout] = [join(dir, 'apps.yaml'), join(dir, 'checkout')];

  /** A run counts only if it exits with 0 and gives the right answer. */
  async function time(args: string[], isRight: (output: string) => boolean): Promise<number> {
    const command = [BUILT_COMMAND, ...args, '--apps', manifests, '--repo', checkout, '--json'];
    const times: number[] = [];
    while (times.length < Math.min(RUNS, samples)) {
      const running = run(process.execPath, command, { env: childEnvironment(REFRESH_VARIABLES), maxBuffer: 2 ** 30 });
      times.push(await millisecondsOf(() => running));
      const { stdout } = await running;
      if (!isRight(stdout)) throw new Error(`${args[0]} gave a wrong answer:\n${stdout.slice(0, 1500)}`);
    }
    return percentile(times, 50);
  }

  try {
    const apps = range(0, size);
    const base = repository.commit(filesOf(apps, { filesEach: FEW_FILES }));
    const head = repository.commit(editOfBase(0, 'second'));
    repository.git(['clone', '--quiet', '.', checkout]);
    repository.git(['-C', checkout, 'remote', 'set-url', 'origin', REPO_URL]);
    writeFileSync(manifests, apps.map((app) => dump(manifestOf(app, REPO_URL))).join('---\n'));
    const moved = (output: string): number =>
      JSON.parse(output).decisions.filter(({ files }: { files?: string[] }) => files?.length).length;
    return {
      affected: await time(['affected', base, head], (output) => moved(output) === Math.min(size, SHARERS)),
      doctor: await time(['doctor'], (output) => JSON.parse(output).findings.length === 0),
    };
  } finally {
    repository.remove();
    rmSync(dir, { recursive: true, force: true });
  }
}
