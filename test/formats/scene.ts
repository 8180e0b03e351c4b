import { readFileSync } from 'node:fs';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { readGuard } from '../../lib/gate/guard/settings.js';
import { sweep } from '../../lib/gate/sweep.js';
import { guardedCluster, testContext } from '../rig/context.js';
import { sampleGit } from './git.js';

/** The samples are what a release really stored. If a change breaks a test of one, mend the change or add a migration. */
export const sample = (name: string) => JSON.parse(readFileSync(new URL(`${name}.json`, import.meta.url), 'utf8'));

/** This release just after `pathgate install`, with what an earlier one left behind. */
export async function sceneOf({ now, commits = [], applications, configMaps, items = [] }, given = {}) {
  const settings = { ...DEFAULT_SETTINGS, ...given };
  const cluster = await guardedCluster({ applications, configMaps }, settings);
  const rig = testContext({ git: sampleGit(commits), cluster, statuses: { async post() {} }, settings }, now);
  const restore = async (some = items): Promise<void> => {
    for (const item of some) await rig.table.put(item);
  };
  await restore();
  return {
    ...rig,
    ...{ cluster, restore },
    access: { cluster, settings, clock: rig.clock },
    application: (name: string) => cluster.getApplication('argocd', name),
    cache: async (name: string) => (await rig.store.caches.get(`uid-${name}`)).value,
    guard: async () => (await readGuard(rig.context)).spec,
    faults: () => [...rig.buried, ...rig.logs.filter(({ level }) => level === 'error')],
    async sweep(): Promise<void> {
      rig.clock.time += 1000;
      await sweep(rig.context);
      await rig.drain(0);
    },
  };
}
