import { rmSync } from 'node:fs';
import { CreateTableCommand, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import {
  CreateQueueCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
} from '@aws-sdk/client-sqs';
import { type DeliveryOptions, signedDelivery } from './deliveries.js';
import { startAws } from './lambda-aws.js';
import { startFunction } from './lambda-function.js';
import { ACCOUNT, allows, functionsOf, REGION, resourcesOf, synthesise } from './lambda-template.js';
import { waitUntil } from './wait.js';

export type Deployment = Awaited<ReturnType<typeof deploy>>;

const lastOf = (text: string, separator: string) => text.split(separator).at(-1) as string;

/** Synthesises the stack and runs what its template describes on local servers. The test is the clock and the poller. */
export async function deploy(settings: Record<string, unknown>) {
  const { outdir, template } = await synthesise(settings);
  const aws = await startAws((caller, action, resource, partitions) =>
    caller in definitions ? allows(definitions[caller].statements, action, resource, partitions) : true,
  );
  const definitions = {};
  const { client: sqs } = aws.sqs;

  const [{ TableName, KeySchema, AttributeDefinitions, BillingMode }] = resourcesOf(template, 'AWS::DynamoDB::Table');
  await aws.dynamo.client.send(new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode }));
  await waitUntilTableExists(
    { client: aws.dynamo.client, maxWaitTime: 60, minDelay: 0.02, maxDelay: 0.1 },
    { TableName },
  );
  const queueUrls = new Map<string, string>();
  for (const { QueueName, FifoQueue, VisibilityTimeout = 30 } of resourcesOf(template, 'AWS::SQS::Queue')) {
    const Attributes = { VisibilityTimeout: `${VisibilityTimeout}`, ...(FifoQueue && { FifoQueue: 'true' }) };
    queueUrls.set(QueueName, (await sqs.send(new CreateQueueCommand({ QueueName, Attributes }))).QueueUrl as string);
  }
  const outdirs = [outdir];
  const functions: Record<string, ReturnType<typeof startFunction>> = {};
  const stopFunctions = () => Promise.all(Object.values(functions).map(({ stop }) => stop()));
  function startFunctions(assembly) {
    Object.assign(definitions, functionsOf(assembly.template, aws.endpoint));
    for (const [name, definition] of Object.entries(definitions)) {
      functions[name] = startFunction(name, definition, assembly.outdir, aws.endpoint);
    }
  }
  startFunctions({ outdir, template });
  const functionAt = (nameOrArn: string) => functions[lastOf(nameOrArn, '-')];
  const mappings = resourcesOf(template, 'AWS::Lambda::EventSourceMapping');
  const bodies: string[] = [];

  /** One turn of an event source mapping. */
  async function poll({ EventSourceArn, FunctionName, BatchSize }) {
    const QueueUrl = queueUrls.get(lastOf(EventSourceArn, ':'));
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: BatchSize, MessageSystemAttributeNames: ['All'] }),
    );
    if (Messages.length === 0) return;
    const Records = Messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body as string,
      attributes: Attributes,
      messageAttributes: {},
      eventSource: 'aws:sqs',
      eventSourceARN: EventSourceArn,
      awsRegion: REGION,
    }));
    bodies.push(...Records.map(({ body }) => body));
    const { batchItemFailures } = await functionAt(FunctionName).invoke({ Records });
    for (const { messageId, receiptHandle } of Records) {
      if (batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId)) continue;
      await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: receiptHandle }));
    }
  }

  /** How many messages a queue holds, hidden and delayed ones included. */
  async function depth(name: string): Promise<number> {
    const { Attributes = {} } = await sqs.send(
      new GetQueueAttributesCommand({ QueueUrl: queueUrls.get(name), AttributeNames: ['All'] }),
    );
    return ['', 'NotVisible', 'Delayed'].reduce(
      (sum, kind) => sum + Number(Attributes[`ApproximateNumberOfMessages${kind}`] ?? 0),
      0,
    );
  }

  async function runUntil(what: string, done: () => unknown) {
    const detail = () =>
      Object.values(functions)
        .map(({ output }) => output().slice(-2000))
        .join('\n');
    await waitUntil(
      what,
      async () => {
        for (const mapping of mappings) await poll(mapping);
        return done();
      },
      { detail },
    );
  }

  return {
    aws,
    template,
    functions,
    queueUrls,
    /** Of every message that a function was given. */
    bodies,
    depth,
    runUntil,
    /** Runs until no queue that feeds a function holds a message. With `except`, that queue may. */
    drain: ({ except = undefined as string | undefined } = {}) =>
      runUntil('the queues to be empty', async () => {
        const names = mappings.map(({ EventSourceArn }) => lastOf(EventSourceArn, ':'));
        const depths = await Promise.all(names.filter((name) => name !== except).map((name) => depth(name)));
        return depths.every((count) => count === 0);
      }),
    /** Fires the schedule. */
    sweep: () =>
      functionAt(resourcesOf(template, 'AWS::Events::Rule')[0].Targets[0].Arn).invoke({
        source: 'aws.events',
        'detail-type': 'Scheduled Event',
        account: ACCOUNT,
        time: new Date().toISOString(),
        detail: {},
      }),
    /** Posts to the function URL, which passes a form's body as base64. */
    async deliver(payload: object, options: DeliveryOptions = {}) {
      const { id, headers, body } = signedDelivery(payload, options);
      const { statusCode } = await functionAt(resourcesOf(template, 'AWS::Lambda::Url')[0].TargetFunctionArn).invoke({
        version: '2.0',
        rawPath: '/',
        headers,
        requestContext: { http: { method: 'POST', path: '/' } },
        body: options.form ? Buffer.from(body).toString('base64') : body,
        isBase64Encoded: options.form === true,
      });
      return { id, status: statusCode };
    },
    /** Deploys again with other settings. The functions are replaced; the table and the queues stay. */
    async update(changed: Record<string, unknown>) {
      await stopFunctions();
      const next = await synthesise(changed);
      outdirs.push(next.outdir);
      startFunctions(next);
    },
    async stop() {
      await stopFunctions();
      await aws.stop();
      for (const dir of outdirs) rmSync(dir, { recursive: true, force: true });
    },
  };
}
