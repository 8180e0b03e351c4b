import { LimitError } from '../../core/errors.js';
import type { Files, Parser } from '../../core/inputs/files.js';
import { nameOf, parentOf } from '../../core/inputs/repo-path.js';
import { type FileKind, kindOfMode } from '../../core/inputs/snapshot.js';
import { LIMITS } from '../../core/limits.js';
import { memoize } from '../../core/util/memoize.js';
import type { Directory, Node } from './place.js';

export type OpenTree = (sha: string, path: string) => Promise<Directory>;
export type ParseBlob = <Result>(path: string, node: Node, parser: Parser<Result>) => Promise<Result>;

/** The files of one commit. A directory is listed when it is first asked about. */
export class CommitFiles implements Files {
  readonly #list: OpenTree;
  readonly #parse: ParseBlob;
  readonly #directories: Map<string, Promise<Directory | undefined>>;
  readonly #names = new Map<string, string[]>();
  readonly #parsed = new Map<string, Promise<unknown>>();

  constructor(root: Directory, list: OpenTree, parse: ParseBlob) {
    this.#list = list;
    this.#parse = parse;
    this.#directories = new Map([['', Promise.resolve(root)]]);
  }

  #open(dir: string): Promise<Directory | undefined> {
    return memoize(this.#directories, dir, async () => {
      const depth = dir.split('/').length;
      if (depth > LIMITS.treeDepth) throw new LimitError(`directories are nested over ${LIMITS.treeDepth} deep`);
      const node = await this.nodeAt(dir);
      return node?.type === 'tree' ? this.#list(node.sha, dir) : undefined;
    });
  }

  async nodeAt(path: string): Promise<Node | undefined> {
    return (await this.#open(parentOf(path)))?.get(nameOf(path));
  }

  async kindOf(path: string): Promise<FileKind | 'directory' | undefined> {
    const node = await this.nodeAt(path);
    return path === '' || node?.type === 'tree' ? 'directory' : node && kindOfMode(node.mode);
  }

  async namesIn(dir: string): Promise<string[]> {
    const directory = await this.#open(dir);
    return memoize(this.#names, dir, () => [...(directory?.keys() ?? [])].sort());
  }

  parsed<Result>(path: string, parser: Parser<Result>): Promise<Result> {
    return memoize(this.#parsed, `${parser.name} ${path}`, async () => {
      const node = await this.nodeAt(path);
      if (node?.type !== 'blob') throw new Error(`${path} is not a file`);
      return this.#parse(path, node, parser);
    }) as Promise<Result>;
  }
}
