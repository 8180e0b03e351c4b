// A function's address on the web: a function URL, or a REST API of API Gateway.

import { randomUUID } from 'node:crypto';
import { createServer, STATUS_CODES } from 'node:http';
import { ACCOUNT } from '../lambda-template.js';
import { MOST_PAYLOAD_BYTES } from './lambda-api.js';
import { arn, Fault, listen } from './protocol.js';

const TEXT = /^(?:text\/|application\/(?:json|javascript|xml)\b)/;

const refusal = (statusCode: number, message = STATUS_CODES[statusCode]) => ({
  statusCode,
  body: JSON.stringify({ message }),
});

const permissionsOf = (stack, functionArn: string, principal: string) =>
  stack
    .resources('AWS::Lambda::Permission')
    .filter(({ FunctionName, Principal }) => FunctionName === functionArn && Principal === principal);

/** Since October 2025 a public URL needs both permissions. Its events have the payload format 2.0. */
async function functionUrl(stack, { AuthType, TargetFunctionArn }, { method, url, headers }, body: Buffer) {
  const granted = permissionsOf(stack, TargetFunctionArn, '*').map(({ Action }) => Action);
  const isOpen = ['lambda:InvokeFunctionUrl', 'lambda:InvokeFunction'].every((action) => granted.includes(action));
  if (AuthType !== 'NONE' || !isOpen) return refusal(403);

  const [rawPath, rawQueryString = ''] = url.split('?');
  const isBase64Encoded = body.length > 0 && !TEXT.test(headers['content-type'] ?? '');
  const http = { method, path: rawPath, protocol: 'HTTP/1.1', sourceIp: '127.0.0.1', userAgent: headers['user-agent'] };
  const event = {
    version: '2.0',
    routeKey: '$default',
    rawPath,
    rawQueryString,
    headers,
    requestContext: { accountId: 'anonymous', http, requestId: randomUUID(), stage: '$default', timeEpoch: Date.now() },
    ...(body.length > 0 && { body: body.toString(isBase64Encoded ? 'base64' : 'utf8') }),
    isBase64Encoded,
  };
  return invoke(stack.functionAt(TargetFunctionArn), event, 429);
}

/** Serves the methods of the API's root. Its events have the payload format 1.0, whose headers keep their case. */
async function restApi(stack, { BinaryMediaTypes = [], Ref }, request, body: Buffer) {
  const { method: httpMethod, url, rawHeaders } = request;
  const [, stage, path] = /^\/([^/?]*)([^?]*)/.exec(url);
  if (!stack.resources('AWS::ApiGateway::Stage').some(({ StageName }) => StageName === stage)) return refusal(403);
  const method = stack.resources('AWS::ApiGateway::Method').find(({ HttpMethod }) => HttpMethod === httpMethod);
  if (path.length > 1 || method?.AuthorizationType !== 'NONE') return refusal(403, 'Missing Authentication Token');
  const [, functionArn] = /\/functions\/(.+)\/invocations$/.exec(method.Integration.Uri);
  const source = arn('execute-api', `${Ref}/${stage}/${httpMethod}/`);
  const granted = permissionsOf(stack, functionArn, 'apigateway.amazonaws.com');
  if (method.Integration.Type !== 'AWS_PROXY' || !granted.some(({ SourceArn }) => SourceArn === source))
    return refusal(500);

  const headers = rawHeaders.flatMap((name, at) => (at % 2 ? [] : [[name, rawHeaders[at + 1]]]));
  const isBinary = ['*/*', request.headers['content-type']].some((type) => BinaryMediaTypes.includes(type));
  const event = {
    resource: '/',
    path: '/',
    httpMethod,
    headers: Object.fromEntries(headers),
    multiValueHeaders: Object.fromEntries(headers.map(([name, value]) => [name, [value]])),
    queryStringParameters: null,
    pathParameters: null,
    stageVariables: null,
    requestContext: { accountId: ACCOUNT, apiId: Ref, httpMethod, requestId: randomUUID(), resourcePath: '/', stage },
    body: body.length > 0 ? body.toString(isBinary ? 'base64' : 'utf8') : null,
    isBase64Encoded: isBinary && body.length > 0,
  };
  return invoke(stack.functionAt(functionArn), event, 500);
}

async function invoke(fn, event: object, statusIfThrottled: number) {
  if (Buffer.byteLength(JSON.stringify(event)) > MOST_PAYLOAD_BYTES) return refusal(413);
  return fn.invoke(event).catch((error) => refusal(error instanceof Fault ? statusIfThrottled : 502));
}

export const ADDRESS_TYPES = { 'AWS::Lambda::Url': functionUrl, 'AWS::ApiGateway::RestApi': restApi };

/** Serves one resource of the stack on a port of its own. */
export function startAddress(stack, type: string, id: string) {
  async function answer(request) {
    const resource = stack.resources(type).find((each) => each.id === id);
    return ADDRESS_TYPES[type](stack, resource, request, Buffer.concat(await request.toArray()));
  }

  return listen(
    createServer({ keepAliveTimeout: 600_000 }, (request, response) =>
      answer(request)
        .then(({ statusCode, headers, body }) => response.writeHead(statusCode, headers).end(body))
        .catch((error) => response.writeHead(500).end(error.stack)),
    ),
  );
}
