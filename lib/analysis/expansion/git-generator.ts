import { posix } from 'node:path';
import { memoize, startingWith } from '../../common/collections.js';
import { leavesRepository } from '../../git/objects.js';
import { directorySelector, fileSelector, type PathItem } from '../../watch/generators/match.js';
import { globMayContinue, parseGlob } from '../../watch/glob.js';
import { FileTree } from '../../watch/inputs/file-tree.js';
import { nameOf, parentOf } from '../../watch/inputs/repo-path.js';
import { directoriesOf, type Snapshot, SnapshotFiles } from '../../watch/inputs/snapshot.js';
import { type Budget, checkLimit } from './budget.js';
import { invalid, NotExpandable, unsupported, within } from './errors.js';
import { normalizedName } from './go-template/strings.js';
import { parseGoYaml } from './go-yaml.js';
import type { MapEdits } from './map-edits.js';
import { flattened } from './parameters.js';
import { keyPlace } from './places.js';
import type { Renderer } from './renderer.js';
import { dictOf } from './shapes.js';
import { copyOf, type Dict, dictAt, dictsAt, Segments, TextDict, textAt, type Value } from './value.js';

const STEPS_PER_FILE = 400;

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
      if (entered) throw new NotExpandable('no files', `a path reaches into the submodule "${entered}"`);
    }
    return selected;
  }

  files(items: PathItem[]): string[] {
    for (const { path } of items) checkLimit('patternLength', path.length);
    const cleaned = items.map((item) => ({ ...item, path: posix.normalize(item.path) }));
    for (const { path } of cleaned) {
      if (path.startsWith(':')) unsupported("a path with Git's pathspec magic");
      if (path.startsWith('/') || leavesRepository(path)) invalid('a path is outside the repository');
    }
    const fromRoot = cleaned.map((item) => ({ ...item, path: item.path.replace(/^\.\/?$/, '') }));
    return this.#candidates(this.#files, fromRoot).filter(fileSelector(items, 'legacy'));
  }

  /** The one object of a parameter file, or the objects of its list. Callers must not change them. */
  objectsIn(path: string): Promise<Dict[]> {
    return memoize(this.#objects, path, async () => {
      this.#budget.spend(STEPS_PER_FILE);
      const text = await this.#snapshot.read(await this.#target(path));
      return within(
        () => `the file "${path}"`,
        () => [parseGoYaml(text, this.#budget)].flat().map((item) => dictOf(item, 'a set of parameters')),
      );
    });
  }

  async #target(path: string): Promise<string> {
    if (this.#snapshot.files.get(path) === 'file') return path;
    this.#tree ??= new FileTree(new SnapshotFiles(this.#snapshot), 'advice', this.#budget.reading);
    const target = await this.#tree.resolve(path);
    if (target.kind === 'file') return target.path;
    if (target.kind === 'outside' || (target.kind === 'submodule' && target.links.length > 0)) {
      unsupported(`the symlink "${path}", which leaves the repository`);
    }
    return invalid(`"${path}" is selected as a parameter file, but cannot be read as a file`);
  }

  /** The paths that share a prefix with some pattern. The budget is charged here for matching them. */
  #candidates(sorted: string[], items: PathItem[]): string[] {
    const found = new Set<string>();
    let costPerCharacter = 0;
    for (const { path, exclude } of items) {
      checkLimit('patternLength', path.length);
      // What follows a star is tried again at each character, and classes are slow.
      const retried = path.replace(/^[^*]*/, '');
      costPerCharacter += (16 + retried.length * (retried.includes('[') ? 64 : 2)) / 64;
      const matching = exclude ? [] : startingWith(sorted, path.replace(/[*?[\\].*/s, ''));
      this.#budget.spend(path.length + matching.length);
      for (const candidate of matching) found.add(candidate);
    }
    for (const path of found) this.#budget.spend(path.length * costPerCharacter);
    return [...found].sort();
  }
}

export interface Generating {
  renderer: Renderer;
  budget: Budget;
  edits: MapEdits;
  repository(repoURL: string, revision: string): Promise<GeneratorRepository>;
  /** Whether the set's own template names a project. */
  hasProject: boolean;
}

const READS_AT_ONCE = 16;

export async function gitParameters(git: Dict, generating: Generating): Promise<Dict[]> {
  const { renderer, budget } = generating;
  const [directories, files] = [pathItems(git, 'directories'), pathItems(git, 'files')];
  if (directories.length + files.length === 0) invalid('a Git generator has neither directories nor files');
  if (!generating.hasProject) invalid("a Git generator needs a project in the set's own template");
  const repository = await generating.repository(textAt(git, 'repoURL'), textAt(git, 'revision'));
  const paths = directories.length > 0 ? repository.directories(directories) : repository.files(files);
  checkLimit('generatedApplications', paths.length);

  const results: Dict[] = [];
  const add = (parameters: Dict, dir: string, filename?: string): void => {
    addPath(parameters, textAt(git, 'pathParamPrefix'), renderer.isGoTemplate, dir, filename);
    addValues(parameters, dictAt(git, 'values'), renderer);
    budget.spendOn(parameters);
    checkLimit('generatedApplications', results.push(parameters));
  };
  if (directories.length > 0) {
    for (const dir of paths) add(new Map(), dir);
    return results;
  }
  for (const [index, path] of paths.entries()) {
    // Reads ahead. A failed read is thrown later, when the loop reaches that file.
    if (index % READS_AT_ONCE === 0) {
      await Promise.allSettled(paths.slice(index, index + READS_AT_ONCE).map((next) => repository.objectsIn(next)));
    }
    for (const object of await repository.objectsIn(path)) {
      const parameters = renderer.isGoTemplate ? (copyOf(object) as Dict) : flattened(object, budget);
      add(parameters, parentOf(path) || '.', nameOf(path));
    }
  }
  return results;
}

function pathItems(git: Dict, key: string): PathItem[] {
  return dictsAt(git, key).map((item) => ({ path: textAt(item, 'path'), exclude: item.has('exclude') }));
}

function addPath(parameters: Dict, prefix: string, isGoTemplate: boolean, dir: string, filename?: string): void {
  const names: Dict = new Map();
  for (const [key, name] of Object.entries({ basename: nameOf(dir), filename })) {
    if (name !== undefined) names.set(key, name).set(`${key}Normalized`, normalizedName(name));
  }
  if (isGoTemplate) {
    names.set('path', dir).set('segments', Segments.from(dir.split('/')));
    parameters.set(prefix || 'path', prefix ? new Map<string, Value>([['path', names]]) : names);
    return;
  }
  const path = prefix ? `${prefix}.path` : 'path';
  parameters.set(path, dir);
  for (const [key, name] of names) parameters.set(`${path}.${key}`, name);
  for (const [index, segment] of dir.split('/').entries()) parameters.set(`${path}[${index}]`, segment);
}

/** No value sees another, nor the parameters of a matrix's other generator. */
function addValues(parameters: Dict, values: Dict, renderer: Renderer): void {
  const keys = [...values.keys()];
  const jobs = keys.map((key) => () => renderer.text(textAt(values, key), parameters, () => keyPlace('values', key)));
  const texts = renderer.inAnyOrder(jobs, () => 'values');
  const rendered = new TextDict(keys.map((key, at) => [key, texts[at]]));
  if (!renderer.isGoTemplate) for (const [key, value] of rendered) parameters.set(`values.${key}`, value);
  else if (rendered.size > 0) parameters.set('values', rendered);
}
