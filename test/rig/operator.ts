import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { stripVTControlCharacters } from 'node:util';
import { onTestFinished, vi } from 'vitest';
import { main } from '../../lib/cli/main.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import { SAFE_VARIABLES } from './environment.js';
import { startFleet } from './fleet.js';

/** Runs the command line in this process, which is far quicker than starting one. Only one may run at a time. */
export async function runHere(args: string[], { env = {}, now = Date.now() } = {}) {
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockReturnValue(true),
  );
  vi.spyOn(Date, 'now').mockReturnValue(now);
  for (const [name, value] of Object.entries({ ...SAFE_VARIABLES, PATHGATE_INSTALLATION: '', ...env }))
    vi.stubEnv(name, value);
  const text = (spy) => stripVTControlCharacters(spy.mock.calls.map(([chunk]) => chunk).join(''));
  const listeners = process.stdout.listeners('error');
  try {
    await main(args);
    return { status: process.exitCode ?? 0, stdout: text(stdout), stderr: text(stderr) };
  } finally {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
    process.exitCode = undefined;
    for (const added of process.stdout.listeners('error').slice(listeners.length)) process.stdout.off('error', added);
  }
}

/** As much of Kubernetes' API as the operator's commands use. `failing` has a status for a resource. */
async function answer(cluster, failing: Record<string, number>, request): Promise<[number, object]> {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const [namespace, resource, name] = pathname.split('/namespaces/')[1].split('/');
  const selector = searchParams.get('labelSelector') ?? undefined;
  if (failing[resource]) return [failing[resource], { message: 'no' }];
  if (request.method === 'PATCH') {
    return [403, { message: `denied request: ${await cluster.tryPatchApplication(namespace, name)}` }];
  }
  if (request.method === 'DELETE') {
    const { preconditions } = await json(request);
    return (await cluster.deleteConfigMap({ metadata: { name, ...preconditions } })) === 'written'
      ? [200, { kind: 'Status', metadata: {}, status: 'Success' }]
      : [409, {}];
  }
  if (request.method !== 'GET') {
    const object = await json(request);
    const result = await (resource === 'configmaps' ? cluster.putConfigMap(object) : cluster.putOwn(resource, object));
    return result === 'written' ? [200, object] : [409, {}];
  }
  const isApplications = resource === 'applications';
  if (name) {
    const found = await (isApplications
      ? cluster.getApplication(namespace, name)
      : cluster.getOwn(resource, namespace, name));
    return found ? [200, found] : [404, { reason: 'NotFound' }];
  }
  if (isApplications) return [200, { items: (await cluster.listApplications(namespace, selector).next()).value }];
  const items =
    resource === 'configmaps' ? cluster.listConfigMaps(namespace, selector) : cluster.listOwn(resource, namespace);
  return [200, { items: await items }];
}

/** A fleet that `pathgate` and `json` reach by a kubeconfig. `onDisk` gives it a state folder, which the flags `state` name. */
export async function startOperator(apps, { env = {}, onDisk = false, ...parts } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-operator-'));
  const [state, kubeconfig] = [join(dir, 'state'), join(dir, 'kubeconfig')];
  const table = onDisk ? openStateFolder(state, () => {}) : memoryTable();
  const failing = {};
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(fleet.cluster, failing, request);
    response.writeHead(status, { 'content-type': 'application/json', 'retry-after': '0' }).end(JSON.stringify(body));
  });
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await table.close?.();
    rmSync(dir, { recursive: true });
  });
  const fleet = await startFleet(apps, { table, ...parts });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clusters = [{ name: 'test', cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  const contexts = [{ name: 'test', context: { cluster: 'test' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts, 'current-context': 'test' }));

  const pathgate = (...args: string[]) =>
    runHere(args, { env: { ...env, KUBECONFIG: kubeconfig }, now: fleet.clock.now() });
  const asJson = async (...args: string[]) => JSON.parse((await pathgate(...args, '--json')).stdout);
  return { ...fleet, pathgate, json: asJson, state: ['--state', state], failing };
}
