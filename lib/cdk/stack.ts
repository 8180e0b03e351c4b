// The ready-made stack behind cdk.json.

import { readFileSync } from 'node:fs';
import { Annotations, type App, Duration, Fn, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { SecurityGroup, Subnet, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { InputError } from '../common/errors.js';
import { baseName, installationNameFault, type WebhookEndpoint } from '../common/names.js';
import { DEFAULT_SETTINGS, type DriftPolicy, type Mode, type PathChoice } from '../common/settings.js';
import { readSettings, type StackSettings } from '../hosts/aws/stack-settings.js';
import { ClusterAccess, GitHubAccess } from './access.js';
import { Pathgate } from './pathgate.js';
import type { PathgateProps } from './props.js';

function optional<T, R>(value: T | undefined, make: (value: T) => R): R | undefined {
  return value === undefined ? undefined : make(value);
}

function importSecret(stack: Stack, id: string, nameOrArn: string | undefined): ISecret | undefined {
  if (nameOrArn === undefined) return undefined;
  return nameOrArn.startsWith('arn:')
    ? Secret.fromSecretCompleteArn(stack, id, nameOrArn)
    : Secret.fromSecretNameV2(stack, id, nameOrArn);
}

function readCa(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new InputError(
      `pathgate:argocdCaFile cannot be read (${code}). Give a PEM file's path, from the folder of cdk.json.`,
    );
  }
}

function retentionOf(days: number): RetentionDays {
  const choices = Object.values(RetentionDays).filter((choice) => typeof choice === 'number');
  if (choices.includes(days)) return days;
  throw new InputError(`pathgate:functionLogRetentionDays must be one of ${choices.join(', ')}.`);
}

/** By ids alone, with no lookup, so that synthesis needs no AWS account. */
function networkOf(stack: Stack, context: StackSettings): PathgateProps {
  const { vpcId, subnetIds = [], securityGroupIds, clusterSecurityGroupId } = context;
  if (vpcId === undefined) return {};
  const subnets = subnetIds.map((id, index) => Subnet.fromSubnetId(stack, `Subnet${index}`, id));
  for (const subnet of subnets) {
    Annotations.of(subnet).acknowledgeWarning('@aws-cdk/aws-ec2:noSubnetRouteTableId', 'No route table is read.');
  }
  return {
    vpc: Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId, availabilityZones: [Fn.select(0, Fn.getAzs())] }),
    vpcSubnets: { subnets },
    securityGroups: securityGroupIds?.map((id, index) =>
      SecurityGroup.fromSecurityGroupId(stack, `SecurityGroup${index}`, id),
    ),
    clusterSecurityGroup: optional(clusterSecurityGroupId, (id) =>
      SecurityGroup.fromSecurityGroupId(stack, 'ClusterSecurityGroup', id),
    ),
  };
}

function propsOf(stack: Stack, context: StackSettings): PathgateProps {
  const { eksCluster, githubAppId } = context;
  const githubSecret = importSecret(stack, 'githubSecret', context.githubSecret);
  return {
    installation: context.installation,
    cluster: eksCluster
      ? ClusterAccess.eks(eksCluster, { accessEntries: context.eksAccessEntries })
      : ClusterAccess.kubeconfig(
          importSecret(stack, 'kubeconfigSecret', context.kubeconfigSecret),
          importSecret(stack, 'previewKubeconfigSecret', context.previewKubeconfigSecret),
        ),
    argocd: optional(context.argocdServer, (server) => ({
      server,
      token: importSecret(stack, 'argocdSecret', context.argocdSecret),
      ca: optional(context.argocdCaFile, readCa),
    })),
    github: githubAppId
      ? GitHubAccess.app({ appId: githubAppId, privateKey: githubSecret })
      : GitHubAccess.token(githubSecret),
    githubServerUrl: context.githubServerUrl,
    githubApiUrl: context.githubApiUrl,
    webhookSecret: importSecret(stack, 'webhookSecret', context.webhookSecret),
    // The construct checks these.
    webhookEndpoint: context.webhookEndpoint as WebhookEndpoint | undefined,
    defaultMode: context.defaultMode as Mode | undefined,
    defaultPaths: context.defaultPaths as PathChoice | undefined,
    defaultOnDrift: context.defaultOnDrift as DriftPolicy | undefined,
    argocdNamespace: context.argocdNamespace,
    namespaces: context.namespaces,
    selector: context.selector,
    ignore: context.ignore,
    dryRun: context.dryRun,
    commitStatus: context.commitStatus,
    applicationSets: context.applicationSets,
    pullRequests: context.pullRequests,
    publicDiffs: context.publicDiffs,
    logRetentionDays: context.logRetentionDays,
    sweepInterval: optional(context.sweepIntervalMinutes, Duration.minutes),
    maxConcurrentWrites: context.maxConcurrentWrites,
    receiveConcurrency: context.receiveConcurrency,
    ...networkOf(stack, context),
    encryptionKey: optional(context.encryptionKeyArn, (arn) => Key.fromKeyArn(stack, 'EncryptionKey', arn)),
    functionLogRetention: optional(context.functionLogRetentionDays, retentionOf),
    alarmTopic: optional(context.alarmTopicArn, (arn) => Topic.fromTopicArn(stack, 'AlarmTopic', arn)),
    alarmEmail: context.alarmEmail,
    longWait: optional(context.longWaitMinutes, Duration.minutes),
    longHold: optional(context.longHoldMinutes, Duration.minutes),
    removalPolicy: context.retainData === false ? RemovalPolicy.DESTROY : undefined,
  };
}

/** Adds the stack `pathgate-<installation>`, set by the app's context. */
export function addPathgateStack(app: App): Stack {
  const context = readSettings(app.node.getAllContext());
  const { installation = DEFAULT_SETTINGS.installation } = context;
  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`pathgate:installation ${fault}.`);

  const stack = new Stack(app, baseName(installation), {
    description: 'pathgate: a gate between GitHub and Argo CD',
  });
  // The CDK leaves this id out of logical ids, so that the outputs have plain names.
  new Pathgate(stack, 'Default', propsOf(stack, context));
  return stack;
}
