import { isPattern } from '../paths.js';
import { alternatives, exampleOf, hasWildcard } from './globs.js';
import { mayMatch, surelyMatches } from './gobwas.js';
import { followImports, importsOf, jsonnetStep } from './jsonnet.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath, parentOf, type SourceDir } from './repo-path.js';
import type { OptionsOf } from './source-options.js';
import { expand, type Variables } from './variables.js';

type Options = OptionsOf<'directory'>;

const MANIFEST = /\.(yaml|yml|json|jsonnet)$/;

/** Plain manifests and Jsonnet. */
export function directoryStep(dir: SourceDir, options: Options, variables: Variables): Step {
  const { libs = [], tlas = [], extVars = [] } = options.jsonnet ?? {};
  const snippets = [...tlas, ...extVars].flatMap(({ code, value }) => (code && value ? expand(value, variables) : []));
  return {
    key: JSON.stringify(['directory', dir, options, snippets]),
    subject: dir.real,
    async read(reader) {
      const libraries: string[] = [];
      for (const lib of libs) libraries.push(await reader.delinked(joinPath('', `./${lib}`)));
      reader.tree.budget.spend(snippets.reduce((sum, { text }) => sum + text.length, 0));
      for (const { text } of snippets) await followImports(reader, importsOf(text), undefined, libraries);
      await readDirectory(reader, dir, options, libraries);
    },
  };
}

async function readDirectory(reader: Reader, sourceDir: SourceDir, options: Options, libs: string[]): Promise<void> {
  const { real: dir, written } = sourceDir;
  const { recurse = false, include } = options;
  const { spend } = reader.tree.budget;
  const selects = selectorOf(reader, options);
  const isWanted = (name: string): boolean => MANIFEST.test(name) && (recurse || !name.includes('/')) && selects(name);

  const isFixedList = include !== undefined && !hasWildcard(include) && !include.includes('\\');
  const prefix = include?.replace(/[*?[{\\].*/s, '') ?? '';
  const names = isFixedList ? alternatives(include, spend) : await namesBelow(reader, dir, '', prefix, recurse);
  for (const name of names.filter(isWanted)) {
    const found = await reader.locate({ dir, name, by: { kind: 'directory', path: dir }, optional: true });
    if (found?.kind !== 'file') continue;
    const use = /\.ya?ml$/.test(name) ? 'yaml' : 'text';
    if (isFixedList || found.links.length > 0) reader.input(found.path, 'read', use);
    else reader.example(found.path, 'read', use);
    if (name.endsWith('.jsonnet')) reader.follow(jsonnetStep(childOf(written, name), libs));
  }
  if (isFixedList) return;

  const extension = names.find(isWanted)?.match(MANIFEST)?.[0] ?? '.yaml';
  const isAdvice = reader.tree.purpose === 'advice';
  for (const example of include && isAdvice ? alternatives(include, spend).map(exampleOf) : [`new${extension}`]) {
    // A pattern such as `prod/*` leaves the extension open.
    const name = MANIFEST.test(example) ? example : `${example}${extension}`;
    for (const one of [name, `new/${name}`].filter(isWanted)) await reader.anyNewFile(childOf(dir, one));
  }
  if (recurse) reader.watch(joinPath(dir, parentOf(prefix)));
  else if (isPattern(dir)) reader.watch(dir);
  // Applications that share a directory tell their files apart by the start of the name.
  else if (prefix !== '' || (await holdsMuchElse(reader, dir))) reader.watch(childOf(dir, `${prefix}*`));
  else reader.watch(dir);
}

function selectorOf(reader: Reader, { include, exclude }: Options): (name: string) => boolean {
  const { spend } = reader.tree.budget;
  const included = include === undefined ? () => true : mayMatch(include, false, spend);
  if (!included) reader.gap({ kind: 'bad-pattern', field: 'include' });
  const excluded = exclude === undefined ? () => false : surelyMatches(exclude, spend);
  if (!excluded) {
    reader.gap(
      mayMatch(exclude ?? '', false, spend) ? { kind: 'unsure-pattern' } : { kind: 'bad-pattern', field: 'exclude' },
    );
  }
  return (name) => included?.(name) === true && !excluded?.(name);
}

/** The files that start with `prefix`, named from `dir`. */
async function namesBelow(
  reader: Reader,
  dir: string,
  below: string,
  prefix: string,
  recurse: boolean,
): Promise<string[]> {
  const [first, ...rest] = prefix.split('/');
  const found: string[][] = [];
  for (const name of await reader.tree.namesIn(joinPath(dir, below), first, !recurse)) {
    const relative = childOf(below, name);
    const kind = await reader.tree.kindOf(childOf(dir, relative));
    if (kind === 'submodule' && recurse) reader.input(childOf(dir, relative));
    if (kind !== 'directory') found.push([relative]);
    else if (recurse) found.push(await namesBelow(reader, dir, relative, rest.join('/'), recurse));
  }
  return found.flat();
}

/** Whether the subdirectories, which are not read, outweigh the files that are. */
async function holdsMuchElse({ tree: { files } }: Reader, dir: string): Promise<boolean> {
  return dir === '' || !files.countIn || files.countIn(dir) > 2 * (await files.namesIn(dir)).length;
}
