// Opens the table of an installation on AWS, for `status` and `explain`.

import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { InputError, messageOf } from '../../common/errors.js';
import { baseName, installationNameFault } from '../../common/names.js';
import type { Table } from '../../common/ports.js';
import { dynamoTable } from './dynamo-table.js';
import { sdkCall } from './sdk-call.js';
import { signIn } from './sign-in.js';

const REFUSED_CREDENTIALS = ['UnrecognizedClientException', 'InvalidSignatureException', 'ExpiredTokenException'];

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

async function checkedTable(tableName: string, subject: string): Promise<Table> {
  const client = new DynamoDBClient(await signIn());
  const region = await client.config.region();
  const command = new DescribeTableCommand({ TableName: tableName });
  const { Table: table } = await sdkCall(`DynamoDB in ${region}`, (options) => client.send(command, options)).catch(
    (error: Error) => {
      throw asInputError(error.cause, `${subject} in ${region}`) ?? error;
    },
  );
  if (table?.KeySchema?.map((key) => key.AttributeName).join() !== 'pk,sk') {
    throw new InputError(`The table ${tableName} is not pathgate's: its keys are not pk and sk. Check the name.`);
  }
  return dynamoTable(client, tableName);
}

/** Opens a deployed installation's table with the AWS credentials of the person who runs the command. */
export async function openTable(options: { installation: string; table?: string }): Promise<Table> {
  const { installation, table } = options;
  if (table !== undefined) return checkedTable(table, `table "${table}"`);

  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`An installation's name ${fault}, and "${installation}" is not.`);
  const tableName = baseName(installation);
  return checkedTable(tableName, `installation "${installation}" (table ${tableName})`);
}
