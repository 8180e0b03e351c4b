import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { GetQueueUrlCommand } from '@aws-sdk/client-sqs';
import { startDynamo, startSqs } from './aws.js';
import { ACCOUNT, REGION } from './lambda-template.js';

export interface AwsCall {
  /** The access key that signed the call. */
  caller: string;
  action: string;
  resource: string;
  allowed: boolean;
}

interface Answer {
  status: number;
  body: string;
  headers?: Record<string, string>;
}

const arn = (service: string, resource: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
const json = (body: object, status = 200): Answer => ({ status, body: JSON.stringify(body) });
const fault = (status: number, type: string, message: string): Answer => ({
  ...json({ __type: type, message }, status),
  headers: { 'x-amzn-errortype': type },
});

/** The IAM action and resource of a request, as AWS's service authorization reference gives them. */
function needsOf(service: string, request: IncomingMessage, input) {
  const operation = String(request.headers['x-amz-target']).split('.').at(-1);
  const cluster = /^\/clusters\/([^/]+)$/.exec(request.url ?? '')?.[1];
  if (service === 'eks' && cluster)
    return { action: 'eks:DescribeCluster', resource: arn('eks', `cluster/${cluster}`) };
  const resource = {
    sqs: () => input.QueueName ?? input.QueueUrl.split('/').at(-1),
    dynamodb: () => `table/${input.TableName ?? Object.keys(input.RequestItems).join()}`,
    secretsmanager: () => `secret:${input.SecretId}-a1B2c3`,
  }[service]?.();
  return {
    action: `${service}:${service === 'sqs' ? operation?.replace(/Batch$/, '') : operation}`,
    resource: arn(service, resource),
  };
}

/** What IAM calls `dynamodb:LeadingKeys`. */
function partitionsIn({ Key, Item, RequestItems = {}, ExpressionAttributeValues }): string[] {
  const keys = [Key, Item, ...Object.values(RequestItems).flatMap(({ Keys }) => Keys)].filter(Boolean);
  return keys.length > 0 ? keys.map(({ pk }) => pk.S) : [ExpressionAttributeValues?.[':pk']?.S ?? ''];
}

/**
 * One loopback endpoint for SQS, DynamoDB, Secrets Manager and EKS's DescribeCluster.
 * It records each call, and refuses those that `authorise` does not allow.
 */
export async function startAws(
  authorise = (_caller: string, _action: string, _resource: string, _partitions: string[]) => true,
) {
  const [sqs, dynamo] = await Promise.all([startSqs(), startDynamo()]);
  const secrets = new Map<string, { AWSCURRENT?: string; AWSPREVIOUS?: string }>();
  const clusters = new Map<string, object>();
  const calls: AwsCall[] = [];
  const outages = new Set<string>();
  const observers = new Set<(call: { action: string; resource: string; input: object; output: string }) => void>();

  /** fauxqs knows a queue only by the URL that it made up for it. */
  async function ownUrlOf(url: string) {
    return (await sqs.client.send(new GetQueueUrlCommand({ QueueName: url.split('/').at(-1) }))).QueueUrl;
  }

  async function answer(request: IncomingMessage): Promise<Answer> {
    const body = Buffer.concat(await request.toArray()).toString();
    const [, caller = '', service = ''] =
      /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
    const input = JSON.parse(body || '{}');
    const { action, resource } = needsOf(service, request, input);
    const allowed = authorise(caller, action, resource, partitionsIn(input));
    calls.push({ caller, action, resource, allowed });
    if (!allowed) return fault(400, 'AccessDeniedException', `${caller} may not ${action} on ${resource}`);
    if (outages.has(action)) return fault(503, 'ServiceUnavailable', 'An outage');

    if (action === 'secretsmanager:GetSecretValue') {
      const value = secrets.get(input.SecretId)?.[input.VersionStage ?? 'AWSCURRENT'];
      return value === undefined
        ? fault(400, 'ResourceNotFoundException', 'No such secret')
        : json({ SecretString: value });
    }
    if (action === 'eks:DescribeCluster') {
      const cluster = clusters.get(resource.split('/')[1] as string);
      return cluster ? json({ cluster }) : fault(404, 'ResourceNotFoundException', 'No cluster found');
    }
    const passed = ['authorization', 'content-type', 'x-amz-date', 'x-amz-target'];
    const headers = Object.fromEntries(passed.map((name) => [name, String(request.headers[name])]));
    const onward = input.QueueUrl ? JSON.stringify({ ...input, QueueUrl: await ownUrlOf(input.QueueUrl) }) : body;
    const response = await fetch({ sqs, dynamodb: dynamo }[service].endpoint, {
      method: 'POST',
      headers,
      body: onward,
    });
    const output = await response.text();
    for (const observe of observers) observe({ action, resource, input, output });
    return { status: response.status, body: output };
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const { status, body, headers } = await answer(request).catch((error) =>
      fault(500, 'InternalFailure', String(error)),
    );
    response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0', ...headers }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The servers behind the endpoint, for a test's own calls. */
    sqs,
    dynamo,
    secrets,
    clusters,
    calls,
    /** Each is told of every call that SQS or DynamoDB answers. */
    observers,
    /** Actions that fail for now. */
    outages,
    /** As PutSecretValue does: the present value becomes the previous one. */
    putSecret(name: string, value: string) {
      secrets.set(name, { AWSCURRENT: value, AWSPREVIOUS: secrets.get(name)?.AWSCURRENT });
    },
    async stop() {
      server.close();
      server.closeAllConnections();
      await Promise.all([sqs.stop(), dynamo.stop()]);
    },
  };
}
