// The two ways from a push to a deployment. Each has a fleet of its own, so that neither meets the other's settings.
import { runPathgate } from '../../../test/rig/cli.js';
import { deliver } from '../../../test/rig/deliveries.js';
import { undoOnFailure } from '../../../test/rig/processes.js';
import { type Serve, startServe } from '../../../test/rig/serve.js';
import { patiently, standstill } from '../../support/wait.js';
import type { Payload } from '../origin/pusher.js';
import { type RunningFleet, startRunningFleet } from './fleet.js';

const SWEEP_SECONDS = 60;
const STILL_MS = 100;

export interface RunningSide {
  fleet: RunningFleet;
  /** Throws unless the delivery is accepted. */
  deliver(payload: Payload): Promise<void>;
  /** Waits until all the work that the delivery caused is over. */
  finished(payload: Payload): Promise<void>;
  stop(): Promise<unknown>;
}

/** Argo CD with its own webhook and correct paths annotations. Its cluster has no guard. */
export async function startArgoAlone(size: number): Promise<RunningSide> {
  const fleet = await startRunningFleet(size, '.', { server: true });
  const { argo } = fleet;
  await undoOnFailure(fleet.stop, argo.webhookWarm);
  return {
    fleet,
    deliver: argo.deliver,
    // The webhook goes on through the other Applications, and asks Redis about each.
    finished: async () => void (await standstill(() => argo.metric('server', 'argocd_redis_request_total'), STILL_MS)),
    stop: fleet.stop,
  };
}

/** The built `pathgate serve` as `setup` leaves it: with the guard, connected to Argo CD's API, and with no annotation. */
export async function startGated(size: number): Promise<RunningSide> {
  const fleet = await startRunningFleet(size, null, { auth: true });
  const serve = await undoOnFailure(fleet.stop, () => startPathgate(fleet));
  // The rig finds the address in the log, which must not be read while the clock runs.
  const webhook = `${serve.url}/webhook`;
  return {
    fleet,
    async deliver(payload) {
      const { status, body } = await deliver(webhook, payload);
      if (status !== 202) throw new Error(`pathgate answered ${status}: ${body}`);
    },
    async finished({ after }) {
      const { outcome } = await serve.waitForLog(({ message, commit }) => message === 'ended' && commit === after);
      if (outcome !== 'synced') throw new Error(`pathgate's decision on ${after} ended as "${outcome}".`);
    },
    stop: () => serve.stop().finally(fleet.stop),
  };
}

async function startPathgate({ kubernetes, argo, github }: RunningFleet): Promise<Serve> {
  const env = { KUBECONFIG: kubernetes.adminKubeconfig, ...argo.apiEnv };
  const { status, stderr } = await runPathgate(['install', '--user', 'pathgate'], { env });
  if (status !== 0) throw new Error(`"pathgate install" failed: ${stderr}`);
  const kubeconfig = kubernetes.directKubeconfig;
  const serve = await startServe({ kubeconfig, github, env: argo.apiEnv, sweepInterval: SWEEP_SECONDS });
  await undoOnFailure(serve.stop, async () => {
    await kubernetes.waitFor('Guard', 'default', ({ spec }) => spec.repositories?.includes(github.repoUrl));
    await patiently('the first pass to end', () => !serve.logs().findLast((line) => 'left' in line)?.left);
  });
  return serve;
}
