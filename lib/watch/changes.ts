import type { Watch } from './fingerprint.js';
import { ignoreMatcher } from './ignore.js';
import { childOf, parentOf } from './inputs/repo-path.js';
import { matchesAt } from './trees/matches.js';
import { OPENED_AT_ONCE, type Trees } from './trees/trees.js';
import { budget, type Directory, type Node, rootOf } from './trees/walk.js';
import type { Watchers } from './watchers.js';

// Comparisons of two commits that open only the directories which matter.

const WHOLE_REPOSITORY = [''];
const MOST_FILES_LISTED = 1000;
const FILES_KEPT = 20;
const PATH_LENGTH_KEPT = 500;
const CHAIN_KEPT = 6;

/** What is at one path, before and after. */
interface Pair {
  path: string;
  sides: (Node | undefined)[];
}

interface Guide {
  /** Whether to go into a directory that differs. */
  enters(path: string): boolean;
  /** A file that differs, or a directory that was not entered. True if that will be opened later. */
  differs(path: string, node: Node): boolean;
  isDone?(): boolean;
}

/** Directories are opened side by side, so that a level costs one round trip. */
async function compare(trees: Trees, starts: Pair[], guide: Guide): Promise<void> {
  const spend = budget();
  const met: Pair[] = [];
  /** Directories that were just met, and will be opened now or later. */
  const wanted: Pair[] = [];
  /** A stack. */
  const pending: Pair[] = [];

  function visit({ path, sides }: Pair): void {
    if (isSame(sides[0], sides[1])) return;
    const directories = sides.map((side) => (side?.type === 'tree' ? side : undefined));
    const entered = directories.some(Boolean) && (path === '' || guide.enters(path));
    const reported = sides.filter((side) => side && !(entered && side.type === 'tree'));
    // A file that became a directory, or the other way round, is reported as the file.
    const node = reported.find((side) => side?.type !== 'tree') ?? reported[0];
    const isWatched = node !== undefined && guide.differs(path, node);
    if (entered || isWatched) wanted.push({ path, sides: directories });
    if (entered) met.push({ path, sides: directories });
  }

  const isMissing = (side: Node | undefined): boolean => side !== undefined && !trees.peek(side.sha);

  function open({ path, sides }: Pair): Promise<(Directory | undefined)[]> {
    const [old, present] = sides;
    // With more waiting, these are many, and their parent was too large to list whole.
    const whole =
      sides.some(isMissing) && (!old || !present || pending.length > 0 || trees.sizeOf(old.sha) === 'small');
    return Promise.all(sides.map((side) => side && trees.open(side.sha, path, whole)));
  }

  /** Where many directories differ, one listing of their parent takes the place of a call for each. */
  async function openBelow(parents: Pair[]): Promise<void> {
    const missing = wanted.splice(0).filter(({ sides }) => sides.some(isMissing));
    if (missing.length <= OPENED_AT_ONCE) return;
    const listings = parents.flatMap(({ path, sides }) =>
      sides.map((side, at) => {
        const isNeeded = missing.some((child) => parentOf(child.path) === path && isMissing(child.sides[at]));
        return side && isNeeded && trees.openBelow(side.sha, path);
      }),
    );
    await Promise.all(listings);
  }

  for (const pair of starts) visit(pair);
  while (met.length + pending.length > 0 && !guide.isDone?.()) {
    for (const pair of met.splice(0).reverse()) pending.push(pair);
    const some = pending.splice(-OPENED_AT_ONCE).reverse();
    const opened = await Promise.all(some.map(open));
    for (const [index, { path }] of some.entries()) {
      const [before, after] = opened[index] ?? [];
      const names = differingNames(before, after);
      await spend(names.length, path);
      for (const name of names) visit({ path: childOf(path, name), sides: [before?.get(name), after?.get(name)] });
    }
    await openBelow(some);
  }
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
  const [before, after] = await Promise.all(
    [from, to].map(async (commit) => {
      const matches = await matchesAt(trees, commit, items, false);
      return new Map(matches.map(({ path, node }) => [path, node]));
    }),
  );
  const ignored = ignoreMatcher(watch.ignore);
  const files: string[] = [];
  const starts = differingNames(before, after).map((path) => ({ path, sides: [before?.get(path), after?.get(path)] }));
  await compare(trees, starts, {
    enters: () => true,
    differs(path) {
      if (!ignored(path)) files.push(path);
      return false;
    },
    isDone: () => files.length >= MOST_FILES_LISTED,
  });
  return files.sort().slice(0, MOST_FILES_LISTED);
}

/**
 * One listing of the whole tree takes the fewest calls. `stepwise`, a large tree that was read before is followed down
 * its changes instead, which is quickest.
 */
export function listsWhole(trees: Trees, from: string, stepwise: boolean): boolean {
  return !stepwise || trees.sizeOf(from) !== 'large';
}

/** Everyone whose watched files may differ between two commits. */
export async function touchedWatchers(
  trees: Trees,
  from: string,
  to: string,
  watchers: Watchers,
  stepwise = false,
): Promise<Set<string>> {
  const ahead = listsWhole(trees, from, stepwise);
  await Promise.all([from, to].map((commit) => trees.open(commit, '', ahead)));
  const touched = new Set<string>();
  await compare(trees, [{ path: '', sides: [rootOf(from).node, rootOf(to).node] }], {
    enters: (path) => watchers.looksInto(path),
    differs(path) {
      const uids = watchers.of(path);
      for (const uid of uids) touched.add(uid);
      return uids.length > 0;
    },
  });
  return touched;
}

/** Whether the paths matched no file before, either. If they did, the files that they lost say more than all others. */
export function staysUngated(ungated: boolean, earlierDigest: string | undefined): boolean {
  return ungated && earlierDigest?.startsWith('all:') !== false;
}

/** The sources that move, and with a tied one all that are tied. */
export function movingSources<T>(sources: T[], moves: (source: T) => boolean, isTied: (source: T) => boolean): T[] {
  const tiedMove = sources.some((source) => isTied(source) && moves(source));
  return sources.filter((source) => moves(source) || (tiedMove && isTied(source)));
}

/** The first few changed files of all sources, and how many there are. */
export function fileSummary(changed: string[]): { files: string[]; fileCount: number } {
  const files = [...new Set(changed)].sort();
  return { files: files.slice(0, FILES_KEPT).map((file) => file.slice(0, PATH_LENGTH_KEPT)), fileCount: files.length };
}

/** For those of `files` that another file leads to. `chains` has a map for each source with `auto`. */
export function chainsOf(
  files: string[],
  chains: (ReadonlyMap<string, string[]> | undefined)[],
): { file: string; chain: string[] }[] | undefined {
  const found = files.flatMap((file) => {
    const chain = chains.map((one) => one?.get(file)).find((one) => one?.length);
    // The ends say most: where it starts, and who names the file.
    const kept = chain?.toSpliced(CHAIN_KEPT / 2, Math.max(0, chain.length - CHAIN_KEPT));
    return kept ? { file, chain: kept.map((link) => link.slice(0, PATH_LENGTH_KEPT)) } : [];
  });
  return found.length > 0 ? found : undefined;
}
