// The behaviour of the stand-in that other tests rely on, shown with a function that does as its event says.

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvokeCommand, LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { ListSubscriptionsByTopicCommand, SNSClient } from '@aws-sdk/client-sns';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { localAws } from '../aws.js';
import { startAccount } from '../lambda.js';

const HANDLER = `
export async function handler(event) {
  for (const order of event.Records?.map(({ body }) => JSON.parse(body)) ?? [event]) {
    const attempt = Number(event.Records?.[0].attributes.ApproximateReceiveCount ?? 1);
    if (order.log) console.log(JSON.stringify(order.log));
    if (order.fail) throw new RangeError(order.fail);
    while (order.hang && attempt === 1);
    if (order.sleep) await new Promise((resolve) => setTimeout(resolve, order.sleep));
  }
  return { pid: process.pid };
}`;
const folder = mkdtempSync(join(tmpdir(), 'pathgate-function-'));
writeFileSync(join(folder, 'index.mjs'), HANDLER);
afterAll(() => rmSync(folder, { recursive: true }));

const TOPIC = { Ref: 'Topic' };
const METRIC = { Namespace: 'Test', MetricName: 'Broken', Dimensions: [{ Name: 'service', Value: 'a' }] };
const ALARM = { ComparisonOperator: 'GreaterThanOrEqualToThreshold', Threshold: 1, EvaluationPeriods: 2 };

async function start(properties = {}) {
  const resource = (type: string, Properties: object) => ({ Type: `AWS::${type}`, Properties });
  const code = { Handler: 'index.handler', Role: 'none', MemorySize: 128, Timeout: 60 };
  const Resources = {
    Function: resource('Lambda::Function', { FunctionName: 'test-work', ...code, ...properties }),
    Queue: resource('SQS::Queue', { QueueName: 'jobs.fifo', FifoQueue: true, VisibilityTimeout: 120 }),
    Mapping: resource('Lambda::EventSourceMapping', {
      FunctionName: { Ref: 'Function' },
      EventSourceArn: { 'Fn::GetAtt': ['Queue', 'Arn'] },
      BatchSize: 1,
      ScalingConfig: { MaximumConcurrency: 2 },
    }),
    Topic: resource('SNS::Topic', { TopicName: 'alarms' }),
    Email: resource('SNS::Subscription', { TopicArn: TOPIC, Protocol: 'email', Endpoint: 'a@example.com' }),
    Alarm: resource('CloudWatch::Alarm', { AlarmName: 'test-broken', ...METRIC, ...ALARM, Statistic: 'Minimum' }),
  };
  const account = await startAccount();
  onTestFinished(account.stop);
  await account.apply('test', { Resources, Outputs: { Topic: { Value: TOPIC } } }, () => folder);
  let sent = 0;
  const send = (MessageGroupId: string, order: object) =>
    account.aws.sqs.client.send(
      new SendMessageCommand({
        QueueUrl: account.queueUrls.get('jobs.fifo'),
        MessageBody: JSON.stringify(order),
        MessageGroupId,
        MessageDeduplicationId: `${sent++}`,
      }),
    );
  const options = { ...localAws(account.aws.endpoint), maxAttempts: 1 };
  async function invoke(order: object, FunctionName = 'test-work') {
    const answer = await new LambdaClient(options).send(
      new InvokeCommand({ FunctionName, Payload: JSON.stringify(order) }),
    );
    return {
      status: answer.StatusCode,
      error: answer.FunctionError,
      ...JSON.parse(answer.Payload.transformToString()),
    };
  }
  return { account, work: account.functions.work, send, invoke, options };
}

test('a function stays warm after an error, is killed at its time-out, and then starts cold', async () => {
  const { work, invoke } = await start();
  const { pid } = await invoke({});
  expect(await invoke({ fail: 'no' })).toMatchObject({ status: 200, error: 'Unhandled', errorType: 'RangeError' });
  expect(await invoke({})).toEqual({ status: 200, pid });

  work.timeoutSeconds = 0.1;
  expect(await invoke({ hang: true })).toMatchObject({ error: 'Unhandled', errorType: 'Sandbox.Timedout' });
  work.timeoutSeconds = undefined;
  expect(await invoke({})).toEqual({ status: 200, pid: expect.toSatisfy((next) => next !== pid) });
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});

test('Invoke is refused for a function that is not there, and beyond the reserved concurrency', async () => {
  const { work, invoke } = await start({ ReservedConcurrentExecutions: 1 });
  await expect(invoke({}, 'other')).rejects.toMatchObject({ name: 'ResourceNotFoundException' });
  work.invoke({ sleep: 60_000 }).catch(() => {});
  await expect(invoke({})).rejects.toMatchObject({ name: 'TooManyRequestsException' });
});

test("groups overlap up to the mapping's limit, and each keeps its order", async () => {
  const { account, work, send } = await start();
  for (const step of [1, 2, 3]) for (const group of 'abc') await send(group, { log: { group, step }, sleep: 50 });
  await account.drain();
  expect([work.mostAtOnce, work.coldStarts]).toEqual([2, 2]);
  const stepsOf = (name: string) => work.records().flatMap(({ group, step }) => (group === name ? step : []));
  expect([...'abc'].map(stepsOf)).toEqual(Array(3).fill([1, 2, 3]));
});

test('the message of a killed function holds up its own group until it is visible again', async () => {
  const { account, work, send } = await start();
  account.shorten('work', 60);
  account.poll();
  await send('a', { log: 'first', hang: true });
  await send('a', { log: 'second' });
  await account.drain();
  expect(work.records()).toEqual(['first', 'first', 'second']);
  expect(work.errors).toMatchObject([{ errorType: 'Sandbox.Timedout' }]);
});

test('a drain fails if a function throws', async () => {
  const { account, send } = await start();
  await send('a', { fail: 'a bug' });
  await expect(account.drain()).rejects.toThrow('a bug');
});

test('an alarm fires after as many periods in a row as it asks for', async () => {
  const { account, work } = await start();
  const CloudWatchMetrics = [{ Namespace: 'Test', Dimensions: [['service']], Metrics: [{ Name: 'Broken' }] }];
  const fired = [];
  for (const [service, Broken] of [
    ['a', 1],
    ['a', 1],
    ['a', [1, 0]],
    ['a', 1],
    ['b', 1],
  ]) {
    account.skipSweep();
    await work.invoke({ log: { _aws: { CloudWatchMetrics }, service, Broken } });
    fired.push(await account.alarmFires('broken'));
  }
  expect(fired).toEqual([false, true, false, false, false]);
});

test('an email subscription is pending until it is confirmed', async () => {
  const { account, options } = await start();
  const list = () =>
    new SNSClient(options).send(new ListSubscriptionsByTopicCommand({ TopicArn: account.outputs.Topic }));
  expect((await list()).Subscriptions).toMatchObject([{ SubscriptionArn: 'PendingConfirmation' }]);
  account.sns.confirm('a@example.com');
  expect((await list()).Subscriptions).toMatchObject([{ SubscriptionArn: expect.stringMatching(/^arn:aws:sns:/) }]);
});

test('an unknown call is refused, and fails the test at its end', async () => {
  const account = await startAccount();
  const call = new LambdaClient(localAws(account.aws.endpoint)).send(new ListFunctionsCommand());
  await expect(call).rejects.toThrow('does not know lambda:GET /2015-03-31/functions');
  await expect(account.stop()).rejects.toThrow('does not know');
});
