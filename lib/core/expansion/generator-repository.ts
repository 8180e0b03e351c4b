import { posix } from 'node:path';
import { directorySelector, fileSelector, type PathItem } from '../application-set/git-generator.js';
import { FileTree } from '../inputs/file-tree.js';
import { leavesRepository } from '../inputs/repo-path.js';
import { directoriesOf, type Snapshot } from '../inputs/snapshot.js';
import { SnapshotFiles } from '../inputs/snapshot-files.js';
import { memoize } from '../util/memoize.js';
import { startingWith } from '../util/sorted.js';
import { globMayContinue, parseGlob } from '../watch/glob.js';
import { type Budget, checkLimit } from './budget.js';
import { dictOf } from './decode.js';
import { parseGoYaml } from './go-yaml.js';
import { invalid, NotExpandable, quoted, unsupported, within } from './not-expandable.js';
import type { Dict } from './value.js';

/** What the repo-server would tell a Git generator. A matrix asks many times, so no question visits every file. */
export class GeneratorRepository {
  readonly #snapshot: Snapshot;
  readonly #budget: Budget;
  readonly #files: string[];
  readonly #submodules: string[];
  readonly #objects = new Map<string, Promise<Dict[]>>();
  #directories: string[] | undefined;
  #tree: FileTree | undefined;

  constructor(snapshot: Snapshot, budget: Budget) {
    budget.spend(snapshot.files.size);
    this.#snapshot = snapshot;
    this.#budget = budget;
    this.#files = [...snapshot.files.keys()].sort();
    this.#submodules = this.#files.filter((path) => snapshot.files.get(path) === 'submodule');
  }

  directories(items: PathItem[]): string[] {
    this.#directories ??= [...directoriesOf(this.#snapshot)].sort();
    const selected = this.#candidates(this.#directories, items).filter(directorySelector(items));
    for (const item of this.#submodules.length > 0 ? items : []) {
      const glob = item.exclude ? undefined : parseGlob(item.path);
      this.#budget.spend(this.#submodules.length * item.path.length);
      const entered = glob && this.#submodules.find((path) => globMayContinue(glob, `${path}/`));
      if (entered)
        throw new NotExpandable('no files', `${quoted(item.path)} reaches into the submodule ${quoted(entered)}`);
    }
    return selected;
  }

  files(items: PathItem[]): string[] {
    const cleaned = items.map((item) => ({ ...item, path: posix.normalize(item.path) }));
    for (const { path } of cleaned) {
      if (path.startsWith(':')) unsupported(`Git's pathspec magic in ${quoted(path)}`);
      if (path.startsWith('/') || leavesRepository(path)) invalid(`the path ${quoted(path)} is outside the repository`);
    }
    const fromRoot = cleaned.map((item) => ({ ...item, path: item.path.replace(/^\.\/?$/, '') }));
    return this.#candidates(this.#files, fromRoot).filter(fileSelector(items, 'legacy'));
  }

  /** The one object of a parameter file, or the objects of its list. Callers must not change them. */
  objectsIn(path: string): Promise<Dict[]> {
    return memoize(this.#objects, path, async () => {
      const text = await this.#snapshot.read(await this.#target(path));
      return within(
        () => `the file ${quoted(path)}`,
        () => [parseGoYaml(text, this.#budget)].flat().map((item) => dictOf(item, 'a set of parameters')),
      );
    });
  }

  async #target(path: string): Promise<string> {
    if (this.#snapshot.files.get(path) === 'file') return path;
    this.#tree ??= new FileTree(new SnapshotFiles(this.#snapshot), 'advice');
    const target = await this.#tree.resolve(path);
    if (target.kind === 'file') return target.path;
    if (target.kind === 'outside' || (target.kind === 'submodule' && target.links.length > 0)) {
      unsupported(`the symlink ${quoted(path)}, which leaves the repository`);
    }
    return invalid(`${quoted(path)} is selected as a parameter file, but cannot be read as a file`);
  }

  /** The paths that start as some pattern does. Matching them is paid for here. */
  #candidates(sorted: string[], items: PathItem[]): string[] {
    const found = new Set<string>();
    let costPerCharacter = 0;
    for (const { path, exclude } of items) {
      checkLimit('patternLength', path.length);
      costPerCharacter += (16 + path.length) / 64;
      const matching = exclude ? [] : startingWith(sorted, path.replace(/[*?[\\].*/s, ''));
      this.#budget.spend(path.length + matching.length);
      for (const candidate of matching) found.add(candidate);
    }
    for (const path of found) this.#budget.spend(path.length * costPerCharacter);
    return [...found].sort();
  }
}
