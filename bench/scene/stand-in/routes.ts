// As much of the Kubernetes API as pathgate uses where there is no drift. Anything else is refused.
import { REFUSAL_LEAD } from '../../../lib/argocd/status.js';
import { VERDICTS } from '../../../lib/gate/guard/policy.js';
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

export const refusal = (status: number, reason: string, more: object = {}): ApiAnswer => ({
  status,
  body: { kind: 'Status', status: 'Failure', code: status, reason, message: reason, ...more },
});

/** No policy stands behind the stand-in, so it only says what the guard says to a probe. */
const GUARDED = refusal(403, 'Forbidden', { message: `denied request: ${REFUSAL_LEAD}${VERDICTS.guarded}` });

function list(applications: Applications, query: URLSearchParams): ApiAnswer {
  const [from = 0, begunAt = Date.now()] = query.get('continue')?.split('-').map(Number) ?? [];
  if (Date.now() - begunAt > CONTINUE_LASTS_MS)
    return refusal(410, 'Expired', { metadata: { continue: `${from}-${Date.now()}` } });
  const count = applications.count();
  const to = Math.min(count, from + Number(query.get('limit') ?? count));
  const metadata = { resourceVersion: `${applications.version()}`, continue: to < count ? `${to}-${begunAt}` : '' };
  return { status: 200, body: { metadata, items: range(from, to).map(applications.objectOf) } };
}

function answerOne(applications: Applications, app: number, { method, query, body }: ApiRequest): ApiAnswer {
  const object = applications.objectOf(app);
  if (!object) return refusal(404, 'NotFound');
  const found = { status: 200, body: object };
  if (method === 'GET') return found;
  if (query.has('dryRun')) return body?.operation ? GUARDED : found;
  if (method !== 'PATCH' || !body || body.spec || body.operation) return refusal(422, 'Invalid');
  if (body.metadata.resourceVersion !== object.metadata.resourceVersion) return refusal(409, 'Conflict');
  applications.patch(app, body);
  return found;
}

export function answer(applications: Applications, request: ApiRequest): ApiAnswer {
  const { method, resource, name, query, body } = request;
  if (resource === 'applications' && name) return answerOne(applications, numberOf(name), request);
  if (resource === 'applications' && method === 'GET') return list(applications, query);
  if (['configmaps', 'rolloutstates'].includes(resource) && method === 'GET' && !name)
    return { status: 200, body: { metadata: {}, items: [] } };
  if (resource === 'events' && method === 'POST' && body) return { status: 201, body };
  if (resource === 'selfsubjectaccessreviews') return { status: 201, body: { ...body, status: { allowed: true } } };
  return refusal(405, 'MethodNotAllowed');
}

/** The guard's settings. `serve` sweeps when their `steeredAt` changes. */
export function standInGuard(): { steer(): void; answer(request: ApiRequest): ApiAnswer } {
  const names = { namespace: 'argocd', name: 'default', uid: 'stand-in' };
  let [spec, version] = [{ v: 1, steeredAt: 0 }, 1];
  return {
    steer() {
      [spec, version] = [{ ...spec, steeredAt: spec.steeredAt + 1 }, version + 1];
    },
    answer({ method, body }) {
      if (method === 'PUT' && body?.metadata.resourceVersion !== `${version}`) return refusal(409, 'Conflict');
      if (method === 'PUT') [spec, version] = [body?.spec, version + 1];
      return { status: 200, body: { metadata: { ...names, resourceVersion: `${version}` }, spec } };
    },
  };
}
