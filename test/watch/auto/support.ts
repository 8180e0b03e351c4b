import { compareFleet } from '../../../lib/analysis/affected/compare.js';
import { parseApplication } from '../../../lib/argocd/application.js';
import { DEFAULT_SETTINGS } from '../../../lib/common/settings.js';
import { configOf } from '../../../lib/gate/config.js';
import { touchedWatchers } from '../../../lib/watch/changes.js';
import { cachedBlobs } from '../../../lib/watch/trees/files.js';
import { cachedTrees } from '../../../lib/watch/trees/trees.js';
import { indexWatchers } from '../../../lib/watch/watchers.js';
import { watchesIn } from '../../../lib/watch/watches.js';
import { memoryGit } from '../../rig/memory-git.js';

export const kustomization = (...resources: string[]): string =>
  `resources:\n${resources.map((one) => `- ${one}\n`).join('')}`;

/** What `affected` says of a change under `auto`. It throws if plan would not look at an Application that moves. */
export async function judge(files, manifest, change) {
  const git = memoryGit();
  const base = git.commit(files);
  const head = git.commit(change);
  const { application } = parseApplication({ ...manifest, metadata: { uid: '1', ...manifest.metadata } });
  const config = configOf(application, DEFAULT_SETTINGS);
  const apps = [{ app: config.app, application, config, follows: [{}] }];
  const fleet = { origin: {}, settings: DEFAULT_SETTINGS, rollouts: [], sets: [], findings: [], apps };
  const [impact] = (await compareFleet(fleet, git.host, { base, head }, () => true)).impacts;

  const trees = cachedTrees(git.host);
  const watches = watchesIn({ git: git.host, trees, blobs: cachedBlobs(git.host) }, 'acme/fleet');
  const seen = await Promise.all(
    config.sources.map((source, index) => source && watches(config, index).at(base, true)),
  );
  const watchers = indexWatchers([{ uid: '1', paths: seen.flatMap((one) => one?.paths ?? []) }]);
  // With every directory entered, as if other Applications watched all else.
  const touched = await touchedWatchers(trees('acme/fleet'), base, head, { ...watchers, looksInto: () => true });
  if (impact.affected && touched.size === 0) throw new Error(`No push would find ${Object.keys(change)}.`);
  return impact;
}
