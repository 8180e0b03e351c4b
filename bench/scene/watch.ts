import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import type { Kubernetes } from '../../test/rig/kubernetes.js';
import { PATIENCE_MS } from '../support/wait.js';
import { APPLICATIONS } from './application.js';

/** Each method gives the `performance.now()` at which the last of the named Applications got there. */
export interface RefreshWatch {
  /** The refresh annotation has been written. */
  asked(names: string[]): Promise<number>;
  /** It has been written and taken off again. */
  answered(names: string[]): Promise<number>;
  /** The Applications that carry it now. */
  pending: Set<string>;
  stop(): void;
}

/** One watch of the API server. It asks for metadata only, so that the clock has little to parse. */
export async function watchRefreshes(kubernetes: Kubernetes): Promise<RefreshWatch> {
  const { clusters, users } = JSON.parse(readFileSync(kubernetes.adminKubeconfig, 'utf8'));
  const { resourceVersion } = (await kubernetes.request('GET', `${APPLICATIONS}?limit=1`)).metadata;
  const request = get(`${kubernetes.url}${APPLICATIONS}?watch=1&resourceVersion=${resourceVersion}`, {
    ca: atob(clusters[0].cluster['certificate-authority-data']),
    headers: {
      authorization: `Bearer ${users[0].user.token}`,
      accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1',
    },
  });
  const [response] = await once(request, 'response');
  if (response.statusCode !== 200) throw new Error(`The watch was refused with ${response.statusCode}.`);

  const pending = new Set<string>();
  const listeners = new Set<(name: string, isPending: boolean, at: number) => void>();
  const lines = createInterface({ input: response }).on('error', () => {});
  lines.on('line', (line) => {
    const at = performance.now();
    const { name, annotations = {} } = JSON.parse(line).object.metadata;
    const isPending = ANNOTATIONS.refresh in annotations;
    if (isPending === pending.has(name)) return;
    pending[isPending ? 'add' : 'delete'](name);
    for (const listener of listeners) listener(name, isPending, at);
  });

  function until(wanted: boolean, names: string[]): Promise<number> {
    const left = new Set(names);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        listeners.delete(listener);
        reject(new Error(`The watch saw no write to ${left.size} Applications, such as ${[...left][0]}.`));
      }, PATIENCE_MS).unref();
      function listener(name: string, isPending: boolean, at: number): void {
        if (isPending !== wanted || !left.delete(name) || left.size > 0) return;
        clearTimeout(timer);
        listeners.delete(listener);
        resolve(at);
      }
      listeners.add(listener);
    });
  }

  return {
    asked: (names) => until(true, names),
    answered: (names) => until(false, names),
    pending,
    stop: () => void request.destroy(),
  };
}
