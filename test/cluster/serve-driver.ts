import type { AppCache } from '../../lib/gate/table/cache.js';
import { cursorId } from '../../lib/gate/table/cursor.js';
import type { Decision } from '../../lib/gate/table/decisions.js';
import { LAST_SWEEP, openStore } from '../../lib/gate/table/store.js';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import type { TestApp } from '../rig/applications.js';
import { type ServeOptions, startServe } from '../rig/serve.js';
import { waitUntil } from '../rig/wait.js';
import type { Fleet, World } from '../rig/world.js';

export type Gate = Awaited<ReturnType<typeof startGate>>;

/** For `sweepInterval`: after the first, a sweep runs only when `sweep` or a person's command asks for one. */
export const NO_SWEEPS = 86_400;

/**
 * `pathgate serve` on a world, with a view of its table. Unless told otherwise it sweeps every two seconds.
 * It is connected to Argo CD's API if the world has `auth`.
 */
export async function startGate(
  world: Pick<World, 'kubernetes' | 'github'> & Partial<World>,
  options: Partial<ServeOptions> = {},
) {
  const { kubernetes, github } = world;
  const serve = await startServe({
    kubeconfig: kubernetes.kubeconfig,
    github,
    sweepInterval: 2,
    ...options,
    env: { ...world.argo?.apiEnv, ...options.env },
  });
  let table = openStateFolder(serve.state);
  let store = openStore(table);
  let { sweepInterval } = options;

  const cursor = async (repo: string, ref = 'main') => (await store.cursors.get(cursorId({ repo, ref }))).value;

  /** Whether plan is done with each ref of this fleet that the Application follows, as the ref stands now. */
  async function hasReadHeads({ sources }: Pick<AppCache, 'sources'>, fleet: Fleet): Promise<boolean> {
    for (const source of sources) {
      if (source?.repo !== fleet.name) continue;
      const { settled, head } = (await cursor(source.repo, source.ref)) ?? {};
      if (!settled || !head) return false;
      if (head.object !== fleet.readRef(head.name === 'HEAD' ? `refs/heads/${fleet.defaultBranch}` : head.name)) {
        return false;
      }
    }
    return true;
  }

  async function nextSweep(): Promise<void> {
    const ended = async () => (await store.sweeps.get(LAST_SWEEP)).version;
    const before = await ended();
    if (sweepInterval === NO_SWEEPS) await kubernetes.patch('Guard', 'default', { spec: { steeredAt: Date.now() } });
    await waitUntil('a sweep to end', async () => (await ended()) > before, {
      detail: () => serve.output().slice(-4000),
    });
  }

  return {
    /** Restart and stop it through the gate, which holds its table open. */
    serve,
    state: () => store,
    cursor,
    hasReadHeads,
    /**
     * Returns once a sweep that began after this call has ended, and what it queued has had until the end of the next.
     * The first to end may have listed the Applications already.
     */
    async sweep(): Promise<void> {
      for (let ended = 0; ended < 3; ended++) await nextSweep();
    },
    /** Posts a signed delivery, which must be accepted, and returns its id. */
    async deliver(payload: object): Promise<string> {
      const { id, status, body } = await serve.deliver(payload);
      if (status >= 300) throw new Error(`pathgate answered a delivery with ${status}: ${body}`);
      return id;
    },
    /** The Application's decision log, newest first. */
    decisions: ({ key }: Pick<TestApp, 'key'>): Promise<Decision[]> => store.decisionLog.recent(key, 100, Date.now()),
    async restart(changes?: Parameters<typeof serve.restart>[0]): Promise<void> {
      await table.close();
      sweepInterval = changes?.sweepInterval ?? options.sweepInterval;
      try {
        await serve.restart(changes);
      } finally {
        table = openStateFolder(serve.state);
        store = openStore(table);
      }
    },
    async stop(): Promise<void> {
      await table.close();
      await serve.stop();
    },
  };
}
