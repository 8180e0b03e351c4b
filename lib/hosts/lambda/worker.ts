// What the functions behind the queues share: their table and queues, and the handling of an SQS batch.

import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { ChangeMessageVisibilityCommand, DeleteMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { messageOf } from '../../common/errors.js';
import { NO_WEBHOOK, VARIABLES } from '../../common/names.js';
import type { DeadLetters, Log, Ports, QueueName, ReceivedMessage } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { dynamoTable } from '../aws/dynamo-table.js';
import { sdkCall } from '../aws/sdk-call.js';
import { sqsDeadLetters, sqsQueue } from '../aws/sqs-queue.js';
import { settingsFromEnvironment } from '../environment.js';
import { requiredVariable, type Telemetry } from './handler.js';
import { withLease } from './lease.js';

/** No work starts in the last part of an invocation, so that what is under way can end by itself as a rule. */
const LAST_PART = { share: 1 / 4, mostMs: 30_000 };
const FIRST_RETRY_SECONDS = 5;
const LONGEST_RETRY_SECONDS = 300;

export interface BatchSource {
  sqs: SQSClient;
  /** The queues that feed this function. */
  urls: Partial<Record<QueueName, string>>;
  log: Log;
}

const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });

function urlsOf(queues: QueueName[], variables: Record<QueueName, string>): BatchSource['urls'] {
  return Object.fromEntries(queues.map((queue) => [queue, requiredVariable(variables[queue])]));
}

export function lambdaWorker({ log, metrics }: Telemetry): Ports & { settings: Settings; isSweepAlone: boolean } {
  const { pushes, decisions, waits, previews } = VARIABLES.queueUrl;
  const previewsUrl = process.env[previews];
  return {
    settings: settingsFromEnvironment(process.env),
    isSweepAlone: process.env[VARIABLES.webhookUrl] === NO_WEBHOOK,
    table: dynamoTable(new DynamoDBClient(), requiredVariable(VARIABLES.table)),
    queues: {
      pushes: sqsQueue(sqs, requiredVariable(pushes)),
      decisions: sqsQueue(sqs, requiredVariable(decisions)),
      waits: sqsQueue(sqs, requiredVariable(waits)),
      ...(previewsUrl && { previews: sqsQueue(sqs, previewsUrl) }),
    },
    log,
    metrics,
    clock: Date,
  };
}

/** What a function needs besides, to consume these queues. */
export function lambdaConsumer(queues: QueueName[], log: Log): { source: BatchSource; deadLetters: DeadLetters } {
  return {
    source: { sqs, urls: urlsOf(queues, VARIABLES.queueUrl), log },
    deadLetters: sqsDeadLetters(sqs, urlsOf(queues, VARIABLES.deadLetterUrl)),
  };
}

/** Returns the ids of the messages that must come again. `deadline` is in epoch milliseconds. */
type Handle = (messages: ReceivedMessage[], deadline: number) => Promise<string[]>;

function queueOf(record: SQSRecord, urls: BatchSource['urls']): QueueName {
  const name = record.eventSourceARN.split(':').at(-1);
  const [queue] = Object.entries(urls).find(([, url]) => url.endsWith(`/${name}`)) ?? [];
  if (queue === undefined) throw new Error(`This function does not read the queue ${record.eventSourceARN}.`);
  return queue as QueueName;
}

function receivesOf({ attributes }: SQSRecord): number {
  return Number(attributes.ApproximateReceiveCount) || 1;
}

/** Soon at first, since a failed message holds up its group, and then later and later, to ride out an outage. */
async function retrySoon(record: SQSRecord, { sqs, urls, log }: BatchSource): Promise<void> {
  try {
    const command = new ChangeMessageVisibilityCommand({
      QueueUrl: urls[queueOf(record, urls)],
      ReceiptHandle: record.receiptHandle,
      VisibilityTimeout: Math.min(FIRST_RETRY_SECONDS * 2 ** (receivesOf(record) - 1), LONGEST_RETRY_SECONDS),
    });
    await sdkCall('SQS', (options) => sqs.send(command, options));
  } catch (error) {
    log.warn('a failed message will wait out its visibility time-out', {
      messageId: record.messageId,
      error: messageOf(error),
    });
  }
}

/** Deletes the handled messages ahead of the answer to Lambda, which deletes any that this cannot. */
export async function acknowledge(
  { sqs, urls }: BatchSource,
  records: SQSRecord[],
  { batchItemFailures }: SQSBatchResponse,
): Promise<void> {
  const handled = records.filter(({ messageId }) => !batchItemFailures.some((one) => one.itemIdentifier === messageId));
  await Promise.allSettled(
    handled.map((record) => {
      const command = new DeleteMessageCommand({
        QueueUrl: urls[queueOf(record, urls)],
        ReceiptHandle: record.receiptHandle,
      });
      return sdkCall('SQS', (options) => sqs.send(command, options));
    }),
  );
}

/** Turns a batch handler into a Lambda handler that answers with a partial batch response. */
export function sqsBatchHandler(
  source: BatchSource,
  handle: Handle,
): (event: SQSEvent, context: Context) => Promise<SQSBatchResponse> {
  return async ({ Records: records }, context) => {
    if (!records[0]) return { batchItemFailures: [] };
    const messages = records.map((record) => ({
      id: record.messageId,
      body: record.body,
      queue: queueOf(record, source.urls),
      ...(receivesOf(record) > 1 && { isRepeat: true }),
    }));
    const retry = (failed: SQSRecord[]): Promise<unknown> => Promise.all(failed.map((each) => retrySoon(each, source)));

    const left = context.getRemainingTimeInMillis();
    const deadline = Date.now() + left - Math.min(left * LAST_PART.share, LAST_PART.mostMs);
    // A batch comes from one queue.
    const url = source.urls[queueOf(records[0], source.urls)];
    const batch = { ...source, url, receipts: records.map(({ receiptHandle }) => receiptHandle) };
    const failedIds = await withLease(batch, () => handle(messages, deadline)).catch(async (error: unknown) => {
      await retry(records);
      throw error;
    });
    const failed = records.filter((record) => failedIds.includes(record.messageId));
    await retry(failed);
    return { batchItemFailures: failed.map((record) => ({ itemIdentifier: record.messageId })) };
  };
}
