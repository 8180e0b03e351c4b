// One Lambda function, with its role and its log group.

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ArnFormat, type Duration, type RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import { Effect, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Architecture, Code, Function as LambdaFunction, RecursiveLoop, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { InputError } from '../common/errors.js';
import { baseName, type FunctionName } from '../common/names.js';

/** What Lambda itself needs to attach a function to a VPC. */
const NETWORK_ACTIONS = [
  'ec2:AssignPrivateIpAddresses',
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:UnassignPrivateIpAddresses',
];

export interface Network {
  vpc: IVpc;
  vpcSubnets?: SubnetSelection;
  securityGroups: ISecurityGroup[];
}

export interface PathgateFunctionProps {
  installation: string;
  name: FunctionName | 'preview';
  description: string;
  timeout: Duration;
  memorySize: number;
  environment: Record<string, string>;
  logRetention: RetentionDays;
  removalPolicy: RemovalPolicy;
  encryptionKey?: IKey;
  network?: Network;
  reservedConcurrency?: number;
  /** Its messages can come back to it through the queues. */
  loops?: boolean;
}

/** Searches upward, because this module runs from the sources and from two places in dist. */
function bundleOf(name: PathgateFunctionProps['name'], dir: string = import.meta.dirname): string {
  if (existsSync(join(dir, 'dist/functions', name, 'index.mjs'))) return join(dir, 'dist/functions', name);
  if (dirname(dir) === dir) throw new InputError(`pathgate's ${name} function is not built. Run \`npm run build\`.`);
  return bundleOf(name, dirname(dir));
}

type LogProps = Pick<
  PathgateFunctionProps,
  'installation' | 'name' | 'logRetention' | 'removalPolicy' | 'encryptionKey'
>;

export function addLogGroup(scope: Construct, props: LogProps): LogGroup {
  return new LogGroup(scope, 'Logs', {
    logGroupName: `/aws/lambda/${baseName(props.installation)}-${props.name}`,
    retention: props.logRetention,
    removalPolicy: props.removalPolicy,
    encryptionKey: props.encryptionKey,
  });
}

/** A prebuilt handler with its own log group, and a role that starts with no other right than to write there. */
export class PathgateFunction extends Construct {
  readonly lambda: LambdaFunction;
  readonly role: Role;
  readonly logGroup: LogGroup;
  /** Its variables, for measuring their size. Text of the right length stands for what only the deployment knows. */
  readonly environment: Record<string, string>;

  constructor(scope: Construct, id: string, props: PathgateFunctionProps) {
    super(scope, id);
    const functionName = `${baseName(props.installation)}-${props.name}`;
    this.logGroup = addLogGroup(this, props);
    this.role = new Role(this, 'Role', {
      assumedBy: new ServicePrincipal('lambda.amazonaws.com'),
      description: `Runs ${functionName}`,
    });
    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logGroup.logGroupArn]);
    if (props.network) this.allowNetworkInterfaces(functionName);
    // The Kubernetes client's dependencies load punycode, whose warning would be a log line that is not JSON.
    this.environment = { NODE_OPTIONS: '--enable-source-maps --disable-warning=DEP0040', ...props.environment };

    this.lambda = new LambdaFunction(this, 'Function', {
      functionName,
      description: props.description,
      code: Code.fromAsset(bundleOf(props.name)),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      timeout: props.timeout,
      memorySize: props.memorySize,
      role: this.role,
      logGroup: this.logGroup,
      reservedConcurrentExecutions: props.reservedConcurrency,
      environment: this.environment,
      // Lambda counts a loop for a whole batch, so it would drop new messages too. The outbox bounds each chain instead.
      recursiveLoop: props.loops ? RecursiveLoop.ALLOW : undefined,
      ...props.network,
    });
    Validations.of(this.lambda).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'Node.js 24 is a supported long-term release, and the newest that pathgate is tested on.',
    });
  }

  setVariable(name: string, value: string, onceDeployed = value): void {
    this.lambda.addEnvironment(name, value);
    this.environment[name] = onceDeployed;
  }

  allow(actions: string[], resources: string[], conditions?: Record<string, unknown>): void {
    this.role.addToPolicy(new PolicyStatement({ actions, resources, conditions }));
  }

  private allowNetworkInterfaces(functionName: string): void {
    const functionArn = Stack.of(this).formatArn({
      service: 'lambda',
      resource: 'function',
      resourceName: functionName,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    this.allow(NETWORK_ACTIONS, ['*']);
    // Only calls from the function's code carry this key, so the rights stay with the Lambda service.
    this.role.addToPolicy(
      new PolicyStatement({
        effect: Effect.DENY,
        actions: NETWORK_ACTIONS,
        resources: ['*'],
        conditions: { ArnEquals: { 'lambda:SourceFunctionArn': functionArn } },
      }),
    );
    Validations.of(this.role).acknowledge({
      id: 'AwsSolutions-IAM5[Resource::*]',
      reason: "Lambda needs these network actions on every resource to join a VPC. The function's code is denied them.",
    });
  }
}
