import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { build, type Plugin } from 'esbuild';
import type { Played } from './history.js';
import type { Range } from './player.js';

// The model and the gate as one script with caches, for long runs. model.test.ts shows that it plays alike.

const inRepository = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** By file, the pure functions to cache, and with which function of remember.ts. */
const CACHED = {
  'lib/gate/table/collection.ts': { decodeBody: 'unchecked' },
  'lib/argocd/application.ts': { parseApplication: 'wellFormed' },
  'lib/gate/messages.ts': { parseMessage: 'asJson' },
  'lib/argocd/notes.ts': { notesOn: 'remember' },
  'lib/argocd/deployed.ts': { deployedOn: 'remember' },
  'lib/argocd/status.ts': { comparedRevisions: 'remember' },
  'lib/gate/config.ts': { configOf: 'remember' },
  'lib/gate/guard/settings.ts': { asGuard: 'asItIs' },
  'lib/gate/rollout/format.ts': { parseRollout: 'remember' },
  'lib/common/values.ts': { digest: 'rememberByJson' },
};

const caching: Plugin = {
  name: 'caching',
  setup({ onLoad }) {
    const byPath = new Map(Object.entries(CACHED).map(([path, names]) => [inRepository(path), names]));
    onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      if (!byPath.has(path)) return undefined;
      const lines = [
        await readFile(path, 'utf8'),
        `import * as caches from ${JSON.stringify(inRepository('test/model/remember.ts'))};`,
        ...Object.entries(byPath.get(path)).map(([name, cache]) => `${name} = caches.${cache}(${name});`),
      ];
      return { contents: lines.join('\n'), loader: 'ts' };
    });
  },
};

export async function bundle(outfile: string): Promise<void> {
  const entryPoints = [inRepository('test/model/player.ts')];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', plugins: [caching] });
}

/** Results come in no particular order. */
export async function playBundled(
  range: Omit<Range, 'taken'>,
  threads: number,
  onPlayed: (played: Played) => void,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'pathgate-model-'));
  try {
    const script = join(folder, 'player.mjs');
    await bundle(script);
    const workerData: Range = { ...range, taken: new Int32Array(new SharedArrayBuffer(4)) };
    // Nearly all that a history allocates dies young.
    const options = { workerData, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 192 } };
    const workers = Array.from({ length: threads }, () => new Worker(script, options).on('message', onPlayed));
    await Promise.all(workers.map((worker) => once(worker, 'exit')));
  } finally {
    await rm(folder, { recursive: true });
  }
}
