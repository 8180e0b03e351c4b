import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Push, pushPayload } from './deliveries.js';
import { allows, type Grant, notAccessible, type Permissions, refusalOn } from './github/access.js';
import { covers, githubApps } from './github/apps.js';
import { answerGraphql, blobsIn } from './github/graphql.js';
import { answerHooks, type Hook, type HookSettings, webhooks } from './github/hooks.js';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './github/http.js';
import { ANONYMOUS, GITHUB_LIMITS, type Limits, rateLimiter } from './github/limits.js';
import { manifestFlow } from './github/manifest.js';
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
  /** Apps and the tokens that the stand-in issues are always limited. With this, even as `{}`, all callers are. */
  limits?: Partial<Limits>;
}

export interface Call {
  method: string;
  /** With the query, without the API's prefix. */
  path: string;
  status: number;
  token?: string;
  /** The ids of the files that it asks for, if any. */
  blobs?: string[];
}

/** Answers a request in the stand-in's place, or returns nothing to let it through. */
export type Interceptor = (request: GitHubRequest) => Answer | undefined | Promise<Answer | undefined>;

export type GitHub = Awaited<ReturnType<typeof startGitHub>>;

const API_PREFIX = '/api/v3';
const GRAPHQL_PATH = '/api/graphql';
const JSON_TYPE = { 'content-type': 'application/json; charset=utf-8' };
/** Who is signed in on the pages, and owns every personal token. */
const USER = 'gate';

/** A stand-in for GitHub over real repositories: the Git remote, the APIs and Apps' pages, on one loopback port. */
export async function startGitHub(options: GitHubOptions = {}) {
  const hosted = new Map<string, Hosted>();
  const renamed = new Map<string, string>();
  const apiVersions = ['2022-11-28', '2026-03-10'];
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

  const users = new Set([USER]);
  const grants = new Map<string, Grant>();
  const hooks = webhooks();
  /** By a repository's full name, or an organisation's. */
  const hooksOn = new Map<string, Hook[]>();
  const apps = githubApps({ url, users, grants, createHook: hooks.create });
  const answerManifestFlow = manifestFlow(apps, USER);
  const limits = { ...GITHUB_LIMITS, ...options.limits };
  const withinLimits = rateLimiter(limits);

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = await readRequest(incoming);
    async function answer(): Promise<Answer> {
      if (request.api && latency) await sleep(latency);
      return tagged(await route(request).catch((error) => refusal(500, String(error))), request);
    }
    const account = request.api ? accountOf(request) : undefined;
    const { status, headers, body } = await (account ? withinLimits(account, request, answer) : answer());
    const path = request.query.size ? `${request.path}?${request.query}` : request.path;
    const blobs = blobsIn(request);
    if (request.api)
      calls.push({ method: request.method, path, status, token: request.token, ...(blobs[0] && { blobs }) });
    if (status === 0) response.destroy();
    else response.writeHead(status, { ...(request.api && JSON_TYPE), ...headers }).end(bytesOf(body));
  }

  /** Whose rate limits a call spends, if anyone's. */
  function accountOf({ token }: GitHubRequest): string | undefined {
    const app = apps.signer(token);
    const known = app ? `App ${app.id}` : grants.get(token ?? '')?.account;
    return known ?? (options.limits && (token ?? ANONYMOUS));
  }

  async function route(request: GitHubRequest): Promise<Answer> {
    for (const interceptor of interceptors) {
      const answer = await interceptor(request);
      if (answer) return answer;
    }
    return request.api ? (refusalOf(request) ?? routeApi(request)) : routeSite(request);
  }

  async function routeSite(request: GitHubRequest): Promise<Answer> {
    const [, name = '', rest = ''] = /^\/([^/]+\/[^/]+?)(?:\.git)?(\/.*)$/.exec(request.path) ?? [];
    const target = hosted.get(renamed.get(name.toLowerCase()) ?? name.toLowerCase());
    if (!target) return answerManifestFlow(request) ?? NOT_FOUND;
    // Git and Argo CD stand for people who have credentials. pathgate lists refs without.
    if (target.isPrivate && request.headers['user-agent'] === 'pathgate') return { status: 401 };
    return answerGit(target.repository.dir, rest, request);
  }

  function repositoryIn(path: string) {
    const [, spelled = '', rest = ''] = /^\/repos\/([^/]+\/[^/]+)(.*)$/.exec(path) ?? [];
    const name = spelled.toLowerCase();
    return { name, rest, target: hosted.get(name) };
  }

  /** Why GitHub would not let a REST call through. A token that the stand-in has not issued may do anything. */
  function refusalOf(request: GitHubRequest): Answer | undefined {
    const version = request.headers['x-github-api-version'];
    if (version !== undefined && !apiVersions.includes(`${version}`))
      return refusal(
        400,
        `The version you specified in the "X-GitHub-API-Version" header, "${version}", is not supported.`,
      );
    const grant = grants.get(request.token ?? '');
    if (grant?.isRevoked) return refusal(401, 'Bad credentials');
    const { name, rest, target } = repositoryIn(request.path);
    if (!target || rest === '/installation') return undefined;
    const { token } = options;
    if (token) {
      if (!request.token) return NOT_FOUND;
      const accepted = typeof token === 'string' ? token === request.token : token(request.token, name);
      if (!accepted) return refusal(401, 'Bad credentials');
    }
    return request.token && !grant ? undefined : refusalOn(target, rest, request, grant);
  }

  async function routeApi(request: GitHubRequest): Promise<Answer> {
    const { name, rest, target } = repositoryIn(request.path);
    const grant = grants.get(request.token ?? '');
    if (renamed.has(name)) {
      const location = `${apiUrl}/repos/${renamed.get(name)}${rest}${request.query.size ? `?${request.query}` : ''}`;
      return refusal(request.method === 'GET' ? 301 : 307, 'Moved Permanently', { location });
    }
    if (request.path === '/graphql') return routeGraphql(request);
    const answer = apps.answer(request) ?? answerManifestFlow(request);
    if (answer) return answer;
    if (!target) return routeAccounts(request, grant);
    if (rest.startsWith('/hooks')) return answerHooks(hooksOn.get(name) ?? [], rest.slice('/hooks'.length), request);
    return answerRest(target, rest, request, grant);
  }

  async function routeGraphql(request: GitHubRequest): Promise<Answer> {
    if (!request.token) return refusal(401, 'This endpoint requires you to be authenticated.');
    return answerGraphql(request, (asked) => {
      const name = renamed.get(asked) ?? asked;
      return refusalOf({ ...request, method: 'GET', path: `/repos/${name}/git/blobs/` }) ? undefined : hosted.get(name);
    });
  }

  function routeAccounts(request: GitHubRequest, grant: Grant | undefined): Answer {
    const [, kind, owner = '', rest] = /^\/(users|orgs)\/([^/]+)(?:\/hooks(.*))?$/.exec(request.path) ?? [];
    if (request.path === '/rate_limit') return { status: 200, body: { resources: {} } };
    if (kind === 'users') {
      const exists = users.has(owner) || [...hosted.keys()].some((name) => name.startsWith(`${owner.toLowerCase()}/`));
      return exists ? { status: 200, body: apps.accountOf(owner) } : NOT_FOUND;
    }
    if (rest === undefined || users.has(owner) || !request.token) return NOT_FOUND;
    const level = request.method === 'GET' ? 'read' : 'write';
    if (grant && !allows(grant.permissions, 'organization_hooks', level))
      return notAccessible(grant, 'organization_hooks', level);
    return answerHooks(hooksOn.get(owner.toLowerCase()) ?? [], rest, request);
  }

  /** Sends an event of a repository to every webhook that GitHub would, and waits for their answers. */
  async function notify(name: string, event: string, payload: unknown): Promise<void> {
    const key = name.toLowerCase();
    const own = [key, key.split('/')[0]].flatMap((on = '') => hooksOn.get(on) ?? []);
    const subscribed = apps.apps.filter(({ installations }) =>
      installations.some((one) => covers(one, key) && !one.isSuspended && one.events.includes(event)),
    );
    const guid = randomUUID();
    const targets = [...own.filter(({ events }) => events.includes(event)), ...subscribed.map(({ hook }) => hook)];
    await Promise.all(targets.map((hook) => hook.send(event, payload, guid)));
  }

  function hostedAs(name: string): Hosted {
    const found = hosted.get(name.toLowerCase());
    if (!found) throw new Error(`The stand-in has no repository ${name}.`);
    return found;
  }

  function addRepository(name: string, repository: Repository): void {
    const key = name.toLowerCase();
    renamed.delete(key);
    hosted.get(key)?.objects.close();
    hosted.set(key, {
      name,
      htmlUrl: `${url}/${name}`,
      apiUrl: `${apiUrl}/repos/${name}`,
      isPrivate: false,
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
    ...{ treeLimits, limits, apiVersions, users },
    addRepository,
    /** Hides it from anonymous calls, and from tokens that do not cover it. */
    setPrivate(name: string, isPrivate = true): void {
      hostedAs(name).isPrivate = isPrivate;
    },
    /** The old name redirects. */
    rename(from: string, to: string): void {
      const moved = hostedAs(from);
      hosted.delete(from.toLowerCase());
      hosted.set(to.toLowerCase(), { ...moved, name: to, htmlUrl: `${url}/${to}`, apiUrl: `${apiUrl}/repos/${to}` });
      renamed.set(from.toLowerCase(), to.toLowerCase());
    },
    apps: apps.apps,
    addApp: apps.add,
    /** A fine-grained personal token, by default for all of acme's repositories. */
    addToken(permissions: Permissions, repositories?: string[], owner = 'acme'): Grant {
      const token = `github_pat_${randomBytes(16).toString('hex')}`;
      const isCovered = (name: string): boolean => covers({ owner, repositories }, name);
      const grant = { token, account: `user ${USER}`, permissions, covers: isCovered, isRevoked: false };
      grants.set(token, grant);
      return grant;
    },
    /** Gives a repository or an organisation a webhook, and pings it. */
    async addHook(on: string, settings: HookSettings): Promise<Hook> {
      const hook = hooks.create(settings);
      hooksOn.set(on.toLowerCase(), [...(hooksOn.get(on.toLowerCase()) ?? []), hook]);
      await hook.ping();
      return hook;
    },
    /** A webhook's URL that is not on this machine is never called, unless this names a loopback URL for it. */
    addresses: hooks.addresses,
    /** Waits for the deliveries that are under way. */
    delivered: hooks.delivered,
    notify,
    /** Tells the webhooks of a push that a test has made in the repository. */
    notifyPush: (name: string, push: Push = {}): Promise<void> =>
      notify(name, 'push', pushPayload(hostedAs(name).repository, { name, serverUrl: url, ...push })),
    refusalOf,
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
  const isRest = pathname.startsWith(`${API_PREFIX}/`) && pathname !== `${API_PREFIX}/graphql`;
  const api = isRest || pathname === GRAPHQL_PATH;
  return {
    method: incoming.method ?? 'GET',
    path: isRest ? pathname.slice(API_PREFIX.length) : api ? '/graphql' : pathname,
    query: searchParams,
    headers: incoming.headers,
    body: Buffer.concat(await incoming.toArray()),
    token: /^(?:bearer|token) (.+)$/i.exec(incoming.headers.authorization ?? '')?.[1],
    api,
  };
}

function bytesOf(body: unknown = ''): string | Buffer {
  return typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
}

/** Gives a REST call's answer its ETag, or makes it a 304. */
function tagged(answer: Answer, request: GitHubRequest): Answer {
  if (!request.api || answer.status !== 200 || request.method !== 'GET') return answer;
  const body = bytesOf(answer.body);
  const etag = `W/"${createHash('sha1').update(body).digest('hex')}"`;
  if (request.headers['if-none-match'] === etag) return { status: 304, headers: { etag } };
  return { status: 200, headers: { etag, ...answer.headers }, body };
}
