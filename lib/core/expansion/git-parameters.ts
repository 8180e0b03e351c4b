import type { PathItem } from '../application-set/git-generator.js';
import { nameOf, parentOf } from '../inputs/repo-path.js';
import { type Budget, checkLimit } from './budget.js';
import type { GeneratorRepository } from './generator-repository.js';
import { normalizedName } from './go-template/strings.js';
import { invalid } from './not-expandable.js';
import { flattened } from './parameters.js';
import type { Renderer } from './renderer.js';
import { copyOf, type Dict, dictAt, dictsAt, Segments, TextDict, textAt, type Value } from './value.js';

export interface Generating {
  renderer: Renderer;
  budget: Budget;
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
    // A failure is met again, in order, when its file's turn comes.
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
  const rendered = new TextDict([...values.keys()].map((key) => [key, renderer.text(textAt(values, key), parameters)]));
  if (!renderer.isGoTemplate) for (const [key, value] of rendered) parameters.set(`values.${key}`, value);
  else if (rendered.size > 0) parameters.set('values', rendered);
}
