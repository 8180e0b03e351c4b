// Makes what pathgate's template describes, and changes it when the template changes.

import { randomBytes } from 'node:crypto';
import { functionsOf, resolverOf, resourcesOf } from '../lambda-template.js';
import { ADDRESS_TYPES, startAddress } from './address.js';
import { lambdaFunction } from './function.js';
import { arn, lastOf } from './protocol.js';
import { secretArn } from './secrets.js';

export function createStack(aws) {
  const addresses = new Map<string, Awaited<ReturnType<typeof startAddress>>>();
  let [byType, made] = [new Map(), new Set<string>()];

  /** What references give, for the types whose names only a deployment knows. */
  const deployed = {
    sqsEndpoint: aws.endpoint,
    localise: (text) => text.replace(/https:\/\/(\w+)\.execute-api\.[^/]+/g, (_, id) => addresses.get(id).url),
    'AWS::Lambda::Url': (id) => ({ FunctionUrl: `${addresses.get(id)?.url}/` }),
    'AWS::ApiGateway::Stage': (_, { StageName }) => ({ Ref: StageName }),
    'AWS::IAM::Role': (id) => ({ Arn: arn('iam', `role/${id}`).replace(/:iam:[^:]+/, ':iam:') }),
    'AWS::SNS::Topic': (_, { TopicName }) => ({ Ref: arn('sns', TopicName), TopicName }),
    'AWS::SecretsManager::Secret': (_, { Name }) => ({ Ref: secretArn(Name) }),
    'AWS::EC2::SecurityGroup': () => ({ GroupId: 'sg-0fedcba9876543210' }),
  };

  async function openAddresses(Resources): Promise<void> {
    for (const [id, { stop }] of addresses) {
      if (id in Resources) continue;
      stop();
      addresses.delete(id);
    }
    for (const [id, { Type }] of Object.entries(Resources)) {
      if (Type in ADDRESS_TYPES && !addresses.has(id)) addresses.set(id, await startAddress(stack, Type, id));
    }
  }

  /** What is there already keeps its content, and what a test has changed in it. */
  async function createNew(resources): Promise<void> {
    const fresh = (type: string) => resources(type).filter(({ id }) => !made.has(id));
    for (const table of fresh('AWS::DynamoDB::Table')) await aws.services.dynamodb.create(table);
    const queues = fresh('AWS::SQS::Queue').toSorted((a, b) => Boolean(a.RedrivePolicy) - Boolean(b.RedrivePolicy));
    for (const queue of queues) stack.queueUrls.set(queue.QueueName, await aws.services.sqs.create(queue));
    for (const { Name, GenerateSecretString } of fresh('AWS::SecretsManager::Secret')) {
      const length = GenerateSecretString?.PasswordLength ?? 32;
      aws.putSecret(Name, GenerateSecretString && randomBytes(length).toString('hex').slice(0, length));
    }
    for (const entry of fresh('AWS::EKS::AccessEntry')) stack.accessEntries.set(entry.PrincipalArn, entry);
  }

  function deleteDropped(Resources): void {
    const dropped = (type: string) => stack.resources(type).filter(({ id }) => !(id in Resources));
    for (const { PrincipalArn } of dropped('AWS::EKS::AccessEntry')) stack.accessEntries.delete(PrincipalArn);
    for (const { Name } of dropped('AWS::SecretsManager::Secret')) aws.secrets.delete(Name);
  }

  /** Changes them all at once, and then waits for the old processes to end. */
  function updateFunctions(template, folderOf): Promise<unknown> {
    const definitions = functionsOf(template, deployed);
    const removed = Object.entries(stack.functions).filter(([name]) => !(name in definitions));
    for (const [name] of removed) delete stack.functions[name];
    const updates = Object.entries(definitions).map(
      ([name, { statements, Metadata: _, DependsOn: __, ...properties }]) => {
        const definition = { ...properties, folder: folderOf(properties.Code) };
        stack.functions[name] ??= lambdaFunction(name, definition, aws.endpoint);
        stack.statements[name] = statements;
        return stack.functions[name].update(definition);
      },
    );
    return Promise.all([...updates, ...removed.map(([, fn]) => fn.kill())]);
  }

  const stack = {
    name: undefined as string | undefined,
    template: { Resources: {} },
    /** By their short names. */
    functions: {} as Record<string, ReturnType<typeof lambdaFunction>>,
    /** Of each function's role. */
    statements: {},
    queueUrls: new Map<string, string>(),
    /** By role. */
    accessEntries: new Map<string, object>(),
    /** The names of the queues whose mappings are switched off. */
    disabledQueues: new Set<string>(),
    outputs: {} as Record<string, string>,

    /** With their references resolved, and each with the `Ref` that names it. */
    resources(type: string) {
      if (!byType.has(type)) {
        const resolve = resolverOf(stack.template, deployed);
        const named = (resource) => ({ ...resource, Ref: resolve({ Ref: resource.id }) });
        byType.set(type, resourcesOf(stack.template, type, deployed).map(named));
      }
      return byType.get(type);
    },
    functionAt: (nameOrArn: string) =>
      Object.values(stack.functions).find(({ definition }) => definition.FunctionName === lastOf(nameOrArn, ':')),
    mappings: () =>
      stack.resources('AWS::Lambda::EventSourceMapping').map((mapping) => {
        const name = lastOf(mapping.EventSourceArn, ':');
        const queue = stack.resources('AWS::SQS::Queue').find(({ QueueName }) => QueueName === name);
        const isEnabled = mapping.Enabled !== false && !stack.disabledQueues.has(name);
        return {
          ...mapping,
          isEnabled,
          queue,
          url: stack.queueUrls.get(name),
          fn: stack.functionAt(mapping.FunctionName),
        };
      }),

    /** `folderOf` unpacks a function's `Code`. */
    async apply(name: string, template, folderOf) {
      if (name !== (stack.name ?? name)) throw new Error(`The stand-in for AWS already runs ${stack.name}.`);
      await openAddresses(template.Resources);
      await createNew((type: string) => resourcesOf(template, type, deployed));
      deleteDropped(template.Resources);
      const outputs = Object.entries(resolverOf(template, deployed)(template.Outputs ?? {}));
      Object.assign(stack, {
        name,
        template,
        outputs: Object.fromEntries(outputs.map(([key, { Value }]) => [key, Value])),
      });
      [byType, made] = [new Map(), new Set(Object.keys(template.Resources))];
      await updateFunctions(template, folderOf);
    },
    async stop() {
      for (const { stop } of addresses.values()) stop();
      await Promise.all(Object.values(stack.functions).map(({ kill }) => kill()));
    },
  };
  return stack;
}
