import { memoize } from '../util/memoize.js';
import { isPattern, pathMatches } from '../watch/paths.js';
import { childOf, nameOf, parentOf } from './repo-path.js';
import type { FileKind, Snapshot } from './snapshot.js';

/** Where a path ends once its symlinks are followed. */
export interface Resolved {
  kind: 'file' | 'directory' | 'submodule' | 'missing' | 'outside' | 'loop';
  path: string;
  /** The symlinks passed on the way. */
  links: string[];
}

/** What one item of the paths annotation finds. */
export interface Matches {
  files: number;
  /** Directories whose own name a pattern matches. The files in them are not matched. */
  directories: ReadonlySet<string>;
}

interface Directory {
  names: string[];
  files: number;
}

/** Linux gives up at the same number. */
const MOST_LINKS = 40;

/** A snapshot indexed by directory, so that no question about one Application visits every file. */
export class FileTree {
  readonly #snapshot: Snapshot;
  readonly #directories = new Map<string, Directory>([['', { names: [], files: 0 }]]);
  readonly #matches = new Map<string, Matches>();
  readonly #parsed = new Map<unknown, Map<string, Promise<unknown>>>();

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    for (const file of snapshot.files.keys()) this.#add(file);
    for (const directory of this.#directories.values()) directory.names.sort();
  }

  #add(file: string): void {
    let isNew = true;
    for (let path = file; path !== ''; path = parentOf(path)) {
      const known = this.#directories.get(parentOf(path));
      const directory = known ?? { names: [], files: 0 };
      if (!known) this.#directories.set(parentOf(path), directory);
      if (isNew) directory.names.push(nameOf(path));
      directory.files += 1;
      isNew = !known;
    }
  }

  /** Symlinks are not followed. */
  kindOf(path: string): FileKind | 'directory' | undefined {
    return this.#snapshot.files.get(path) ?? (this.#directories.has(path) ? 'directory' : undefined);
  }

  /** Sorted. With a prefix, only the names that start with it. */
  namesIn(dir: string, prefix = ''): string[] {
    const names = this.#directories.get(dir)?.names ?? [];
    if (prefix === '') return names;
    return names.slice(firstNotBefore(names, prefix), firstNotBefore(names, `${prefix}\uffff`));
  }

  read(path: string): Promise<string> {
    return this.#snapshot.read(path);
  }

  /** Reads a file once for each parser. The result is shared, so it must not be changed. */
  parsed<Result>(path: string, parse: (text: string) => Result): Promise<Result> {
    const known = memoize(this.#parsed, parse, () => new Map<string, Promise<unknown>>());
    return memoize(known, path, () => this.read(path).then(parse)) as Promise<Result>;
  }

  async resolve(path: string): Promise<Resolved> {
    const links: string[] = [];
    const direct = this.kindOf(path);
    if (direct && direct !== 'symlink') return { kind: direct, path, links };

    const ahead = path.split('/');
    let at = '';
    for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
      if (name === '' || name === '.') continue;
      if (name === '..' && at === '') return { kind: 'outside', path, links };
      const next = name === '..' ? parentOf(at) : childOf(at, name);
      const kind = this.kindOf(next);
      if (kind === 'submodule') return { kind, path: next, links };
      if (kind !== 'symlink') {
        at = next;
        continue;
      }
      if (links.push(next) > MOST_LINKS) return { kind: 'loop', path, links };
      const target = await this.parsed(next, String);
      if (target.startsWith('/')) return { kind: 'outside', path, links };
      ahead.unshift(...target.split('/'));
    }
    const kind = this.kindOf(at);
    return { kind: kind === 'file' || kind === 'directory' ? kind : 'missing', path: at, links };
  }

  matches(item: string): Matches {
    return memoize(this.#matches, item, () => {
      const named = this.#directories.get(item)?.files ?? (this.#snapshot.files.has(item) ? 1 : 0);
      const found = named === 0 && isPattern(item) ? this.#expand(item) : [];
      const directories = new Set(found.filter((path) => this.#directories.has(path)));
      return { files: named + found.length - directories.size, directories };
    });
  }

  #expand(pattern: string): string[] {
    let found = [''];
    for (const segment of pattern.split('/')) {
      const prefix = segment.replace(/[*?[\\].*/s, '');
      found = found.flatMap((dir) =>
        this.namesIn(dir, prefix)
          .filter((name) => pathMatches(segment, name))
          .map((name) => childOf(dir, name)),
      );
    }
    return found;
  }
}

function firstNotBefore(sorted: string[], text: string): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? '') < text) low = middle + 1;
    else high = middle;
  }
  return low;
}
