import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished, vi } from 'vitest';

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 });

export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** The error that a promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, but got ${JSON.stringify(value)}.`)),
    (error) => error,
  );

/** A loopback server for faults that a real one will not make on demand. `answer` gives `[status, body, headers]`. */
export async function scriptedServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers, socket } = incoming;
    const request = { method, url, headers, socket, body: Buffer.concat(await incoming.toArray()).toString() };
    const given = await answer(request, requests.push(request), response);
    if (!given) return;
    const [status, body = {}, extra] = given;
    response.writeHead(status, { 'content-type': 'application/json', ...extra });
    response.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Gives the path of a kubeconfig in `dir` for this server. */
export function writeKubeconfig(dir, server) {
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster: { server } }],
    users: [{ name: 'test', user: { token: 'cluster-token' } }],
  };
  writeFileSync(join(dir, 'kubeconfig'), JSON.stringify(config));
  return join(dir, 'kubeconfig');
}

/** Runs code in another process, with the exports of a file in lib/hosts/serve as `lib`. */
export function otherProcess(file, code) {
  const module = new URL(`../../lib/hosts/serve/${file}`, import.meta.url).href;
  const source = `const lib = await import(${JSON.stringify(module)}); setInterval(() => {}, 1000); ${code}`;
  const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', source], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const kill = async () => {
    child.kill('SIGKILL');
    await ended;
  };
  onTestFinished(kill);
  return { nextLine: async () => (await lines.next()).value, kill };
}
