import { undoOnFailure } from '../../test/rig/processes.js';
import { now } from '../support/clock.js';
import { inOwnProcess, type Remote } from '../support/own-process.js';
import type { Deployment } from './aws/deployment.js';
import type { Usage } from './aws/usage.js';
import type { Side } from './side.js';
import type { StandInFleet } from './stand-in/fleet.js';

const SWEEPS_OF_FIRST_PASS = 5;

/** All that one event caused, until the queues were empty again. */
export interface Metered {
  milliseconds: number;
  githubCalls: number;
  usage: Usage;
}

export interface LambdaSide extends Side {
  deployment: Remote<Deployment>;
  /** A whole sweep, and all that it queues. */
  sweep(): Promise<void>;
  metered(event: () => Promise<unknown>): Promise<Metered>;
  /** From an empty table, until every Application's files have been read. */
  firstRun: Metered;
}

/** The built functions with default settings, once they serve `size` Applications and every link holds. */
export async function startLambdaSide({ origin, github, kubeconfig }: StandInFleet, size: number): Promise<LambdaSide> {
  const module = new URL('aws/deployment.ts', import.meta.url);
  const deployment = await inOwnProcess<Deployment>(module, github.url, kubeconfig);
  const sweep = (): Promise<void> => deployment.sweep().then(() => deployment.idle());

  async function metered(event: () => Promise<unknown>): Promise<Metered> {
    await deployment.takeUsage();
    const start = now();
    await event();
    const milliseconds = now() - start;
    return {
      milliseconds,
      githubCalls: (await origin.arrivalsAfter(start)).length,
      usage: await deployment.takeUsage(),
    };
  }

  async function firstPass(): Promise<void> {
    for (let sweeps = 1; ; sweeps++) {
      await sweep();
      const served = await deployment.countServed();
      if (served === size) return;
      if (sweeps === SWEEPS_OF_FIRST_PASS)
        throw new Error(`${sweeps} sweeps served ${served} of ${size} Applications.`);
    }
  }

  const firstRun = await undoOnFailure(deployment.stop, async () => {
    await deployment.setGitHubToken(await origin.admit(await deployment.webhookUrl()));
    return metered(firstPass);
  });
  return {
    deployment,
    sweep,
    metered,
    firstRun,
    async deliver({ payload }) {
      const status = await deployment.deliver(payload);
      if (status !== 202) throw new Error(`receive answered ${status}.`);
    },
    finished: () => deployment.idle(),
    stop: deployment.stop,
  };
}
