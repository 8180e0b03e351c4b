import { startLambdaSide } from '../scene/lambda-side.js';
import type { Scene } from '../scene/scene.js';
import { timeChange } from '../scene/timing.js';
import { type Calls, counted } from './counts.js';
import { GITHUB_DELAY_MS } from './latency.js';

/** An installation that starts on an empty table. */
export interface Installed {
  /** The first sweep, and all that follows from it. */
  first: Calls & { blobs: number; milliseconds: number };
  unrelated: Calls;
  relevant: Calls;
}

export type Auto = Record<'annotation' | 'auto', Installed>;

async function install({ fleet }: Scene, defaultPaths: string): Promise<Installed> {
  await fleet.origin.setLatency(GITHUB_DELAY_MS);
  await fleet.origin.takeCalls();
  const [reads, writes] = [fleet.kubernetes.audit().length, fleet.kubernetes.writes().length];
  const side = await startLambdaSide(fleet, { defaultPaths });
  try {
    const github = await fleet.origin.takeCalls();
    const first = {
      ...side.firstRun,
      kubernetes: fleet.kubernetes.audit().length - reads,
      kubernetesWrites: fleet.kubernetes.writes().length - writes,
      github: github.length,
      githubCharged: github.filter(({ status }) => status !== 304).length,
      blobs: github.filter(({ path }) => path.includes('/git/blobs/')).length,
    };
    await timeChange(fleet, side, await fleet.changeOne());
    const unrelated = await counted(fleet, side, async () => timeChange(fleet, side, await fleet.changeNone()));
    const relevant = await counted(fleet, side, async () => timeChange(fleet, side, await fleet.changeOne()));
    return { first, unrelated, relevant };
  } finally {
    await side.stop();
  }
}

export async function measureAuto(scene: Scene): Promise<Auto> {
  await scene.stopPathgate();
  return { annotation: await install(scene, 'annotation'), auto: await install(scene, 'auto') };
}
