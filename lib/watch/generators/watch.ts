import { z } from 'zod';
import { memoize } from '../../common/collections.js';
import { clipped } from '../../common/text.js';
import { allTexts, digest, type Fields, fieldsOf, mapsOf, textOf } from '../../common/values.js';
import { looksLikeSha } from '../../git/objects.js';
import { repositoryOn } from '../../git/refs.js';

// Which parts of Git an ApplicationSet's generators read. Where that is not certain, this errs towards more.

export const watchedGeneratorShape = {
  ref: z.string(),
  /** `any directories`: a template may stand for several levels, so a star crosses slashes. */
  reads: z.enum(['directories', 'any directories', 'files']),
  items: z.array(z.object({ path: z.string(), exclude: z.boolean().optional() })),
};

export type WatchedGenerator = z.infer<z.ZodObject<typeof watchedGeneratorShape>>;

export type PathSelection = Omit<WatchedGenerator, 'ref'>;

/** A Git generator. Its `repo` or its `ref` is absent where only the controller can fill in `template`. */
export interface GitRead {
  repo?: string;
  ref?: string;
  template?: string;
  selection: PathSelection;
}

export interface SetWatch {
  byRepository: Map<string, WatchedGenerator[]>;
  /** Why a generator cannot be watched. */
  unwatched?: string;
}

/** What a matrix's first generator is known to give its second. A value may be a pattern. */
interface Known {
  values: Fields;
  /** Where values are patterns: the same for what the first generator excludes. */
  excluded?: Fields[];
}

/** All of a set's generators are one item in the table. */
const MOST_CHARACTERS = 200_000;
/** Argo CD allows a matrix or a merge inside another, and no more. */
const DEEPEST = 2;
const ACTION = /\{\{(?:(?!\{\{).)*?\}\}/gs;

export function generatorKey({ ref, reads, items }: WatchedGenerator): string {
  return digest([ref, reads, items.map(({ path, exclude }) => [path, exclude === true])]);
}

export function setWatchOf(set: unknown, serverUrl: string): SetWatch {
  const found = new Map<string, Map<string, WatchedGenerator>>();
  let unwatched: string | undefined;
  let characters = 0;
  for (const { repo, ref, template, selection } of gitReadsOf(set, serverUrl)) {
    if (repo === undefined || ref === undefined) {
      unwatched ??= clipped(`only the controller can fill in ${template} in a repoURL or revision`);
      continue;
    }
    const generator = { ref, ...selection };
    characters += JSON.stringify(generator).length;
    if (characters > MOST_CHARACTERS) {
      unwatched = `its Git generators name over ${MOST_CHARACTERS} characters of paths`;
      break;
    }
    memoize(found, repo, () => new Map()).set(generatorKey(generator), generator);
  }
  return { byRepository: new Map([...found].map(([repo, each]) => [repo, [...each.values()]])), unwatched };
}

/** Those that may follow a ref on this GitHub. */
export function* gitReadsOf(set: unknown, serverUrl: string): Generator<GitRead> {
  for (const [git, known] of gitGeneratorsIn(fieldsOf(fieldsOf(set).spec).generators, [{ values: {} }], 0)) {
    const [repoURL, ref] = [filled(git.repoURL, known.values), filled(git.revision, known.values) || 'HEAD'];
    const repo = repositoryOn(serverUrl, repoURL);
    if (looksLikeSha(ref) || (repo === undefined && !isTemplate(repoURL))) continue;
    const template = `${repoURL} ${ref}`.match(ACTION)?.[0];
    yield { repo, ref: isTemplate(ref) ? undefined : ref, template, selection: selectionOf(git, known) };
  }
}

function* gitGeneratorsIn(generators: unknown, around: Known[], depth: number): Generator<[Fields, Known]> {
  for (const { git, matrix, merge } of depth > DEEPEST ? [] : mapsOf(generators)) {
    if (git) for (const known of around) yield [fieldsOf(git), known];
    if (merge) yield* gitGeneratorsIn(fieldsOf(merge).generators, around, depth + 1);
    if (!matrix) continue;
    const [first = {}, ...rest] = mapsOf(fieldsOf(matrix).generators);
    yield* gitGeneratorsIn(first, around, depth + 1);
    yield* gitGeneratorsIn(rest, (allTexts(rest).some(isTemplate) && knownFrom(first)) || around, depth + 1);
  }
}

function knownFrom({ list, git }: Fields): Known[] | undefined {
  const { elements, elementsYaml } = fieldsOf(list);
  if (elements && !elementsYaml) return mapsOf(elements).map((values) => ({ values }));
  const { directories, pathParamPrefix } = fieldsOf(git);
  const paths = (exclude: boolean): string[] =>
    mapsOf(directories).flatMap((item) => ((item.exclude === true) === exclude && textOf(item.path)) || []);
  if (paths(false).length === 0) return undefined;
  const name = textOf(pathParamPrefix) ? `${pathParamPrefix}.path` : 'path';
  const valuesFor = (path: string): Fields => ({ [name]: path, [`${name}.path`]: path });
  // Any other exclusion might hide a directory that the first generator still gives.
  const isSibling = (path: string, other: string): boolean =>
    !/[*?[\\{]/.test(other) && other.split('/').length === path.split('/').length;
  return paths(false).map((path) => ({
    values: valuesFor(path),
    excluded: paths(true)
      .filter((other) => isSibling(path, other))
      .map(valuesFor),
  }));
}

function selectionOf(git: Fields, { values, excluded }: Known): PathSelection {
  const isFiles = mapsOf(git.directories).length === 0;
  const written = mapsOf(isFiles ? git.files : git.directories);
  const included = written.filter(({ exclude }) => exclude !== true).map(({ path }) => textOf(path) ?? '');
  const isVague = included.some((path) => isTemplate(filled(path, values)));
  const paths = included.flatMap((path) => {
    const pattern = widened(filled(path, values));
    // Filled in by the controller it may name a directory, and so all in it, which a pattern with stars does not.
    return isFiles && isTemplate(path) && pattern.includes('*') ? [pattern, `${pattern}/*`] : pattern;
  });
  const exclusions = [
    ...written.flatMap(({ path, exclude }) => (exclude === true ? filled(path, excluded ? {} : values) : [])),
    ...(excluded ?? []).flatMap((other) => included.flatMap((path) => (isBelowFirst(path) ? filled(path, other) : []))),
  ];
  // With stars that cross slashes, an exclusion of directories would take away too much.
  const sure = exclusions.filter((path) => !isTemplate(path) && (isFiles || !isVague || !path.includes('*')));
  return {
    reads: isFiles ? 'files' : isVague ? 'any directories' : 'directories',
    items: [...paths.map((path) => ({ path })), ...sure.map((path) => ({ path, exclude: true }))],
  };
}

function isBelowFirst(path: string): boolean {
  return /^\{\{[^{}]*\}\}\//.test(path);
}

/** A pattern for all that the templates in a path can give. With a condition, a loop or `..`, that is anything. */
function widened(path: string): string {
  if (!isTemplate(path)) return path;
  const isPlain = !/\{\{-|-\}\}|\{\{\s*(?:if|with|range)\b|\.\./.test(path);
  if (!isPlain) return path.includes('..') ? '*' : `${path.slice(0, path.indexOf('{{')).trimEnd()}*`;
  // One at the start may be the root.
  return path.replace(ACTION, '*').replace(/^\*\//, '*');
}

/** Fills in plain fields, in either style, and leaves any other template. */
function filled(text: unknown, values: Fields): string {
  return (textOf(text) ?? '').replace(/\{\{\s*\.?([\w.-]+)\s*\}\}/g, (action, name: string) => {
    const nested = name.split('.').reduce<unknown>((at, key) => fieldsOf(at)[key], values);
    return textOf(values[name]) ?? textOf(nested) ?? action;
  });
}

function isTemplate(text: string): boolean {
  return text.includes('{{');
}
