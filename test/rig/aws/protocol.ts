// How AWS's services read a request and write an answer.

import { once } from 'node:events';
import type { Server } from 'node:http';
import { ACCOUNT, REGION } from '../lambda-template.js';

export const arn = (service: string, resource: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
export const lastOf = (text: string, separator: string) => text.split(separator).at(-1) as string;

/** An operation throws this to answer with one of AWS's errors. */
export class Fault extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

/** An operation returns this to choose its own status, headers and body. */
export class Answer {
  constructor(
    readonly status: number,
    readonly body: string | Buffer = '',
    readonly headers: Record<string, string> = {},
  ) {}
}

export function xml(value): string {
  if (Array.isArray(value)) return value.map((member) => xml({ member })).join('');
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== 'object') return String(value).replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return Object.entries(value)
    .map(([name, inner]) => (inner === undefined ? '' : `<${name}>${xml(inner)}</${name}>`))
    .join('');
}

/** The operation is in a header. */
export const JSON_RPC = {
  deniedCode: 'AccessDeniedException',
  deniedStatus: 400,
  read: ({ headers }, body) => ({
    operation: lastOf(String(headers['x-amz-target']), '.'),
    input: JSON.parse(String(body) || '{}'),
  }),
  write: (output) => new Answer(200, JSON.stringify(output)),
  refuse: ({ code, message, status }: Fault) =>
    new Answer(status, JSON.stringify({ __type: code, message }), { 'x-amzn-errortype': code }),
};

/** A form in, and XML out. A list's members keep their flat names, such as `Parameters.member.1.ParameterKey`. */
export const QUERY = {
  deniedCode: 'AccessDenied',
  deniedStatus: 403,
  read(_, body) {
    const { Action, ...input } = Object.fromEntries(new URLSearchParams(String(body)));
    return { operation: Action, input };
  },
  write: (output, operation) => new Answer(200, xml({ [`${operation}Response`]: { [`${operation}Result`]: output } })),
  refuse: ({ code, message, status }: Fault) =>
    new Answer(status, xml({ ErrorResponse: { Error: { Type: 'Sender', Code: code, Message: message } } })),
};

/** The operation is the first whose pattern fits "METHOD /path", with or without the query, and the pattern's named groups are its input. */
export const rest = (routes: Record<string, RegExp>) => ({
  ...JSON_RPC,
  deniedStatus: 403,
  read({ method, url }) {
    const { pathname, search, searchParams } = new URL(url, 'http://aws');
    const line = `${method} ${decodeURIComponent(pathname)}`;
    for (const [operation, route] of Object.entries(routes)) {
      const match = route.exec(line) ?? route.exec(line + search);
      if (match) return { operation, input: { ...Object.fromEntries(searchParams), ...match.groups } };
    }
    return { operation: line + search };
  },
});

/** Starts a server on a loopback port. */
export async function listen(server: Server, scheme = 'http') {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `${scheme}://127.0.0.1:${server.address().port}`,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
