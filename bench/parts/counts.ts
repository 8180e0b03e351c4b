import type { StackFacts } from '../scene/aws/deployment.js';
import type { Usage } from '../scene/aws/usage.js';
import type { Fleet } from '../scene/fleet.js';
import type { LambdaSide } from '../scene/lambda-side.js';
import type { Scene } from '../scene/scene.js';
import type { Change } from '../scene/side.js';
import { timeChange } from '../scene/timing.js';

const GITHUB_DELAY_MS = 100;

/** All that one event caused, until the queues were empty again. */
export interface Calls {
  kubernetes: number;
  kubernetesWrites: number;
  github: number;
  /** Answers other than 304, which are those that GitHub's hourly limit counts. */
  githubCharged: number;
  usage: Usage;
}

export interface Counts {
  unrelated: Calls;
  relevant: Calls;
  sweep: Calls;
  /** The repository is too large for one recursive listing. */
  treeIsCut: boolean;
  firstRun: Usage;
  /** By function, over the first run and all of these. */
  peakMegabytes: Record<string, number>;
  stack: StackFacts;
}

export async function counted(
  { kubernetes, origin }: Fleet,
  side: LambdaSide,
  event: () => Promise<unknown>,
): Promise<Calls> {
  await Promise.all([origin.takeCalls(), side.deployment.takeUsage()]);
  const [calls, writes] = [kubernetes.audit().length, kubernetes.writes().length];
  await event();
  const github = await origin.takeCalls();
  return {
    kubernetes: kubernetes.audit().length - calls,
    kubernetesWrites: kubernetes.writes().length - writes,
    github: github.length,
    githubCharged: github.filter(({ status }) => status !== 304).length,
    usage: await side.deployment.takeUsage(),
  };
}

export async function measureCounts(scene: Scene): Promise<Counts> {
  const { fleet } = scene;
  const { origin } = fleet;
  const side = await scene.lambda();
  const push = async (make: () => Promise<Change>): Promise<unknown> => timeChange(fleet, side, await make());

  const count = (event: () => Promise<unknown>): Promise<Calls> => counted(fleet, side, event);

  await push(fleet.changeOne);
  // The durations go into the cost, and Lambda bills the wait for GitHub.
  await origin.setLatency(GITHUB_DELAY_MS);
  const unrelated = await count(() => push(fleet.changeNone));
  const relevant = await count(() => push(fleet.changeOne));
  // The first sweep after a push has that push's traces to take in.
  await side.sweep();
  const sweep = await count(side.sweep);
  const treeIsCut = await origin.cutsTree();
  const [peakMegabytes, stack] = await Promise.all([side.deployment.peakMegabytes(), side.deployment.facts()]);
  return { unrelated, relevant, sweep, treeIsCut, firstRun: side.firstRun.usage, peakMegabytes, stack };
}
