import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SQSClient } from '@aws-sdk/client-sqs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { sqsQueue } from '../../lib/hosts/aws/sqs-queue.js';
import { localAws, startDynamo } from '../rig/aws.js';
import { range, scriptedServer } from './support.js';

const item = { partition: 'p', sort: 's', version: 1, body: 'mine' };

describe('the DynamoDB table', () => {
  const tableAt = (url) => dynamoTable(new DynamoDBClient(localAws(url)), 'things');

  it('knows its own conditional write when the answer was lost and the SDK repeats it', async () => {
    const dynamo = await startDynamo();
    onTestFinished(() => dynamo.stop());
    await dynamo.createTable('things');
    const proxy = await scriptedServer(async ({ headers, body }, count) => {
      const answer = await fetch(dynamo.endpoint, { method: 'POST', headers, body });
      return count === 1 ? [500] : [answer.status, await answer.text()];
    });
    expect(await tableAt(proxy.url).put(item, 0)).toBe(true);
    expect(proxy.requests).toHaveLength(2);
  });

  it('asks again, consistently, for the keys that were left unprocessed', async () => {
    const server = await scriptedServer(({ body }) => {
      const [first, ...Keys] = JSON.parse(body).RequestItems.things.Keys;
      return [200, { Responses: { things: [{ ...first, body: first.sk }] }, UnprocessedKeys: { things: { Keys } } }];
    });
    const found = await tableAt(server.url).getMany(['a', 'b', 'c'].map((sort) => ({ partition: 'p', sort })));
    expect(found.map(({ body }) => body)).toEqual(['a', 'b', 'c']);
    const consistent = server.requests.map(({ body }) => JSON.parse(body).RequestItems.things.ConsistentRead);
    expect(consistent).toEqual([true, true, true]);
  });

  it('never takes an unprocessed key for a missing item', async () => {
    const server = await scriptedServer(({ body }) => [200, { UnprocessedKeys: JSON.parse(body).RequestItems }]);
    await expect(tableAt(server.url).getMany([item])).rejects.toThrow(/throttled/);
  });

  it.each([
    ['throttling', () => [400, { __type: 'ProvisionedThroughputExceededException' }]],
    ['a broken connection', ({ socket }) => void socket.destroy()],
  ])('reports %s as unavailable, not as a lost race', async (_name, answer) => {
    const server = await scriptedServer(answer);
    await expect(tableAt(server.url).put(item, 0)).rejects.toThrow(UnavailableError);
  });
});

describe('the SQS queue', () => {
  async function refusing(refuses) {
    const server = await scriptedServer(({ body }, count) => {
      const { Entries } = JSON.parse(body);
      const failed = Entries.filter((entry) => refuses(entry, count));
      const Successful = Entries.filter((entry) => !failed.includes(entry)).map(({ Id }) => ({ Id }));
      return [200, { Successful, Failed: failed.map(({ Id }) => ({ Id, Code: 'InternalError', Message: 'no' })) }];
    });
    const client = new SQSClient({ ...localAws(server.url), useQueueUrlAsEndpoint: false, md5: false });
    const sent = () => server.requests.map(({ body }) => JSON.parse(body).Entries);
    return { queue: sqsQueue(client, `${server.url}/1/things.fifo`), sent };
  }

  it('sends a failed entry again as it was, with ids that SQS allows', async () => {
    const { queue, sent } = await refusing(({ MessageBody }, count) => count === 1 && MessageBody === 'b');
    await queue.send(['a', 'b'].map((body) => ({ body, group: `${body} ü`.repeat(100) })));
    const [[a, b], second] = sent();
    expect(second).toEqual([b]);
    expect(a.MessageGroupId).toMatch(/^[!-~]{1,128}$/);
    expect(a.MessageGroupId).not.toBe(b.MessageGroupId);
  });

  it('throws for an entry that keeps failing, having sent all the others', async () => {
    const { queue, sent } = await refusing(({ MessageBody }) => MessageBody === '3');
    const sending = queue.send(range(25).map((n) => ({ body: `${n}`, group: 'g' })));
    await expect(sending).rejects.toThrow(/1 of 10 messages did not reach the SQS queue things.fifo \(InternalError/);
    expect(new Set(sent().flatMap((entries) => entries.map(({ MessageBody }) => MessageBody))).size).toBe(25);
  });
});
