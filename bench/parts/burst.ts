import { once } from 'node:events';
import { Agent, request } from 'node:http';
import pMap from 'p-map';
import { STALE_READ_MS } from '../../lib/gate/table/cursor.js';
import { signedDelivery } from '../../test/rig/deliveries.js';
import { nameOf } from '../scene/layout.js';
import type { Scene } from '../scene/scene.js';
import type { Settings } from '../settings.js';
import { percentile, range } from '../support/statistics.js';
import { standstill } from '../support/wait.js';

export const AT_ONCE = 50;
/** One push in this many changes an Application. */
const RELEVANT_EVERY = 10;
/** A head that is far ahead of its deliveries is doubted, and pathgate is silent until it reads the ref again. */
const STILL_MS = STALE_READ_MS + 2000;

export interface Burst {
  deliveries: number;
  accepted: number;
  p99: number;
  changed: number;
  /** Changed Applications that got no write. */
  lost: number;
  refReads: number;
}

export async function measureBurst(scene: Scene, { deliveries }: Settings): Promise<Burst> {
  const { fleet } = scene;
  const webhook = `${(await scene.serve()).serve.url}/webhook`;
  const changes = await pMap(
    range(0, deliveries),
    (at) => (at % RELEVANT_EVERY ? fleet.changeNone() : fleet.changeOne()),
    {
      concurrency: 1,
    },
  );
  const signed = changes.map(({ payload }) => signedDelivery(payload));
  const changed = new Set(changes.flatMap(({ apps }) => apps.map(nameOf)));
  await fleet.origin.takeCalls();

  // `fetch` would spend more time on each request than the server does.
  const agent = new Agent({ keepAlive: true });
  async function post({ headers, body }: (typeof signed)[number]): Promise<{ status: number; milliseconds: number }> {
    const start = performance.now();
    const [response] = await once(request(webhook, { method: 'POST', agent, headers }).end(body), 'response');
    await once(response.resume(), 'end');
    return { status: response.statusCode, milliseconds: performance.now() - start };
  }
  const answers = await pMap(signed, post, { concurrency: AT_ONCE }).finally(() => agent.destroy());

  await standstill(async () => fleet.watch.pending.size + (await fleet.origin.countCalls()), STILL_MS);
  const calls = await fleet.origin.takeCalls();
  const lost = [...changed].filter((name) => !fleet.watch.pending.has(name)).length;
  // Its Applications are still waiting for a controller, which would disturb the next part.
  await scene.stopPathgate();
  return {
    deliveries,
    accepted: answers.filter(({ status }) => status === 202).length,
    p99: percentile(
      answers.map(({ milliseconds }) => milliseconds),
      99,
    ),
    changed: changed.size,
    lost,
    refReads: calls.filter(({ path }) => path.includes('/git/ref/heads/')).length,
  };
}
