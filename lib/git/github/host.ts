// GitHub's REST API as a `GitHost`, with commit statuses.

import { LRUCache } from 'lru-cache';
import type { Key, Table } from '../../common/ports.js';
import type { CommitStatuses, GitHost } from '../host.js';
import { EMPTY_TREE, type GitObject, type NamedRef } from '../objects.js';
import { BRANCHES } from '../refs.js';
import { readBlob, readCommit, readDefaultBranch, readRefs, readRepository, readTarget, readTree } from './answers.js';
import { blobsThrough } from './blobs.js';
import {
  type Answer,
  accessTo,
  type Call,
  callsTo,
  climbs,
  type GitHubOptions,
  githubClient,
  malformed,
  missing,
  objectId,
} from './client.js';
import { etags } from './etags.js';
import { publicRefs } from './public-refs.js';
import { isAppToken } from './rate-limits.js';

interface RefPage {
  refs: NamedRef[];
  next?: string;
}

const MAX_REF_PAGES = 1000;
const PAGE_SIZES = [30, 100];
const STATUS_DESCRIPTION_LENGTH = 140;

export function githubHost(options: GitHubOptions): GitHost & CommitStatuses {
  const client = githubClient(options);
  const tagged = etags(options.table);
  const withoutApp = publicRefs(options);
  const callTo = callsTo(client.baseUrl);

  /** Asks with the last ETag, since an unchanged answer costs nothing of the rate limit. Undefined on 404. */
  async function revalidate<T>(
    call: Call,
    read: (answer: Answer) => T | undefined,
    canKeep: (value: T) => boolean = () => true,
  ): Promise<T | undefined> {
    const known = await tagged.get(call.repo, call.url);
    const answer = await client.call({ ...call, kind: 'refs', etag: known?.etag });
    if (answer.status === 404) return undefined;
    if (answer.status === 304 && known) return known.value as T;
    const value = read(answer) ?? malformed(call);
    const { etag } = answer.headers;
    if (etag && canKeep(value)) tagged.set(call.repo, call.url, { etag, value });
    return value;
  }

  async function answerTo<T>(call: Call, reader: (json: unknown) => T | undefined): Promise<T> {
    const answer = await client.call(call);
    return answer.status === 404 ? missing(call) : (reader(answer.json) ?? malformed(call));
  }

  async function gitObject<T>(
    repo: string,
    kind: GitObject['type'],
    sha: string,
    reader: (json: unknown) => T | undefined,
    query = '',
  ): Promise<T> {
    const call = callTo(repo, `/git/${kind}s/${objectId(sha)}${query}`, `${kind} ${sha}`);
    return answerTo(kind === 'blob' ? { ...call, kind: 'blobs' } : call, reader);
  }

  return {
    async defaultBranch(repo) {
      const call = callTo(repo, '', 'the default branch');
      const [head] = (await withoutApp.list(repo, 'HEAD')) ?? [];
      if (head?.target?.startsWith(BRANCHES)) return head.target.slice(BRANCHES.length);
      return (await revalidate(call, ({ json }) => readDefaultBranch(json))) ?? missing(call);
    },

    async describe(repo) {
      const { name, isOwn } = await answerTo(callTo(repo, '', 'the description'), readRepository);
      const token = await accessTo(options.auth, repo);
      return { name, isOwn: isOwn || (typeof token === 'string' && isAppToken(token)) };
    },

    async ref(repo, name) {
      const path = refPath(name);
      if (!path) return undefined;
      const call = callTo(repo, `/git/ref/${path}`, name);
      // Some servers answer for a missing name with the refs that start with it.
      const found = (await withoutApp.list(repo, name)) ?? (await revalidate(call, ({ json }) => readRefs(json)));
      return found?.find((ref) => ref.name === name)?.object;
    },

    async refs(repo, prefix) {
      const path = 'refs/'.startsWith(prefix) ? '' : refPath(prefix);
      if (path === undefined) return [];
      // Octokit drops a final slash, which this route needs when nothing follows it.
      const call = callTo(repo, `/git/matching-refs/${path || '?page=1'}`, `the refs under ${prefix}`);
      const listed = await withoutApp.list(repo, prefix);
      if (listed) return listed;
      const found = new Map<string, NamedRef>();
      let url: string | undefined = call.url;
      for (let pages = 0; url; pages++) {
        if (pages === MAX_REF_PAGES) malformed(call);
        const page: RefPage = (await revalidate({ ...call, url }, readRefPage, keepsItsEnd)) ?? missing(call);
        for (const ref of page.refs) if (ref.name.startsWith(prefix)) found.set(ref.name, ref);
        url = page.next;
      }
      return [...found.values()];
    },

    tag: objectCache(async (repo, sha) => withoutApp.peeled(repo, sha) ?? gitObject(repo, 'tag', sha, readTarget)),
    commit: objectCache((repo, sha) => gitObject(repo, 'commit', sha, readCommit)),

    async tree(repo, sha, recursive) {
      // Git knows this tree without storing it, so a host may not find it.
      if (sha === EMPTY_TREE) return { entries: [], truncated: false };
      return gitObject(repo, 'tree', sha, readTree, recursive ? '?recursive=1' : '');
    },

    async treeAt(repo, commit, path, recursive) {
      // Git's own syntax. GitHub takes it, but does not document that.
      const name = encodeURIComponent(Buffer.from(`${objectId(commit)}:${path}`).toString());
      return answerTo(
        callTo(repo, `/git/trees/${name}${recursive ? '?recursive=1' : ''}`, `a tree of ${commit}`),
        readTree,
      );
    },

    cutTrees: options.table && cutTrees(options.table),
    blob: (repo, sha) => gitObject(repo, 'blob', sha, readBlob),
    blobs: blobsThrough(client),
    allowance: client.allowance,

    async post(repo, sha, { context, state, description }) {
      const call = callTo(repo, `/statuses/${objectId(sha)}`, `a status on commit ${sha}`);
      const body = { context, state, description: shortened(description) };
      await client.call({ ...call, body, right: 'Commit statuses: write' });
    },
  };
}

/** Reads each object once. Callers share a read that is under way, and a failed one is not kept. */
function objectCache<T extends object>(read: (repo: string, sha: string) => Promise<T>): typeof read {
  const cache = new LRUCache<string, T, { repo: string; sha: string }>({
    max: 2000,
    // Otherwise a read that is evicted while under way fails its callers.
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => read(context.repo, context.sha),
  });
  return (repo, sha) => cache.forceFetch(`${repo} ${sha}`, { context: { repo, sha } });
}

/** A ref as GitHub's routes spell it, or undefined if no ref can have that name. */
function refPath(name: string): string | undefined {
  if (!name.startsWith('refs/') || climbs(name) || name.includes('//') || /\p{Surrogate}/u.test(name)) return undefined;
  return name.split('/').slice(1).map(encodeURIComponent).join('/');
}

function readRefPage({ json, headers }: Answer): RefPage | undefined {
  const refs = Array.isArray(json) ? readRefs(json) : undefined;
  return refs && { refs, next: headers.link?.match(/<([^<>]+)>;\s*rel="next"/)?.[1] };
}

/** A last page that is full can gain a successor while its own ETag stays the same. */
function keepsItsEnd(page: RefPage): boolean {
  return page.next !== undefined || !PAGE_SIZES.includes(page.refs.length);
}

function shortened(description: string): string {
  const characters = [...description];
  if (characters.length <= STATUS_DESCRIPTION_LENGTH) return description;
  return `${characters.slice(0, STATUS_DESCRIPTION_LENGTH - 1).join('')}…`;
}

/** After this it is tried again, in case the repository has shrunk. */
const KEPT_SECONDS = 7 * 24 * 3600;

/** Only a saving: the table is read once for a repository, its faults are ignored, and nobody waits for a write. */
export function cutTrees(table: Table): NonNullable<GitHost['cutTrees']> {
  const keyOf = (repo: string): Key => ({ partition: 'github-cut', sort: repo });
  const expiries = new LRUCache<string, Promise<number>>({
    max: 1000,
    memoMethod: async (repo) => {
      try {
        const { v, until } = JSON.parse((await table.get(keyOf(repo)))?.body ?? '{}') as Record<string, unknown>;
        return v === 1 && typeof until === 'number' ? until : 0;
      } catch {
        return 0;
      }
    },
  });
  return {
    has: async (repo) => Date.now() < (await expiries.memo(repo)),
    add(repo) {
      const until = Date.now() + KEPT_SECONDS * 1000;
      const body = JSON.stringify({ v: 1, until });
      table.put({ ...keyOf(repo), version: 1, body, expiresAt: Math.ceil(until / 1000) }).catch(() => undefined);
    },
  };
}
