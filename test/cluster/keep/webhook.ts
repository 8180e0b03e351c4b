import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { KubeObject } from '../../rig/kubernetes/client.js';
import type { World } from '../../rig/world.js';

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';

/** A real mutating webhook patches each Deployment that is changed in this namespace, until the result is called. */
export async function mutateDeployments({ kubernetes }: World, namespace: string, patchOf: (object) => object[]) {
  const [{ cluster }] = JSON.parse(readFileSync(kubernetes.directKubeconfig, 'utf8')).clusters;
  const caBundle = cluster['certificate-authority-data'];
  const tls = { key: readFileSync(join(kubernetes.dir, 'apiserver.key')), cert: atob(caBundle) };
  const server = createServer(tls, async (incoming, outgoing) => {
    const { request, ...review } = (await json(incoming)) as KubeObject;
    const patch = btoa(JSON.stringify(patchOf(request.object)));
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const webhook = {
    ...{ name: 'mirror.example.com', admissionReviewVersions: ['v1'], sideEffects: 'None' },
    clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle },
    rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['UPDATE'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  };
  await kubernetes.request('POST', WEBHOOKS, { metadata: { name: namespace }, webhooks: [webhook] });
  return async (): Promise<void> => {
    await kubernetes.request('DELETE', `${WEBHOOKS}/${namespace}`);
    server.close().closeAllConnections();
  };
}
