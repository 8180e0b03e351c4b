import { messageOf } from '../errors.js';
import { type Fields, parseMaps } from './fields.js';
import type { FileTree, Resolved } from './file-tree.js';
import type { Gap, Naming } from './gap.js';
import { commonRoot, joinPath, outermost } from './repo-path.js';

/** `read` is an input today. `possible` exists and may be one. `future` would be one if someone created it. */
export type Certainty = 'read' | 'possible' | 'future';

/** What one kustomization, chart, directory or Jsonnet file reads by itself. Applications share these. */
export interface Reading {
  inputs: ReadonlyMap<string, Certainty>;
  /** Every input is within this path. */
  root: string;
  /** The files, directories and patterns that an annotation should name to cover the inputs. */
  watch: string[];
  gaps: Gap[];
  /** What it fetches from outside the repository. */
  remotes: string[];
  next: Step[];
}

/** Something to be read. Steps with equal keys read the same. */
export interface Step {
  key: string;
  /** The file or directory, for gaps. */
  subject: string;
  /** What it reads depends on the source's directory too. */
  perSource?: boolean;
  /** Coming back to it is no fault. */
  mayRecur?: boolean;
  read(reader: Reader, sourceDir: string): Promise<void>;
}

export interface Reference extends Naming {
  /** The directory that the name is relative to. */
  dir: string;
  optional?: boolean;
}

/** Collects one `Reading`. */
export class Reader {
  readonly tree: FileTree;
  readonly #inputs = new Map<string, Certainty>();
  readonly #watch = new Set<string>();
  readonly #gaps: Gap[] = [];
  readonly #remotes: string[] = [];
  readonly #next: Step[] = [];

  constructor(tree: FileTree) {
    this.tree = tree;
  }

  input(path: string, certainty: Certainty = 'read'): void {
    this.example(path, certainty);
    this.#watch.add(path);
  }

  /** An input that something given to `watch` stands for. */
  example(path: string, certainty: Certainty): void {
    if (this.#inputs.get(path) !== 'read') this.#inputs.set(path, certainty);
  }

  watch(item: string): void {
    this.#watch.add(item);
  }

  gap(gap: Gap): void {
    this.#gaps.push(gap);
  }

  remote(url: string): void {
    // A URL may carry a token, as its user or in its query.
    this.#remotes.push(url.replace(/\/\/[^/]*@/, '//').replace(/\?(?!(?:ref|version)=[^&]*$).*/s, ''));
  }

  follow(step: Step): void {
    this.#next.push(step);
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
    if (found?.kind === 'file') this.input(found.path);
    else if (found) this.gap(wrongKind(reference, 'file'));
    return found?.kind === 'file' ? found.path : undefined;
  }

  /** Gives a directory's real path. */
  async directory(reference: Reference): Promise<string | undefined> {
    const found = await this.locate(reference);
    if (found?.kind === 'file') this.gap(wrongKind(reference, 'directory'));
    return found?.kind === 'directory' ? found.path : undefined;
  }

  /** The YAML documents of a file; none, and a gap, if it cannot be read. */
  async documents(path: string): Promise<Fields[]> {
    const text = await this.tree.read(path);
    try {
      return parseMaps(text);
    } catch (error) {
      this.gap({ kind: 'invalid-yaml', path, cause: messageOf(error) });
      return [];
    }
  }

  finish(): Reading {
    return {
      inputs: this.#inputs,
      root: commonRoot([...this.#inputs.keys()]),
      watch: outermost(this.#watch),
      gaps: this.#gaps,
      remotes: this.#remotes,
      next: this.#next,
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
