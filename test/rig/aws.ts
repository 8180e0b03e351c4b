import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { CreateQueueCommand, DeleteMessageCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import dynalite from 'dynalite';
import { buildApp } from 'fauxqs';

/** Client options for a server on loopback. They keep the SDK from looking for real credentials. */
export function localAws(endpoint: string) {
  return {
    endpoint,
    region: 'us-east-1',
    defaultsMode: 'standard' as const,
    credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
  };
}

/** dynalite, in memory. */
export async function startDynamo() {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const client = new DynamoDBClient(localAws(endpoint));
  return {
    endpoint,
    client,
    /** Creates a table with pathgate's keys, and gives its name. */
    async createTable(TableName = `table-${randomUUID()}`) {
      await client.send(
        new CreateTableCommand({
          TableName,
          BillingMode: 'PAY_PER_REQUEST',
          AttributeDefinitions: [
            { AttributeName: 'pk', AttributeType: 'S' },
            { AttributeName: 'sk', AttributeType: 'S' },
          ],
          KeySchema: [
            { AttributeName: 'pk', KeyType: 'HASH' },
            { AttributeName: 'sk', KeyType: 'RANGE' },
          ],
        }),
      );
      await waitUntilTableExists({ client, maxWaitTime: 30, minDelay: 0.02, maxDelay: 0.1 }, { TableName });
      return TableName;
    },
    async stop() {
      client.destroy();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** fauxqs, in memory. Unlike SQS, it gives one message of a FIFO group for each receive. */
export async function startSqs() {
  const app = buildApp({ logger: false });
  const endpoint = await app.listen({ host: '127.0.0.1', port: 0 });
  const client = new SQSClient({ ...localAws(endpoint), useQueueUrlAsEndpoint: false });

  async function createQueue(QueueName: string) {
    const Attributes = QueueName.endsWith('.fifo') ? { FifoQueue: 'true' } : {};
    const { QueueUrl } = await client.send(new CreateQueueCommand({ QueueName, Attributes }));
    return QueueUrl as string;
  }

  async function createThree(prefix: string) {
    return {
      pushes: await createQueue(`${prefix}-pushes.fifo`),
      decisions: await createQueue(`${prefix}-decisions.fifo`),
      waits: await createQueue(`${prefix}-waits`),
    };
  }

  return {
    endpoint,
    client,
    createQueue,
    /** Creates pathgate's queues and their dead-letter queues, and gives the URLs by queue name. */
    async createQueues(prefix = randomUUID()) {
      return { urls: await createThree(prefix), deadLetterUrls: await createThree(`${prefix}-dead`) };
    },
    /** One receive. A message stays hidden, and holds up its group, until its `remove` is called. */
    async receive(QueueUrl: string, WaitTimeSeconds = 0) {
      const { Messages = [] } = await client.send(
        new ReceiveMessageCommand({
          QueueUrl,
          WaitTimeSeconds,
          MaxNumberOfMessages: 10,
          MessageSystemAttributeNames: ['All'],
        }),
      );
      return Messages.map(({ MessageId, Body, Attributes, ReceiptHandle }) => ({
        id: MessageId as string,
        body: Body as string,
        group: Attributes?.MessageGroupId,
        remove: () => client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle })),
      }));
    },
    async stop() {
      client.destroy();
      app.server.closeAllConnections();
      await app.close();
    },
  };
}
