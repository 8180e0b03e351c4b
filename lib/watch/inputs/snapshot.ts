import { LRUCache } from 'lru-cache';
import { memoize, startingWith } from '../../common/collections.js';
import { LIMITS } from '../../common/limits.js';
import { isPattern, pathMatches } from '../paths.js';
import { type FileKind, type Files, oversized, type Parser, type Purpose, SIZE } from './file-tree.js';
import { childOf, nameOf, parentOf } from './repo-path.js';

/** `mode` is as Git prints it. */
export function kindOfMode(mode: string): FileKind {
  if (mode === '160000') return 'submodule';
  return mode === '120000' ? 'symlink' : 'file';
}

/** One repository at one moment, read-only. */
export interface Snapshot {
  /** Everything that Git holds, by its path from the root. */
  files: ReadonlyMap<string, FileKind>;
  /** The text of a file, or the target of a symlink. */
  read(path: string): Promise<string>;
}

/** Why a repository's files are not at hand. */
export type Absence = { why: 'no-access' } | { why: 'other-checkout'; of: string[] };

/**
 * The files of a source, or why they are not at hand. The same files should come as the same object.
 * `served` is absent for a source that is not on the configured GitHub. Throws if reading fails.
 */
export type Snapshots = (
  repoURL: string,
  served: { repo: string; ref: string } | undefined,
) => Promise<Snapshot | Absence>;

/** Checked out, a submodule is a directory. */
export function directoriesOf({ files }: Snapshot): Set<string> {
  const directories = new Set([...files].map(([path, kind]) => (kind === 'submodule' ? path : parentOf(path))));
  // A Set's iterator also visits what is added on the way.
  for (const dir of directories) directories.add(parentOf(dir));
  return directories;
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

/** A snapshot indexed by directory, so that no question about one Application visits every file. */
export class SnapshotFiles implements Files {
  readonly #snapshot: Snapshot;
  readonly #purpose: Purpose;
  readonly #directories = new Map<string, Directory>([['', { names: [], files: 0 }]]);
  readonly #matches = new Map<string, Matches>();
  readonly #parsed = new Map<string, Promise<unknown>>();
  /** A file is read for its size just before it is parsed. */
  readonly #texts = new LRUCache<string, Promise<string>>({ max: 64 });

  constructor(snapshot: Snapshot, purpose: Purpose = 'advice') {
    this.#purpose = purpose;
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

  async kindOf(path: string): Promise<FileKind | 'directory' | undefined> {
    return this.#snapshot.files.get(path) ?? (this.#directories.has(path) ? 'directory' : undefined);
  }

  async namesIn(dir: string): Promise<string[]> {
    return this.#directories.get(dir)?.names ?? [];
  }

  sizeOf(path: string): Promise<number> {
    return this.parsed(path, SIZE);
  }

  parsed<Result>(path: string, { name, parse }: Parser<Result>): Promise<Result> {
    return memoize(this.#parsed, `${name} ${path}`, async () => {
      const text = await memoize<string, Promise<string>>(this.#texts, path, () => this.#snapshot.read(path));
      if (this.#purpose === 'gate' && Buffer.byteLength(text) > LIMITS.inputBytes) throw oversized(path);
      return parse(text);
    }) as Promise<Result>;
  }

  countIn(dir: string): number {
    return this.#directories.get(dir)?.files ?? 0;
  }

  matches(item: string): Matches {
    return memoize(this.#matches, item, () => {
      const named = this.#snapshot.files.has(item) ? 1 : this.countIn(item);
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
        startingWith(this.#directories.get(dir)?.names ?? [], prefix)
          .filter((name) => pathMatches(segment, name))
          .map((name) => childOf(dir, name)),
      );
    }
    return found;
  }
}
