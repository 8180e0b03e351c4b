// What would make a deployment fail or be of no use, and what a person should know before it.

import type { Cluster as KubeCluster } from '@kubernetes/client-node';
import type { Problem } from '../../common/errors.js';
import { argoServerProblem } from '../../common/http.js';
import { EMAIL_ADDRESS } from '../../common/text.js';
import { type EksCluster, hasAccessEntries, isOpenToLambda } from '../../hosts/aws/eks-cluster.js';
import { concurrencyNeeded, type StackSettings } from '../../hosts/aws/stack-settings.js';
import { isDeployed, isSameCluster, type Survey } from './survey.js';

const EKS_REGION = /\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:eks\.amazonaws\.com|api\.aws)\b/;

/** `stored` is the cluster of the functions' kubeconfig, with the id of its secret. */
export function obstaclesTo(settings: StackSettings, survey: Survey, stored?: KubeCluster & { id: string }): Problem[] {
  const { region, cluster, eks, stack } = survey;
  const { server } = cluster;
  const { eksCluster, webhookEndpoint = 'function-url' } = settings;
  const problems: Problem[] = [];
  const add = (code: string, message: string, fix: string): void => void problems.push({ code, message, fix });

  // The stack checks these too, but by then they would be in cdk.json, and the address may be a pasted token.
  const address = settings.argocdServer && argoServerProblem(settings.argocdServer);
  if (address) add('setting', `Argo CD's address ${address}.`, 'give another with --argocd-server');
  if (settings.alarmEmail && !EMAIL_ADDRESS.test(settings.alarmEmail)) {
    add('setting', "The alarms' address is not an email address.", 'give another with --alarm-email');
  }
  const clusterRegion = EKS_REGION.exec(server)?.[1] ?? region;
  if (clusterRegion !== region && !stored) {
    add(
      'region',
      `The cluster is in ${clusterRegion}, and your AWS region is ${region}.`,
      `export AWS_REGION=${clusterRegion}`,
    );
  } else if (eksCluster && eks?.name !== eksCluster) {
    add(
      'other-cluster',
      `pathgate:eksCluster is ${eksCluster}, and the kubeconfig names another cluster, at ${server}.`,
      `aws eks update-kubeconfig --name ${eksCluster}`,
    );
  } else if (stored && !isSameCluster(stored, cluster)) {
    add(
      'other-cluster',
      `The functions' kubeconfig is for the cluster at ${stored.server}, and yours names another, at ${server}.`,
      `kubectl config use-context, or if the cluster has been replaced: aws secretsmanager delete-secret --secret-id ${stored.id} --force-delete-without-recovery`,
    );
  }
  if (webhookEndpoint === 'function-url' && !survey.hasFunctionUrls) {
    add('region', `${region} has no function URLs.`, 'pathgate setup --webhook-endpoint api-gateway');
  }
  if (!survey.hasAdmissionPolicies) {
    add('kubernetes', 'The guard needs ValidatingAdmissionPolicy.', 'upgrade the cluster to Kubernetes 1.30 or later');
  }
  if (eks && eks.name === eksCluster && !hasAccessEntries(eks) && settings.eksAccessEntries !== false) {
    add(
      'authentication-mode',
      `The cluster ${eks.name} takes no access entries, since its authentication mode is CONFIG_MAP.`,
      `${allowAccessEntries(eks)}, or remove pathgate:eksCluster from cdk.json to use a ServiceAccount`,
    );
  }
  if (eks && !isOpenToLambda(eks) && !settings.vpcId) {
    add(
      'endpoint',
      `The endpoint of the cluster ${eks.name} is not open to a function outside its VPC.`,
      eks.resourcesVpcConfig?.endpointPrivateAccess
        ? `set pathgate:vpcId to ${eks.resourcesVpcConfig.vpcId}, pathgate:clusterSecurityGroupId to ${eks.resourcesVpcConfig.clusterSecurityGroupId} and pathgate:subnetIds to private subnets, in cdk.json`
        : `aws eks update-cluster-config --name ${eks.name} --resources-vpc-config endpointPrivateAccess=true`,
    );
  }
  if (/^(?!REVIEW).*IN_PROGRESS$/.test(stack?.status ?? '')) {
    add('stack-busy', `The stack is ${stack?.status}.`, 'wait until CloudFormation is done');
  }
  return problems;
}

function allowAccessEntries({ name }: EksCluster): string {
  return `aws eks update-cluster-config --name ${name} --access-config authenticationMode=API_AND_CONFIG_MAP`;
}

/** A dry run can do with less, so this stands only in the way of going live. */
export function quotaProblem(settings: StackSettings, { concurrency, region }: Survey): Problem | undefined {
  const needed = concurrencyNeeded(settings);
  if (concurrency >= needed) return undefined;
  return {
    code: 'quota',
    message: `Lambda allows this account ${concurrency} invocations at once in ${region}, and pathgate can need ${needed}, so a large push would crowd out the webhook.`,
    fix: 'aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value 1000',
  };
}

export function remarksOn(settings: StackSettings, survey: Survey): string[] {
  const { eks } = survey;
  const quota = quotaProblem(settings, survey);
  return [
    ...(quota ? [`${quota.message} Before you go live, run: ${quota.fix}`] : []),
    ...(eks && !hasAccessEntries(eks) && !settings.eksCluster
      ? [
          `The cluster's authentication mode is CONFIG_MAP, so the functions get a ServiceAccount's token. For them to use their IAM roles, first run: ${allowAccessEntries(eks)}`,
        ]
      : []),
    ...(settings.argocdServer
      ? ["If an operator or Git overwrites Argo CD's ConfigMaps, add pathgate's keys there too."]
      : ["Without Argo CD's API, a change to an Application's own files overwrites its hand edits."]),
    ...(settings.alarmEmail && !isDeployed(survey.stack)
      ? [`AWS will send an email to ${settings.alarmEmail}. Alarms reach nobody until its link is followed.`]
      : []),
  ];
}
