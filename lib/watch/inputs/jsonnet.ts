import type { Parser } from './file-tree.js';
import type { Reader, Step } from './reading.js';
import { isWithin, joinPath, parentOf } from './repo-path.js';

interface Import {
  name: string;
  /** `importstr` and `importbin` take a file as data. */
  isCode: boolean;
}

const COMMENT = String.raw`//[^\n]*|#[^\n]*|/\*[^]*?\*/`;
const TEXT_BLOCK = String.raw`\|\|\|-?[ \t\r]*\n+([ \t]+)[^\n]*\n(?:\1[^\n]*\n|\r?\n)*[ \t]*\|\|\|`;
const STRING = String.raw`@"(?:[^"]|"")*"|@'(?:[^']|'')*'|"(?:[^"\\]|\\[^])*"|'(?:[^'\\]|\\[^])*'`;
const TOKEN = new RegExp(`${COMMENT}|${TEXT_BLOCK}|${STRING}|\\w+`, 'g');

/** Jsonnet allows only literal imports, so they can all be found without evaluating anything. */
export function importsOf(code: string): Import[] {
  const imports: Import[] = [];
  let previous = '';
  for (const [token] of code.matchAll(TOKEN)) {
    if (/^[/#]/.test(token)) continue;
    if (/^import(str|bin)?$/.test(previous) && /^@?["']/.test(token)) {
      const name = token.startsWith('@') ? token.slice(2, -1) : token.slice(1, -1).replace(/\\(.)/g, '$1');
      imports.push({ name, isCode: previous === 'import' });
    }
    previous = token;
  }
  return imports;
}

const IMPORTS: Parser<Import[]> = { name: 'jsonnet/1', parse: importsOf };

/** Code that has the same imports, and nothing else. */
export function importStatementsIn(code: string): string {
  return importsOf(code)
    .map(({ name, isCode }) => `${isCode ? 'import' : 'importstr'} "${name.replace(/["\\]/g, '\\$&')}"`)
    .join('\n');
}

/** `libs` are relative to the repository's root. `path` is as it was imported: a symlink imports from where it stands. */
export function jsonnetStep(path: string, libs: string[]): Step {
  return {
    key: JSON.stringify(['jsonnet', path, libs]),
    subject: path,
    mayRecur: true,
    async read(reader) {
      const real = await reader.file({ dir: '', name: path, by: { kind: 'import' } });
      reader.namedIn = path;
      if (real !== undefined) await followImports(reader, await reader.tree.parsed(real, IMPORTS), path, libs);
    },
  };
}

/**
 * Jsonnet looks beside the importing file, then in the libraries from the last, then in the source's directory.
 * The code of a variable is in no `file`.
 */
export async function followImports(
  reader: Reader,
  imports: Import[],
  file: string | undefined,
  libs: string[],
): Promise<void> {
  const beside = file === undefined ? [] : [parentOf(file)];
  const path = file ?? 'A Jsonnet variable';
  for (const wanted of imports) {
    if (await importFrom(reader, [...beside, ...libs.toReversed()], wanted, path, libs)) continue;
    reader.follow({
      key: JSON.stringify(['jsonnet import', path, wanted, libs]),
      subject: path,
      perSource: true,
      mayRecur: true,
      async read(last, sourceDir) {
        if (await importFrom(last, [sourceDir], wanted, path, libs)) return;
        const [dir = sourceDir] = beside;
        const { kind } = await last.tree.resolve(joinPath(dir, wanted.name));
        if (kind !== 'missing') await last.file({ dir, name: wanted.name, by: { kind: 'path', path } });
        // Imports are lazy, so one that is never evaluated may be missing.
        else last.gap({ kind: 'unresolved-import', path, name: wanted.name });
      },
    });
  }
}

async function importFrom(
  reader: Reader,
  dirs: string[],
  wanted: Import,
  importer: string,
  libs: string[],
): Promise<boolean> {
  for (const dir of dirs) {
    const path = joinPath(dir, wanted.name);
    const { kind, links } = await reader.tree.resolve(path);
    if (kind !== 'file' && kind !== 'submodule' && kind !== 'missing' && !wanted.name.startsWith('/')) continue;
    // A new file in a place that is tried earlier would shadow the one that is found later.
    const real = await reader.file({ dir, name: wanted.name, by: { kind: 'path', path: importer }, optional: true });
    if (kind === 'missing' && !wanted.name.startsWith('/')) continue;
    if (real === undefined) return true;
    const library = libs.find((lib) => lib !== '' && isWithin(lib, real));
    if (library !== undefined) reader.watch(library);
    // Through a symlink to its own directory, one file has endlessly many names.
    if (wanted.isCode) reader.follow(jsonnetStep(links.length > 2 ? real : path, libs));
    return true;
  }
  return false;
}
