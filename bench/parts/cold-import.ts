import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { VARIABLES } from '../../lib/common/names.js';
import { childEnvironment } from '../../test/rig/environment.js';
import { ROOT, run } from '../../test/rig/lambda-template.js';
import type { Settings } from '../settings.js';
import { millisecondsOf, percentile } from '../support/statistics.js';

/** Medians, in milliseconds, from starting Node to its exit. */
export interface ColdImport {
  empty: number;
  receive: number;
}

export async function measureColdImport({ samples }: Settings): Promise<ColdImport> {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-bench-'));
  const env = childEnvironment({
    [VARIABLES.queueUrl.pushes]: 'http://127.0.0.1:1/pushes.fifo',
    [VARIABLES.webhookSecretId]: 'webhook',
  });
  const time = (script: string): Promise<number> => millisecondsOf(() => run(process.execPath, [script], { env }));
  try {
    writeFileSync(join(dir, 'empty.mjs'), '');
    const empty: number[] = [];
    const receive: number[] = [];
    while (empty.length < samples) {
      empty.push(await time(join(dir, 'empty.mjs')));
      receive.push(await time(join(ROOT, 'dist/functions/receive/index.mjs')));
    }
    return { empty: percentile(empty, 50), receive: percentile(receive, 50) };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
