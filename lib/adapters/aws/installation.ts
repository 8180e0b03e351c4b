import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { GetQueueUrlCommand, SQSClient } from '@aws-sdk/client-sqs';
import { InputError, messageOf } from '../../core/errors.js';
import { baseName, installationNameFault, queueName } from '../../core/installation/resource-names.js';
import type { Queue, Queues, Table } from '../../core/ports.js';
import { cached } from '../../core/util/cached.js';
import { dynamoTable } from './dynamo-table.js';
import { sdkCall } from './sdk-call.js';
import { sqsQueue } from './sqs-queue.js';

export interface Installation {
  table: Table;
  /** Absent when the table was named directly. */
  queues?: Queues;
}

const REFUSED_CREDENTIALS = ['UnrecognizedClientException', 'InvalidSignatureException', 'ExpiredTokenException'];

/** The SDK reads only AWS_REGION, but people who use the AWS CLI often have only AWS_DEFAULT_REGION. */
function clientOptions(): { region?: string } {
  return { region: process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined };
}

function asInputError(error: unknown, subject: string): InputError | undefined {
  const name = error instanceof Error ? error.name : '';
  if (name === 'ResourceNotFoundException' || name === 'ValidationException') {
    return new InputError(`There is no ${subject} of this account. Check the name, AWS_REGION and AWS_PROFILE.`);
  }
  if (REFUSED_CREDENTIALS.includes(name)) {
    return new InputError(`AWS refused your credentials (${messageOf(error)}). Sign in again.`);
  }
  if (name === 'AccessDeniedException') {
    return new InputError(`You lack an operator's rights, which docs/security.md lists: ${messageOf(error)}`);
  }
  return undefined;
}

async function checkTable(client: DynamoDBClient, tableName: string, subject: string): Promise<void> {
  const region = await client.config.region().catch(() => {
    throw new InputError('No AWS region is set. Set AWS_REGION, or AWS_PROFILE to a profile that has a region.');
  });
  await client.config.credentials().catch((error: unknown) => {
    throw new InputError(`No AWS credentials were found (${messageOf(error)}). Sign in, or set AWS_PROFILE.`);
  });
  const command = new DescribeTableCommand({ TableName: tableName });
  const { Table: table } = await sdkCall(`DynamoDB in ${region}`, (options) => client.send(command, options)).catch(
    (error: Error) => {
      throw asInputError(error.cause, `${subject} in ${region}`) ?? error;
    },
  );
  if (table?.KeySchema?.map((key) => key.AttributeName).join() !== 'pk,sk') {
    throw new InputError(`The table ${tableName} is not pathgate's: its keys are not pk and sk. Check the name.`);
  }
}

/** Looked up at the first send, so that people who only read need no rights in SQS. */
function namedQueue(client: SQSClient, name: string): Queue {
  const queue = cached(async () => {
    const command = new GetQueueUrlCommand({ QueueName: name });
    const { QueueUrl = '' } = await sdkCall(`the SQS queue ${name}`, (options) => client.send(command, options));
    return sqsQueue(client, QueueUrl);
  });
  return { send: async (messages) => (await queue(Number.POSITIVE_INFINITY)).send(messages) };
}

/** Opens a deployed installation with the AWS credentials of the person who runs the command. */
export async function openInstallation(options: { installation: string; table?: string }): Promise<Installation> {
  const { installation, table } = options;
  // On Node 20 the SDK would put a notice about its future releases above every command's output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const dynamo = new DynamoDBClient(clientOptions());
  if (table !== undefined) {
    await checkTable(dynamo, table, `table "${table}"`);
    return { table: dynamoTable(dynamo, table) };
  }

  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`An installation's name ${fault}, and "${installation}" is not.`);
  const tableName = baseName(installation);
  await checkTable(dynamo, tableName, `installation "${installation}" (table ${tableName})`);
  const sqs = new SQSClient({ ...clientOptions(), useQueueUrlAsEndpoint: false });
  return {
    table: dynamoTable(dynamo, tableName),
    queues: {
      pushes: namedQueue(sqs, queueName(installation, 'pushes')),
      decisions: namedQueue(sqs, queueName(installation, 'decisions')),
      waits: namedQueue(sqs, queueName(installation, 'waits')),
    },
  };
}
