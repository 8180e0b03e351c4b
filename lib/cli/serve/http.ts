import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError, messageOf } from '../../core/errors.js';
import { answer, type ReceiveContext, receive, type WebhookAnswer } from '../../pipeline/receive.js';
import { bodyReader } from './bodies.js';

const REQUEST_TIMEOUT_MS = 30_000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(
  { host, port }: { host: string; port: number },
  context: ReceiveContext,
  health: () => WebhookAnswer,
): Promise<Listener> {
  const readBody = bodyReader();

  async function route(request: IncomingMessage): Promise<WebhookAnswer> {
    const [path] = (request.url ?? '').split('?', 1);
    if (path === '/healthz') return health();
    if (path !== '/webhook') return answer(404, 'there is only POST /webhook and GET /healthz');
    const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
    return receive(context, { method: request.method ?? '', headers, body: () => readBody(request) });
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
