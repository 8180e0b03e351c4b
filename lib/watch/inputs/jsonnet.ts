import type { Parser } from './file-tree.js';
import type { Reader, Step } from './reading.js';
import { isWithin, joinPath, parentOf } from './repo-path.js';

interface Import {
  name: string;
  /** `importstr` and `importbin` take a file as data. */
  isCode: boolean;
}

const START = /\/\/|#|\/\*|\|\|\||@?["']|\w+/g;
const BLOCK_START = /-?[ \t\r]*\n(?:\r?\n)*([ \t]+)/y;
const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

/** Jsonnet allows only literal imports, so they can all be found without evaluating anything. */
export function importsOf(code: string): Import[] {
  const imports: Import[] = [];
  let previous = '';
  START.lastIndex = 0;
  for (let start = START.exec(code)?.[0]; start !== undefined; start = START.exec(code)?.[0]) {
    const from = START.lastIndex;
    START.lastIndex = endOf(start, code, from);
    if (/^[/#]/.test(start)) continue;
    if (/^import(str|bin)?$/.test(previous) && /["']/.test(start)) {
      imports.push({ name: unquoted(start, code.slice(from, START.lastIndex - 1)), isCode: previous === 'import' });
    }
    previous = start;
  }
  return imports;
}

/** Where a comment or a string ends. One that is never closed takes all the rest. */
function endOf(start: string, code: string, from: number): number {
  const after = (end: string, at = from): number => {
    const found = code.indexOf(end, at);
    return found < 0 ? code.length : found + end.length;
  };
  if (/^[/#]/.test(start)) return after(start === '/*' ? '*/' : '\n');
  if (/^\w/.test(start)) return from;
  let at = from;
  if (start === '|||') {
    BLOCK_START.lastIndex = from;
    const indent = BLOCK_START.exec(code)?.[1];
    if (indent === undefined) return from;
    at = after('\n');
    while (code.startsWith(indent, at) || code[at] === '\n' || code[at] === '\r') at = after('\n', at);
    return after('|||', at);
  }
  // A verbatim string doubles its quote, and the others escape it.
  const quote = start.at(-1);
  const escaping = start.length > 1 ? quote : '\\';
  while (at < code.length && (code[at] !== quote || (quote === escaping && code[at + 1] === quote))) {
    at += code[at] === escaping ? 2 : 1;
  }
  return at + 1;
}

function unquoted(start: string, text: string): string {
  if (start.length > 1) return text.replaceAll(start.slice(1).repeat(2), start.slice(1));
  return text.replace(/\\(u[\da-fA-F]{4}|.)/gs, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );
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
