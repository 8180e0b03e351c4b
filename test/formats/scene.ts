import { memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { modelGit } from '../model/git.js';
import { testContext } from '../rig/context.js';

/** The pipeline as it would find things that an earlier release left behind. */
export async function sceneOf({ now, commits, applications, configMaps, items }) {
  const git = modelGit({ now: () => now }, () => 0, false);
  for (const files of commits) git.moveTo(git.commit(files));
  const cluster = memoryCluster({ applications, configMaps });
  const parts = { git: git.host, cluster, statuses: { async post() {} }, settings: { commitStatus: true } };
  const rig = testContext(parts, now);
  for (const item of items) await rig.table.put(item);
  return { ...rig, faults: () => [...rig.buried, ...rig.logs.filter(({ level }) => level === 'error')] };
}
