import { devNull } from 'node:os';
import { CreateTableCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { InputError } from '../../lib/common/errors.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { openTable } from '../../lib/hosts/aws/installation.js';
import { startAws } from '../rig/aws/endpoint.js';
import { offlineAws } from '../rig/lambda-template.js';

let aws: Awaited<ReturnType<typeof startAws>>;
let denied: RegExp | undefined;
const item = { partition: 'a', sort: 'b', version: 1, body: 'text' };

beforeAll(async () => {
  aws = await startAws((_, action) => !denied?.test(action));
  await aws.dynamo.createTable('pathgate-prod');
  await aws.dynamo.client.send(
    new CreateTableCommand({
      TableName: 'orders',
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
      KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
    }),
  );
});
afterAll(() => aws.stop());
beforeEach(() => {
  denied = undefined;
  for (const name of Object.keys(process.env).filter((each) => each.startsWith('AWS_'))) vi.stubEnv(name, undefined);
  const env = { ...offlineAws(devNull, aws.endpoint), AWS_CONFIG_FILE: devNull, AWS_SHARED_CREDENTIALS_FILE: devNull };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
});
afterEach(() => vi.unstubAllEnvs());

describe('opening an installation', () => {
  it('finds its table by either name, and reads it with no right but to read that table', async () => {
    await dynamoTable(aws.dynamo.client, 'pathgate-prod').put(item);
    denied = /^(?!dynamodb:(?:DescribeTable|GetItem)$)/;
    for (const options of [{ installation: 'prod' }, { installation: 'default', table: 'pathgate-prod' }]) {
      expect(await (await openTable(options)).get(item)).toEqual(item);
    }
  });

  it('takes the region from AWS_DEFAULT_REGION too', async () => {
    vi.stubEnv('AWS_REGION', undefined);
    vi.stubEnv('AWS_DEFAULT_REGION', 'eu-west-1');
    await expect(openTable({ installation: 'test' })).rejects.toThrow('in eu-west-1');
  });

  it.each([
    [{ installation: 'test' }, [], 'There is no installation "test" (table pathgate-test) in us-east-1'],
    [{ installation: 'Prod!' }, [], "An installation's name must be"],
    [{ installation: 'prod', table: 'missing' }, [], 'There is no table "missing"'],
    [{ installation: 'prod', table: 'orders' }, [], "The table orders is not pathgate's"],
    [{ installation: 'prod' }, ['AWS_REGION', 'AWS_DEFAULT_REGION'], 'No AWS region is set'],
    [{ installation: 'prod' }, ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'], 'No AWS credentials were found'],
  ])('explains %j without %j', async (options, unset, message) => {
    for (const name of unset) vi.stubEnv(name, undefined);
    const error = await openTable(options).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(message);
  });

  it("says where an operator's rights are listed", async () => {
    denied = /^dynamodb:/;
    await expect(openTable({ installation: 'prod' })).rejects.toThrow('docs/deployment.md');
  });
});
