import { LimitError } from '../../core/errors.js';
import { LIMITS } from '../../core/limits.js';
import {
  coversDirectory,
  digestOfWatched,
  type Fingerprint,
  namesToVisit,
  type Watch,
  type Watched,
} from '../../core/watch/fingerprint.js';
import { ignoreMatcher } from '../../core/watch/ignore.js';
import { mayMatchBelow, pathMatches } from '../../core/watch/paths.js';
import type { Watchers } from '../../core/watch/watchers.js';
import type { Directory, Node, Trees } from './trees.js';

// Walks over Git trees that open only the directories which matter.

const WHOLE_REPOSITORY = [''];
const MOST_FILES_LISTED = 1000;

/** Counts a walk's work. A few small trees can name each other so often that a walk would never end. */
export function budget(): (entries: number, prefix: string) => void {
  let spent = 0;
  return (entries, prefix) => {
    spent += entries;
    if (spent > LIMITS.treeEntries) throw new LimitError(`the watched paths hold over ${LIMITS.treeEntries} entries`);
    if (prefix.split('/').length > LIMITS.treeDepth + 1) {
      throw new LimitError(`directories are nested over ${LIMITS.treeDepth} deep under /${prefix.slice(0, 80)}`);
    }
  };
}

/** A submodule counts for all who watch something inside it. */
function isWatched(items: string[], path: string, node: Node): boolean {
  return items.some((item) => pathMatches(item, path) || (node.type === 'commit' && mayMatchBelow(item, path)));
}

/** `ahead` suits a commit that many Applications will be read at. */
export async function fingerprintAt(trees: Trees, commit: string, watch: Watch, ahead: boolean): Promise<Fingerprint> {
  const root = await trees.open(commit, '', ahead);
  const ignored = ignoreMatcher(watch.ignore);
  const spend = budget();
  const watched: Watched[] = [];
  let matched = false;

  async function visit(directory: Directory, prefix: string, items: string[]): Promise<void> {
    const names = namesToVisit(items, prefix) ?? [...directory.keys()];
    spend(names.length, prefix);
    for (const name of names) {
      const node = directory.get(name);
      if (!node) continue;
      const path = prefix + name;
      const covered = node.type === 'tree' && items.some((item) => coversDirectory(item, path));
      if (node.type === 'tree' && !(covered && watch.ignore.length === 0)) {
        const below = items.filter((item) => mayMatchBelow(item, path));
        if (below.length > 0) await visit(await trees.open(node.sha, path, ahead || covered), `${path}/`, below);
      } else if (covered || isWatched(items, path, node)) {
        matched = true;
        if (covered || !ignored(path)) watched.push([path, node.type === 'tree' ? 'tree' : node.mode, node.sha]);
      }
    }
  }

  await visit(root, '', watch.paths);
  if (matched) return { digest: digestOfWatched(watched), ungated: false };
  await visit(root, '', WHOLE_REPOSITORY);
  return { digest: `all:${digestOfWatched(watched)}`, ungated: true };
}

interface Guide {
  names?(prefix: string): string[] | undefined;
  /** Whether to go into a directory that differs. */
  enters(path: string): boolean;
  /** A file that differs, or a directory that was not entered. */
  differs(path: string, node: Node): void;
}

async function compare(trees: Trees, from: string, to: string, ahead: boolean, guide: Guide): Promise<void> {
  const spend = budget();

  async function visit(before: Directory | undefined, after: Directory | undefined, prefix: string): Promise<void> {
    const names = guide.names?.(prefix) ?? differingNames(before, after);
    spend(names.length, prefix);
    for (const name of names) {
      const sides = [before?.get(name), after?.get(name)];
      if (isSame(sides[0], sides[1])) continue;
      const path = prefix + name;
      const directories = sides.map((side) => (side?.type === 'tree' ? side : undefined));
      const entered = directories.some(Boolean) && guide.enters(path);
      const reported = sides.filter((side) => side && !(entered && side.type === 'tree'));
      // A file that became a directory, or the other way round, is reported as the file.
      const node = reported.find((side) => side?.type !== 'tree') ?? reported[0];
      if (node) guide.differs(path, node);
      if (!entered) continue;
      const [old] = directories;
      const whole = !old || !directories[1] || trees.sizeOf(old.sha) === 'small';
      const [left, right] = await Promise.all(directories.map((side) => side && trees.open(side.sha, path, whole)));
      await visit(left, right, `${path}/`);
    }
  }

  const [before, after] = await Promise.all([trees.open(from, '', ahead), trees.open(to, '', ahead)]);
  await visit(before, after, '');
}

function isSame(a: Node | undefined, b: Node | undefined): boolean {
  return a?.sha === b?.sha && (a?.type === 'tree' || a?.mode === b?.mode);
}

function differingNames(before: Directory | undefined, after: Directory | undefined): string[] {
  const names: string[] = [];
  let shared = 0;
  for (const [name, node] of after ?? []) {
    const old = before?.get(name);
    if (old) shared++;
    if (!isSame(old, node)) names.push(name);
  }
  if (!before || shared === before.size) return names;
  return [...names, ...[...before.keys()].filter((name) => !after?.has(name))];
}

/** The watched files that differ between two commits, up to a thousand. */
export async function changedFiles(
  trees: Trees,
  from: string,
  to: string,
  watch: Watch,
  ungated: boolean,
): Promise<string[]> {
  const items = ungated ? WHOLE_REPOSITORY : watch.paths;
  const ignored = ignoreMatcher(watch.ignore);
  const files: string[] = [];
  await compare(trees, from, to, false, {
    names: (prefix) =>
      namesToVisit(
        items.filter((item) => mayMatchBelow(item, prefix.slice(0, -1))),
        prefix,
      ),
    enters: (path) => files.length < MOST_FILES_LISTED && items.some((item) => mayMatchBelow(item, path)),
    differs(path, node) {
      if (node.type !== 'tree' && isWatched(items, path, node) && !ignored(path)) files.push(path);
    },
  });
  return files.sort().slice(0, MOST_FILES_LISTED);
}

/**
 * Everyone whose watched files may differ between two commits. One listing of the whole tree takes the fewest calls;
 * `stepwise`, a large tree that was read before is followed down its changes instead, which takes the least time.
 */
export async function touchedWatchers(
  trees: Trees,
  from: string,
  to: string,
  watchers: Watchers,
  stepwise = false,
): Promise<Set<string>> {
  const ahead = !stepwise || trees.sizeOf(from) !== 'large';
  const touched = new Set<string>();
  await compare(trees, from, to, ahead, {
    enters: (path) => watchers.looksInto(path),
    differs(path) {
      for (const uid of watchers.of(path)) touched.add(uid);
    },
  });
  return touched;
}
