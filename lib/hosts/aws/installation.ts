// Opens the table of an installation on AWS, for `status` and `explain`.

import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { InputError, messageOf } from '../../common/errors.js';
import { baseName, installationNameFault } from '../../common/names.js';
import type { Table } from '../../common/ports.js';
import { dynamoTable } from './dynamo-table.js';
import { sdkCall } from './sdk-call.js';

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
    return new InputError(`You lack the rights to read the table, which docs/deployment.md lists: ${messageOf(error)}`);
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

/** Opens a deployed installation's table with the AWS credentials of the person who runs the command. */
export async function openTable(options: { installation: string; table?: string }): Promise<Table> {
  const { installation, table } = options;
  // On Node 20 the SDK would put a notice about its future releases above every command's output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const dynamo = new DynamoDBClient(clientOptions());
  if (table !== undefined) {
    await checkTable(dynamo, table, `table "${table}"`);
    return dynamoTable(dynamo, table);
  }

  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`An installation's name ${fault}, and "${installation}" is not.`);
  const tableName = baseName(installation);
  await checkTable(dynamo, tableName, `installation "${installation}" (table ${tableName})`);
  return dynamoTable(dynamo, tableName);
}
