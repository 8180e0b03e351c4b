// Argo CD's REST API. Its answers can quote manifests, so no error here holds any of their text, even as a cause.

import http from 'node:http';
import https from 'node:https';
import { z } from 'zod';
import type { ArgoApi, ArgoProbe, Resource } from '../argocd/api.js';
import { type Application, appName } from '../argocd/application.js';
import { cached } from '../common/collections.js';
import { inTime } from '../common/deadline.js';
import { ForbiddenError, InputError, UnavailableError } from '../common/errors.js';
import { argoServerProblem, argoServerUrl, parseRetryAfter } from '../common/http.js';
import { LIMITS } from '../common/limits.js';
import { fieldsOf, isPlainObject, parseJson } from '../common/values.js';

export interface ArgoOptions {
  /** As `ARGOCD_SERVER` has it. */
  server: string;
  token: string;
  /** Certificates in PEM, trusted in place of the usual authorities. */
  ca?: string;
}

interface Answer {
  status: number;
  retryAfter: string | undefined;
  /** Undefined if the body is not whole JSON. */
  json: unknown;
}

const TIMEOUT_MS = 20_000;
const VERSION_KEPT_MS = 5 * 60_000;
/** Earlier ones write the revisions asked for into their cached Application, so callers can get each other's render. */
const SAFE_WITH_SOURCES = '2.14.6';
const TLS_FAULT = /CERT|UNABLE_TO_VERIFY|INVALID_CA/;

// Argo CD leaves out what is empty, and gives each object as JSON in a string.
const resource = z.custom<Resource>(isPlainObject);
const state = z
  .string()
  .optional()
  .transform((text) => parseJson(text || 'null'))
  .pipe(resource.nullable())
  .transform((value) => value ?? undefined);
const text = z.string().default('');
const manifestsAnswer = z.object({ manifests: z.array(z.string().transform(parseJson).pipe(resource)).nullish() });
const managedAnswer = z.object({
  items: z
    .array(
      z.object({
        ...{ group: text, kind: z.string(), namespace: text, name: text },
        ...{ liveState: state, targetState: state, normalizedLiveState: state },
      }),
    )
    .nullish(),
});
const objectAnswer = z.object({ metadata: z.object({ uid: text }) });
const versionAnswer = z.object({ Version: z.string() });

/** Undefined if neither variable is set. */
export function argoFromEnvironment(env: Record<string, string | undefined>): (ArgoApi & ArgoProbe) | undefined {
  const [server, token] = [env.ARGOCD_SERVER?.trim(), env.ARGOCD_AUTH_TOKEN?.trim()];
  if (server && token) return argoApi({ server, token });
  if (!server && !token) return undefined;
  throw new InputError(
    server
      ? 'ARGOCD_SERVER is set, but ARGOCD_AUTH_TOKEN is not. Set it to a token, as "pathgate install" shows, or unset both.'
      : "ARGOCD_AUTH_TOKEN is set, but ARGOCD_SERVER is not. Set it to Argo CD's host, or unset both.",
  );
}

export function argoApi({ server, token, ca }: ArgoOptions): ArgoApi & ArgoProbe {
  const problem = argoServerProblem(server);
  if (problem) throw new InputError(`ARGOCD_SERVER ${problem}.`);
  if (!/^[\w.~+/-]+=*$/.test(token)) {
    throw new InputError(
      'ARGOCD_AUTH_TOKEN must be the token alone, with no spaces or quotes, as "argocd account generate-token" prints it.',
    );
  }
  const base = argoServerUrl(server);
  const api = `Argo CD's API at ${base}`;

  async function exchange(path: string, signal: AbortSignal): Promise<Answer> {
    const headers = { authorization: `Bearer ${token}`, accept: 'application/json', 'user-agent': 'pathgate' };
    // Calls are rare, so each has its own connection, and none goes stale in a frozen function.
    const options = { headers, signal, ca, rejectUnauthorized: true, agent: false };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      (base.startsWith('https:') ? https : http).get(base + path, options, resolve).on('error', reject);
    });
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > LIMITS.argoAnswerBytes) {
        throw new UnavailableError(
          `the answer of ${api} is over pathgate's limit of ${LIMITS.argoAnswerBytes / 2 ** 20} MiB. Split the Application.`,
        );
      }
      chunks.push(chunk);
    }
    const json = parseJson(Buffer.concat(chunks).toString());
    return { status: response.statusCode ?? 0, retryAfter: response.headers['retry-after'], json };
  }

  /** `failed` is the message for when Argo CD itself tried and failed. */
  async function read<T>(path: string, schema: z.ZodType<T>, subject: string, failed?: string): Promise<T> {
    const answer = await inTime(TIMEOUT_MS, (signal) =>
      exchange(path, signal).catch((error: unknown) => {
        throw error instanceof UnavailableError ? error : unreachable(api, error, signal.aborted);
      }),
    );
    const parsed = answer.status === 200 ? schema.safeParse(answer.json) : undefined;
    if (!parsed?.success) throw failure(api, answer, subject, failed);
    return parsed.data;
  }

  const version = cached(async () => (await read('/api/version', versionAnswer, 'its version')).Version);

  async function checkSafeWithSources(): Promise<void> {
    const found = /^v?(\d{1,4}\.\d{1,4}\.\d{1,4})/.exec(await version(VERSION_KEPT_MS))?.[1];
    if (found && found.localeCompare(SAFE_WITH_SOURCES, 'en', { numeric: true }) >= 0) return;
    throw new UnavailableError(
      `Argo CD ${found ?? 'of an unknown version'} cannot safely render an Application with several sources at given revisions. Upgrade it to ${SAFE_WITH_SOURCES} or later.`,
    );
  }

  return {
    async reach(apps) {
      // No Application has this label, so the list is empty.
      await read('/api/v1/applications?selector=pathgate.internal%2Fprobe', objectAnswer, 'Applications');
      for (const app of apps) {
        const { metadata } = await read(pathOf(app), objectAnswer, appName(app));
        if (metadata.uid !== app.metadata.uid) {
          throw new UnavailableError(
            `${api} has another ${appName(app)} than the cluster has. Give the address of this cluster's Argo CD.`,
          );
        }
      }
    },

    async manifests(app, revisions) {
      const hasSources = Boolean(app.spec.sources?.length);
      if (hasSources) await checkSafeWithSources();
      const given = revisions.flatMap((revision, at) => (revision ? [{ revision, position: `${at + 1}` }] : []));
      const query = given.flatMap(({ revision, position }): [string, string][] =>
        hasSources
          ? [
              ['revisions', revision],
              ['sourcePositions', position],
            ]
          : [['revision', revision]],
      );
      const flags = query.map(([key, value]) => ` --${key.replace('Positions', '-positions')} ${value}`).join('');
      const at = given.map(({ revision }) => revision).join(', ') || 'its target revision';
      const name = appName(app);
      const failed = `Argo CD cannot render ${name} at ${at}. See why with "argocd app manifests ${name}${flags}".`;
      return (await read(pathOf(app, 'manifests', query), manifestsAnswer, name, failed)).manifests ?? [];
    },

    async managedResources(app) {
      const name = appName(app);
      const failed = `Argo CD has no comparison of ${name} to show. See why with "argocd app get ${name} --refresh".`;
      const { items } = await read(pathOf(app, 'managed-resources'), managedAnswer, name, failed);
      return (items ?? []).map(({ liveState, targetState, normalizedLiveState, ...key }) => ({
        ...key,
        ...(liveState && { live: liveState }),
        ...(targetState && { target: targetState }),
        ...(normalizedLiveState && { normalizedLive: normalizedLiveState }),
      }));
    },
  };
}

function pathOf({ metadata }: Application, part = '', query: [string, string][] = []): string {
  const search = new URLSearchParams([['appNamespace', metadata.namespace], ...query]);
  return `/api/v1/applications/${encodeURIComponent(metadata.name)}${part && `/${part}`}?${search}`;
}

function unreachable(api: string, error: unknown, timedOut: boolean): UnavailableError {
  if (timedOut) {
    return new UnavailableError(
      `${api} gave no answer in ${TIMEOUT_MS / 1000} s. Check the route to it, and the load on its repo server.`,
    );
  }
  const { code = 'no code' } = error as NodeJS.ErrnoException;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return new UnavailableError(`${api} has a certificate for another name. Use an address that it names.`);
  }
  if (code === 'CERT_HAS_EXPIRED') return new UnavailableError(`${api} has an expired certificate. Renew it.`);
  return new UnavailableError(
    TLS_FAULT.test(code)
      ? `${api} has a certificate that pathgate does not trust (${code}). Give its authority in NODE_EXTRA_CA_CERTS, or on AWS as argocdCaFile.`
      : `${api} cannot be reached (${code}). Check the address, and that argocd-server is running.`,
  );
}

function failure(api: string, { status, retryAfter, json }: Answer, subject: string, failed?: string): Error {
  if (status === 401) {
    return new ForbiddenError(`${api} does not accept pathgate's token. Make a new one, as "pathgate install" shows.`);
  }
  if (status === 403) {
    return new ForbiddenError(
      `${api} does not let pathgate read ${subject}, or does not have it. Add the policy that "pathgate install" shows, and check that this is the right Argo CD.`,
    );
  }
  // Argo CD's own errors have a gRPC code. A proxy's have none.
  const isOwn = typeof fieldsOf(json).code === 'number';
  if (failed && isOwn && [400, 404, 500].includes(status)) return new UnavailableError(failed);
  if (status === 429 || status >= 500) {
    return new UnavailableError(`${api} is away or busy (${status}). Check argocd-server and its repo server.`, {
      retryAfterSeconds: parseRetryAfter(retryAfter),
    });
  }
  const what =
    status >= 300 && status < 400
      ? 'a redirect, which pathgate does not follow'
      : 'something that pathgate cannot read';
  return new UnavailableError(
    `${api} answered with ${what} (${status}). Check the address: its scheme, its root path, and that no login page is in front.`,
  );
}
