import type { LRUCache } from 'lru-cache';
import { digest } from '../../common/values.js';
import { FileTree } from '../inputs/file-tree.js';
import { childOf } from '../inputs/repo-path.js';
import { kindOfMode } from '../inputs/snapshot.js';
import { type Blobs, CommitFiles } from '../trees/files.js';
import type { TreesOf } from '../trees/trees.js';
import { budget } from '../trees/walk.js';
import { generatorMatcher } from './match.js';
import { generatorKey, type WatchedGenerator } from './watch.js';

/** What a generator selects in one directory and below. */
export interface Selection {
  /** Absent if that is nothing. */
  digest?: string;
  /** Selected files that are symlinks, whose content lies elsewhere. */
  links: string[];
}

export interface GeneratorReader {
  trees: TreesOf;
  blobs: Blobs;
  /** By generator, tree and path, so that a push costs only the directories that it changes. */
  selections: LRUCache<string, Selection>;
}

const NOTHING: Selection = { links: [] };

/** A hash of the names of the directories, or the names and contents of the files, that a generator selects. */
export async function generatorFingerprint(
  { trees: treesOf, blobs, selections }: GeneratorReader,
  repo: string,
  commit: string,
  generator: WatchedGenerator,
): Promise<string> {
  const [trees, key, spend] = [treesOf(repo), generatorKey(generator), budget()];
  const { selects, looksInto } = generatorMatcher(generator);

  async function visit(sha: string, dir: string): Promise<Selection> {
    const known = selections.get(`${key} ${sha} ${dir}`);
    if (known) return known;
    const directory = await trees.open(sha, dir, true);
    await spend(directory.size, dir);
    const [parts, links]: [string[], string[]] = [[], []];
    for (const [name, node] of directory) {
      const path = childOf(dir, name);
      const isDirectory = node.type !== 'blob';
      if (selects(path, isDirectory)) {
        parts.push(isDirectory ? name : `${name}/${node.sha}`);
        if (kindOfMode(node.mode) === 'symlink') links.push(path);
      }
      if (!isDirectory || !looksInto(path)) continue;
      // Argo CD checks submodules out, and we cannot see into them.
      const below = node.type === 'commit' ? { digest: node.sha, links: [] } : await visit(node.sha, path);
      if (below.digest) parts.push(`${name}//${below.digest}`);
      for (const link of below.links) links.push(link);
    }
    const selection = parts.length > 0 ? { digest: digest(parts.sort()), links } : NOTHING;
    selections.set(`${key} ${sha} ${dir}`, selection);
    return selection;
  }

  const selection = await visit(commit, '');
  if (selection.links.length === 0) return selection.digest ?? '';
  const files = new CommitFiles(
    await trees.open(commit, '', true),
    (sha, path) => trees.open(sha, path, false),
    (path, node, parser) => blobs({ repo, path, node }, parser),
  );
  const targets: (string | null)[] = [];
  for (const link of selection.links.toSorted()) {
    const { path } = await new FileTree(files, 'advice').resolve(link);
    targets.push((await files.nodeAt(path))?.sha ?? null);
  }
  return digest([selection.digest, targets]);
}
