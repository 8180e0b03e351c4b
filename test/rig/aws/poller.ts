// Lambda's event source mappings for SQS.

import { ChangeMessageVisibilityCommand, DeleteMessageCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { REGION } from '../lambda-template.js';
import { lastOf } from './protocol.js';

/** A message that is sent is seen at once. This is for those that were hidden or delayed. */
const LOOK_AGAIN_MS = 200;

const recordOf = ({ MessageId, ReceiptHandle, Body, Attributes }, eventSourceARN: string) => ({
  messageId: MessageId,
  receiptHandle: ReceiptHandle,
  body: Body,
  attributes: Attributes,
  messageAttributes: {},
  eventSource: 'aws:sqs',
  eventSourceARN,
  awsRegion: REGION,
});

/** Which records are done with. An id that is not of the batch fails them all. */
function handled(records, result, { FunctionResponseTypes = [] }) {
  const failures = FunctionResponseTypes.includes('ReportBatchItemFailures') ? (result?.batchItemFailures ?? []) : [];
  const failed = failures.map(({ itemIdentifier }) => itemIdentifier);
  if (!failed.every((id) => records.some(({ messageId }) => messageId === id))) return [];
  return records.filter(({ messageId }) => !failed.includes(messageId));
}

/** `mappings` gives the template's, each with its function `fn`, its `queue` from the template and that queue's `url`. */
export function createPoller(aws, mappings: () => object[]) {
  const { client } = aws.sqs;
  const batches = new Set<{ id: string; done: Promise<void> }>();
  const abandoned = [];
  let [users, looking, timer] = [0, Promise.resolve(), undefined];

  async function handle(mapping, Records): Promise<void> {
    poller.bodies.push(...Records.map(({ body }) => body));
    for (const { receiptHandle } of handled(Records, await mapping.fn.invoke({ Records }), mapping))
      await client.send(new DeleteMessageCommand({ QueueUrl: mapping.url, ReceiptHandle: receiptHandle }));
  }

  async function fill(mapping): Promise<void> {
    const { id, fn, queue, url, BatchSize = 10, ScalingConfig, EventSourceArn } = mapping;
    const hasRoom = () =>
      [...batches].filter((batch) => batch.id === id).length < (ScalingConfig?.MaximumConcurrency ?? 5);
    while (users > 0 && mapping.isEnabled && hasRoom() && fn.hasRoom()) {
      const { Messages = [] } = await client.send(
        new ReceiveMessageCommand({
          QueueUrl: url,
          MaxNumberOfMessages: BatchSize,
          VisibilityTimeout: aws.services.sqs.hidingTime(queue.QueueName, queue.VisibilityTimeout ?? 30),
          MessageSystemAttributeNames: ['All'],
        }),
      );
      if (Messages.length === 0) return;
      const records = Messages.map((message) => recordOf(message, EventSourceArn));
      const done = handle(mapping, records)
        .catch((error) => {
          poller.failures.push(error);
          abandoned.push(...records.map(({ receiptHandle }) => ({ QueueUrl: url, ReceiptHandle: receiptHandle })));
        })
        .then(() => {
          batches.delete(batch);
          poller.ended++;
          look(queue.QueueName);
        });
      const batch = { id, done };
      batches.add(batch);
    }
  }

  /** One look at a time, so that two cannot both take a mapping's last place. */
  function look(queueName?: string): Promise<void> {
    looking = looking.then(async () => {
      for (const mapping of mappings()) if (!queueName || mapping.queue.QueueName === queueName) await fill(mapping);
    });
    return looking;
  }

  async function keepLooking(): Promise<void> {
    await look();
    clearTimeout(timer);
    if (users > 0) timer = setTimeout(keepLooking, LOOK_AGAIN_MS);
  }

  aws.observers.add(({ action, resource }) => action === 'sqs:SendMessage' && look(lastOf(resource, ':')));

  const poller = {
    /** Of every message that a function was given. */
    bodies: [] as string[],
    /** Why whole batches failed. Their messages stay hidden until their visibility time-out. */
    failures: [] as Error[],
    /** How many batches have ended. */
    ended: 0,
    isBusy: () => batches.size > 0,
    /** Polls until every caller has called what it got back. The last one waits for the batches under way. */
    start() {
      let isOn = true;
      if (users++ === 0) keepLooking();
      return async () => {
        if (isOn && users > 0) users--;
        isOn = false;
        await looking;
        if (users === 0) await Promise.all([...batches].map(({ done }) => done));
      };
    },
    /** Ends the visibility time-out of the batches that failed, unless it has ended. */
    async reveal() {
      for (const message of abandoned.splice(0)) {
        await client.send(new ChangeMessageVisibilityCommand({ ...message, VisibilityTimeout: 0 })).catch((error) => {
          if (error.name !== 'MessageNotInflight') throw error;
        });
      }
    },
    /** Takes no more messages, whoever still polls. */
    async halt() {
      users = 0;
      clearTimeout(timer);
      await looking;
    },
  };
  return poller;
}
