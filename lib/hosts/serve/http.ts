// The HTTP side of `serve`: the webhook, the health check and `pathgate check`.

import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { cached } from '../../common/collections.js';
import { InputError, messageOf } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { Proof } from '../../gate/links/link.js';
import type { CheckAnswer } from '../../gate/links/requests.js';
import { answer, type ReceiveContext, receive, TOO_LARGE, type WebhookAnswer } from '../../gate/receive.js';
import type { SweepReport } from '../../gate/sweeping/report.js';
import { mayCheck } from './check.js';

const REQUEST_TIMEOUT_MS = 30_000;

// Anyone may ask, so names and causes stay in the log.
const BAD_STATE = answer(503, 'the state folder is full or damaged, and changes may wait; the log says what to do');

const UNSIGNED = answer(401, 'this is for "pathgate check --url", which signs with the secret of the webhook');

export interface Health {
  /** This process's last sweep. */
  swept(): SweepReport | undefined;
  /** Why the state cannot be used now, if it cannot. */
  trouble?(): string | undefined;
  /** Proves the links now. */
  check(): Promise<Proof[]>;
}

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(
  { host, port }: { host: string; port: number },
  context: ReceiveContext,
  health: Health,
): Promise<Listener> {
  const readBody = bodyReader();
  // Requests that come together share one run.
  const check = cached(health.check);

  async function route(request: IncomingMessage): Promise<WebhookAnswer | { status: 200; body: CheckAnswer }> {
    const [path] = (request.url ?? '').split('?', 1);
    if (path === '/healthz') return healthOf(health);
    if (path === '/check' && request.method === 'POST') {
      if (!mayCheck(request.headers.authorization, await context.secrets(false), Date.now())) return UNSIGNED;
      return { status: 200, body: { v: 1, proofs: await check(0) } };
    }
    if (path !== '/webhook') return answer(404, 'there is only POST /webhook, POST /check and GET /healthz');
    const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
    const given = await receive(context, { method: request.method ?? '', headers, body: () => readBody(request) });
    // The queues are in memory and take it, but nothing can be planned without the table.
    return given.status === 202 && health.trouble?.() ? BAD_STATE : given;
  }

  const server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, headersTimeout: REQUEST_TIMEOUT_MS },
    (request, response) => {
      route(request).then(
        ({ status, body }) =>
          response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
        () => response.destroy(),
      );
    },
  );
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new InputError(`cannot listen on ${host}:${port}: ${messageOf(error)}. Choose another --port or --host.`);
  }
  const address = server.address() as AddressInfo;
  return {
    url: `http://${address.family === 'IPv6' ? `[${address.address}]` : address.address}:${address.port}`,
    async close() {
      const closed = once(server.close(), 'close');
      // A delivery that is cut off here is found by the first sweep after the restart.
      setTimeout(() => server.closeAllConnections(), 1000).unref();
      await closed;
    },
  };
}

/** Gives a request's body, or the answer that takes its place. The rest of a refused body is dropped as it comes. */
export type BodyReader = (request: IncomingMessage) => Promise<Buffer | WebhookAnswer>;

/** What a piece costs beside its bytes, so that a body sent a byte at a time is not taken for a small one. */
const PIECE_BYTES = 512;
const CROWDED = answer(503, 'too many large bodies are arriving at once; the next sweep will find the push');
const CUT_SHORT = answer(400, 'the body was cut short');

interface Arriving {
  cost: number;
  end(result: Buffer | WebhookAnswer): void;
}

/** A body's signature can be checked only once it is whole. When memory runs out the largest goes, so a usual push gets in. */
export function bodyReader(mostBytes: number = LIMITS.heldBodyBytes): BodyReader {
  const arriving = new Set<Arriving>();
  let total = 0;

  return (request) =>
    new Promise((resolve) => {
      const pieces: Buffer[] = [];
      let size = 0;
      const body: Arriving = {
        cost: 0,
        end(result) {
          if (arriving.delete(body)) total -= body.cost;
          pieces.length = 0;
          resolve(result);
        },
      };
      arriving.add(body);
      request.on('data', (piece: Buffer) => {
        if (!arriving.has(body)) return;
        size += piece.length;
        if (size > LIMITS.bodyBytes) return body.end(TOO_LARGE);
        pieces.push(piece);
        body.cost += piece.length + PIECE_BYTES;
        total += piece.length + PIECE_BYTES;
        while (total > mostBytes) [...arriving].reduce((a, b) => (b.cost > a.cost ? b : a)).end(CROWDED);
      });
      request.on('end', () => body.end(Buffer.concat(pieces))).on('error', () => body.end(CUT_SHORT));
    });
}

function healthOf(health: Health): WebhookAnswer {
  if (health.trouble?.()) return BAD_STATE;
  const swept = health.swept();
  if (!swept) return answer(503, 'the first sweep is not done');
  return answer(200, !swept.gaps ? 'ok' : 'ok, but some Applications are left out; see the log, or "pathgate status"');
}
