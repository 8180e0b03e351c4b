import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../lib/core/errors.js';
import { run } from '../test/rig/lambda-template.js';
import { ARGO_VERSIONS, CLUSTER_TOOL, ensureTool } from '../test/rig/tools.js';
import type { ArgoWork } from './parts/argo-work.js';
import type { Auto } from './parts/auto.js';
import type { Burst } from './parts/burst.js';
import type { ColdImport } from './parts/cold-import.js';
import type { Commands } from './parts/commands.js';
import type { Counts } from './parts/counts.js';
import type { Comparison, Latency } from './parts/latency.js';
import type { Memory } from './parts/memory.js';
import type { Part } from './settings.js';

export interface Figures {
  'cold-import': ColdImport;
  commands: Commands;
  'argo-work': ArgoWork;
  latency: Comparison;
  'slow-github': Latency;
  burst: Burst;
  counts: Counts;
  adapters: Latency;
  memory: Memory;
  auto: Auto;
}

/** By part, and then by the number of Applications. */
export type Results = { v: 1 } & { [P in Part]?: Record<number, { machine: string; figures: Figures[P] }> };

export function readResults(file: string): Results {
  if (!existsSync(file)) return { v: 1 };
  try {
    const results = JSON.parse(readFileSync(file, 'utf8'));
    if (results.v === 1) return results;
  } catch {
    // Refused below.
  }
  throw new InputError(`${file} does not hold results of this benchmark. Remove it, or give another --results.`);
}

export function mergeResult(file: string, part: Part, size: number, machine: string, figures: Figures[Part]): void {
  const results = readResults(file);
  const merged = { ...results, [part]: { ...results[part], [size]: { machine, figures } } };
  writeFileSync(`${file}.new`, `${JSON.stringify(merged, null, 2)}\n`);
  renameSync(`${file}.new`, file);
}

/** In ascending order of size. */
export function bySize<P extends Part>(results: Results, part: P): [number, Figures[P]][] {
  const measured = (results[part] ?? {}) as Record<number, { figures: Figures[P] }>;
  return Object.entries(measured).map(([size, { figures }]) => [Number(size), figures]);
}

export async function describeMachine(): Promise<string> {
  const { stdout: kubernetes } = await run(join(await ensureTool(CLUSTER_TOOL), 'kube-apiserver'), ['--version']);
  const crds = process.env.PATHGATE_TEST_CRDS ? 'the CRDs of `PATHGATE_TEST_CRDS`' : "the rig's minimal CRDs";
  const hardware = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB`;
  const software = `Node ${process.versions.node}, Argo CD ${ARGO_VERSIONS[0]}, ${kubernetes.trim()} with ${crds}`;
  return `${hardware}, ${type()} ${process.arch}; ${software}`;
}
