import { readFileSync } from 'node:fs';
import type { KubeObject } from './client.js';

export interface AuditedCall {
  verb: string;
  uri: string;
  resource?: string;
  /** `namespace/name`, for a call on one object. */
  key?: string;
  /** These two are absent until the call has ended. */
  status?: number;
  body?: KubeObject;
}

export function auditPolicy(users: string[]): object {
  return { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [{ level: 'Request', users }] };
}

/** The server logs a call before it serves it and again afterwards, so none that had an effect can be missing. */
export function readAudit(file: string): AuditedCall[] {
  const calls = new Map<string, AuditedCall>();
  // What follows the last newline is still being written.
  for (const line of readFileSync(file, 'utf8').split('\n').slice(0, -1)) {
    const { auditID, verb, requestURI, objectRef, responseStatus, requestObject } = JSON.parse(line);
    calls.set(auditID, {
      verb,
      uri: requestURI,
      resource: objectRef?.resource,
      key: objectRef?.name && `${objectRef.namespace}/${objectRef.name}`,
      status: responseStatus?.code,
      body: requestObject,
    });
  }
  return [...calls.values()];
}
