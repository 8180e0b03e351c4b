// The stack's functions, and the limit on their environment.

import { Duration, type RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import { Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { InputError } from '../common/errors.js';
import { argoServerUrl } from '../common/http.js';
import { LIMITS } from '../common/limits.js';
import { type FunctionName, NO_WEBHOOK, VARIABLES } from '../common/names.js';
import { DEFAULT_SETTINGS, SETTING_VARIABLES, settingsToEnvironment } from '../common/settings.js';
import { addLogGroup, type Network, PathgateFunction } from './function.js';
import type { PathgateProps } from './props.js';

/** For the functions that read a queue. They stop well before it, and leave the rest of a batch for later. */
export const CONSUMER_TIMEOUT = Duration.minutes(2);
/** A preview that starts at the last moment still has all of its time. */
export const PREVIEW_TIMEOUT = CONSUMER_TIMEOUT.plus(Duration.seconds(LIMITS.previewSeconds));
const LAMBDA_MOST_MINUTES = 15;

export type Functions = Record<Exclude<FunctionName, 'receive'>, PathgateFunction> & {
  receive?: PathgateFunction;
  preview?: PathgateFunction;
};

export interface Resolved extends PathgateProps {
  installation: string;
  sweepInterval: Duration;
  removalPolicy: RemovalPolicy;
}

function networkOf(scope: Construct, { vpc, vpcSubnets, securityGroups, argocd }: PathgateProps): Network | undefined {
  if (!vpc) return undefined;
  if (securityGroups) return { vpc, vpcSubnets, securityGroups };
  const group = new SecurityGroup(scope, 'SecurityGroup', { vpc, description: 'pathgate', allowAllOutbound: false });
  group.addEgressRule(Peer.anyIpv4(), Port.HTTPS, 'AWS, GitHub and the Kubernetes API');
  group.addEgressRule(Peer.anyIpv4(), Port.tcp(6443), 'The Kubernetes API');
  const port = argocd && !Token.isUnresolved(argocd.server) && new URL(argoServerUrl(argocd.server)).port;
  if (port) group.addEgressRule(Peer.anyIpv4(), Port.tcp(Number(port)), 'The Argo CD API');
  return { vpc, vpcSubnets, securityGroups: [group] };
}

function workerEnvironment(props: Resolved): Record<string, string> {
  const { argocdNamespace = DEFAULT_SETTINGS.argocdNamespace, namespaces = [argocdNamespace], githubApiUrl } = props;
  return {
    ...settingsToEnvironment({ ...props, argocdNamespace, namespaces }),
    ...(githubApiUrl && { [VARIABLES.githubApiUrl]: githubApiUrl }),
    ...(props.webhookEndpoint === NO_WEBHOOK && { [VARIABLES.webhookUrl]: NO_WEBHOOK }),
  };
}

/** The construct adds their rights and triggers. */
export function createFunctions(scope: Construct, props: Resolved): Functions {
  const { installation, removalPolicy, encryptionKey, functionLogRetention = RetentionDays.THREE_MONTHS } = props;
  const common = { installation, removalPolicy, encryptionKey, logRetention: functionLogRetention };
  // plan calls no cluster, but it must reach GitHub by the same route, and from the same address, as apply.
  const worker = { ...common, environment: workerEnvironment(props), network: networkOf(scope, props) };
  const hasWebhook = props.webhookEndpoint !== NO_WEBHOOK;
  // The log group would outlive receive. Left in the stack, it is not in the way when the webhook comes back.
  if (!hasWebhook) addLogGroup(new Construct(scope, 'Receive'), { ...common, name: 'receive' });
  return {
    ...(hasWebhook && {
      receive: new PathgateFunction(scope, 'Receive', {
        ...common,
        name: 'receive',
        description: "Checks GitHub's deliveries and queues a hint for each push",
        // GitHub waits no longer.
        timeout: Duration.seconds(10),
        memorySize: 512,
        environment: { [SETTING_VARIABLES.installation]: installation },
        reservedConcurrency: props.receiveConcurrency,
      }),
    }),
    sweep: new PathgateFunction(scope, 'Sweep', {
      ...worker,
      name: 'sweep',
      environment: { ...worker.environment, [VARIABLES.sweepSeconds]: String(props.sweepInterval.toSeconds()) },
      description: 'Indexes Applications, keeps the guard up to date and looks for lost pushes',
      // It ends before the next starts, so there is one at a time without reserved concurrency.
      timeout: Duration.minutes(Math.min(props.sweepInterval.toMinutes(), LAMBDA_MOST_MINUTES)),
      memorySize: 1024,
    }),
    plan: new PathgateFunction(scope, 'Plan', {
      ...worker,
      name: 'plan',
      description: 'Finds the Applications whose watched files changed',
      loops: true,
      timeout: CONSUMER_TIMEOUT,
      memorySize: 1024,
    }),
    apply: new PathgateFunction(scope, 'Apply', {
      ...worker,
      name: 'apply',
      description: 'Reconciles one Application at a time, and writes its permit',
      loops: true,
      timeout: CONSUMER_TIMEOUT,
      memorySize: 1024,
    }),
    ...(props.pullRequests && {
      preview: new PathgateFunction(scope, 'Preview', {
        ...worker,
        name: 'preview',
        description: 'Keeps a comment on each pull request that says what it would move',
        loops: true,
        timeout: PREVIEW_TIMEOUT,
        // Beside the child process that holds the whole fleet.
        memorySize: LIMITS.previewMegabytes + 512,
      }),
    }),
  };
}

/** Lambda's limit on a function's environment, which CloudFormation would meet only half-way through a deployment. */
const MOST_BYTES = 4096;
const LONGEST_REGION = 'ap-southeast-1';
const CURES: Record<string, string> = {
  [SETTING_VARIABLES.namespaces]: 'List fewer namespaces, and serve the others with a second installation.',
  [SETTING_VARIABLES.ignore]: "Shorten ignore, or move patterns to the Applications' annotation pathgate/ignore.",
  [SETTING_VARIABLES.selector]: 'Shorten selector, for example by giving the Applications one label in common.',
  [VARIABLES.argocdCa]: "Give only the root certificate of Argo CD's authority.",
};

/** Text as long as a queue's URL, which only the deployment knows. */
export function likeQueueUrl(scope: Construct, queueName: string): string {
  const { region } = Stack.of(scope);
  return `https://sqs.${Token.isUnresolved(region) ? LONGEST_REGION : region}.amazonaws.com/000000000000/${queueName}`;
}

/** Lambda measures the variables as one JSON object. */
export function checkEnvironment(variables: Record<string, string>): void {
  const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value ?? ''));
  const bytes = bytesOf(variables);
  if (bytes <= MOST_BYTES) return;
  const largest = Object.keys(CURES).reduce((a, b) => (bytesOf(variables[b]) > bytesOf(variables[a]) ? b : a));
  throw new InputError(
    `pathgate cannot be deployed with these settings: they make a function's environment ${bytes} bytes, and Lambda allows ${MOST_BYTES}. ${largest} takes ${bytesOf(variables[largest])}. ${CURES[largest]}`,
  );
}
