import pMap from 'p-map';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { NOTES, PERMIT_MARK } from '../../lib/argocd/notes.js';
import { localKubeConfig } from '../../lib/hosts/kubernetes/config.js';
import { connectTo } from '../../lib/hosts/kubernetes/connection.js';
import { APPLICATIONS } from './application.js';
import { nameOf } from './layout.js';
import type { Side, Surroundings } from './side.js';

/** pathgate's default. */
const WRITES_AT_ONCE = 10;

/** No webhook at all: the patches alone, sent as pathgate sends them. */
export function bareSide({ kubeconfig }: Surroundings): Side {
  const call = connectTo(localKubeConfig({ KUBECONFIG: kubeconfig }), {});
  async function patch(app: number, commit: string): Promise<void> {
    const info = [{ name: NOTES.permit, value: commit }];
    const operationState = { operation: { info }, syncResult: { source: { ref: PERMIT_MARK } } };
    const body = { metadata: { annotations: { [ANNOTATIONS.refresh]: 'hard' } }, status: { operationState } };
    const { status } = await call({ method: 'PATCH', path: `${APPLICATIONS}/${nameOf(app)}`, body });
    if (status !== 200) throw new Error(`The API server answered ${status} to a patch.`);
  }
  const nothing = async (): Promise<void> => undefined;
  return {
    deliver: async ({ apps, payload }) =>
      void (await pMap(apps, (app) => patch(app, payload.after), { concurrency: WRITES_AT_ONCE })),
    finished: nothing,
    stop: nothing,
  };
}
