import { undoOnFailure } from '../../test/rig/processes.js';
import { inOwnProcess, type Remote } from '../support/own-process.js';
import type { Deployment } from './deployment.js';
import type { Fleet } from './fleet.js';
import type { Side } from './timing.js';
import type { Usage } from './usage.js';

export interface Peaks {
  sweep: number;
  plan: number;
}

export interface LambdaSide extends Side {
  deployment: Remote<Deployment>;
  /** A sweep, and all that it queues. */
  sweep(): Promise<void>;
  /** In megabytes, since the processes started. */
  peaks(): Promise<Peaks>;
  /** Of the first sweep and the first plan, on an empty table. */
  firstRun: { peaks: Peaks; usage: Usage; milliseconds: number };
}

/** The built functions over the real SQS and DynamoDB adapters, once they have met the fleet. */
export async function startLambdaSide({ github, kubernetes }: Fleet, settings: object = {}): Promise<LambdaSide> {
  const module = new URL('deployment.ts', import.meta.url);
  const deployment = await inOwnProcess<Deployment>(
    module,
    { ...settings, githubServerUrl: github.url },
    kubernetes.directKubeconfig,
  );
  const sweep = (): Promise<void> => deployment.sweep().then(() => deployment.idle());
  const peaks = async (): Promise<Peaks> => ({
    sweep: await deployment.peakMegabytes('sweep'),
    plan: await deployment.peakMegabytes('plan'),
  });
  return undoOnFailure(deployment.stop, async () => {
    const start = performance.now();
    // A large fleet's first sweep can outlast its function. The next goes on from there, as on the schedule.
    await sweep().catch(sweep).catch(sweep);
    return {
      deployment,
      sweep,
      peaks,
      firstRun: { milliseconds: performance.now() - start, peaks: await peaks(), usage: await deployment.takeUsage() },
      async deliver(payload) {
        const status = await deployment.deliver(payload);
        if (status !== 202) throw new Error(`receive answered ${status}.`);
      },
      finished: () => deployment.idle(),
      stop: deployment.stop,
    };
  });
}
