import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../lib/common/errors.js';
import { run } from '../test/rig/lambda-template.js';
import { ARGO_VERSIONS, CLUSTER_TOOL, ensureTool } from '../test/rig/tools.js';
import type { Deployment } from './parts/deployment.js';
import type { GuardOverhead } from './parts/guard.js';
import type { IdleSweep } from './parts/idle-sweep.js';
import type { Counts, LargeFleet } from './parts/lambda.js';
import type { Latency, SharedChange } from './parts/latency.js';
import type { Beside } from './parts/neighbours/measure.js';
import type { WidePush } from './parts/wide-push.js';
import type { Part } from './settings.js';

export interface Figures {
  'idle-sweep': IdleSweep;
  neighbours: Beside;
  'wide-push': WidePush;
  'large-fleet': LargeFleet;
  guard: GuardOverhead;
  latency: Latency;
  shared: SharedChange;
  counts: Counts;
  deployment: Deployment;
}

/** What tells a part's results apart: the number of Applications, the name of a case, or 0. */
export type Key = number | string;

export type Results = { v: 3 } & { [P in Part]?: Record<Key, { machine: string; figures: Figures[P] }> };

export function readResults(file: string): Results {
  if (!existsSync(file)) return { v: 3 };
  try {
    const results = JSON.parse(readFileSync(file, 'utf8'));
    if (results.v === 3) return results;
  } catch {
    // Refused below.
  }
  throw new InputError(`${file} does not hold results of this benchmark. Remove it, or give another --results.`);
}

export function mergeResult(file: string, part: Part, key: Key, machine: string, figures: Figures[Part]): void {
  const results = readResults(file);
  const merged = { ...results, [part]: { ...results[part], [key]: { machine, figures } } };
  writeFileSync(`${file}.new`, `${JSON.stringify(merged, null, 2)}\n`);
  renameSync(`${file}.new`, file);
}

export function resultAt<P extends Part>(results: Results, part: P, key: Key = 0): Figures[P] | undefined {
  return results[part]?.[key]?.figures as Figures[P] | undefined;
}

/** In ascending order of size. */
export function bySize<P extends Part>(results: Results, part: P): [number, Figures[P]][] {
  return Object.keys(results[part] ?? {}).map((size) => [Number(size), resultAt(results, part, size) as Figures[P]]);
}

export async function describeMachine(): Promise<string> {
  const { stdout: kubernetes } = await run(join(await ensureTool(CLUSTER_TOOL), 'kube-apiserver'), ['--version']);
  const crds = process.env.PATHGATE_TEST_CRDS ? 'the CRDs of `PATHGATE_TEST_CRDS`' : "the rig's minimal CRDs";
  const hardware = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB`;
  const software = `Node ${process.versions.node}, Argo CD ${ARGO_VERSIONS[0]}, ${kubernetes.trim()} with ${crds}`;
  return `${hardware}, ${type()} ${process.arch}; ${software}`;
}
