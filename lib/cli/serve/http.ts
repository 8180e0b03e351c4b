import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError, messageOf } from '../../core/errors.js';
import { LIMITS } from '../../core/limits.js';
import { type ReceiveContext, receive, type WebhookAnswer } from '../../pipeline/receive.js';

const REQUEST_TIMEOUT_MS = 30_000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(
  { host, port }: { host: string; port: number },
  context: ReceiveContext,
  isReady: () => boolean,
): Promise<Listener> {
  async function route(request: IncomingMessage): Promise<WebhookAnswer> {
    const [path] = (request.url ?? '').split('?', 1);
    if (path === '/healthz') {
      return isReady()
        ? { status: 200, body: { message: 'ok' } }
        : { status: 503, body: { message: 'the first sweep is not done' } };
    }
    if (path !== '/webhook') return { status: 404, body: { message: 'there is only POST /webhook and GET /healthz' } };
    const body = await readBody(request);
    if (!body) return { status: 413, body: { message: `the body is over ${LIMITS.bodyBytes} bytes` } };
    const headers = Object.entries(request.headers).map(([name, value]) => [name, String(value)]);
    return receive(context, { method: request.method ?? '', headers: Object.fromEntries(headers), body });
  }

  const server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, headersTimeout: REQUEST_TIMEOUT_MS },
    (request, response) => {
      route(request).then(
        ({ status, body }) =>
          response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
        // Only reading the body can fail, and then the caller has gone.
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

/** Undefined as soon as the body is known to be over the limit. The rest is then dropped as it comes. */
function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const declared = Number(request.headers['content-length']);
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > LIMITS.bodyBytes || declared > LIMITS.bodyBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });
}
