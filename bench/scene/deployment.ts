// The stack's four built functions on local SQS and DynamoDB servers, for `inOwnProcess`.
import { readFileSync } from 'node:fs';
import { DeleteMessageCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { WEBHOOK_SECRET } from '../../test/rig/deliveries.js';
import { deploy } from '../../test/rig/lambda.js';
import { functionsOf, resourcesOf } from '../../test/rig/lambda-template.js';
import { GITHUB_TOKEN } from '../../test/rig/serve.js';
import { sum } from '../support/statistics.js';
import { patiently } from '../support/wait.js';
import { addCall, addQueueRequests, noUsage, type Usage } from './usage.js';

/** What the template says, as far as the cost and the limits depend on it. */
export interface StackFacts {
  functions: Record<string, { megabytes: number; timeoutSeconds: number }>;
  /** CloudWatch bills an alarm for each metric that it reads. */
  alarmMetrics: number;
  dashboards: number;
}

export interface Deployment {
  facts(): StackFacts;
  sweep(): Promise<void>;
  /** Gives the HTTP status. */
  deliver(payload: object): Promise<number>;
  /** Waits until every queue is empty. */
  idle(): Promise<void>;
  /** The usage since this was last asked. */
  takeUsage(): Usage;
  peakMegabytes(name: string): number;
  /** Replaces the processes. The table stays. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

interface Mapping {
  EventSourceArn: string;
  FunctionName: string;
  BatchSize: number;
}

const queueOf = ({ EventSourceArn }: Mapping): string => EventSourceArn.split(':').at(-1) as string;

export async function start(settings: object, kubeconfig: string): Promise<Deployment> {
  const stack = await deploy(settings);
  const { aws, functions, template } = stack;
  aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
  aws.putSecret('pathgate/default/github', GITHUB_TOKEN);
  aws.putSecret('pathgate/default/kubeconfig', readFileSync(kubeconfig, 'utf8'));
  let usage = noUsage();
  aws.observers.add((call) => addCall(usage, call));

  const turns = new Map<string, Promise<unknown>>();
  /** Each function has one process, which takes one invocation at a time. */
  function metered<T>(name: string, invoke: () => Promise<T>): Promise<T> {
    const result = (turns.get(name) ?? Promise.resolve()).then(async () => {
      const [start, logged] = [performance.now(), functions[name].output().length];
      const answer = await invoke();
      usage.invocations++;
      usage.seconds[name] = (usage.seconds[name] ?? 0) + (performance.now() - start) / 1000;
      usage.logBytes += functions[name].output().length - logged;
      return answer;
    });
    turns.set(
      name,
      result.catch(() => {}),
    );
    return result;
  }

  /** An event source mapping. Unlike the rig's it waits on the queue, so that no pause is added to a latency. */
  async function poll(mapping: Mapping): Promise<never> {
    const name = mapping.FunctionName.split('-').at(-1) as string;
    const QueueUrl = stack.queueUrls.get(queueOf(mapping));
    const wanted = { QueueUrl, MaxNumberOfMessages: mapping.BatchSize, WaitTimeSeconds: 1 };
    for (;;) {
      const { Messages = [] } = await aws.sqs.client.send(
        new ReceiveMessageCommand({ ...wanted, MessageSystemAttributeNames: ['All'] }),
      );
      if (Messages.length === 0) continue;
      const Records = Messages.map((message) => ({
        messageId: message.MessageId,
        receiptHandle: message.ReceiptHandle,
        body: message.Body,
        attributes: message.Attributes,
        messageAttributes: {},
        eventSource: 'aws:sqs',
        eventSourceARN: mapping.EventSourceArn,
      }));
      const { batchItemFailures } = await metered(name, () => functions[name].invoke({ Records }));
      if (batchItemFailures.length > 0) throw new Error(`${name} failed:\n${functions[name].output().slice(-2000)}`);
      // Lambda receives and deletes a batch with one request each.
      addQueueRequests(usage, queueOf(mapping), 2);
      await Promise.all(
        Messages.map(({ ReceiptHandle }) => aws.sqs.client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }))),
      );
    }
  }

  const mappings: Mapping[] = resourcesOf(template, 'AWS::Lambda::EventSourceMapping');
  let failure: unknown;
  Promise.all(mappings.map(poll)).catch((error: unknown) => {
    failure = error;
  });

  async function isIdle(): Promise<boolean> {
    if (failure) throw failure;
    // The queues are not read at one instant, so a message may have moved between them meanwhile.
    const { invocations } = usage;
    const depths = await Promise.all(mappings.map((mapping) => stack.depth(queueOf(mapping))));
    return sum(depths) === 0 && usage.invocations === invocations;
  }

  return {
    facts: () => ({
      functions: Object.fromEntries(
        Object.entries(functionsOf(template)).map(([name, { MemorySize, Timeout }]) => [
          name,
          { megabytes: MemorySize, timeoutSeconds: Timeout },
        ]),
      ),
      alarmMetrics: sum(
        resourcesOf(template, 'AWS::CloudWatch::Alarm').map(
          ({ Metrics }) => Metrics?.filter((query: object) => 'MetricStat' in query).length ?? 1,
        ),
      ),
      dashboards: resourcesOf(template, 'AWS::CloudWatch::Dashboard').length,
    }),
    sweep: () => metered('sweep', stack.sweep),
    deliver: async (payload) => (await metered('receive', () => stack.deliver(payload))).status,
    idle: async () => void (await patiently('the queues to be empty', isIdle)),
    takeUsage() {
      const taken = usage;
      usage = noUsage();
      return taken;
    },
    peakMegabytes: (name) =>
      Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(`/proc/${functions[name].pid}/status`, 'utf8'))?.[1]) / 1024,
    restart: () => stack.update(settings),
    stop: stack.stop,
  };
}
