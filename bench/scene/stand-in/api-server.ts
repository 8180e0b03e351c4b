// A stand-in for the Kubernetes API server, for `inOwnProcess`.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { inOwnProcess, type Remote } from '../../support/own-process.js';
import { spans } from '../../support/spans.js';
import { numberOf } from '../layout.js';
import { type Applications, applicationsOf } from './applications.js';
import { type ApiAnswer, type ApiRequest, answer, refusal, standInGuard } from './routes.js';

/** As the real one, it compresses only large answers, and with the least effort. */
const COMPRESSED_FROM = 128 * 1024;

/** Times are those of `now`. */
export interface ApiServer extends Omit<Applications, 'version' | 'objectOf' | 'patch'> {
  /** The path of one that leads here. */
  kubeconfig(): string;
  /** Calls about the Guard are left out, since `serve` makes one each second. */
  arrivalsAfter(time: number): number[];
  /** Marks the Guard as a person's command does. */
  steer(): void;
  /** From now on, a patch of one of these takes so long, and then answers 500. */
  failPatches(apps: number[], milliseconds: number): void;
  /** Ends that. The patches that hang succeed. */
  mendPatches(): void;
  hangingAt(time: number): number;
  /** How many Applications have had a 500. */
  countFailed(): number;
  stop(): void;
}

export const startApiServer = (repoUrl: string): Promise<Remote<ApiServer>> =>
  inOwnProcess<ApiServer>(new URL(import.meta.url), repoUrl);

async function requestOf(incoming: IncomingMessage): Promise<ApiRequest> {
  const { pathname, searchParams: query } = new URL(incoming.url ?? '/', 'http://127.0.0.1');
  const [, resource = '', name] = /\/v1\w*(?:\/namespaces\/[^/]+)?\/([^/]+)(?:\/([^/]+))?$/.exec(pathname) ?? [];
  const body = await text(incoming);
  return { method: incoming.method ?? 'GET', resource, name, query, body: body ? JSON.parse(body) : undefined };
}

function send(incoming: IncomingMessage, response: ServerResponse, { status, body }: ApiAnswer): void {
  const json = JSON.stringify(body);
  const compresses = json.length > COMPRESSED_FROM && incoming.headers['accept-encoding']?.includes('gzip');
  response.writeHead(status, { 'content-type': 'application/json', ...(compresses && { 'content-encoding': 'gzip' }) });
  response.end(compresses ? gzipSync(json, { level: 1 }) : json);
}

function kubeconfigFor(server: string, name = 'stand-in'): string {
  return JSON.stringify({
    'current-context': name,
    clusters: [{ name, cluster: { server } }],
    users: [{ name, user: { token: name } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

export async function start(repoUrl: string): Promise<ApiServer> {
  const applications = applicationsOf(repoUrl);
  const guard = standInGuard();
  const [requests, hangs] = [spans(), spans()];
  const failed = new Set<number>();
  let fault: { apps: number[]; milliseconds: number; mended: AbortController } | undefined;

  async function answerOrFail(request: ApiRequest): Promise<ApiAnswer> {
    const app = numberOf(request.name ?? '');
    if (request.method !== 'PATCH' || request.query.has('dryRun') || !fault?.apps.includes(app))
      return answer(applications, request);
    const hanging = sleep(fault.milliseconds, true, { signal: fault.mended.signal }).catch(() => false);
    if (!(await hangs.during(() => hanging))) return answer(applications, request);
    failed.add(app);
    return refusal(500, 'InternalError');
  }

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = await requestOf(incoming);
    if (request.resource === 'guards') return send(incoming, response, guard.answer(request));
    await requests.during(async () => send(incoming, response, await answerOrFail(request)));
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) =>
    handle(incoming, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-bench-'));
  const kubeconfig = join(dir, 'kubeconfig');
  writeFileSync(kubeconfig, kubeconfigFor(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));

  return {
    ...applications,
    kubeconfig: () => kubeconfig,
    arrivalsAfter: requests.beganAfter,
    steer: guard.steer,
    failPatches(apps, milliseconds) {
      fault = { apps, milliseconds, mended: new AbortController() };
    },
    mendPatches() {
      fault?.mended.abort();
      fault = undefined;
    },
    hangingAt: hangs.openAt,
    countFailed: () => failed.size,
    stop: () => rmSync(dir, { recursive: true, force: true }),
  };
}
