// An installation's name decides the names of its AWS resources, so that commands find them without asking a stack.

import type { QueueName } from './ports.js';

export type FunctionName = 'receive' | 'sweep' | 'plan' | 'apply';

export const METRICS_NAMESPACE = 'Pathgate';
export const SERVICE_NAME = 'pathgate';

/** What `serve` takes as a name. `install` and the construct take less: see `installationNameFault`. */
export const INSTALLATION_NAME = {
  pattern: /^[A-Za-z0-9][\w.-]{0,62}$/,
  form: 'up to 63 letters, digits, "-", "_" and "."',
};

/** Why `name` cannot name AWS and Kubernetes resources, which allow less, if it cannot. */
export function installationNameFault(name: string): string | undefined {
  return /^[a-z0-9](?:[a-z0-9-]{0,38}[a-z0-9])?$/.test(name)
    ? undefined
    : 'must be 1 to 40 lower-case letters, digits and inner hyphens';
}

/** Names the stack, the table, the dashboard and the Kubernetes group, and starts every other name. */
export function baseName(installation: string): string {
  return `pathgate-${installation}`;
}

/** Names the group and the ServiceAccount as which previews read the cluster. No installation's name has a dot. */
export function previewName(installation: string): string {
  return `${baseName(installation)}.preview`;
}

export function isFifo(queue: QueueName): boolean {
  return queue !== 'waits';
}

export function queueName(installation: string, queue: QueueName): string {
  return `${baseName(installation)}-${queue}${isFifo(queue) ? '.fifo' : ''}`;
}

export function deadLetterQueueName(installation: string, queue: QueueName): string {
  return `${baseName(installation)}-${queue}-dead${isFifo(queue) ? '.fifo' : ''}`;
}

export function secretName(
  installation: string,
  purpose: 'webhook' | 'github' | 'kubeconfig' | 'preview-kubeconfig' | 'argocd',
): string {
  return `pathgate/${installation}/${purpose}`;
}

/** How GitHub's deliveries reach the stack. */
export const WEBHOOK_ENDPOINTS = ['function-url', 'api-gateway', 'none'] as const;
export type WebhookEndpoint = (typeof WEBHOOK_ENDPOINTS)[number];

/** In place of the webhook's URL, where the sweep alone finds pushes. */
export const NO_WEBHOOK = 'none' satisfies WebhookEndpoint;

/** The stack's outputs. One that the settings leave no value for is absent. */
export const OUTPUTS = {
  webhookUrl: 'WebhookUrl',
  installCommand: 'InstallCommand',
  nextSteps: 'NextSteps',
  alarmTopicArn: 'AlarmTopicArn',
  securityGroupIds: 'SecurityGroupIds',
  clusterRoles: 'ClusterRoles',
} as const;

/** The variables through which the construct tells the functions where things are. */
export const VARIABLES = {
  table: 'PATHGATE_TABLE',
  queueUrl: {
    pushes: 'PATHGATE_PUSHES_URL',
    decisions: 'PATHGATE_DECISIONS_URL',
    waits: 'PATHGATE_WAITS_URL',
    previews: 'PATHGATE_PREVIEWS_URL',
  },
  deadLetterUrl: {
    pushes: 'PATHGATE_PUSHES_DEAD_URL',
    decisions: 'PATHGATE_DECISIONS_DEAD_URL',
    waits: 'PATHGATE_WAITS_DEAD_URL',
    previews: 'PATHGATE_PREVIEWS_DEAD_URL',
  },
  sweepSeconds: 'PATHGATE_SWEEP_SECONDS',
  /** The sweep alone has the URL. Every worker has `NO_WEBHOOK` where there is none. */
  webhookUrl: 'PATHGATE_WEBHOOK_URL',
  webhookSecretId: 'PATHGATE_WEBHOOK_SECRET_ID',
  githubSecretId: 'PATHGATE_GITHUB_SECRET_ID',
  githubAppId: 'GITHUB_APP_ID',
  githubApiUrl: 'GITHUB_API_URL',
  kubeconfigSecretId: 'PATHGATE_KUBECONFIG_SECRET_ID',
  eksCluster: 'PATHGATE_EKS_CLUSTER',
  /** The function's own, which the cure for a role that EKS does not know must name. */
  roleArn: 'PATHGATE_ROLE_ARN',
  alarmTopicArn: 'PATHGATE_ALARM_TOPIC_ARN',
  argocdServer: 'ARGOCD_SERVER',
  argocdSecretId: 'PATHGATE_ARGOCD_SECRET_ID',
  argocdCa: 'PATHGATE_ARGOCD_CA',
} as const;
