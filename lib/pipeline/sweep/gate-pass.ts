import type { Application } from '../../core/argocd/application.js';
import type { AppConfig } from '../../core/config/config.js';
import type { Rollout } from '../../core/rollout/rollout.js';
import type { CursorOf } from '../../core/watch/cursor.js';
import type { AppCache } from '../../gate/cache.js';
import { forgetCache, type GateSweep, type Guarded, openGateSweep } from '../../gate/sweep.js';
import type { SweepContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import { type RecordReader, recordReader } from './record-reader.js';

// Hands the guarded Applications of a sweep to the gate. An installation that has none asks nothing about the guard.

export interface GateOptions {
  /** Otherwise it is opened by the first guarded Application. */
  isInUse: boolean;
  /** Whether it writes the guard's settings. */
  keepsGuard: boolean;
  /** How many caches to read in one go, before the Applications. Without it, each is read by its key. */
  cachesHeld?: number;
  rollouts: Rollout[];
  cursorOf: CursorOf;
}

export interface GatePass {
  /** Names the Applications of a page, so that their caches are read together. */
  expect(uids: string[]): void;
  takeIn(app: Application, config: AppConfig): Promise<Guarded | undefined>;
  /** For one that has another mode. */
  drop(uid: string): Promise<void>;
  /** Undefined if it is not in use. */
  opened(): Promise<GateSweep | undefined>;
}

export function gatePass(context: SweepContext, options: GateOptions): GatePass {
  const { appCaches } = context.store;
  const { isInUse, keepsGuard, cachesHeld, rollouts, cursorOf } = options;
  let gate: Promise<GateSweep> | undefined;
  let reader: Promise<RecordReader<AppCache>> | undefined;
  let page: { uids: string[]; caches?: Promise<Map<string, Stored<AppCache>>> } = { uids: [] };
  const open = (): Promise<GateSweep> => (gate ??= openGateSweep(context, rollouts, keepsGuard));

  async function readPage(uids: string[], most: number): Promise<Map<string, Stored<AppCache>>> {
    reader ??= recordReader(appCaches, most);
    const opened = await reader;
    const reads = await opened.get(uids);
    for (const uid of uids) opened.letGo(uid);
    return new Map(reads.map(({ stored }) => [stored.id, stored]));
  }

  async function cacheOf(uid: string): Promise<Stored<AppCache>> {
    if (cachesHeld !== undefined) page.caches ??= readPage(page.uids, cachesHeld);
    return (await page.caches)?.get(uid) ?? appCaches.get(uid);
  }

  return {
    expect(uids) {
      page = { uids };
    },
    takeIn: async (app, config) => (await open()).takeIn(app, config, await cacheOf(config.uid), cursorOf),
    async drop(uid) {
      const stored = isInUse ? await cacheOf(uid) : undefined;
      if (stored?.version) await forgetCache(context, stored);
    },
    opened: async () => (isInUse || gate ? open() : undefined),
  };
}
