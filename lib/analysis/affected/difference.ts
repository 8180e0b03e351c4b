import { type Application, DRY_SOURCE, sourcesOf } from '../../argocd/application.js';
import { memoize } from '../../common/collections.js';
import { UnreadError } from '../../common/errors.js';
import type { AppConfig } from '../../gate/config.js';
import { unlessMissing } from '../../git/host.js';
import { staysUngated } from '../../watch/changes.js';
import type { Fallback } from '../../watch/inputs/fallback.js';
import { childOf, joinPath } from '../../watch/inputs/repo-path.js';
import type { SourceWatch } from '../../watch/source-watch.js';
import { matchesAt } from '../../watch/trees/matches.js';
import { type ServedSource, type Watches, watchesIn } from '../../watch/watches.js';
import type { Concerns } from '../generated/generations.js';
import type { Commits, Range } from './commits.js';

/** How what one source watches differs between the two commits. */
export interface Difference extends ServedSource {
  index: number;
  differs: boolean;
  /** Its paths match no file at either commit. */
  ungated: boolean;
  files: string[];
  chains?: Map<string, string[]>;
  fallback?: Fallback;
}

export interface Comparer {
  /** One for each source that follows what is compared. */
  differences(app: Application, config: AppConfig): Promise<Difference[]>;
  watchOf(config: AppConfig, index: number, repo: string, fallback?: Fallback): SourceWatch;
}

/** Applications that watch the same files share the work. */
export async function comparerOf(commits: Commits, range: Range, concerns: Concerns): Promise<Comparer> {
  const { git, trees, blobs, treeOf } = commits;
  const reading = { git, trees: () => trees, blobs };
  const [base, head] = [await treeOf(range.base), await treeOf(range.head)];
  // One listing is far cheaper than a read for each Application's directory.
  await trees.open(base, '', true);
  const byRepository = new Map<string, Watches>();
  const known = new WeakMap<AppConfig, Promise<Difference[]>>();

  const watchOf: Comparer['watchOf'] = (config, index, repo, fallback) =>
    memoize(byRepository, repo, () => watchesIn(reading, repo))(config, index, fallback);

  async function compare(watch: SourceWatch): Promise<Omit<Difference, keyof ServedSource | 'index'>> {
    const after = await watch.at(head, true);
    const before = await unlessMissing(watch.at(base, false));
    const differs = before?.digest !== after.digest && !(before && (await watch.rendersAlike(base, head)));
    const ungated = staysUngated(after.ungated, before?.digest);
    const fallback = after.fallback ?? before?.fallback;
    if (!differs) return { differs, ungated, fallback, files: [] };
    // The list only explains the difference, so failing to make it must not hide that.
    const files = await watch.changes(base, head, ungated).catch(() => []);
    return { differs, ungated, fallback, files, chains: await watch.chains(head) };
  }

  async function has(path: string): Promise<boolean> {
    const found = await Promise.all([base, head].map((tree) => matchesAt(trees, tree, [path], false)));
    return found.flat().length > 0;
  }

  /** Without `--ref`, only their files show whether these are a hydrator's commits or dry ones. */
  async function isHydrated(app: Application): Promise<boolean> {
    const [synced = '', dry = ''] = sourcesOf(app).map(({ path = '' }) => joinPath('', path));
    return (await has(childOf(synced, 'hydrator.metadata'))) || (!(await has(dry)) && (await has(synced)));
  }

  async function differences(app: Application, config: AppConfig): Promise<Difference[]> {
    let sources = config.sources.flatMap((source, index) => (source && concerns(source) ? { ...source, index } : []));
    if (app.spec.sourceHydrator && new Set(sources.map(({ repo, ref }) => `${repo} ${ref}`)).size > 1) {
      const isDry = !(await isHydrated(app));
      sources = sources.filter(({ index }) => (index === DRY_SOURCE) === isDry);
    }
    const found: Difference[] = [];
    for (const source of sources) {
      const difference = await compare(watchOf(config, source.index, source.repo)).catch((error: unknown) => {
        // A partial clone may lack a file.
        if (!(error instanceof UnreadError)) throw error;
        return compare(watchOf(config, source.index, source.repo, { cause: error.message, whole: true }));
      });
      found.push({ ...source, ...difference });
    }
    return found;
  }

  return { watchOf, differences: (app, config) => memoize(known, config, () => differences(app, config)) };
}
