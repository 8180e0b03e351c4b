import type { IncomingHttpHeaders } from 'node:http';

export interface GitHubRequest {
  method: string;
  /** Without the query, and for REST calls without the API's prefix: `/repos/acme/fleet/git/ref/heads/main`. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** What follows `Bearer` or `token` in the Authorization header. */
  token?: string;
  /** A REST call, as opposed to one of Git's own protocol. */
  api: boolean;
}

export interface Answer {
  /** 0 drops the connection without an answer. */
  status: number;
  headers?: Record<string, string>;
  /** A string or a Buffer is sent as it is, anything else as JSON. */
  body?: unknown;
}

export function refusal(status: number, message: string, headers?: Record<string, string>): Answer {
  return { status, headers, body: { message, documentation_url: 'https://docs.github.com/rest', status: `${status}` } };
}

export const NOT_FOUND = refusal(404, 'Not Found');
