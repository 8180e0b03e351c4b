// The queues and their dead letters on SQS.

import { createHash, randomUUID } from 'node:crypto';
import { SendMessageBatchCommand, type SendMessageBatchRequestEntry, type SQSClient } from '@aws-sdk/client-sqs';
import pMap from 'p-map';
import { UnavailableError } from '../../common/errors.js';
import type { DeadLetters, OutgoingMessage, Queue, QueueName } from '../../common/ports.js';
import { backOff, sdkCall } from './sdk-call.js';

type Entry = SendMessageBatchRequestEntry;

const MESSAGES_PER_BATCH = 10;
/** The older and smaller of SQS's limits. A larger message travels alone. */
const BYTES_PER_BATCH = 256 * 1024;
const BATCHES_AT_ONCE = 16;
const MAX_ATTEMPTS = 4;
const MAX_DELAY_SECONDS = 900;

/** The batches of one `send` go at once, so even one group's messages may be stored in another order. */
export function sqsQueue(client: SQSClient, url: string): Queue {
  const fifo = url.endsWith('.fifo');
  const service = `the SQS queue ${url.slice(url.lastIndexOf('/') + 1)}`;

  function toEntry({ body, group = '', delaySeconds = 0 }: OutgoingMessage, index: number): Entry {
    const entry = { Id: String(index), MessageBody: sendable(body) };
    if (!fifo) return { ...entry, DelaySeconds: Math.min(Math.max(Math.ceil(delaySeconds), 0), MAX_DELAY_SECONDS) };
    // A random id keeps equal bodies apart, and still lets SQS drop a retry of this very entry.
    const MessageGroupId = createHash('sha256').update(group).digest('hex');
    return { ...entry, MessageGroupId, MessageDeduplicationId: randomUUID() };
  }

  async function sendBatch(batch: Entry[]): Promise<void> {
    let left = batch;
    for (let attempt = 1; ; attempt++) {
      const command = new SendMessageBatchCommand({ QueueUrl: url, Entries: left });
      const { Successful = [], Failed = [] } = await sdkCall(service, (options) => client.send(command, options));
      left = left.filter((entry) => !Successful.some(({ Id }) => Id === entry.Id));
      if (left.length === 0) return;
      if (attempt === MAX_ATTEMPTS) {
        const cause = Failed[0] ? `${Failed[0].Code}: ${Failed[0].Message}` : 'no reason given';
        throw new UnavailableError(`${left.length} of ${batch.length} messages did not reach ${service} (${cause}).`);
      }
      await backOff(attempt);
    }
  }

  return {
    async send(messages) {
      // Every batch is tried and awaited, so that one refused message holds back no other.
      const errors: unknown[] = [];
      const attempt = (batch: Entry[]): Promise<unknown> => sendBatch(batch).catch((error) => errors.push(error));
      await pMap(inBatches(messages.map(toEntry)), attempt, { concurrency: BATCHES_AT_ONCE });
      if (errors.length > 0) throw errors[0];
    },
  };
}

/** `urls` holds, for each queue, the URL of its dead-letter queue. */
export function sqsDeadLetters(client: SQSClient, urls: Partial<Record<QueueName, string>>): DeadLetters {
  return {
    async bury({ id, body, queue }, group = id) {
      const url = urls[queue];
      if (!url) throw new Error(`No dead-letter queue is set for ${queue}.`);
      await sqsQueue(client, url).send([{ body, group }]);
    },
  };
}

/** SQS refuses a few characters that a ref or a file name may hold, and its stand-ins refuse more. JSON can escape them. */
function sendable(body: string): string {
  if (!body.startsWith('{')) return body;
  return body.replace(/[\ud800-\udfff\ufffe\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);
}

function* inBatches(entries: Entry[]): Generator<Entry[]> {
  let batch: Entry[] = [];
  let bytes = 0;
  for (const entry of entries) {
    const size = Buffer.byteLength(entry.MessageBody ?? '');
    if (batch.length === MESSAGES_PER_BATCH || (batch.length > 0 && bytes + size > BYTES_PER_BATCH)) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(entry);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
