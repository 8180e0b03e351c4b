import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { freePort } from '../processes.js';

/** Forwards connections to a loopback port, and can play an outage. */
export async function startProxy(targetPort: number) {
  const port = await freePort();
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    pipeline(socket, connect({ port: targetPort, host: '127.0.0.1', noDelay: true }), socket, () =>
      sockets.delete(socket),
    );
  });

  async function back(): Promise<void> {
    if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
  }

  async function away(): Promise<void> {
    if (!server.listening) return;
    const closed = once(server.close(), 'close');
    for (const socket of sockets) socket.destroy();
    await closed;
  }

  await back();
  return { port, away, back };
}
