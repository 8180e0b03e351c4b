// One loopback address for all of AWS's services.

import { createServer } from 'node:http';
import { startDynamo, startSqs } from '../aws.js';
import { eksService } from './eks.js';
import { Answer, Fault, JSON_RPC, listen } from './protocol.js';
import { secretsManager } from './secrets.js';
import { dynamoService, partitionsIn, sqsService } from './storage.js';

export interface AwsCall {
  /** The access key that signed the call. */
  caller: string;
  action: string;
  resource: string;
  allowed: boolean;
}

/**
 * Starts with SQS, DynamoDB, Secrets Manager and EKS. It records each call, and refuses those that `authorise` does not
 * allow. A call that it does not know is refused, and makes `stop` throw, in case the caller hides the refusal.
 */
export async function startAws(
  authorise = (_caller: string, _action: string, _resource: string, _partitions: string[]) => true,
) {
  const [sqs, dynamo] = await Promise.all([startSqs(), startDynamo()]);
  const observers = new Set<(call: Omit<AwsCall, 'allowed'> & { input: object; output: string }) => void>();
  const services = {
    sqs: sqsService(sqs),
    dynamodb: dynamoService(dynamo),
    secretsmanager: secretsManager(),
    eks: eksService(),
  };
  const calls: AwsCall[] = [];
  const [outages, cut, unknown] = [new Set<string>(), new Set<string>(), new Set<string>()];

  async function answer(request, caller: string, name: string): Promise<Answer> {
    const service = services[name];
    const protocol = service?.protocol ?? JSON_RPC;
    try {
      const body = Buffer.concat(await request.toArray());
      const { operation, input } = service ? protocol.read(request, body) : { operation: request.url };
      const action = `${name}:${service?.actionOf?.(operation) ?? operation}`;
      const perform = service?.forward ?? service?.operations[operation];
      if (!perform) {
        unknown.add(action);
        throw new Fault('UnknownOperationException', `The stand-in for AWS does not know ${action}.`);
      }
      const resource = service.resourceOf?.(input) ?? '*';
      const allowed = authorise(caller, action, resource, name === 'dynamodb' ? partitionsIn(input) : []);
      calls.push({ caller, action, resource, allowed });
      if (!allowed)
        throw new Fault(protocol.deniedCode, `${caller} may not ${action} on ${resource}`, protocol.deniedStatus);
      if (outages.has(action)) throw new Fault('ServiceUnavailable', 'An outage', 503);

      const output = await perform(input, { caller, headers: request.headers, body });
      if (service.forward)
        for (const observe of observers) observe({ caller, action, resource, input, output: output.body });
      return output instanceof Answer ? output : protocol.write(output, operation);
    } catch (error) {
      return protocol.refuse(error instanceof Fault ? error : new Fault('InternalFailure', error.stack, 500));
    }
  }

  const server = await listen(
    createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
      const [, caller = '', service = ''] =
        /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
      if (cut.has(caller) || cut.has(`${caller}:${service}`)) return;
      const { status, body, headers } = await answer(request, caller, service);
      response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0', ...headers }).end(body);
    }),
  );

  return {
    endpoint: server.url,
    /** By the name that requests are signed for. More may be added. */
    services,
    /** The servers behind the endpoint, for a test's own calls. */
    sqs,
    dynamo,
    secrets: services.secretsmanager.secrets,
    putSecret: services.secretsmanager.put,
    clusters: services.eks.clusters,
    calls,
    /** Each is told of every call that SQS or DynamoDB has carried out, before the caller is. */
    observers,
    /** Actions that fail for now. */
    outages,
    /** Callers with no route to AWS (`apply`) or to one service (`apply:sqs`). Their calls are never answered. */
    cut,
    async stop() {
      server.stop();
      await Promise.all([sqs.stop(), dynamo.stop()]);
      if (unknown.size > 0) throw new Error(`The stand-in for AWS does not know ${[...unknown].join(', ')}.`);
    },
  };
}
