// As much of the Kubernetes API as pathgate uses in mode `refresh`. Anything else is refused.
import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import type { KubeObject } from '../../../test/rig/kubernetes/client.js';
import { range } from '../../support/statistics.js';
import { numberOf } from '../layout.js';
import type { Applications } from './applications.js';

/** The API server's default. */
const CONTINUE_LASTS_MS = 5 * 60 * 1000;

export interface ApiRequest {
  method: string;
  resource: string;
  name?: string;
  query: URLSearchParams;
  body?: KubeObject;
}

export interface ApiAnswer {
  status: number;
  body: object;
}

export const refusal = (status: number, reason: string, metadata: object = {}): ApiAnswer => ({
  status,
  body: { kind: 'Status', status: 'Failure', code: status, reason, message: reason, metadata },
});

function list(applications: Applications, query: URLSearchParams): ApiAnswer {
  const [from = 0, begunAt = Date.now()] = query.get('continue')?.split('-').map(Number) ?? [];
  if (Date.now() - begunAt > CONTINUE_LASTS_MS) return refusal(410, 'Expired', { continue: `${from}-${Date.now()}` });
  const count = applications.count();
  const to = Math.min(count, from + Number(query.get('limit') ?? count));
  const metadata = { resourceVersion: `${applications.version()}`, continue: to < count ? `${to}-${begunAt}` : '' };
  return { status: 200, body: { metadata, items: range(from, to).map(applications.objectOf) } };
}

function answerOne(applications: Applications, app: number, { method, body }: ApiRequest): ApiAnswer {
  const object = applications.objectOf(app);
  if (!object) return refusal(404, 'NotFound');
  if (method === 'GET') return { status: 200, body: object };
  if (method !== 'PATCH' || !body?.metadata?.annotations?.[ANNOTATIONS.refresh]) return refusal(422, 'Invalid');
  if (body.metadata.resourceVersion !== object.metadata.resourceVersion) return refusal(409, 'Conflict');
  applications.refresh(app);
  return { status: 200, body: object };
}

export function answer(applications: Applications, request: ApiRequest): ApiAnswer {
  const { method, resource, name, query, body } = request;
  if (resource === 'applications' && name) return answerOne(applications, numberOf(name), request);
  if (resource === 'applications' && method === 'GET') return list(applications, query);
  if (['configmaps', 'rolloutstates'].includes(resource) && method === 'GET' && !name)
    return { status: 200, body: { metadata: {}, items: [] } };
  if (resource === 'events' && method === 'POST' && body) return { status: 201, body };
  return refusal(405, 'MethodNotAllowed');
}

/** No policy stands behind it. It is there since `serve` sweeps when its `steeredAt` changes. */
export function standInGuard(): { steer(): void; answer(request: ApiRequest): ApiAnswer } {
  const metadata = { namespace: 'argocd', name: 'default', uid: 'stand-in', resourceVersion: '1' };
  let [spec, steeredAt] = [{ v: 1 }, 0];
  return {
    steer: () => void steeredAt++,
    answer({ method, body }) {
      if (method === 'PUT') spec = body?.spec;
      return { status: 200, body: { metadata, spec: { ...spec, steeredAt } } };
    },
  };
}
