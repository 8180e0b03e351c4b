import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { CreateSecretCommand, PutSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { fromSecret, webhookSecrets } from '../../../lib/hosts/aws/secrets.js';
import { localAws } from '../../rig/aws.js';
import { runPathgate } from '../../rig/cli.js';
import { ACCOUNT, offlineAws, REGION, ROOT, run } from '../../rig/lambda-template.js';
import { answersOk, freePort, type RunningProcess, startProcess } from '../../rig/processes.js';
import { ensureTool } from '../../rig/tools.js';

const MOTO = { name: 'moto', packages: ['moto=5.1.22', 'flask', 'flask-cors'] };

const dir = mkdtempSync(join(tmpdir(), 'pathgate-moto-'));
let moto: RunningProcess;
let endpoint: string;

beforeAll(async () => {
  const bin = await ensureTool(MOTO);
  const port = await freePort();
  endpoint = `http://127.0.0.1:${port}`;
  moto = await startProcess({
    command: join(bin, 'moto_server'),
    args: ['-H', '127.0.0.1', '-p', `${port}`],
    env: { ...offlineAws(dir, endpoint), PATH: bin },
    logFile: join(dir, 'moto.log'),
    ready: () => answersOk(`${endpoint}/moto-api/`),
  });
});
afterAll(async () => {
  await moto?.stop();
  rmSync(dir, { recursive: true, force: true });
});

function cdk(args: string[], env: NodeJS.ProcessEnv = {}) {
  return run(join(ROOT, 'node_modules/.bin/cdk'), [...args, '--no-notices', '--output', join(dir, 'cdk.out')], {
    cwd: ROOT,
    // moto recognises its own S3 by the word "localhost".
    env: {
      ...offlineAws(dir, endpoint),
      AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: endpoint.replace('127.0.0.1', 'localhost'),
      ...env,
    },
    maxBuffer: 2 ** 26,
  });
}

async function lambdaApi(path: string) {
  const authorization = `AWS4-HMAC-SHA256 Credential=test/20260101/${REGION}/lambda/aws4_request`;
  return (await fetch(`${endpoint}/2015-03-31/${path}`, { headers: { authorization } })).json();
}

describe('the CDK command', () => {
  it('synthesises with no settings and no AWS account, and warns of nothing', async () => {
    const { stdout } = await cdk(['synth', '--strict', '--json'], {
      AWS_ACCESS_KEY_ID: undefined,
      AWS_SECRET_ACCESS_KEY: undefined,
    });
    expect(JSON.parse(stdout).Outputs).toHaveProperty('WebhookUrl');
  });

  it('bootstraps and deploys against moto, where the commands then find the installation', async () => {
    // moto has neither function URLs nor API stages, so it could not give the sweep the webhook's address.
    const settings = ['installation=prod', 'eksCluster=main', 'webhookEndpoint=none'].flatMap((setting) => [
      '-c',
      `pathgate:${setting}`,
    ]);
    await cdk(['bootstrap', `aws://${ACCOUNT}/${REGION}`]);
    await cdk(['deploy', '--require-approval', 'never', ...settings]);

    const { Functions } = await lambdaApi('functions');
    expect(Functions.map(({ FunctionName }) => FunctionName).sort()).toEqual(
      ['apply', 'plan', 'sweep'].map((name) => `pathgate-prod-${name}`),
    );
    expect((await lambdaApi('event-source-mappings/')).EventSourceMappings).toHaveLength(3);
    expect((await new SQSClient(localAws(endpoint)).send(new ListQueuesCommand())).QueueUrls).toHaveLength(6);
    expect((await new DynamoDBClient(localAws(endpoint)).send(new ListTablesCommand())).TableNames).toEqual([
      'pathgate-prod',
    ]);

    const env = offlineAws(dir, endpoint);
    const { notices } = JSON.parse((await runPathgate(['status', '--installation', 'prod', '--json'], { env })).stdout);
    expect(notices.map(({ code }) => code)).toContain('sweep-overdue');
  });
});

describe("secrets, in moto's Secrets Manager", () => {
  it('give both versions after a rotation, and may be stored as binary', async () => {
    const client = new SecretsManagerClient(localAws(endpoint));
    await client.send(new CreateSecretCommand({ Name: 'hook', SecretString: 'old' }));
    expect(await webhookSecrets(client, 'hook')(false)).toEqual(['old']);
    await client.send(new PutSecretValueCommand({ SecretId: 'hook', SecretString: 'new' }));
    expect(await webhookSecrets(client, 'hook')(false)).toEqual(['new', 'old']);

    await client.send(new CreateSecretCommand({ Name: 'key', SecretBinary: Buffer.from('bytes\n') }));
    expect(await fromSecret(client, 'key', String)()).toBe('bytes');
  });
});
