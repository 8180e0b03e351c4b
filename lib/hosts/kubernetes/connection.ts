// One call to the API server: its credentials, retries and errors.

import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { KubeConfig } from '@kubernetes/client-node';
import { cached } from '../../common/collections.js';
import { inTime } from '../../common/deadline.js';
import { ForbiddenError, InputError, messageOf, RejectedError, UnavailableError } from '../../common/errors.js';
import { isLoopback, parseRetryAfter } from '../../common/http.js';
import { redacted } from '../../common/redact.js';
import { fieldsOf } from '../../common/values.js';
import type { Cures, Identity } from './cures.js';

export interface ConnectionOptions {
  /** A bearer token in place of the kubeconfig's. It is asked for on every call. */
  token?: () => Promise<string>;
  /** For each call, with its credentials and its body. */
  timeoutMs?: number;
  /** For an installation, whose errors then say exactly what to do. */
  cures?: Cures;
}

export interface ApiRequest {
  path: string;
  /** GET unless given. A PATCH is answered with the object's metadata alone. */
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** For PATCH, a merge patch, or as an array a JSON Patch. */
  body?: object;
  /** The PATCH is a server-side apply. */
  apply?: boolean;
  compressed?: boolean;
  /** Asks for the objects' metadata alone, and gives the stream's events as a list. */
  watch?: boolean;
}

export interface ApiAnswer {
  status: number;
  retryAfter: string | undefined;
  /** Undefined if the body is not whole JSON. */
  json: unknown;
  /** For a 401, a 403 or a review of rights, if the connection has `cures`. */
  cure?: string;
}

/** Spares an exec plugin a run for each call. A 401 asks again sooner. */
const CREDENTIALS_KEPT_MS = 60_000;
/** Load balancers drop idle connections without a word, and a frozen function runs no timer to notice. */
const IDLE_MS = 55_000;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

/** Everyone who is signed in may ask. */
const WHO_AM_I = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const IDENTITY_KEPT_MS = 5000;

class StaleConnection extends Error {}

/** Calls the API server with the kubeconfig's credentials. The library's own client opens a connection for each call. */
export function connectTo(given: KubeConfig, options: ConnectionOptions): (request: ApiRequest) => Promise<ApiAnswer> {
  const { token, cures, timeoutMs = 20_000 } = options;
  const { config, server } = currentOnly(given);
  const transport = server.protocol === 'https:' ? https : http;
  let credentials: { at: number; options: Promise<https.RequestOptions> } | undefined;
  let pool: { agent: http.Agent; identity: string } | undefined;
  let lastUsed = 0;

  async function loadCredentials(): Promise<https.RequestOptions> {
    const loaded: https.RequestOptions = {};
    await config.applyToHTTPSOptions(loaded);
    // The agent holds the certificates, so it lasts until one of them is rotated.
    const identity = `${loaded.ca}${loaded.cert}`;
    if (pool?.identity !== identity) {
      closeIdleConnections();
      pool = { agent: Object.assign(loaded.agent as http.Agent, { keepAlive: true }), identity };
    }
    return { agent: pool.agent, auth: loaded.auth, headers: loaded.headers };
  }

  function closeIdleConnections(): void {
    for (const socket of Object.values(pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  async function authorised(): Promise<https.RequestOptions> {
    if (!credentials || Date.now() - credentials.at > CREDENTIALS_KEPT_MS) {
      credentials = { at: Date.now(), options: loadCredentials() };
    }
    const base = await credentials.options;
    const headers = { ...base.headers } as Record<string, string>;
    if (token) headers.Authorization = `Bearer ${await token()}`;
    // A token read from a file ends in a newline, which no header may hold.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    return { ...base, headers };
  }

  async function exchange(asked: ApiRequest, signal: AbortSignal): Promise<ApiAnswer> {
    const { path, method = 'GET', body, compressed, watch } = asked;
    const text = body && JSON.stringify(body);
    const timedOut = once(signal, 'abort').then(() => Promise.reject(signal.reason));
    const base = await Promise.race([authorised(), timedOut]).catch((error: unknown) => {
      credentials = undefined;
      // The library quotes what an exec plugin printed.
      const cause = redacted(messageOf(error));
      throw new UnavailableError(`Cannot get credentials for the cluster at ${server.origin}: ${cause}`);
    });
    if (Date.now() - lastUsed > IDLE_MS) closeIdleConnections();
    lastUsed = Date.now();
    const request = transport.request(server, {
      ...base,
      method,
      path: server.pathname.replace(/\/$/, '') + path,
      signal,
      headers: {
        ...base.headers,
        accept: watch || method === 'PATCH' ? `${METADATA_ONLY},application/json` : 'application/json',
        'user-agent': 'pathgate',
        ...(compressed && { 'accept-encoding': 'gzip' }),
        ...(text && { 'content-type': contentType(asked), 'content-length': Buffer.byteLength(text) }),
      },
    });
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', (error: NodeJS.ErrnoException) => {
        const stale = request.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        reject(stale ? new StaleConnection(error.message) : error);
      });
      request.end(text);
    });
    return {
      status: response.statusCode ?? 0,
      retryAfter: response.headers['retry-after'],
      json: await read(response, watch === true && response.statusCode === 200),
    };
  }

  async function exchangeAfresh(request: ApiRequest, signal: AbortSignal): Promise<ApiAnswer> {
    try {
      return await exchange(request, signal);
    } catch (error) {
      if (!(error instanceof StaleConnection)) throw error;
      closeIdleConnections();
      const answer = await exchange(request, signal);
      // The conflict may be with our own first try, so the outcome is unknown.
      if (answer.status === 409) throw error;
      return answer;
    }
  }

  async function authenticated(request: ApiRequest, signal: AbortSignal): Promise<ApiAnswer> {
    try {
      const answer = await exchangeAfresh(request, signal);
      if (answer.status !== 401) return answer;
      credentials = undefined;
      return await exchangeAfresh(request, signal);
    } catch (error) {
      if (error instanceof UnavailableError) throw error;
      const cause = messageOf(signal.reason ?? error) || (error as NodeJS.ErrnoException).code;
      const cure = cures ? ` ${cures.unreachable}` : '';
      throw new UnavailableError(`Cannot reach the cluster at ${server.origin}: ${cause}.${cure}`, { cause: error });
    }
  }

  const call = (request: ApiRequest): Promise<ApiAnswer> =>
    inTime(timeoutMs, (signal) => authenticated(request, signal));

  const identity = cached(async (): Promise<Identity | undefined> => {
    const { json } = await call({ method: 'POST', path: WHO_AM_I, body: {} });
    const { username, groups } = fieldsOf(fieldsOf(fieldsOf(json).status).userInfo);
    return typeof username === 'string' ? { username, groups: Array.isArray(groups) ? groups : [] } : undefined;
  });

  return async (request) => {
    const answer = await call(request);
    if (!cures) return answer;
    if (answer.status === 401) return { ...answer, cure: cures.unauthorized };
    const isRefused = (answer.status === 403 && !isDenial(answer)) || isRefusingReview(answer);
    if (!isRefused) return answer;
    return { ...answer, cure: cures.forbidden(await identity(IDENTITY_KEPT_MS).catch(() => undefined)) };
  };
}

function contentType({ method, body, apply }: ApiRequest): string {
  if (apply) return 'application/apply-patch+yaml';
  return method === 'PATCH' ? `application/${Array.isArray(body) ? 'json' : 'merge'}-patch+json` : 'application/json';
}

function currentOnly(given: KubeConfig): { config: KubeConfig; server: URL } {
  const cluster = given.getCurrentCluster();
  const server = cluster && URL.canParse(cluster.server) ? new URL(cluster.server) : undefined;
  const plain = server?.protocol === 'http:' && isLoopback(server);
  if (!cluster || !server || (server.protocol !== 'https:' && !plain)) {
    throw new InputError("The kubeconfig's current server must be an https:// URL; plain http is only for loopback.");
  }
  const config = new KubeConfig();
  // The library refuses plain http without that flag, and ignores the cluster's CA unless there is a user.
  const user = given.getCurrentUser() ?? { name: 'none' };
  config.loadFromClusterAndUser(plain ? { ...cluster, skipTLSVerify: true } : cluster, user);
  return { config, server };
}

async function read(response: http.IncomingMessage, isStream: boolean): Promise<unknown> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  try {
    const body = response.headers['content-encoding'] === 'gzip' ? await promisify(gunzip)(bytes) : bytes;
    const text = body.toString();
    return JSON.parse(isStream ? `[${text.trim().replaceAll('\n', ',')}]` : text);
  } catch {
    return undefined;
  }
}

/** What was tried, in RBAC's words. */
export interface Attempt {
  verb: 'get' | 'list' | 'watch' | 'patch' | 'create' | 'update' | 'delete';
  resource: string;
  namespace: string;
}

export function serverMessage({ json }: ApiAnswer): string {
  const message = (json as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : '';
}

/** An admission policy or webhook chooses its own status, which can look like a conflict or a missing right. */
export function isDenial(answer: ApiAnswer): boolean {
  return answer.status >= 400 && /denied (?:the )?request/.test(serverMessage(answer));
}

function isRefusingReview({ json }: ApiAnswer): boolean {
  return fieldsOf(json).kind === 'SelfSubjectAccessReview' && fieldsOf(fieldsOf(json).status).allowed !== true;
}

/** A 404 also comes for a kind that is not installed, and from a proxy that has lost its way. */
export function isMissingObject(answer: ApiAnswer): boolean {
  const reason = (answer.json as { reason?: unknown } | null | undefined)?.reason;
  if (answer.status !== 404 || reason !== 'NotFound' || isDenial(answer)) return false;
  return !serverMessage(answer).startsWith('the server could not find the requested resource');
}

function flagFor(verb: Attempt['verb'], resource: string): string {
  // Only those on call write ConfigMaps.
  if (resource === 'configmaps' && verb !== 'list') return ' --on-call';
  return verb === 'watch' || (resource.startsWith('applicationsets') && verb !== 'get') ? ' --application-sets' : '';
}

export function failure({ verb, resource, namespace }: Attempt, answer: ApiAnswer): Error {
  const { status } = answer;
  // It can quote the patch, which holds the Application's sources.
  const message = redacted(serverMessage(answer));
  const action = `${verb} ${resource} in namespace ${namespace}`;
  const said = `${status}${message && `: ${message}`}`;
  if (isDenial(answer) || status === 400 || status === 413 || status === 422) {
    return new RejectedError(`The cluster refused to ${action} (${said}).`);
  }
  if (answer.cure) {
    const cause = status === 401 ? "The cluster does not accept pathgate's credentials" : `pathgate may not ${action}`;
    return new ForbiddenError(`${cause} (${status}). ${answer.cure}`);
  }
  if (status === 401) {
    return new ForbiddenError(
      `The cluster does not accept pathgate's credentials to ${action} (${said}). Renew the kubeconfig, or on EKS check the access entry; "pathgate install" gives the rights that it needs.`,
    );
  }
  if (status === 403) {
    const command = `pathgate install${flagFor(verb, resource)}`;
    return new ForbiddenError(`pathgate may not ${action} (${said}). Run "${command}" as a cluster administrator.`);
  }
  if (status === 404) {
    return new UnavailableError(
      `The cluster does not serve ${resource}. Check that Argo CD and its CRDs are installed, and that this is the right cluster.`,
    );
  }
  if (status === 200) return new UnavailableError(`The cluster's answer to "${action}" was malformed or cut short.`);
  return new UnavailableError(`The cluster could not ${action} (${said}).`, {
    retryAfterSeconds: parseRetryAfter(answer.retryAfter),
  });
}
