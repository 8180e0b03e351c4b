import { type Fields, isPlainObject } from '../../common/values.js';
import { type Budget, BudgetSpent, STEPS } from './budget.js';
import { DOCUMENTS, type FileTree, type Invalid, type Parser, type Resolved, stepsOfPath, TEXT } from './file-tree.js';
import { failedRead, type Gap, type Naming } from './gaps.js';
import { childOf, commonRoot, joinPath, nameOf, outermost, parentOf, withoutCredentials } from './repo-path.js';

/** `read` is an input today. `possible` exists and may be one. `future` would be one if someone created it. */
export type Certainty = 'read' | 'possible' | 'future';

/** How a tool takes a file in. Of `text`, every byte can reach the output. */
export type Use = 'text' | 'yaml' | 'kustomization';

/** A file that is used in two ways counts as text. */
export function bothUses(first: Use | undefined, second: Use): Use {
  return first === undefined || first === second ? second : 'text';
}

/** What one kustomization, chart, directory or Jsonnet file reads by itself. Applications share these. */
export interface Reading {
  inputs: ReadonlyMap<string, Certainty>;
  /** For each input. */
  uses: ReadonlyMap<string, Use>;
  /** The file that names the inputs, if one does. */
  namedIn?: string;
  /** For the gate: a comment in any file of the source may reach the output. */
  showsComments: boolean;
  /** For the gate: while nothing in these paths changes, it reads the same. */
  consulted: string[];
  /** The future inputs whose names are made up, and stand for any new file of their kind. */
  madeUp: ReadonlySet<string>;
  /** Every input is within this path. */
  root: string;
  /** The files, directories and patterns that an annotation should name to cover the inputs. */
  watch: string[];
  gaps: Gap[];
  /** What it fetches from outside the repository. */
  remotes: string[];
  next: Step[];
  /** What it cost. */
  budget: Budget;
}

/** A kustomization, chart, directory or file to read. Steps with the same key have the same result. */
export interface Step {
  key: string;
  /** The file or directory, for gaps. */
  subject: string;
  /** What it reads depends on the source's path too. */
  perSource?: boolean;
  /** Reaching it again is not reported as a loop. */
  mayRecur?: boolean;
  read(reader: Reader, sourceDir: string): Promise<void>;
}

export interface Reference extends Naming {
  /** The directory that the name is relative to. */
  dir: string;
  optional?: boolean;
  use?: Use;
}

/** Argo CD gives up at the same number. */
const MOST_DELINKED = 10;

/** Collects one `Reading`. */
export class Reader {
  readonly tree: FileTree;
  namedIn?: string;
  showsComments = false;
  readonly #uses = new Map<string, Use>();
  readonly #inputs = new Map<string, Certainty>();
  readonly #madeUp = new Set<string>();
  readonly #watch = new Set<string>();
  readonly #gaps: Gap[] = [];
  readonly #remotes: string[] = [];
  readonly #next: Step[] = [];

  constructor(tree: FileTree) {
    this.tree = tree;
  }

  input(path: string, certainty: Certainty = 'read', use: Use = 'text'): void {
    this.example(path, certainty, use);
    this.#watch.add(path);
  }

  /** Notes an input without watching its own path, since a directory or pattern given to `watch` covers it. */
  example(path: string, certainty: Certainty, use: Use = 'text'): void {
    this.tree.budget.add(STEPS.note + stepsOfPath(path));
    this.#uses.set(path, bothUses(this.#uses.get(path), use));
    if (this.#inputs.get(path) !== 'read') this.#inputs.set(path, certainty);
  }

  /** Notes a made-up file name, which stands for any new file under a watched directory or pattern. */
  async anyNewFile(path: string): Promise<void> {
    if (this.#inputs.has(path) || this.tree.purpose === 'gate' || (await this.tree.kindOf(path))) return;
    this.example(path, 'future');
    this.#madeUp.add(path);
  }

  watch(item: string): void {
    this.tree.budget.add(STEPS.note + stepsOfPath(item));
    this.#watch.add(item);
  }

  gap(gap: Gap): void {
    this.tree.budget.add(STEPS.note);
    this.#gaps.push(gap);
  }

  remote(url: string): void {
    this.tree.budget.spend(STEPS.note);
    this.#remotes.push(withoutCredentials(url));
  }

  follow(step: Step): void {
    this.tree.budget.add(STEPS.note + step.key.length / 2);
    this.#next.push(step);
  }

  /** Notes a failure as a gap. A spent budget is reported once, for the whole source. */
  async attempt<Result>(subject: string, read: () => Promise<Result>): Promise<Result | undefined> {
    if (this.tree.budget.isSpent) return undefined;
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof BudgetSpent)) this.gap(failedRead(subject, error));
      return undefined;
    }
  }

  /** Finds a file or a directory, takes the symlinks on the way as inputs, and notes a path that leads nowhere. */
  async locate({ dir, name, by, optional }: Reference): Promise<Resolved | undefined> {
    const found: Resolved = name.startsWith('/')
      ? { kind: 'outside', path: name, links: [] }
      : await this.tree.resolve(joinPath(dir, name));
    for (const link of found.links) this.input(link);
    if (found.kind === 'file' || found.kind === 'directory') return found;
    if (found.kind === 'submodule') this.input(found.path);
    if (found.kind === 'missing' && optional) this.input(found.path, 'future');
    else this.gap(deadEnd(found, { by, name }));
    return undefined;
  }

  /** Takes a file as an input, and gives its real path. */
  async file(reference: Reference): Promise<string | undefined> {
    const found = await this.locate(reference);
    if (found?.kind === 'file') this.input(found.path, 'read', reference.use);
    else if (found) this.gap(wrongKind(reference, 'file'));
    return found?.kind === 'file' ? found.path : undefined;
  }

  /** Gives a directory's real path. With `awaited`, it may be missing until someone creates that file in it. */
  async directory(reference: Reference, awaited?: string): Promise<string | undefined> {
    const { kind, path, links } = await this.tree.resolve(joinPath(reference.dir, reference.name));
    if (kind === 'missing' && awaited !== undefined) {
      for (const link of links) this.input(link);
      this.example(childOf(path, awaited), 'future');
      this.watch(path);
      return undefined;
    }
    const found = await this.locate(reference);
    if (found?.kind === 'file') this.gap(wrongKind(reference, 'directory'));
    return found?.kind === 'directory' ? found.path : undefined;
  }

  /** Follows a symlink at the end of a path as Argo CD does: by joining its target to the path as it is written. */
  async delinked(written: string): Promise<string> {
    let path = written;
    for (let left = MOST_DELINKED; left > 0; left--) {
      const parent = await this.tree.resolve(parentOf(path));
      const entry = childOf(parent.path, nameOf(path));
      const target = (await this.tree.kindOf(entry)) === 'symlink' ? await this.tree.parsed(entry, TEXT) : '/';
      if (target.startsWith('/')) break;
      for (const link of [...parent.links, entry]) this.input(link);
      path = joinPath(parentOf(path), target);
    }
    return path;
  }

  /** Nothing, and a gap, if the file is not YAML. */
  async parsed<Result extends object>(path: string, parser: Parser<Result | Invalid>): Promise<Result | undefined> {
    const parsed = await this.tree.parsed(path, parser);
    if (!('invalid' in parsed)) return parsed;
    this.gap({ kind: 'invalid-yaml', path, cause: parsed.invalid });
    return undefined;
  }

  /** The YAML documents of a file. */
  async yaml(path: string): Promise<unknown[]> {
    return (await this.parsed(path, DOCUMENTS)) ?? [];
  }

  /** Those that are maps. */
  async documents(path: string): Promise<Fields[]> {
    return (await this.yaml(path)).filter(isPlainObject);
  }

  #consulted(): string[] {
    const all = new Set([...this.tree.consulted, ...this.#watch]);
    const isMatched = (path: string): boolean =>
      this.#inputs.get(path) === 'read' && all.has(childOf(parentOf(path), '*'));
    return outermost([...all].filter((path) => !isMatched(path) || nameOf(path) === '*'));
  }

  finish(): Reading {
    return {
      inputs: this.#inputs,
      uses: this.#uses,
      namedIn: this.namedIn,
      showsComments: this.showsComments,
      consulted: this.tree.purpose === 'gate' ? this.#consulted() : [],
      madeUp: this.#madeUp,
      root: commonRoot([...this.#inputs.keys()]),
      watch: outermost(this.#watch),
      gaps: this.#gaps,
      remotes: this.#remotes,
      next: this.#next,
      budget: this.tree.budget,
    };
  }
}

function wrongKind({ by, name }: Naming, wanted: 'file' | 'directory'): Gap {
  return { kind: 'wrong-kind', wanted, by, name };
}

function deadEnd({ kind, path, links }: Resolved, naming: Naming): Gap {
  if (kind === 'outside') return { kind, link: links.at(-1), ...naming };
  if (kind === 'loop') return { kind: 'symlink-loop', link: links.at(-1), ...naming };
  return { kind: kind === 'submodule' ? kind : 'missing', path, ...naming };
}
