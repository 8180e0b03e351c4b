// The calls of Lambda's API.

import { FunctionError } from './function.js';
import { Answer, arn, Fault, rest } from './protocol.js';

export const MOST_PAYLOAD_BYTES = 6 * 2 ** 20;

const nameOf = (nameOrArn: string) => nameOrArn.replace(/^.*function:/, '').replace(/:\$LATEST$/, '');

const describeMapping = ({ id, EventSourceArn, FunctionName, isEnabled }) => ({
  UUID: id,
  EventSourceArn,
  FunctionArn: arn('lambda', `function:${FunctionName}`),
  State: isEnabled ? 'Enabled' : 'Disabled',
});

export function lambdaService(stack, limits) {
  function find(name: string) {
    const fn = stack.functionAt(nameOf(name));
    if (fn) return fn;
    throw new Fault(
      'ResourceNotFoundException',
      `Function not found: ${arn('lambda', `function:${nameOf(name)}`)}`,
      404,
    );
  }

  return {
    protocol: rest({
      Invoke: /^POST \/2015-03-31\/functions\/(?<name>[^/]+)\/invocations$/,
      GetFunctionConfiguration: /^GET \/2015-03-31\/functions\/(?<name>[^/]+)\/configuration$/,
      ListEventSourceMappings: /^GET \/2015-03-31\/event-source-mappings\/?$/,
      UpdateEventSourceMapping: /^PUT \/2015-03-31\/event-source-mappings\/(?<UUID>[^/]+)$/,
      GetAccountSettings: /^GET \/2016-08-19\/account-settings\/?$/,
    }),
    actionOf: (operation: string) => (operation === 'Invoke' ? 'InvokeFunction' : operation),
    resourceOf: ({ name }) => name && arn('lambda', `function:${nameOf(name)}`),
    operations: {
      /** A function that fails still gives 200. Only a header tells. */
      async Invoke({ name }, { headers, body }) {
        const [fn, type] = [find(name), headers['x-amz-invocation-type']];
        if (body.length > MOST_PAYLOAD_BYTES) throw new Fault('RequestTooLargeException', 'Too large.', 413);
        if (type === 'DryRun') return new Answer(204);
        const version = { 'x-amz-executed-version': '$LATEST' };
        const answer = fn.invoke(JSON.parse(String(body) || '{}')).then(
          (result) => new Answer(200, JSON.stringify(result ?? null), version),
          (error) => {
            if (!(error instanceof FunctionError)) throw error;
            return new Answer(200, JSON.stringify(error.payload), { ...version, 'x-amz-function-error': 'Unhandled' });
          },
        );
        if (type !== 'Event') return answer;
        answer.catch(() => {});
        return new Answer(202);
      },
      GetFunctionConfiguration({ name }) {
        const { FunctionName, Role, Timeout, MemorySize, Environment, VpcConfig } = find(name).definition;
        const FunctionArn = arn('lambda', `function:${FunctionName}`);
        return { FunctionName, FunctionArn, Role, Timeout, MemorySize, Environment, VpcConfig, State: 'Active' };
      },
      ListEventSourceMappings: ({ FunctionName }) => ({
        EventSourceMappings: stack
          .mappings()
          .filter(({ fn }) => !FunctionName || fn === find(FunctionName))
          .map(describeMapping),
      }),
      UpdateEventSourceMapping({ UUID }, { body }) {
        const mapping = () => stack.mappings().find(({ id }) => id === UUID);
        if (!mapping()) throw new Fault('ResourceNotFoundException', 'The resource you requested does not exist.', 404);
        stack.disabledQueues[JSON.parse(body).Enabled === false ? 'add' : 'delete'](mapping().queue.QueueName);
        return describeMapping(mapping());
      },
      GetAccountSettings() {
        const functions = stack.resources('AWS::Lambda::Function');
        const reserved = functions.reduce((sum, fn) => sum + (fn.ReservedConcurrentExecutions ?? 0), 0);
        return {
          AccountLimit: {
            ConcurrentExecutions: limits.concurrency,
            UnreservedConcurrentExecutions: limits.concurrency - reserved,
          },
          AccountUsage: { FunctionCount: functions.length },
        };
      },
    },
  };
}
