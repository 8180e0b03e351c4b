import { LRUCache } from 'lru-cache';
import { LimitError, NotFoundError, UnreadError } from '../../core/errors.js';
import { oversized, type Parser } from '../../core/inputs/files.js';
import { LIMITS } from '../../core/limits.js';
import type { Clock, GitHost } from '../../core/ports.js';
import { expiryOf, type ParsedBlob } from '../../core/watch/parsed-blob.js';
import type { Collection } from '../store/collection.js';
import type { Node } from './place.js';

export interface BlobAt {
  repo: string;
  path: string;
  node: Node;
}

/** Stands before each call to the host for the object `sha`, and may refuse it. */
export type Pace = <T>(sha: string, call: () => Promise<T>) => Promise<T>;

/** What a parser makes of a blob: from memory, else from the table, else from the host. */
export type Blobs = <Result>(blob: BlobAt, parser: Parser<Result>, pace?: Pace) => Promise<Result>;

const CACHED_CHARACTERS = 32_000_000;
const CACHED_TEXT_CHARACTERS = 8_000_000;
const STORED_CHARACTERS = 100_000;

/** Build it once and pass it on. */
export function cachedBlobs(git: GitHost, table?: Collection<ParsedBlob>, clock: Clock = Date): Blobs {
  const results = new LRUCache<string, { result: unknown }>({ maxSize: CACHED_CHARACTERS });
  // A file that changed is often wanted by two parsers.
  const texts = new LRUCache<string, string, BlobAt>({
    maxSize: CACHED_TEXT_CHARACTERS,
    sizeCalculation: (text) => text.length + 100,
    fetchMethod: (_sha, _stale, { context }) => download(git, context),
    ignoreFetchAbort: true,
  });

  return async <Result>(blob: BlobAt, parser: Parser<Result>, pace: Pace = (_, call) => call()): Promise<Result> => {
    const { sha, size = 0 } = blob.node;
    if (size > LIMITS.inputBytes) throw oversized(blob.path);
    const id = `${sha} ${parser.name}`;
    const cached = results.get(id);
    if (cached) return cached.result as Result;
    const stored = await table?.get(id);
    if (stored?.value) {
      results.set(id, stored.value, { size: JSON.stringify(stored.value).length + 100 });
      return stored.value.result as Result;
    }

    const fetch = (): Promise<string> => texts.forceFetch(sha, { context: blob });
    const text = texts.get(sha) ?? (await pace(sha, fetch));
    const result = parser.parse(text);
    const length = parser.mayStore?.(result) === false ? undefined : lengthAsJson(result);
    results.set(id, { result }, { size: (length ?? text.length) + 100 });
    if (length !== undefined && stored && !stored.newer) {
      await table?.replace(stored, { v: 1, result }, expiryOf(sha, clock.now()));
    }
    return result;
  };
}

async function download(git: GitHost, { repo, path, node }: BlobAt): Promise<string> {
  const bytes = await git.blob(repo, node.sha).catch((error: unknown) => {
    // A tree names it, so it is not gone as an old commit can be.
    throw error instanceof NotFoundError ? new UnreadError(`${path} could not be read: ${error.message}`) : error;
  });
  if (bytes.length > LIMITS.inputBytes) throw oversized(path);
  return bytes.toString();
}

/** Undefined if it is too long to store. YAML's aliases can make a small file very long, so it stops there. */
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
