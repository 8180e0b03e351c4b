import { Duration, type RemovalPolicy } from 'aws-cdk-lib';
import { Peer, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { type FunctionName, VARIABLES } from '../core/installation/resource-names.js';
import { SETTING_VARIABLES, settingsToEnvironment } from '../core/installation/variables.js';
import { DEFAULT_SETTINGS } from '../core/settings.js';
import { type Network, PathgateFunction } from './function.js';
import type { PathgateProps } from './props.js';

/** Of those that read a queue. They wind up well before it, and leave the rest of a batch for later. */
export const CONSUMER_TIMEOUT = Duration.minutes(2);
const LAMBDA_MOST_MINUTES = 15;

export type Functions = Record<FunctionName, PathgateFunction> & { preview?: PathgateFunction };

export interface Resolved extends PathgateProps {
  installation: string;
  sweepInterval: Duration;
  removalPolicy: RemovalPolicy;
}

function networkOf(scope: Construct, { vpc, vpcSubnets, securityGroups }: PathgateProps): Network | undefined {
  if (!vpc) return undefined;
  if (securityGroups) return { vpc, vpcSubnets, securityGroups };
  const group = new SecurityGroup(scope, 'SecurityGroup', { vpc, description: 'pathgate', allowAllOutbound: false });
  group.addEgressRule(Peer.anyIpv4(), Port.HTTPS, 'AWS, GitHub and the Kubernetes API');
  group.addEgressRule(Peer.anyIpv4(), Port.tcp(6443), 'The Kubernetes API');
  return { vpc, vpcSubnets, securityGroups: [group] };
}

function workerEnvironment(props: Resolved): Record<string, string> {
  const { argocdNamespace = DEFAULT_SETTINGS.argocdNamespace, namespaces = [argocdNamespace], githubApiUrl } = props;
  return {
    ...settingsToEnvironment({ ...props, argocdNamespace, namespaces }),
    ...(githubApiUrl && { [VARIABLES.githubApiUrl]: githubApiUrl }),
  };
}

/** As yet with no rights and no triggers. */
export function createFunctions(scope: Construct, props: Resolved): Functions {
  const { installation, removalPolicy, encryptionKey, functionLogRetention = RetentionDays.THREE_MONTHS } = props;
  const common = { installation, removalPolicy, encryptionKey, logRetention: functionLogRetention };
  // plan calls no cluster, but it must reach GitHub by the same route, and from the same address, as apply.
  const worker = { ...common, environment: workerEnvironment(props), network: networkOf(scope, props) };
  return {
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
    sweep: new PathgateFunction(scope, 'Sweep', {
      ...worker,
      name: 'sweep',
      environment: { ...worker.environment, [VARIABLES.sweepSeconds]: String(props.sweepInterval.toSeconds()) },
      description: 'Indexes Applications and queues a hint for each repository',
      // One sweep at a time, with no reserved concurrency.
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
      description: 'Moves one Application at a time toward its target',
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
        timeout: CONSUMER_TIMEOUT,
        // It holds the whole fleet.
        memorySize: 2048,
      }),
    }),
  };
}
