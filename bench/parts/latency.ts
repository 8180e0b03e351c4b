import pMap from 'p-map';
import { ANNOTATIONS } from '../../lib/core/argocd/annotations.js';
import { startArgoSide } from '../scene/argo-side.js';
import type { Change, Fleet } from '../scene/fleet.js';
import { nameOf } from '../scene/layout.js';
import type { Scene } from '../scene/scene.js';
import { type Side, timeChange, timeChanges } from '../scene/timing.js';
import type { Settings } from '../settings.js';
import { type Timing, timingOf } from '../support/statistics.js';

export const GITHUB_DELAY_MS = 100;
const DEFAULT_WRITES = 10;
const WARM_UPS = 3;
const SHARED_SAMPLES = 3;
const FEW_SAMPLES = 10;
const PEER_BUDGET_MS = 45_000;

/** In milliseconds. */
export interface Latency {
  one: Timing;
  shared: Timing;
}

export interface Comparison {
  pathgate: Latency;
  argo: Latency;
  /** The shared change's patches alone, sent straight to the API server. No webhook can be quicker. */
  barePatches: Timing;
  sharers: number;
}

interface Run {
  latency: Latency;
  changes: Record<'warmUps' | 'one' | 'shared', Change[]>;
}

async function run(fleet: Fleet, side: Side, samples: number, sharedSamples: number): Promise<Run> {
  const warmUps = await timeChanges(fleet, side, Math.min(WARM_UPS, samples), fleet.changeOne);
  const one = await timeChanges(fleet, side, samples, fleet.changeOne);
  const shared = await timeChanges(fleet, side, Math.min(sharedSamples, samples), fleet.changeShared);
  return {
    latency: { one: timingOf(one.times), shared: timingOf(shared.times) },
    changes: { warmUps: warmUps.changes, one: one.changes, shared: shared.changes },
  };
}

/** Sends the same deliveries again. Where each takes seconds, it stops early. */
async function replay(fleet: Fleet, side: Side, changes: Change[]): Promise<Timing> {
  const deadline = Date.now() + PEER_BUDGET_MS;
  const times: number[] = [];
  for (const change of changes) {
    if (times.length >= FEW_SAMPLES && Date.now() > deadline) break;
    times.push(await timeChange(fleet, side, change));
  }
  return timingOf(times);
}

async function patchDirectly(fleet: Fleet, changes: Change[]): Promise<Timing> {
  const refresh = { metadata: { annotations: { [ANNOTATIONS.refresh]: 'hard' } } };
  const patch = (app: number): Promise<unknown> => fleet.kubernetes.patch('Application', nameOf(app), refresh);
  const nothing = async (): Promise<void> => undefined;
  const times: number[] = [];
  for (const change of changes) {
    const deliver = async (): Promise<void> => void (await pMap(change.apps, patch, { concurrency: DEFAULT_WRITES }));
    times.push(await timeChange(fleet, { deliver, finished: nothing, stop: nothing }, change));
  }
  return timingOf(times);
}

export async function measureLatency(scene: Scene, { samples }: Settings): Promise<Comparison> {
  const { fleet } = scene;
  const pathgate = await scene.serve();
  // It runs during pathgate's samples too, so that both sides pay for its watch of the Applications.
  const argo = await startArgoSide(fleet);
  try {
    const { latency, changes } = await run(fleet, pathgate, samples, SHARED_SAMPLES);
    await replay(fleet, argo, changes.warmUps);
    return {
      pathgate: latency,
      argo: { one: await replay(fleet, argo, changes.one), shared: await replay(fleet, argo, changes.shared) },
      barePatches: await patchDirectly(fleet, changes.shared),
      sharers: changes.shared[0]?.apps.length ?? 0,
    };
  } finally {
    await argo.stop();
  }
}

export async function measureSlowGitHub(scene: Scene, { samples }: Settings): Promise<Latency> {
  const side = await scene.serve();
  await scene.fleet.origin.setLatency(GITHUB_DELAY_MS);
  return (await run(scene.fleet, side, Math.min(samples, FEW_SAMPLES), 1)).latency;
}

export async function measureAdapters(scene: Scene, { samples }: Settings): Promise<Latency> {
  return (await run(scene.fleet, await scene.lambda(), Math.min(samples, FEW_SAMPLES), 1)).latency;
}
