import type { Peaks } from '../scene/lambda-side.js';
import { fileCountOf } from '../scene/layout.js';
import type { Scene } from '../scene/scene.js';
import { timeChange } from '../scene/timing.js';
import { range, sum } from '../support/statistics.js';

const ROUNDS = 3;

export interface Memory {
  files: number;
  first: Peaks;
  steady: Peaks;
}

export async function measureMemory(scene: Scene): Promise<Memory> {
  const { fleet } = scene;
  const side = await scene.lambda();
  // A process remembers only its highest peak, so the steady state needs new ones.
  await side.deployment.restart();
  for (let round = 0; round < ROUNDS; round++) {
    await side.sweep();
    await timeChange(fleet, side, await fleet.changeNone());
    await timeChange(fleet, side, await fleet.changeOne());
  }
  return { files: sum(range(0, fleet.size).map(fileCountOf)), first: side.firstRun.peaks, steady: await side.peaks() };
}
