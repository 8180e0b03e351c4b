import type { LambdaFunctionURLEvent, LambdaFunctionURLResult } from 'aws-lambda';

interface HttpRequest {
  method: string;
  headers: Record<string, string | undefined>;
  body: Buffer;
}

/** The body is the bytes that GitHub signed, whether or not Lambda encoded them on the way. */
export function requestOf(event: LambdaFunctionURLEvent): HttpRequest {
  return {
    method: event.requestContext.http.method,
    headers: Object.fromEntries(Object.entries(event.headers).map(([name, value]) => [name.toLowerCase(), value])),
    body: Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'),
  };
}

export function resultOf(response: { status: number; body: object }): LambdaFunctionURLResult {
  return {
    statusCode: response.status,
    headers: { 'content-type': 'application/json', 'x-content-type-options': 'nosniff' },
    body: JSON.stringify(response.body),
  };
}
