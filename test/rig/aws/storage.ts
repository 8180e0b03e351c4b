// SQS and DynamoDB, whose calls go on to fauxqs and dynalite.

import { CreateTableCommand, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { CreateQueueCommand, GetQueueAttributesCommand, GetQueueUrlCommand } from '@aws-sdk/client-sqs';
import { Answer, arn, JSON_RPC, lastOf } from './protocol.js';

async function forward(endpoint: string, headers, body: string | Buffer): Promise<Answer> {
  const passed = ['authorization', 'content-type', 'x-amz-date', 'x-amz-target'].map((name) => [name, headers[name]]);
  const response = await fetch(endpoint, { method: 'POST', headers: passed, body });
  return new Answer(response.status, await response.text());
}

export function sqsService({ client, endpoint }) {
  /** fauxqs knows a queue only by the URL that it made up for it. */
  const urlOf = async (QueueName: string) => (await client.send(new GetQueueUrlCommand({ QueueName }))).QueueUrl;
  const attributesOf = async (name: string) =>
    (await client.send(new GetQueueAttributesCommand({ QueueUrl: await urlOf(name), AttributeNames: ['All'] })))
      .Attributes;
  /** By queue, how many times sooner than asked a hidden message comes back. */
  const speeds = new Map<string, number>();
  const hidingTime = (name: string, seconds?: number) => seconds && Math.ceil(seconds / (speeds.get(name) ?? 1));

  const service = {
    /** While it is set, a message that is sent with a delay is there at once. */
    ignoresDelays: false,
    protocol: JSON_RPC,
    actionOf: (operation: string) => operation.replace(/Batch$/, ''),
    resourceOf: ({ QueueName, QueueUrl = '*' }) => arn('sqs', QueueName ?? lastOf(QueueUrl, '/')),
    async forward(input, { headers, body }) {
      if (!input.QueueUrl) return forward(endpoint, headers, body);
      const name = lastOf(input.QueueUrl, '/');
      const shortened = (part) => ({
        ...part,
        VisibilityTimeout: hidingTime(name, part.VisibilityTimeout),
        ...(service.ignoresDelays && { DelaySeconds: undefined }),
      });
      const onward = { ...shortened(input), Entries: input.Entries?.map(shortened), QueueUrl: await urlOf(name) };
      return forward(endpoint, headers, JSON.stringify(onward));
    },
    speeds,
    hidingTime,
    attributesOf,
    /** From a template's resource. Its dead-letter queue must exist. Gives its URL. */
    async create({ QueueName, FifoQueue, VisibilityTimeout = 30, RedrivePolicy }): Promise<string> {
      const Attributes = { VisibilityTimeout: `${VisibilityTimeout}`, ...(FifoQueue && { FifoQueue: 'true' }) };
      if (RedrivePolicy) {
        const { QueueArn } = await attributesOf(lastOf(RedrivePolicy.deadLetterTargetArn, ':'));
        Attributes.RedrivePolicy = JSON.stringify({ ...RedrivePolicy, deadLetterTargetArn: QueueArn });
      }
      return (await client.send(new CreateQueueCommand({ QueueName, Attributes }))).QueueUrl;
    },
  };
  return service;
}

export function dynamoService({ client, endpoint }) {
  return {
    protocol: JSON_RPC,
    resourceOf: ({ TableName, RequestItems = {} }) =>
      arn('dynamodb', `table/${TableName ?? Object.keys(RequestItems).join()}`),
    forward: (_, { headers, body }) => forward(endpoint, headers, body),
    /** From a template's resource. */
    async create({ TableName, KeySchema, AttributeDefinitions, BillingMode }) {
      await client.send(new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode }));
      await waitUntilTableExists({ client, maxWaitTime: 60, minDelay: 0.02, maxDelay: 0.1 }, { TableName });
    },
  };
}

/** What IAM calls `dynamodb:LeadingKeys`. */
export function partitionsIn({ Key, Item, RequestItems = {}, ExpressionAttributeValues }): string[] {
  const keys = [Key, Item, ...Object.values(RequestItems).flatMap(({ Keys }) => Keys)].filter(Boolean);
  return keys.length > 0 ? keys.map(({ pk }) => pk.S) : [ExpressionAttributeValues?.[':pk']?.S ?? ''];
}
