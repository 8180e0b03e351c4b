import { join } from 'node:path';
import { deliver } from '../../test/rig/deliveries.js';
import { ROOT } from '../../test/rig/lambda-template.js';
import { type Serve, startServe } from '../../test/rig/serve.js';
import { REFRESH_VARIABLES } from '../../test/rig/settings.js';
import { patiently } from '../support/wait.js';
import type { Side, Surroundings } from './side.js';

export const BUILT_COMMAND = join(ROOT, 'dist/bin/pathgate.js');

export type ServeSide = Side & { serve: Serve };

/** The built `pathgate serve`, with its state on disk, after its first sweep. No later one is scheduled. */
export async function startServeSide({ github, kubeconfig }: Surroundings, args: string[] = []): Promise<ServeSide> {
  const serve = await startServe({ kubeconfig, github, args, env: REFRESH_VARIABLES, entry: [BUILT_COMMAND] });
  // The rig finds the address in the log, which must not be read while the clock runs.
  const webhook = `${serve.url}/webhook`;
  return {
    serve,
    async deliver({ payload }) {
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
}
