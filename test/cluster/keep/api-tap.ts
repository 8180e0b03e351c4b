import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';

/** `away` drops the connection, `hung` never answers, and `stale token` has Argo CD itself refuse the call. */
export type Fault = 'away' | 'hung' | 'stale token';

/** Stands before Argo CD's API. Its faults are for one Application each, so that other tests can go on meanwhile. */
export async function startApiTap(serverUrl: string) {
  const faults = new Map<string, Fault>();
  const calls: string[] = [];
  const server = createServer((incoming, outgoing) => {
    const app = /^\/api\/v1\/applications\/([^/]+)/.exec(incoming.url ?? '')?.[1] ?? '';
    const fault = faults.get(app);
    calls.push(app);
    if (fault === 'hung') return;
    if (fault === 'away') return void outgoing.destroy();
    const headers = { ...incoming.headers, ...(fault && { authorization: 'Bearer stale' }) };
    request(serverUrl + incoming.url, { method: incoming.method, headers }, (answer) =>
      pipeline(answer, outgoing.writeHead(answer.statusCode ?? 502, answer.headers), () => {}),
    )
      .on('error', () => outgoing.destroy())
      .end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    callsFor: ({ name }: { name: string }): number => calls.filter((app) => app === name).length,
    fail: ({ name }: { name: string }, fault: Fault): void => void faults.set(name, fault),
    mend: ({ name }: { name: string }): void => void faults.delete(name),
    stop: async (): Promise<void> => server.close().closeAllConnections(),
  };
}
