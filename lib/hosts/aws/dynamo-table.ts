// The table on DynamoDB.

import { randomUUID } from 'node:crypto';
import {
  type AttributeValue,
  BatchGetItemCommand,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  type PutItemCommandInput,
  QueryCommand,
} from '@aws-sdk/client-dynamodb';
import pMap from 'p-map';
import { chunked } from '../../common/collections.js';
import { UnavailableError } from '../../common/errors.js';
import type { Item, Key, Table } from '../../common/ports.js';
import { checkItem, checkKey } from '../table-limits.js';
import { backOff, sdkCall } from './sdk-call.js';

type Attributes = Record<string, AttributeValue>;

const KEYS_PER_BATCH = 100;
const BATCHES_AT_ONCE = 8;
const MAX_FRUITLESS_READS = 6;
/** DynamoDB refuses an empty key. This stands for one, and sorts first as well. */
const EMPTY = '\0';

export function dynamoTable(client: DynamoDBClient, tableName: string): Table {
  const service = `the DynamoDB table ${tableName}`;

  async function readBatch(keys: Key[]): Promise<Item[]> {
    const items: Item[] = [];
    let Keys: Attributes[] = keys.map(toKey);
    for (let fruitless = 0; ; ) {
      const command = new BatchGetItemCommand({ RequestItems: { [tableName]: { Keys, ConsistentRead: true } } });
      const answer = await sdkCall(service, (options) => client.send(command, options));
      items.push(...(answer.Responses?.[tableName] ?? []).map(toItem));
      const left = answer.UnprocessedKeys?.[tableName]?.Keys ?? [];
      if (left.length === 0) return items;
      fruitless = left.length < Keys.length ? 0 : fruitless + 1;
      if (fruitless === MAX_FRUITLESS_READS) throw new UnavailableError(`Reads of ${service} are being throttled.`);
      Keys = left;
      await backOff(fruitless + 1);
    }
  }

  return {
    async get(key) {
      const command = new GetItemCommand({ TableName: tableName, Key: toKey(key), ConsistentRead: true });
      const { Item: found } = await sdkCall(service, (options) => client.send(command, options));
      return found && toItem(found);
    },

    async getMany(keys) {
      // DynamoDB refuses a batch that names a key twice.
      const distinct = [...new Map(keys.map((key) => [identity(key), key])).values()];
      const batches = chunked(distinct, KEYS_PER_BATCH);
      const items = (await pMap(batches, readBatch, { concurrency: BATCHES_AT_ONCE })).flat();
      const found = new Map(items.map((item) => [identity(item), item]));
      return keys.map((key) => found.get(identity(key)));
    },

    async query(partition, { prefix = '', after, descending = false, limit = Infinity } = {}) {
      const { pk, sk } = toKey({ partition, sort: prefix });
      const items: Item[] = [];
      let start: Attributes | undefined = after === undefined ? undefined : toKey({ partition, sort: after });
      while (items.length < limit) {
        const command = new QueryCommand({
          TableName: tableName,
          KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :sk)' : 'pk = :pk',
          ExpressionAttributeValues: prefix ? { ':pk': pk, ':sk': sk } : { ':pk': pk },
          ScanIndexForward: !descending,
          ConsistentRead: true,
          Limit: limit === Infinity ? undefined : limit - items.length,
          ExclusiveStartKey: start,
        });
        const page = await sdkCall(service, (options) => client.send(command, options));
        for (const attributes of page.Items ?? []) items.push(toItem(attributes));
        start = page.LastEvaluatedKey;
        if (!start) break;
      }
      return items;
    },

    async put(item, expected) {
      checkItem(item);
      const writeId = { S: randomUUID() };
      const command = new PutItemCommand({
        TableName: tableName,
        Item: {
          ...toKey(item),
          version: { N: String(item.version) },
          body: { S: item.body },
          writeId,
          ...(item.expiresAt !== undefined && { expiresAt: { N: String(item.expiresAt) } }),
        },
        ...(expected !== undefined && condition(expected, writeId)),
      });
      return sdkCall(service, (options) => isMet(client.send(command, options)));
    },

    async delete(key, expected) {
      const command = new DeleteItemCommand({
        TableName: tableName,
        Key: toKey(key),
        ...(expected !== undefined && {
          ConditionExpression: 'attribute_not_exists(pk) OR #version = :expected',
          ExpressionAttributeNames: { '#version': 'version' },
          ExpressionAttributeValues: { ':expected': { N: String(expected) } },
        }),
      });
      return sdkCall(service, (options) => isMet(client.send(command, options)));
    },
  };
}

/** Whether a write's condition held. */
async function isMet(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (error instanceof Error && error.name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}

/** The SDK repeats a write whose answer was lost. `writeId` lets the repeat know its own first try from a rival's. */
function condition(expected: number, writeId: AttributeValue): Partial<PutItemCommandInput> {
  const absent = expected === 0 ? 'attribute_not_exists(pk) OR ' : '';
  return {
    ConditionExpression: `${absent}#version = :expected OR writeId = :writeId`,
    ExpressionAttributeNames: { '#version': 'version' },
    ExpressionAttributeValues: { ':expected': { N: String(expected) }, ':writeId': writeId },
  };
}

function identity({ partition, sort }: Key): string {
  return JSON.stringify([partition, sort]);
}

function toKey(key: Key): { pk: AttributeValue; sk: AttributeValue } {
  checkKey(key);
  return { pk: { S: key.partition || EMPTY }, sk: { S: key.sort || EMPTY } };
}

function toItem({ pk, sk, version, body, expiresAt }: Attributes): Item {
  const keyText = (value: AttributeValue | undefined): string => (value?.S === EMPTY ? '' : (value?.S ?? ''));
  return {
    partition: keyText(pk),
    sort: keyText(sk),
    version: Number(version?.N ?? 0),
    body: body?.S ?? '',
    ...(expiresAt?.N !== undefined && { expiresAt: Number(expiresAt.N) }),
  };
}
