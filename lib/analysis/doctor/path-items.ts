import { memoize } from '../../common/collections.js';
import { parseGlob } from '../../watch/glob.js';
import type { Certainty } from '../../watch/inputs/reading.js';
import { isWithin, joinPath, parentOf } from '../../watch/inputs/repo-path.js';
import { mayMatchBelow, pathMatches, watchedPaths } from '../../watch/paths.js';
import { type Code, someOf } from './finding.js';
import type { Proposal } from './proposal.js';
import type { CheckedSource } from './sources.js';

// Checks of the annotation's items, one by one.

/** Something wrong with the paths annotation. The fix is always to use the proposed one. */
export interface Fault {
  code: Code;
  message: string;
  files?: string[];
}

export function itemsOf(annotation: string | undefined): string[] {
  const written = (annotation ?? '').split(';').map((item) => item.trim());
  return [...new Set(written)].filter((item) => item !== '');
}

function resolve(item: string, source: CheckedSource): string {
  return watchedPaths(item, source.path)[0] ?? '';
}

export function fromRoot(item: string): string {
  return watchedPaths(`/${item}`, undefined)[0] ?? '';
}

interface Inputs {
  /** Those that the paths leave out. */
  missed: [file: string, certainty: Certainty][];
  /** Those that do not exist yet. */
  awaited: string[];
}

const known = new WeakMap<CheckedSource, Inputs>();

/** Worked out once for all items, and only if one of them is in doubt. */
function inputsOf(source: CheckedSource): Inputs {
  return memoize(known, source, () => {
    const all = source.readings.flatMap(({ inputs }) => [...inputs]);
    return {
      missed: all.filter(([file]) => !source.covering.some((item) => pathMatches(item, file))),
      awaited: all.flatMap(([file, certainty]) => (certainty === 'future' ? file : [])),
    };
  });
}

/** A relative item that matches nothing, and that with a leading slash would cover what the source now misses. */
export function lacksSlash(item: string, source: CheckedSource): boolean {
  const meant = fromRoot(item);
  if (/^(\/|\.\.(\/|$))/.test(item) || meant === '' || meant === resolve(item, source)) return false;
  const { tree, covering } = source;
  if (tree?.matches(resolve(item, source)).files) return false;
  if (inputsOf(source).missed.some(([file]) => pathMatches(meant, file))) return true;
  const dir = joinPath('', source.path ?? '');
  const repeatsPath = isWithin(dir, meant) || isWithin(meant, dir);
  return !tree && repeatsPath && !covering.some((other) => pathMatches(other, dir));
}

export function missingSlash(item: string, source: CheckedSource): Fault {
  return {
    code: 'missing-slash',
    message: `"${item}" has no leading slash, so it is joined to the source's path and means ${resolve(item, source)}. You probably meant "/${fromRoot(item)}".`,
  };
}

export function itemFault(item: string, sources: CheckedSource[], proposal: Proposal): Fault | undefined {
  if (item.includes('**')) {
    return {
      code: 'double-star',
      message: `"${item}" does not reach into subdirectories: here ** is the same as *. A plain directory covers everything below it.`,
    };
  }
  const meanings = sources.map((source) => ({ source, path: resolve(item, source) }));
  const isRight = ({ source, path }: (typeof meanings)[number]): boolean =>
    proposal.items.includes(path) || source.submodules.some((dir) => !isWithin(path, dir) && mayMatchBelow(path, dir));
  if (meanings.some(isRight)) return undefined;

  const found = meanings.map(({ source, path }) => ({ source, path, matches: source.tree?.matches(path) }));
  const matchesNoFile = found.every(({ matches }) => matches?.files === 0);
  for (const { source, path } of found) {
    // A pattern that ends in a slash is kept so, and matches nothing; the user meant the directories.
    const directories = source.tree?.matches(path.replace(/\/$/, '')).directories;
    if (!directories?.size) continue;
    const liesBelow = (file: string): boolean => file !== '' && (directories.has(file) || liesBelow(parentOf(file)));
    if (matchesNoFile || inputsOf(source).missed.some(([file, certainty]) => certainty === 'read' && liesBelow(file))) {
      const [example] = directories;
      return {
        code: 'glob-on-directories',
        message: `"${item}" matches directories such as ${example}, but a pattern never matches the files in them.`,
      };
    }
  }
  const awaitsFile = ({ source, path }: (typeof found)[number]): boolean =>
    inputsOf(source).awaited.some((file) => pathMatches(path, file));
  if (!matchesNoFile || found.some(awaitsFile)) return undefined;
  const paths = [...new Set(found.map(({ path }) => path))];
  const meaning = item.startsWith('/') ? '' : ` (that is, ${someOf(paths)})`;
  return { code: 'path-matches-nothing', message: `"${item}"${meaning} matches no file.${hint(item, sources)}` };
}

function hint(item: string, sources: CheckedSource[]): string {
  if (item.startsWith('!')) return ' An item cannot exclude files; pathgate/ignore does that.';
  if (item.includes('{{')) return ' It holds a template that was not expanded.';
  if (/\$\{?ARGOCD_/.test(item)) return ' Argo CD expands no variables here; write the value.';
  if (/\{.*,.*\}/.test(item)) return ' Patterns have no braces; write each item out.';
  if (item.includes('[!')) return ' A negated class is written [^…].';
  if (item.startsWith('$')) return " A source's ref means nothing here; write the path from the repository's root.";
  if (/[,:\s]/.test(item)) return ' Only semicolons separate items.';
  if (!parseGlob(item)) return ' It is not a valid pattern.';
  const existsAtRoot = !item.startsWith('/') && sources.some(({ tree }) => tree?.matches(fromRoot(item)).files);
  return existsAtRoot && fromRoot(item) !== '' ? ` There is a "/${fromRoot(item)}", with a leading slash.` : '';
}
