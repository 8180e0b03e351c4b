import { join } from 'node:path';
import { deliver } from '../../test/rig/deliveries.js';
import { ROOT } from '../../test/rig/lambda-template.js';
import { undoOnFailure } from '../../test/rig/processes.js';
import { type LogLine, type Serve, startServe } from '../../test/rig/serve.js';
import { patiently } from '../support/wait.js';
import type { Side, Surroundings } from './side.js';

export const BUILT_COMMAND = join(ROOT, 'dist/bin/pathgate.js');

export type ServeSide = Side & { serve: Serve };

/** The built `pathgate serve` with default settings and its state on disk, after its first sweep. No later one is scheduled. */
export async function startServeSide({ github, kubeconfig }: Surroundings): Promise<ServeSide> {
  const serve = await startServe({ kubeconfig, github, entry: [BUILT_COMMAND] });
  await undoOnFailure(serve.stop, () =>
    patiently('the first pass to end', () => !serve.logs().findLast((line) => 'left' in line)?.left),
  );
  // The rig finds the address in the log, which must not be read while the clock runs.
  const webhook = `${serve.url}/webhook`;
  return {
    serve,
    async deliver({ payload }) {
      const { status, body } = await deliver(webhook, payload);
      if (status !== 202) throw new Error(`pathgate answered ${status}: ${body}`);
    },
    async finished({ payload, apps }) {
      const logged = (message: string): LogLine[] =>
        serve.logs().filter((line) => line.commit === payload.after && line.message === message);
      await patiently(
        `pathgate to finish with ${payload.after}`,
        () => logged('planned').length > 0 && logged('ended').length >= apps.length,
      );
      const writes = logged('wrote').map(({ write }) => write);
      if (writes.length !== apps.length || writes.some((write) => write !== 'permit'))
        throw new Error(`pathgate owed ${apps.length} permits, and wrote: ${writes.join(', ') || 'nothing'}.`);
    },
    stop: serve.stop,
  };
}
