// What `setup` finds in the AWS account and in the cluster. Nothing here writes.

import type { Cluster as KubeCluster, KubeConfig } from '@kubernetes/client-node';
import { asApplication, isInGit, sourcesOf } from '../../argocd/application.js';
import { NotFoundError } from '../../common/errors.js';
import { baseName } from '../../common/names.js';
import type { Administration } from '../../common/ports.js';
import { fieldsOf, textOf } from '../../common/values.js';
import type { AwsAccount, DeployedStack } from '../../hosts/aws/account.js';
import type { EksCluster } from '../../hosts/aws/eks-cluster.js';
import { settingsFromEnvironment } from '../../hosts/environment.js';
import { administration } from '../../hosts/kubernetes/administration.js';

export interface Survey {
  account: string;
  region: string;
  concurrency: number;
  hasFunctionUrls: boolean;
  isBootstrapped: boolean;
  stack?: DeployedStack;
  /** Whether the deployed functions write to the cluster, whatever cdk.json says. */
  isLive: boolean;
  /** The cluster that the kubeconfig names. */
  cluster: KubeCluster;
  /** That cluster, if it is one of the account's EKS clusters in this region. */
  eks?: EksCluster;
  hasAdmissionPolicies: boolean;
  /** Each Argo CD that has a ConfigMap argocd-cm. The one that EKS manages has none. */
  argocds: { namespace: string; url?: string }[];
  applications: SurveyedApplication[];
}

export interface SurveyedApplication {
  namespace: string;
  /** The namespace of the Argo CD that runs it. */
  controller: string;
  repoURLs: string[];
}

/** A tunnel or a private address gives a cluster another URL, but not another certificate authority. */
export function isSameCluster(one: Partial<KubeCluster>, other: Partial<KubeCluster>): boolean {
  return (
    one.server?.toLowerCase() === other.server?.toLowerCase() || Boolean(one.caData && one.caData === other.caData)
  );
}

/** A first deployment that failed leaves a stack with nothing in it. */
export function isDeployed(stack: DeployedStack | undefined): boolean {
  return stack !== undefined && !/^(?:REVIEW|ROLLBACK|CREATE_FAILED|DELETE)/.test(stack.status);
}

export async function surveyOf(installation: string, aws: AwsAccount, config: KubeConfig): Promise<Survey> {
  const [admin, cluster] = [administration(config), config.getCurrentCluster() as KubeCluster];
  const applications = await applicationsIn(admin);
  const policy = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicy', metadata: {} };
  const [policies, configMaps = [], concurrency, hasFunctionUrls, toolkit, stack, eksClusters] = await Promise.all([
    admin.list(policy, { limit: '1' }),
    admin.list({ apiVersion: 'v1', kind: 'ConfigMap', metadata: {} }, { fieldSelector: 'metadata.name=argocd-cm' }),
    aws.concurrency(),
    aws.hasFunctionUrls(),
    aws.stack('CDKToolkit'),
    aws.stack(baseName(installation)),
    aws.eksClusters(),
  ]);
  const variables = isDeployed(stack) ? await aws.variables(`${baseName(installation)}-apply`) : undefined;
  return {
    ...{ account: aws.id, region: aws.region, concurrency, hasFunctionUrls, stack, applications },
    isBootstrapped: isDeployed(toolkit),
    isLive: variables !== undefined && !settingsFromEnvironment(variables).dryRun,
    cluster,
    eks: eksClusters.find(({ endpoint, certificateAuthority }) =>
      isSameCluster(cluster, { server: endpoint, caData: certificateAuthority?.data }),
    ),
    hasAdmissionPolicies: policies !== undefined,
    argocds: configMaps.map(({ metadata: { namespace = '' }, data }) => ({
      namespace,
      url: textOf(fieldsOf(data).url),
    })),
  };
}

async function applicationsIn(admin: Administration): Promise<SurveyedApplication[]> {
  const found: SurveyedApplication[] = [];
  try {
    for await (const raw of admin.each({ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: {} })) {
      const app = asApplication(raw);
      if (!app) continue;
      const { namespace } = app.metadata;
      const controller = textOf(app.status?.controllerNamespace) ?? namespace;
      const inGit = sourcesOf(app).filter(isInGit);
      found.push({ namespace, controller, repoURLs: inGit.map(({ repoURL }) => repoURL) });
    }
  } catch (error) {
    if (!(error instanceof NotFoundError)) throw error;
    throw new NotFoundError(
      `The cluster at ${admin.server} has no Argo CD. Point KUBECONFIG at the cluster in which that runs.`,
    );
  }
  return found;
}
