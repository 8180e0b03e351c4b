// The stack's four built functions on local SQS and DynamoDB servers, for `inOwnProcess`.

import { readFileSync } from 'node:fs';
import { DeleteMessageCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { storedBrokenLinks } from '../../../lib/gate/links/repeat.js';
import { openStore } from '../../../lib/gate/table/store.js';
import { dynamoTable } from '../../../lib/hosts/aws/dynamo-table.js';
import { WEBHOOK_SECRET } from '../../../test/rig/deliveries.js';
import { deploy } from '../../../test/rig/lambda.js';
import { resourcesOf } from '../../../test/rig/lambda-template.js';
import { sum } from '../../support/statistics.js';
import { patiently } from '../../support/wait.js';
import { cachesIn, isServed, lastSweepOf } from '../stored.js';
import { charger, type TableCall } from './charges.js';
import { factsOf, type StackFacts } from './facts.js';
import { invocationsIn, kindOf, noUsage, type Usage } from './usage.js';

const MOST_INVOCATIONS_OF_A_SWEEP = 30;
/** A large fleet's first plan takes many minutes. */
const IDLE_PATIENCE_MS = 30 * 60 * 1000;

const ALARM_EMAIL = 'on-call@example.com';

export interface Deployment {
  facts(): StackFacts;
  webhookUrl(): string;
  setGitHubToken(token: string): void;
  /** Decides whether the next sweep has the links proved. Throws if one is broken, since that changes what sweeps do. */
  scheduleProofs(areDue: boolean): Promise<void>;
  /** Fires the schedule again and again, with no pause, until a whole sweep has ended. */
  sweep(): Promise<void>;
  /** Gives the HTTP status. */
  deliver(payload: object): Promise<number>;
  /** Waits until every queue is empty. */
  idle(): Promise<void>;
  /** The usage since this was last asked. */
  takeUsage(): Usage;
  countServed(): Promise<number>;
  /** By function, the most resident memory since its process started. */
  peakMegabytes(): Record<string, number>;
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

const peakMegabytesOf = (pid: number | undefined): number =>
  Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

export async function start(githubServerUrl: string, kubeconfig: string): Promise<Deployment> {
  const settings = { githubServerUrl, alarmEmail: ALARM_EMAIL };
  const stack = await deploy(settings);
  stack.sns.confirm(ALARM_EMAIL);
  const { aws, functions, template } = stack;
  // Cold starts are not measured.
  const warm = async () => void (await Promise.all(Object.values(functions).map((fn) => fn.warm())));
  await warm();
  aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
  aws.putSecret('pathgate/default/kubeconfig', readFileSync(kubeconfig, 'utf8'));
  const [{ TableName }] = resourcesOf(template, 'AWS::DynamoDB::Table');
  // This client goes round the endpoint, so its calls are not counted.
  const store = openStore(dynamoTable(aws.dynamo.client, TableName));
  const chargesOf = charger();
  let usage = noUsage();

  aws.observers.add((call) => {
    if (call.action.startsWith('sqs:')) return void usage.requests[kindOf(call.resource)]++;
    for (const { kind, units, bytes } of chargesOf(call as TableCall)) {
      usage[`${kind}Units`] += units;
      if (kind === 'write') usage.writtenBytes += bytes;
    }
  });

  function functionNamed(name: string) {
    const running = functions[name];
    if (!running) throw new Error(`The stack has no function ${name}.`);
    return running;
  }

  const turns = new Map<string, Promise<unknown>>();
  /** One invocation at a time, so that each function has one process. */
  function metered<T>(name: string, invoke: () => Promise<T>): Promise<T> {
    const result = (turns.get(name) ?? Promise.resolve()).then(async () => {
      const [start, logged] = [performance.now(), functionNamed(name).output().length];
      const answer = await invoke();
      usage.seconds[name] ??= [];
      usage.seconds[name].push((performance.now() - start) / 1000);
      usage.logBytes += functionNamed(name).output().length - logged;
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
      const { batchItemFailures } = await metered(name, () => functionNamed(name).invoke({ Records }));
      if (batchItemFailures.length > 0)
        throw new Error(`${name} failed:\n${functionNamed(name).output().slice(-2000)}`);
      // Lambda receives and deletes a batch with one request each.
      usage.requests[kindOf(mapping.EventSourceArn)] += 2;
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
    const invocations = invocationsIn(usage);
    const depths = await Promise.all(mappings.map((mapping) => stack.depth(queueOf(mapping))));
    return sum(depths) === 0 && invocationsIn(usage) === invocations;
  }

  async function scheduleProofs(areDue: boolean): Promise<void> {
    const broken = await storedBrokenLinks(store, Date.now());
    if (broken[0]) throw new Error(`Links are broken: ${JSON.stringify(broken)}`);
    for (const stored of await store.links.all()) {
      if (areDue) await store.links.remove(stored);
      else await store.links.update(stored.id, (record) => record && { ...record, at: Date.now() });
    }
  }

  async function sweep(): Promise<void> {
    const last = await lastSweepOf(store);
    for (let invocations = 0; (await lastSweepOf(store)) === last; invocations++) {
      if (invocations === MOST_INVOCATIONS_OF_A_SWEEP) throw new Error(`No sweep ended in ${invocations} invocations.`);
      await metered('sweep', stack.sweep);
    }
  }

  return {
    facts: () => factsOf(template),
    webhookUrl: () => `${stack.outputs.WebhookUrl}`,
    setGitHubToken: (token) => aws.putSecret('pathgate/default/github', token),
    scheduleProofs,
    sweep,
    deliver: async (payload) => (await metered('receive', () => stack.deliver(payload))).status,
    idle: async () => void (await patiently('the queues to be empty', isIdle, IDLE_PATIENCE_MS)),
    takeUsage() {
      const taken = usage;
      usage = noUsage();
      return taken;
    },
    countServed: async () => (await cachesIn(store)).filter(isServed).length,
    peakMegabytes: () =>
      Object.fromEntries(Object.entries(functions).map(([name, { pid }]) => [name, peakMegabytesOf(pid)])),
    restart: () => stack.update(settings).then(warm),
    stop: stack.stop,
  };
}
