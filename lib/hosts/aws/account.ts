// What `setup` reads and stores in an AWS account, with the credentials of the person who runs it.

import { CloudFormationClient, DescribeStacksCommand, DescribeTypeCommand } from '@aws-sdk/client-cloudformation';
import { DescribeClusterCommand, EKSClient, ListClustersCommand } from '@aws-sdk/client-eks';
import { GetAccountSettingsCommand, GetFunctionConfigurationCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { CreateSecretCommand, PutSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import pMap from 'p-map';
import { UnavailableError } from '../../common/errors.js';
import type { EksCluster } from './eks-cluster.js';
import { sdkCall } from './sdk-call.js';
import { readSecret } from './secrets.js';
import { signIn } from './sign-in.js';

export interface DeployedStack {
  status: string;
  outputs: Record<string, string | undefined>;
}

export interface AwsAccount {
  id: string;
  region: string;
  /** How many invocations the functions without a reservation may have between them. */
  concurrency(): Promise<number>;
  hasFunctionUrls(): Promise<boolean>;
  eksClusters(): Promise<EksCluster[]>;
  stack(name: string): Promise<DeployedStack | undefined>;
  /** A function's environment. Undefined if there is no such function. */
  variables(functionName: string): Promise<Record<string, string> | undefined>;
  /** Undefined if it is missing or empty. */
  secret(id: string): Promise<string | undefined>;
  /** Makes an empty secret, unless there is one of that name. */
  createSecret(name: string, keyArn: string | undefined): Promise<void>;
  putSecret(id: string, value: string): Promise<void>;
}

const CURES: [RegExp, string][] = [
  [/^AccessDenied/, "This needs an administrator's AWS credentials."],
  [/^(?:ExpiredToken|InvalidClientTokenId|UnrecognizedClient|SignatureDoesNotMatch)/, 'Sign in to AWS again.'],
  [/^InvalidRequestException: .* for deletion/, 'Bring it back with "aws secretsmanager restore-secret".'],
];

function withCure(error: Error): never {
  const [, cure] = CURES.find(([refusal]) => refusal.test(String(error.cause))) ?? [];
  throw cure ? new UnavailableError(`${error.message} ${cure}`, { cause: error.cause }) : error;
}

const ask: typeof sdkCall = (...call) => sdkCall(...call).catch(withCure);

/** For `catch`: this one refusal of AWS is an answer. */
function allowing(refusal: RegExp): (error: Error) => undefined {
  return (error) => {
    if (!refusal.test(String(error.cause))) throw error;
    return undefined;
  };
}

export async function openAccount(): Promise<AwsAccount> {
  const options = await signIn();
  const [formation, eks, lambda, secrets] = [
    new CloudFormationClient(options),
    new EKSClient(options),
    new LambdaClient(options),
    new SecretsManagerClient(options),
  ];
  const { Account: id = '' } = await ask('STS', (call) =>
    new STSClient(options).send(new GetCallerIdentityCommand(), call),
  );

  async function eksNames(nextToken?: string): Promise<string[]> {
    const page = await ask('EKS', (call) => eks.send(new ListClustersCommand({ nextToken }), call));
    return [...(page.clusters ?? []), ...(page.nextToken ? await eksNames(page.nextToken) : [])];
  }

  return {
    id,
    region: options.region,
    async concurrency() {
      const { AccountLimit } = await ask('Lambda', (call) => lambda.send(new GetAccountSettingsCommand(), call));
      return AccountLimit?.UnreservedConcurrentExecutions ?? 0;
    },
    async hasFunctionUrls() {
      const command = new DescribeTypeCommand({ Type: 'RESOURCE', TypeName: 'AWS::Lambda::Url' });
      const asked = ask('CloudFormation', (call) => formation.send(command, call));
      return (await asked.catch(allowing(/^TypeNotFoundException/))) !== undefined;
    },
    async eksClusters() {
      const describe = (name: string): Promise<{ cluster?: EksCluster }> =>
        ask('EKS', (call) => eks.send(new DescribeClusterCommand({ name }), call));
      return (await pMap(await eksNames(), describe, { concurrency: 4 })).flatMap(({ cluster }) => cluster ?? []);
    },
    async stack(StackName) {
      const asked = ask('CloudFormation', (call) => formation.send(new DescribeStacksCommand({ StackName }), call));
      const [found] = (await asked.catch(allowing(/^ValidationError: .* does not exist/)))?.Stacks ?? [];
      const outputs = (found?.Outputs ?? []).map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]);
      return found && { status: found.StackStatus ?? '', outputs: Object.fromEntries(outputs) };
    },
    async variables(FunctionName) {
      const command = new GetFunctionConfigurationCommand({ FunctionName });
      const asked = ask(`Lambda for ${FunctionName}`, (call) => lambda.send(command, call));
      const { Environment } = (await asked.catch(allowing(/^ResourceNotFoundException/))) ?? {};
      // Lambda answers 200 also to a caller who may not decrypt them.
      if (!Environment?.Error) return Environment?.Variables;
      throw new UnavailableError(
        `Lambda does not show the variables of ${FunctionName} (${Environment.Error.ErrorCode}). This needs an administrator's AWS credentials.`,
      );
    },
    secret: (secretId) => readSecret(secrets, secretId).catch(withCure),
    async createSecret(Name, KmsKeyId) {
      // Only a secret that exists has an ARN.
      if (Name.startsWith('arn:')) return;
      const command = new CreateSecretCommand({ Name, KmsKeyId, Description: 'Stored by "pathgate setup".' });
      await ask(`Secrets Manager for ${Name}`, (call) => secrets.send(command, call)).catch(
        allowing(/^ResourceExistsException/),
      );
    },
    async putSecret(SecretId, SecretString) {
      const command = new PutSecretValueCommand({ SecretId, SecretString });
      await ask(`Secrets Manager for ${SecretId}`, (call) => secrets.send(command, call));
    },
  };
}
