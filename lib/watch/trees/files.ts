import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { memoize } from '../../common/collections.js';
import { batched } from '../../common/concurrency.js';
import { LimitError, NotFoundError, UnreadError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { Clock, Collection, Stored } from '../../common/ports.js';
import { storedObject } from '../../common/values.js';
import type { GitHost } from '../../git/host.js';
import { type FileKind, type Files, oversized, type Parser, SIZE } from '../inputs/file-tree.js';
import { nameOf, parentOf } from '../inputs/repo-path.js';
import { kindOfMode } from '../inputs/snapshot.js';
import { type Downloads, downloadsFrom, type Pace } from './downloads.js';
import type { Directory, Node } from './walk.js';

/** `parent` is the id of the directory above, unless that is the root. */
export type OpenTree = (sha: string, path: string, parent?: string) => Promise<Directory>;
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
      if (node?.type !== 'tree') return undefined;
      return this.#list(node.sha, dir, depth > 1 ? (await this.nodeAt(parentOf(dir)))?.sha : undefined);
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

  async sizeOf(path: string): Promise<number> {
    const size = (await this.nodeAt(path))?.size ?? (await this.parsed(path, SIZE));
    if (size > LIMITS.inputBytes) throw oversized(path);
    return size;
  }

  parsed<Result>(path: string, parser: Parser<Result>): Promise<Result> {
    return memoize(this.#parsed, `${parser.name} ${path}`, async () => {
      const node = await this.nodeAt(path);
      if (node?.type !== 'blob') throw new Error(`${path} is not a file`);
      return this.#parse(path, node, parser);
    }) as Promise<Result>;
  }
}

export interface BlobAt {
  repo: string;
  path: string;
  node: Node;
}

/** What a parser makes of a blob: from memory, else from the table, else from the host. */
export type Blobs = <Result>(blob: BlobAt, parser: Parser<Result>, pace?: Pace) => Promise<Result>;

const CACHED_CHARACTERS = 32_000_000;
const CACHED_TEXT_CHARACTERS = 8_000_000;
const STORED_CHARACTERS = 100_000;

const UNPACED: Pace = (call) => call();

/**
 * Build it once and pass it on. Sources that are read side by side share each call to the table and the host.
 */
export function cachedBlobs(git: GitHost, table?: Collection<ParsedBlob>, clock: Clock = Date): Blobs {
  const results = new LRUCache<string, { result: unknown }>({ maxSize: CACHED_CHARACTERS });
  // A file that changed is often wanted by two parsers.
  const texts = new LRUCache<string, string>({
    maxSize: CACHED_TEXT_CHARACTERS,
    sizeCalculation: (text) => text.length + 100,
  });
  // By pace and repository, so that a push never shares a call which the first pass may refuse.
  const byPace = new WeakMap<Pace, Map<string, Downloads>>();
  const lookUp = batched(async (ids: string[]) => {
    const byId = new Map((await table?.getMany([...new Set(ids)]))?.map((stored) => [stored.id, stored]));
    return ids.map((id) => byId.get(id));
  });
  const keep = batched(async (found: [Stored<ParsedBlob>, unknown][]) => {
    const byId = new Map(found.map((one) => [one[0].id, one]));
    return Promise.all(
      [...byId].map(async ([id, [stored, result]]) => {
        await table?.replace(stored, { v: 1, result }, expiryOf(id, clock.now()));
      }),
    );
  });

  return async <Result>(blob: BlobAt, parser: Parser<Result>, pace = UNPACED): Promise<Result> => {
    const { sha, size = 0 } = blob.node;
    if (size > LIMITS.inputBytes) throw oversized(blob.path);
    const id = `${sha} ${parser.name}`;
    const cached = results.get(id);
    if (cached) return cached.result as Result;
    const byRepo = memoize(byPace, pace, () => new Map<string, Downloads>());
    const downloads = memoize(byRepo, blob.repo, () => downloadsFrom(git, blob.repo, pace));
    const stored = table && (await downloads.after(lookUp(id)));
    if (stored?.value) {
      results.set(id, stored.value, { size: JSON.stringify(stored.value).length + 100 });
      return stored.value.result as Result;
    }

    const text = texts.get(sha) ?? (await textOf(blob, downloads));
    texts.set(sha, text);
    // Another source may have waited for the same file.
    const { result } = (results.get(id) as { result: Result } | undefined) ?? { result: parser.parse(text) };
    const length = parser.mayStore?.(result) === false ? undefined : lengthAsJson(result);
    results.set(id, { result }, { size: (length ?? text.length) + 100 });
    if (length !== undefined && stored && !stored.newer) await downloads.after(keep([stored, result]));
    return result;
  };
}

async function textOf({ path, node }: BlobAt, downloads: Downloads): Promise<string> {
  const bytes = await downloads.get(node).catch((error: unknown) => {
    // A tree names it, so it is not gone as an old commit can be.
    throw error instanceof NotFoundError ? new UnreadError(`${path} could not be read: ${error.message}`) : error;
  });
  if (bytes.length > LIMITS.inputBytes) throw oversized(path);
  return bytes.toString();
}

/** Undefined if it is too long to store. It stops there, so as not to build the text. */
function lengthAsJson(result: unknown): number | undefined {
  let length = 0;
  try {
    JSON.stringify(result, (key, value: unknown) => {
      length += key.length + (typeof value === 'string' ? value.length : 0) + 6;
      if (length > STORED_CHARACTERS) throw new LimitError('too long');
      return value;
    });
  } catch (error) {
    if (error instanceof LimitError) return undefined;
    throw error;
  }
  return length;
}

/** What one parser made of one blob. */
export const parsedBlobSchema = storedObject({ v: z.literal(1), result: z.unknown() });

export type ParsedBlob = z.infer<typeof parsedBlobSchema>;

const YEAR_SECONDS = 365 * 24 * 60 * 60;

/** After one to two years, so that what one first pass stored does not all go on one day. */
function expiryOf(sha: string, now: number): number {
  return Math.floor(now / 1000 + YEAR_SECONDS * (1 + Number.parseInt(sha.slice(0, 2), 16) / 256));
}
