import { memoize, startingWith } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { type Fields, isPlainObject } from '../../common/values.js';
import { loadDocuments } from '../../common/yaml.js';
import { leavesRepository } from '../../git/objects.js';
import { isPattern } from '../paths.js';
import { childOf, parentOf } from './repo-path.js';
import type { FileKind } from './snapshot.js';

/** What discovery wants to know of a file. The result is shared, so it must not be changed. */
export interface Parser<Result> {
  /** Results are stored under this and the file's object id, so a parser that changes needs a new name. */
  name: string;
  parse(text: string): Result;
  /** False for a result that may hold a secret. Otherwise it must survive JSON. */
  mayStore?(result: Result): boolean;
}

/** The target of a symlink, or a short list of names. */
export const TEXT: Parser<string> = { name: 'text/1', parse: String };

/** One repository at one moment. Symlinks are not followed. */
export interface Files {
  kindOf(path: string): Promise<FileKind | 'directory' | undefined>;
  /** Sorted. */
  namesIn(dir: string): Promise<string[]>;
  parsed<Result>(path: string, parser: Parser<Result>): Promise<Result>;
  /** How many files lie under a directory, where that costs nothing. */
  countIn?(dir: string): number;
}

export function oversized(path: string): LimitError {
  return new LimitError(`${path} is over the limit of ${LIMITS.inputBytes / 1024 / 1024} MiB`);
}

/** Where a path ends once its symlinks are followed. */
export interface Resolved {
  kind: 'file' | 'directory' | 'submodule' | 'missing' | 'outside' | 'loop';
  path: string;
  /** The symlinks passed on the way. */
  links: string[];
}

/**
 * Why inputs are sought. `advice` is for doctor's paths annotation, which must also cover files added later.
 * `gate` is for `auto`, which reads again whenever a consulted path changes, so it opens fewer files and has limits.
 */
export type Purpose = 'advice' | 'gate';

/** Linux gives up at the same number. */
const MOST_LINKS = 40;

export const TOO_MANY_FILES = `it leads to over ${LIMITS.inputFiles.toLocaleString('en-US')} files`;

/** A view of the files that follows symlinks, and notes which paths were consulted. */
export class FileTree {
  readonly files: Files;
  readonly purpose: Purpose;
  /** For the gate. While nothing in these paths changes, every answer stays the same. */
  readonly consulted = new Set<string>();
  readonly #shared: Map<string, Promise<unknown>>;

  constructor(files: Files, purpose: Purpose, shared = new Map<string, Promise<unknown>>()) {
    this.files = files;
    this.purpose = purpose;
    this.#shared = shared;
  }

  /** The same files, with nothing consulted yet. */
  fresh(): FileTree {
    return new FileTree(this.files, this.purpose, this.#shared);
  }

  /** Works something out once for all readers. What that consults is not noted. */
  once<Result>(key: string, compute: (tree: FileTree) => Promise<Result>): Promise<Result> {
    return memoize(this.#shared, key, () => compute(this.fresh())) as Promise<Result>;
  }

  #consult(path: string): void {
    if (this.purpose !== 'gate' || leavesRepository(path)) return;
    if (this.consulted.add(path).size > LIMITS.inputFiles) throw new LimitError(TOO_MANY_FILES);
  }

  /** Symlinks are not followed. */
  async kindOf(path: string): Promise<FileKind | 'directory' | undefined> {
    const kind = await this.files.kindOf(path);
    // A directory matters only by what is in it.
    if (kind !== 'directory') this.#consult(path);
    return kind;
  }

  /** Sorted. With a prefix, only the names that start with it. `flat`: the caller passes over directories. */
  async namesIn(dir: string, prefix = '', flat = false): Promise<string[]> {
    this.#consult(flat && !isPattern(dir + prefix) ? childOf(dir, `${prefix}*`) : dir);
    return startingWith(await this.files.namesIn(dir), prefix);
  }

  parsed<Result>(path: string, parser: Parser<Result>): Promise<Result> {
    return this.files.parsed(path, parser);
  }

  async resolve(path: string): Promise<Resolved> {
    const links: string[] = [];
    const direct = await this.kindOf(path);
    if (direct && direct !== 'symlink') return { kind: direct, path, links };

    const ahead = path.split('/');
    let at = '';
    for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
      if (name === '' || name === '.') continue;
      if (name === '..' && at === '') return { kind: 'outside', path, links };
      const next = name === '..' ? parentOf(at) : childOf(at, name);
      const kind = await this.kindOf(next);
      if (kind === 'submodule') return { kind, path: next, links };
      if (kind !== 'symlink') {
        at = next;
        continue;
      }
      if (links.push(next) > MOST_LINKS) return { kind: 'loop', path, links };
      const target = await this.parsed(next, TEXT);
      if (target.startsWith('/')) return { kind: 'outside', path, links };
      ahead.unshift(...target.split('/'));
    }
    const kind = await this.kindOf(at);
    return { kind: kind === 'file' || kind === 'directory' ? kind : 'missing', path: at, links };
  }
}

/** Why a text is not YAML, with the line. */
export interface Invalid {
  invalid: string;
}

export function parseDocuments(text: string): unknown[] | Invalid {
  // Helm lets a repeated key win.
  const documents = loadDocuments(text, { json: true });
  return Array.isArray(documents) ? documents : { invalid: `${documents.reason}, at line ${documents.line}` };
}

export const DOCUMENTS: Parser<unknown[] | Invalid> = { name: 'yaml', parse: parseDocuments, mayStore: () => false };

/** A parser for what `pick` takes from a file's first map. */
export function firstMapParser<Result>(name: string, pick: (map: Fields) => Result): Parser<Result | Invalid> {
  return {
    name,
    parse(text) {
      const parsed = parseDocuments(text);
      return 'invalid' in parsed ? parsed : pick(parsed.find(isPlainObject) ?? {});
    },
  };
}
