import pMap from 'p-map';
import { memoize, startingWith } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { type Fields, isPlainObject } from '../../common/values.js';
import { loadDocuments } from '../../common/yaml.js';
import { leavesRepository } from '../../git/objects.js';
import { isPattern } from '../paths.js';
import { Budget, STEPS } from './budget.js';
import { childOf, LONGEST_PATH, parentOf } from './repo-path.js';

export type FileKind = 'file' | 'symlink' | 'submodule';

/** What discovery wants to know of a file. The result is shared, so it must not be changed. */
export interface Parser<Result> {
  /** Results are stored under this and the file's object id, so a parser that changes needs a new name. */
  name: string;
  parse(text: string): Result;
  /** For each byte, if it is not 1. */
  steps?: number;
  /** False for a result that may hold a secret. Otherwise it must survive JSON. */
  mayStore?(result: Result): boolean;
}

/** The target of a symlink, or a short list of names. */
export const TEXT: Parser<string> = { name: 'text/1', parse: String };

/** For a file whose size no tree gives. */
export const SIZE: Parser<number> = { name: 'size', parse: Buffer.byteLength, mayStore: () => false };

/** One repository at one moment. Symlinks are not followed. */
export interface Files {
  kindOf(path: string): Promise<FileKind | 'directory' | undefined>;
  /** Sorted. */
  namesIn(dir: string): Promise<string[]>;
  /** In bytes. Throws if the file is too large to open. */
  sizeOf(path: string): Promise<number>;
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
 * `gate` is for `auto`, which reads again whenever a consulted path changes, so it opens fewer files.
 */
export type Purpose = 'advice' | 'gate';

/** Linux gives up at the same number. */
const MOST_LINKS = 40;

const OPENED_AT_ONCE = 32;

/** The steps for handling a path, beyond those for a short one. Throws if no checkout could have it. */
export function stepsOfPath(path: string): number {
  if (path.length > LONGEST_PATH) throw new LimitError(`a name is over the limit of ${LONGEST_PATH} characters`);
  return path.length / 8;
}

type Shared = Map<string, Promise<{ budget: Budget; result: Promise<unknown> }>>;

/** A view of the files that follows symlinks, spends a budget, and notes which paths were consulted. */
export class FileTree {
  readonly files: Files;
  readonly purpose: Purpose;
  readonly budget: Budget;
  /** For the gate. While nothing in these paths changes, every answer stays the same. */
  readonly consulted = new Set<string>();
  readonly #opened = new Set<string>();
  readonly #shared: Shared;

  constructor(files: Files, purpose: Purpose, budget = new Budget(Infinity), shared: Shared = new Map()) {
    this.files = files;
    this.purpose = purpose;
    this.budget = budget;
    this.#shared = shared;
  }

  /** The same files, with nothing consulted yet. */
  fresh(budget = this.budget): FileTree {
    return new FileTree(this.files, this.purpose, budget, this.#shared);
  }

  /** Works something out once for all readers. What that consults is not noted. */
  async once<Result>(key: string, compute: (tree: FileTree) => Promise<Result>): Promise<Result> {
    // It gets a whole budget, so a reader that has less must not start it.
    this.budget.spend(this.budget.limit < LIMITS.readingSteps ? Infinity : STEPS.lookup);
    const { budget, result } = await memoize(this.#shared, key, async () => {
      const tree = this.fresh(new Budget());
      const result = compute(tree);
      await Promise.allSettled([result]);
      return { budget: tree.budget, result };
    });
    this.budget.share(budget);
    return result as Promise<Result>;
  }

  #consult(path: string): void {
    if (this.purpose === 'gate' && !leavesRepository(path)) this.consulted.add(path);
  }

  /** Symlinks are not followed. */
  async kindOf(path: string): Promise<FileKind | 'directory' | undefined> {
    this.budget.spend(STEPS.lookup + stepsOfPath(path));
    const kind = await this.files.kindOf(path);
    // A directory matters only by what is in it.
    if (kind !== 'directory') this.#consult(path);
    return kind;
  }

  /** Sorted. With a prefix, only the names that start with it. `flat`: the caller passes over directories. */
  async namesIn(dir: string, prefix = '', flat = false): Promise<string[]> {
    this.budget.spend(STEPS.lookup + stepsOfPath(dir + prefix));
    this.#consult(flat && !isPattern(dir + prefix) ? childOf(dir, `${prefix}*`) : dir);
    const names = startingWith(await this.files.namesIn(dir), prefix);
    this.budget.spend(STEPS.listing * names.length);
    return names;
  }

  async parsed<Result>(path: string, parser: Parser<Result>): Promise<Result> {
    // A symlink is passed often, and its target is short.
    const key = `${parser.name} ${path}`;
    if (!this.#opened.has(key)) this.budget.spend(STEPS.open);
    this.#opened.add(key);
    this.budget.spend((await this.files.sizeOf(path)) * (parser.steps ?? 1));
    return this.files.parsed(path, parser);
  }

  parsedAll<Result>(paths: string[], parser: Parser<Result>): Promise<Result[]> {
    return pMap(paths, (path) => this.parsed(path, parser), { concurrency: OPENED_AT_ONCE });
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
      this.budget.spend(stepsOfPath(target));
      if (target.startsWith('/')) return { kind: 'outside', path, links };
      ahead.unshift(...target.split('/'));
    }
    const kind = await this.kindOf(at);
    return { kind: kind === 'file' || kind === 'directory' ? kind : 'missing', path: at, links };
  }
}

/** For each byte. It covers going through all that aliases can add. */
export const YAML_STEPS = 4;

/** Why a text is not YAML, with the line. */
export interface Invalid {
  invalid: string;
}

export function parseDocuments(text: string): unknown[] | Invalid {
  // Helm lets a repeated key win.
  const documents = loadDocuments(text, { json: true });
  return Array.isArray(documents) ? documents : { invalid: `${documents.reason}, at line ${documents.line}` };
}

/** A parser for what `pick` takes from a file's YAML documents. */
export function yamlParser<Result>(name: string, pick: (documents: unknown[]) => Result): Parser<Result | Invalid> {
  return {
    name,
    steps: YAML_STEPS,
    parse(text) {
      const parsed = parseDocuments(text);
      return 'invalid' in parsed ? parsed : pick(parsed);
    },
  };
}

export function firstMapParser<Result>(name: string, pick: (map: Fields) => Result): Parser<Result | Invalid> {
  return yamlParser(name, (documents) => pick(documents.find(isPlainObject) ?? {}));
}

export const DOCUMENTS: Parser<unknown[] | Invalid> = {
  ...yamlParser('yaml', (documents) => documents),
  mayStore: () => false,
};
