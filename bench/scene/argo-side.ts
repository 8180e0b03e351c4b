import { startArgo } from '../../test/rig/argo.js';
import { undoOnFailure } from '../../test/rig/processes.js';
import { patiently, standstill } from '../support/wait.js';
import type { Fleet } from './fleet.js';
import type { Side } from './side.js';

const STILL_MS = 100;

/** `argocd-server` with default settings, Redis and a registered repository, once it knows the whole fleet. */
export async function startArgoSide(fleet: Fleet): Promise<Side> {
  const argo = await startArgo(fleet.kubernetes, { server: true, controller: false });
  // The webhook asks Redis about each Application that it does not refresh, which shows how far its walk has come.
  const redisCalls = (): Promise<number> => argo.metric('server', 'argocd_redis_request_total');
  let walked = 0;

  await undoOnFailure(argo.stop, async () => {
    await argo.registerRepository(fleet.github.repoUrl);
    const { payload } = await fleet.changeNone();
    await patiently('Argo CD to walk the whole fleet', async () => {
      const before = await redisCalls();
      await argo.deliver(payload);
      walked = await standstill(redisCalls, 2000);
      return walked - before >= fleet.size;
    });
  });

  return {
    deliver: ({ payload }) => argo.deliver(payload),
    async finished({ apps }) {
      const expected = walked + fleet.size - apps.length;
      await patiently("the end of Argo CD's walk", async () => (await redisCalls()) >= expected);
      walked = await standstill(redisCalls, STILL_MS);
    },
    stop: argo.stop,
  };
}
