import { undoOnFailure } from '../../test/rig/processes.js';
import { inOwnProcess, type Remote } from '../support/own-process.js';
import { millisecondsOf } from '../support/statistics.js';
import type { Deployment } from './aws/deployment.js';
import type { Usage } from './aws/usage.js';
import type { Side, Surroundings } from './side.js';

export interface Metered {
  milliseconds: number;
  usage: Usage;
}

export interface LambdaSide extends Side {
  deployment: Remote<Deployment>;
  /** A whole sweep, and all that it queues. */
  sweep(): Promise<void>;
  metered(event: () => Promise<unknown>): Promise<Metered>;
  /** The first sweep and the first plan, on an empty table. */
  firstRun: Metered;
}

/** The built functions over the real SQS and DynamoDB adapters, once they have met the fleet. */
export async function startLambdaSide(
  { github, kubeconfig }: Surroundings,
  settings: object = {},
): Promise<LambdaSide> {
  const module = new URL('aws/deployment.ts', import.meta.url);
  const deployment = await inOwnProcess<Deployment>(module, { ...settings, githubServerUrl: github.url }, kubeconfig);
  const sweep = (): Promise<void> => deployment.sweep().then(() => deployment.idle());
  async function metered(event: () => Promise<unknown>): Promise<Metered> {
    await deployment.takeUsage();
    return { milliseconds: await millisecondsOf(event), usage: await deployment.takeUsage() };
  }
  return {
    deployment,
    sweep,
    metered,
    firstRun: await undoOnFailure(deployment.stop, () => metered(sweep)),
    async deliver({ payload }) {
      const status = await deployment.deliver(payload);
      if (status !== 202) throw new Error(`receive answered ${status}.`);
    },
    finished: () => deployment.idle(),
    stop: deployment.stop,
  };
}
