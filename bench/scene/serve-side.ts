import { join } from 'node:path';
import { deliver } from '../../test/rig/deliveries.js';
import { ROOT } from '../../test/rig/lambda-template.js';
import { undoOnFailure } from '../../test/rig/processes.js';
import { type Serve, startServe } from '../../test/rig/serve.js';
import { patiently } from '../support/wait.js';
import type { Fleet } from './fleet.js';
import { type Side, timeChange } from './timing.js';

export const BUILT_COMMAND = join(ROOT, 'dist/bin/pathgate.js');

export type ServeSide = Side & { serve: Serve };

/** The built `pathgate serve`, with its state on disk, once it has met the fleet. No later sweep runs. */
export async function startServeSide(fleet: Fleet): Promise<ServeSide> {
  const serve = await startServe({
    kubeconfig: fleet.kubernetes.directKubeconfig,
    github: fleet.github,
    entry: [BUILT_COMMAND],
  });
  // The rig finds the address in the log, which must not be read while the clock runs.
  const webhook = `${serve.url}/webhook`;
  const side: ServeSide = {
    serve,
    async deliver(payload) {
      const { status, body } = await deliver(webhook, payload);
      if (status !== 202) throw new Error(`pathgate answered ${status}: ${body}`);
    },
    async finished({ payload, apps }) {
      await patiently(`pathgate to finish with ${payload.after}`, () => {
        const lines = serve.logs().filter(({ commit }) => commit === payload.after);
        const count = (message: string): number => lines.filter((line) => line.message === message).length;
        return count('planned') > 0 && count('ended') >= apps.length;
      });
    },
    stop: serve.stop,
  };
  await undoOnFailure(serve.stop, async () => timeChange(fleet, side, await fleet.changeNone()));
  return side;
}
