import { ForbiddenError, RejectedError, UnavailableError } from '../../core/errors.js';
import { parseRetryAfter } from '../http/retry-after.js';
import type { ApiAnswer } from './connection.js';

/** What was tried, in RBAC's words. */
export interface Attempt {
  verb: 'get' | 'list' | 'watch' | 'patch' | 'create' | 'update' | 'delete';
  resource: string;
  namespace: string;
}

export function serverMessage({ json }: ApiAnswer): string {
  const message = (json as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message.slice(0, 1000) : '';
}

/** An admission policy or webhook chooses its own status, which can look like a conflict or a missing right. */
export function isDenial(answer: ApiAnswer): boolean {
  return answer.status >= 400 && /denied (?:the )?request/.test(serverMessage(answer));
}

/** A 404 also comes for a kind that is not installed, and from a proxy that has lost its way. */
export function isMissingObject(answer: ApiAnswer): boolean {
  const reason = (answer.json as { reason?: unknown } | null | undefined)?.reason;
  if (answer.status !== 404 || reason !== 'NotFound' || isDenial(answer)) return false;
  return !serverMessage(answer).startsWith('the server could not find the requested resource');
}

function rbacFlagFor(verb: Attempt['verb'], resource: string): string {
  // Only a person's commands write ConfigMaps.
  if (resource === 'configmaps' && verb !== 'list') return ' --on-call';
  return verb === 'watch' || (resource.startsWith('applicationsets') && verb !== 'get') ? ' --application-sets' : '';
}

export function failure({ verb, resource, namespace }: Attempt, answer: ApiAnswer): Error {
  const { status } = answer;
  const message = serverMessage(answer);
  const action = `${verb} ${resource} in namespace ${namespace}`;
  const said = `${status}${message && `: ${message}`}`;
  if (isDenial(answer) || status === 400 || status === 413 || status === 422) {
    return new RejectedError(`The cluster refused to ${action} (${said}).`);
  }
  if (status === 401) {
    return new ForbiddenError(
      `The cluster does not accept pathgate's credentials to ${action} (${said}). Renew the kubeconfig, or on EKS check the access entry; "pathgate rbac" prints the rights it needs.`,
    );
  }
  if (status === 403) {
    const command = `pathgate rbac${rbacFlagFor(verb, resource)}`;
    return new ForbiddenError(`pathgate may not ${action} (${said}). Apply what "${command}" prints.`);
  }
  if (status === 404) {
    return new UnavailableError(
      `The cluster does not serve ${resource}. Check that Argo CD and its CRDs are installed, and that this is the right cluster.`,
    );
  }
  if (status === 200) return new UnavailableError(`The cluster's answer to "${action}" was malformed or cut short.`);
  return new UnavailableError(`The cluster could not ${action} (${said}).`, {
    retryAfterSeconds: parseRetryAfter(answer.retryAfter),
  });
}
