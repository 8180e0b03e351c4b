import { memoryCluster } from '../../lib/adapters/embedded/memory-cluster.js';
import { memoryTable } from '../../lib/adapters/embedded/memory-table.js';
import { DEFAULT_SETTINGS } from '../../lib/core/settings.js';
import { modelGit } from '../model/git.js';

/** The pipeline as it would find things that an earlier release left behind. */
export async function sceneOf({ now, commits, applications, configMaps, items }) {
  const clock = { now: () => now };
  const git = modelGit(clock, () => 0, false);
  for (const files of commits) git.moveTo(git.commit(files));
  const table = memoryTable();
  for (const item of items) await table.put(item);
  const [sent, faults] = [[], []];
  const queue = (name: string) => ({
    send: async (all) => void sent.push(...all.map(({ body }) => ({ id: body, queue: name, body }))),
  });
  const context = {
    settings: { ...DEFAULT_SETTINGS, commitStatus: true },
    clock,
    table,
    git: git.host,
    statuses: { async post() {} },
    cluster: memoryCluster({ applications, configMaps }),
    queues: { pushes: queue('pushes'), decisions: queue('decisions'), waits: queue('waits') },
    deadLetters: { bury: async (message) => void faults.push(message) },
    log: { info() {}, warn() {}, error: (...line) => faults.push(line) },
    metrics: { record() {} },
  };
  return { context, git, sent, faults };
}
