import { isPattern } from '../watch/paths.js';
import { type Fields, fieldsOf, mapsOf, textOf, textsOf } from './fields.js';
import { alternatives, exampleOf, globMatcher, hasWildcard } from './glob.js';
import { followImports, jsonnetStep } from './jsonnet.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath, parentOf } from './repo-path.js';

const MANIFEST = /\.(yaml|yml|json|jsonnet)$/;

/** Plain manifests and Jsonnet. `options` is the source's `directory`. */
export function directoryStep(dir: string, options: Fields): Step {
  return {
    key: JSON.stringify(['directory', dir, options]),
    subject: dir,
    read: (reader) => readDirectory(reader, dir, options),
  };
}

async function readDirectory(reader: Reader, dir: string, options: Fields): Promise<void> {
  const recurse = options.recurse === true;
  const include = textOf(options.include);
  const included = globMatcher(include ?? '*', 'flat');
  const excluded = globMatcher(textOf(options.exclude) ?? '', 'flat');
  const isWanted = (name: string): boolean =>
    MANIFEST.test(name) && (recurse || !name.includes('/')) && (!include || included(name)) && !excluded(name);

  const jsonnet = fieldsOf(options.jsonnet);
  const libs = textsOf(jsonnet.libs).map((lib) => joinPath('', `./${lib}`));
  for (const { code, value } of [...mapsOf(jsonnet.tlas), ...mapsOf(jsonnet.extVars)]) {
    if (code === true) await followImports(reader, textOf(value) ?? '', childOf(dir, '(variable)'), libs);
  }

  const isFixedList = include !== undefined && !hasWildcard(include);
  const prefix = include?.replace(/[*?[{\\].*/s, '') ?? '';
  const names = isFixedList ? alternatives(include) : namesBelow(reader, dir, '', prefix, recurse);
  for (const name of names.filter(isWanted)) {
    const found = await reader.locate({ dir, name, by: { kind: 'directory', path: dir }, optional: true });
    if (found?.kind !== 'file') continue;
    if (isFixedList || found.links.length > 0) reader.input(found.path);
    else reader.example(found.path, 'read');
    if (name.endsWith('.jsonnet')) reader.follow(jsonnetStep(childOf(dir, name), libs));
  }
  if (isFixedList) return;

  const extension = names.find(isWanted)?.match(MANIFEST)?.[0] ?? '.yaml';
  const example = include ? exampleOf(include) : `new${extension}`;
  for (const name of [example, `new/${example}`].filter(isWanted)) reader.example(childOf(dir, name), 'future');
  if (recurse) reader.watch(joinPath(dir, parentOf(prefix)));
  else if (isPattern(dir)) reader.watch(dir);
  // Applications that share a directory tell their files apart by the start of the name.
  else if (prefix !== '' || holdsMuchElse(reader, dir)) reader.watch(childOf(dir, `${prefix}*`));
  else reader.watch(dir);
}

/** The files that start with `prefix`, named from `dir`. */
function namesBelow(reader: Reader, dir: string, below: string, prefix: string, recurse: boolean): string[] {
  const [first, ...rest] = prefix.split('/');
  return reader.tree.namesIn(joinPath(dir, below), first).flatMap((name) => {
    const relative = childOf(below, name);
    const kind = reader.tree.kindOf(childOf(dir, relative));
    if (kind === 'submodule' && recurse) reader.input(childOf(dir, relative));
    if (kind !== 'directory') return [relative];
    return recurse ? namesBelow(reader, dir, relative, rest.join('/'), recurse) : [];
  });
}

/** Whether the subdirectories, which are not read, outweigh the files that are. */
function holdsMuchElse({ tree }: Reader, dir: string): boolean {
  return dir === '' || tree.matches(dir).files > 2 * tree.namesIn(dir).length;
}
