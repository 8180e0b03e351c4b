import { type Finding, finding } from '../../doctor/finding.js';
import { messageOf } from '../errors.js';
import { type Fields, parseMaps } from './fields.js';
import type { FileTree, Resolved } from './file-tree.js';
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
  findings: Finding[];
  /** What it fetches from outside the repository. */
  remotes: string[];
  next: Step[];
}

/** Something to be read. Steps with equal keys read the same. */
export interface Step {
  key: string;
  /** The file or directory, for messages. */
  subject: string;
  /** What it reads depends on the source's directory too. */
  perSource?: boolean;
  /** Coming back to it is no fault. */
  mayRecur?: boolean;
  read(reader: Reader, sourceDir: string): Promise<void>;
}

export interface Reference {
  /** The directory that the name is relative to. */
  dir: string;
  name: string;
  /** Who names it, for messages. */
  by: string;
  optional?: boolean;
}

/** Collects one `Reading`. */
export class Reader {
  readonly tree: FileTree;
  readonly #inputs = new Map<string, Certainty>();
  readonly #watch = new Set<string>();
  readonly #findings: Finding[] = [];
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

  finding(found: Finding): void {
    this.#findings.push(found);
  }

  remote(url: string): void {
    // A URL may carry a token, as its user or in its query.
    this.#remotes.push(url.replace(/\/\/[^/]*@/, '//').replace(/\?(?!(?:ref|version)=[^&]*$).*/s, ''));
  }

  follow(step: Step): void {
    this.#next.push(step);
  }

  /** Finds a file or a directory, takes the symlinks on the way as inputs, and findings on a path that leads nowhere. */
  async locate({ dir, name, by, optional }: Reference): Promise<Resolved | undefined> {
    const found: Resolved = name.startsWith('/')
      ? { kind: 'outside', path: name, links: [] }
      : await this.tree.resolve(joinPath(dir, name));
    for (const link of found.links) this.input(link);
    if (found.kind === 'file' || found.kind === 'directory') return found;
    if (found.kind === 'submodule') this.input(found.path);
    if (found.kind === 'missing' && optional) this.input(found.path, 'future');
    else this.finding(deadEnd(found, `${by} names ${name}`));
    return undefined;
  }

  /** Takes a file as an input, and gives its real path. */
  async file(reference: Reference): Promise<string | undefined> {
    const found = await this.locate(reference);
    if (found?.kind === 'file') this.input(found.path);
    else if (found) this.wrongKind(reference, 'a file');
    return found?.kind === 'file' ? found.path : undefined;
  }

  /** Gives a directory's real path. */
  async directory(reference: Reference): Promise<string | undefined> {
    const found = await this.locate(reference);
    if (found?.kind === 'file') this.wrongKind(reference, 'a directory');
    return found?.kind === 'directory' ? found.path : undefined;
  }

  wrongKind({ by, name }: Reference, wanted: string): void {
    this.finding(finding('input-missing', `${by} names ${name}, which is not ${wanted}.`, 'Correct the path.'));
  }

  /** The YAML documents of a file; none, and a finding, if it cannot be read. */
  async documents(path: string): Promise<Fields[]> {
    const text = await this.tree.read(path);
    try {
      return parseMaps(text);
    } catch (error) {
      this.finding(finding('input-unreadable', `${path} is not valid YAML: ${messageOf(error)}.`, 'Repair the file.'));
      return [];
    }
  }

  finish(): Reading {
    return {
      inputs: this.#inputs,
      root: commonRoot([...this.#inputs.keys()]),
      watch: outermost(this.#watch),
      findings: this.#findings,
      remotes: this.#remotes,
      next: this.#next,
    };
  }
}

function deadEnd(found: Resolved, naming: string): Finding {
  const link = found.links.at(-1);
  const through = link === undefined ? '' : ` through the symlink ${link}`;
  switch (found.kind) {
    case 'outside':
      return finding(
        'input-outside-repository',
        `${naming}, which leaves the repository${through}.`,
        'Keep the file in the repository, and name it by a relative path.',
      );
    case 'loop':
      return finding('input-cycle', `${naming}, which goes round in a loop${through}.`, 'Point the symlink at a file.');
    case 'submodule':
      return finding(
        'inputs-unknown',
        `${naming}, in the submodule ${found.path}. Its files were not read.`,
        'Nothing, unless files in the submodule refer to files outside it: then add those to the paths.',
      );
    default:
      return finding(
        'input-missing',
        `${naming}, but there is no ${found.path} in Git.`,
        'Correct the path, or add the file.',
      );
  }
}
