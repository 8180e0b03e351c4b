import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './github/http.js';
import { openObjects } from './github/objects.js';
import { answerGit } from './github/remote.js';
import { answerRest, type CommitStatus, type Hosted, type TreeLimits } from './github/rest.js';
import type { Repository } from './repository.js';

export interface GitHubOptions {
  repositories?: Record<string, Repository>;
  /** Makes the repositories private to the REST API: 404 with no token, 401 with one that is not accepted. */
  token?: string | ((token: string, repository: string) => boolean);
  /** Where a recursive listing is cut. */
  treeLimits?: Partial<TreeLimits>;
}

export interface Call {
  method: string;
  /** With the query, without the API's prefix. */
  path: string;
  status: number;
  token?: string;
}

/** Answers a request in the stand-in's place, or returns nothing to let it through. */
export type Interceptor = (request: GitHubRequest) => Answer | undefined | Promise<Answer | undefined>;

export type GitHub = Awaited<ReturnType<typeof startGitHub>>;

const API_PREFIX = '/api/v3';

/** A stand-in for GitHub over real repositories: the Git remote and the REST API, on one loopback port. */
export async function startGitHub(options: GitHubOptions = {}) {
  const hosted = new Map<string, Hosted>();
  const staleRefs = new Map<string, { sha: string | undefined; reads: number }>();
  const interceptors = new Set<Interceptor>();
  const treeLimits = { entries: 100_000, bytes: 7 * 2 ** 20, ...options.treeLimits };
  const calls: Call[] = [];
  const statuses: CommitStatus[] = [];
  let latency = 0;

  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  const apiUrl = url + API_PREFIX;

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = await readRequest(incoming);
    if (request.api && latency) await sleep(latency);
    const answer = await route(request).catch((error) => refusal(500, String(error)));
    const { status, headers, body } = encode(answer, request);
    const path = request.query.size ? `${request.path}?${request.query}` : request.path;
    if (request.api) calls.push({ method: request.method, path, status, token: request.token });
    if (status === 0) response.destroy();
    else response.writeHead(status, headers).end(body);
  }

  async function route(request: GitHubRequest): Promise<Answer> {
    for (const interceptor of interceptors) {
      const answer = await interceptor(request);
      if (answer) return answer;
    }
    const pattern = request.api ? /^\/repos\/([^/]+\/[^/]+)(.*)$/ : /^\/([^/]+\/[^/]+?)(?:\.git)?(\/.*)$/;
    const [, spelled = '', rest = ''] = pattern.exec(request.path) ?? [];
    const name = spelled.toLowerCase();
    const target = hosted.get(name);
    if (!target) return NOT_FOUND;
    if (!request.api) return answerGit(target.repository.dir, rest, request);
    const { token } = options;
    if (token) {
      if (!request.token) return NOT_FOUND;
      const accepted = typeof token === 'string' ? token === request.token : token(request.token, name);
      if (!accepted) return refusal(401, 'Bad credentials');
    }
    return answerRest(target, rest, request);
  }

  function addRepository(name: string, repository: Repository): void {
    const key = name.toLowerCase();
    hosted.get(key)?.objects.close();
    hosted.set(key, {
      name,
      htmlUrl: `${url}/${name}`,
      apiUrl: `${apiUrl}/repos/${name}`,
      repository,
      objects: repository.objects ?? openObjects(repository.dir),
      treeLimits,
      statuses,
      readRef(ref) {
        const stale = staleRefs.get(`${key} ${ref}`);
        return stale && stale.reads-- > 0 ? stale.sha : repository.readRef(ref);
      },
    });
  }

  /** Returns the function that removes the interceptor. */
  function intercept(interceptor: Interceptor): () => void {
    interceptors.add(interceptor);
    return () => void interceptors.delete(interceptor);
  }

  async function away(): Promise<void> {
    if (!server.listening) return;
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  }

  for (const [name, repository] of Object.entries(options.repositories ?? {})) addRepository(name, repository);

  return {
    url,
    apiUrl,
    repoUrl: (name: string): string => `${url}/${name}.git`,
    /** The REST calls so far. Empty it with `calls.length = 0`. */
    calls,
    statuses,
    /** May be changed at any time. */
    treeLimits,
    addRepository,
    intercept,
    /** Refuses connections until `back`. */
    away,
    async back(): Promise<void> {
      if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
    },
    /** Delays each REST call. */
    setLatency(milliseconds: number): void {
      latency = milliseconds;
    },
    /** The next reads of a full ref give `sha`, or a 404 without one. Returns the function that ends it early. */
    staleHead(name: string, ref: string, sha: string | undefined, reads = 1): () => void {
      const key = `${name.toLowerCase()} ${ref}`;
      staleRefs.set(key, { sha, reads });
      return () => void staleRefs.delete(key);
    },
    /** Refuses REST calls for some seconds, as one of GitHub's limits does. Returns the function that ends it early. */
    rateLimit({ seconds = 1, kind = 'primary' as 'primary' | 'secondary', status = 403 } = {}): () => void {
      const reset = Math.ceil(Date.now() / 1000 + seconds);
      return intercept(({ api }) => {
        const left = Math.ceil(reset - Date.now() / 1000);
        if (!api || left <= 0) return undefined;
        return kind === 'primary'
          ? refusal(status, 'API rate limit exceeded', {
              'x-ratelimit-remaining': '0',
              'x-ratelimit-reset': `${reset}`,
            })
          : refusal(status, 'You have exceeded a secondary rate limit.', { 'retry-after': `${left}` });
      });
    },
    async close(): Promise<void> {
      await away();
      for (const { objects } of hosted.values()) objects.close();
    },
  };
}

async function readRequest(incoming: IncomingMessage): Promise<GitHubRequest> {
  const { pathname, searchParams } = new URL(incoming.url ?? '/', 'http://127.0.0.1');
  const api = pathname.startsWith(`${API_PREFIX}/`);
  return {
    method: incoming.method ?? 'GET',
    path: api ? pathname.slice(API_PREFIX.length) : pathname,
    query: searchParams,
    headers: incoming.headers,
    body: Buffer.concat(await incoming.toArray()),
    token: /^(?:bearer|token) (.+)$/i.exec(incoming.headers.authorization ?? '')?.[1],
    api,
  };
}

function encode(answer: Answer, request: GitHubRequest): Omit<Answer, 'body'> & { body?: string | Buffer } {
  const { status, body: given = '' } = answer;
  const body = typeof given === 'string' || Buffer.isBuffer(given) ? given : JSON.stringify(given);
  if (!request.api) return { status, headers: answer.headers, body };
  const headers = { 'content-type': 'application/json; charset=utf-8', ...answer.headers };
  if (status !== 200 || request.method !== 'GET') return { status, headers, body };
  const etag = `W/"${createHash('sha1').update(body).digest('hex')}"`;
  if (request.headers['if-none-match'] === etag) return { status: 304, headers: { etag } };
  return { status, headers: { etag, ...headers }, body };
}
