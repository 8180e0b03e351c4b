// The steps of `setup`. Each looks at what is there and adds what is missing, so a second run goes on from a failure.

import type { KubeConfig } from '@kubernetes/client-node';
import { ARGOCD_ACCOUNT } from '../../argocd/account.js';
import { UnavailableError } from '../../common/errors.js';
import { baseName, NO_WEBHOOK, OUTPUTS, previewName, secretName } from '../../common/names.js';
import type { Settings } from '../../common/settings.js';
import { readAppSecret, writeAppSecret } from '../../git/github/credentials.js';
import { githubNeeds } from '../../git/github/needs.js';
import { requestsAsApp } from '../../git/github/requests.js';
import type { AwsAccount } from '../../hosts/aws/account.js';
import type { StackSettings } from '../../hosts/aws/stack-settings.js';
import { githubApiUrl } from '../../hosts/environment.js';
import { administration } from '../../hosts/kubernetes/administration.js';
import { kubeConfigFromText } from '../../hosts/kubernetes/config.js';
import { installGuard } from '../install.js';
import { say } from '../output/terminal.js';
import { cdk, saveSettings } from './cdk.js';
import { argoToken, kubeconfigOf } from './credentials.js';
import { awaitInstallation, createApp, pageOf, pointWebhook } from './github-app.js';
import type { Survey } from './survey.js';

export interface Step {
  /** Its line in the plan. */
  says: string;
  run(): Promise<void>;
}

export interface Setup {
  aws: AwsAccount;
  /** An administrator's. */
  config: KubeConfig;
  survey: Survey;
  stack: StackSettings;
  /** The same, as the functions will see them. */
  settings: Settings;
  /** Who will own the App. Absent if there are credentials for GitHub already. */
  owner?: string;
  port: number;
}

export function secretsOf(stack: StackSettings, installation: string): Record<SecretPurpose, string> {
  const id = (purpose: SecretPurpose, given: string | undefined): string => given ?? secretName(installation, purpose);
  return {
    webhook: id('webhook', stack.webhookSecret),
    github: id('github', stack.githubSecret),
    kubeconfig: id('kubeconfig', stack.kubeconfigSecret),
    'preview-kubeconfig': id('preview-kubeconfig', stack.previewKubeconfigSecret),
    argocd: id('argocd', stack.argocdSecret),
  };
}

type SecretPurpose = Parameters<typeof secretName>[1];

export function deployStep({ aws, stack, settings }: Setup): Step {
  const how = stack.dryRun ? 'as a dry run, which writes nothing to the cluster' : 'LIVE';
  const address = stack.webhookEndpoint === NO_WEBHOOK ? '' : ' and a public address for the webhook';
  return {
    says: `Write the settings to cdk.json, and deploy the stack ${baseName(settings.installation)}, with its IAM roles${address}, ${how}.`,
    async run() {
      await saveSettings(stack);
      await cdk(aws.region, 'deploy', '--require-approval', 'never');
    },
  };
}

export function stepsOf(setup: Setup): Step[] {
  const { aws, survey, stack, settings, owner } = setup;
  const bootstrap: Step = {
    says: `Bootstrap the CDK in ${aws.region}, which adds a bucket and roles with which CloudFormation can do anything in the account.`,
    async run() {
      await saveSettings(stack);
      await cdk(aws.region, 'bootstrap', `aws://${aws.id}/${aws.region}`);
    },
  };
  const permissions = Object.entries(githubNeeds(settings).permissions).map(([name, access]) => `${name}: ${access}`);
  const github: Step = {
    says: owner
      ? `Create a GitHub App for ${owner} in your browser, and store its key. Its permissions are ${permissions.join(', ')}.`
      : "Keep the credentials for GitHub. An App that setup has made is given the webhook's address and secret.",
    run: () => connectGitHub(setup),
  };
  const guard: Step = {
    says: `Install the guard and pathgate's RBAC${stack.eksCluster ? '' : ", and store a ServiceAccount's kubeconfig"}.`,
    run: () => connectCluster(setup),
  };
  const argocd: Step = {
    says: `Give Argo CD the read-only account ${ARGOCD_ACCOUNT.name} in argocd-cm and argocd-rbac-cm, sign a token for it with the key in argocd-secret, and store that.`,
    run: () =>
      store(setup, 'argocd', (stored) => argoToken(administration(setup.config), settings.argocdNamespace, stored)),
  };
  return [
    ...(survey.isBootstrapped ? [] : [bootstrap]),
    deployStep(setup),
    github,
    guard,
    ...(stack.argocdServer ? [argocd] : []),
  ];
}

/** The secret is made before its value, so that a missing right shows while there is nothing to lose. */
async function store(
  { aws, stack, settings }: Setup,
  purpose: SecretPurpose,
  valueFrom: (stored: string | undefined) => Promise<string>,
): Promise<void> {
  const id = secretsOf(stack, settings.installation)[purpose];
  const stored = await aws.secret(id);
  if (stored === undefined) await aws.createSecret(id, stack.encryptionKeyArn);
  const value = await valueFrom(stored);
  if (value !== stored) await aws.putSecret(id, value);
  say(`  The secret ${id} is ${value === stored ? 'as it was' : 'stored'}.`);
}

async function connectGitHub({ aws, stack, settings, owner, port }: Setup): Promise<void> {
  const secrets = secretsOf(stack, settings.installation);
  const apiUrl = githubApiUrl({ GITHUB_SERVER_URL: settings.githubServerUrl, GITHUB_API_URL: stack.githubApiUrl });
  const webhookUrl = (await aws.stack(baseName(settings.installation)))?.outputs[OUTPUTS.webhookUrl];
  if (owner) {
    // First, so that a missing right shows while there is no key to lose.
    await aws.createSecret(secrets.github, stack.encryptionKeyArn);
    await createApp(
      { settings, apiUrl, owner, webhookUrl },
      port,
      (page) => say(`  Open this page in a browser: ${page}`),
      (credentials) => aws.putSecret(secrets.github, writeAppSecret(credentials)),
    );
    say(`  The secret ${secrets.github} is stored.`);
  }
  // A token or an App of the user's own may serve others too, so its webhook is left alone.
  const credentials = readAppSecret((await aws.secret(secrets.github)) ?? '');
  if (!credentials) return;
  const asApp = requestsAsApp({ apiUrl, ...credentials });
  const page = await pageOf(asApp, secrets.github);
  if (webhookUrl) {
    const secret = await aws.secret(secrets.webhook);
    if (!secret)
      throw new UnavailableError(`The secret ${secrets.webhook} is missing or empty. Store a random text in it.`);
    await pointWebhook(asApp, webhookUrl, secret);
  }
  await awaitInstallation(asApp, () => say(`  Install the App on your repositories: ${page}/installations/new`));
}

async function connectCluster(setup: Setup): Promise<void> {
  const { survey, stack, settings } = setup;
  const { installation, argocdNamespace } = settings;
  await installGuard(setup.config, settings, !stack.eksCluster);
  if (stack.eksCluster) return;
  const kubeconfig = (name: string) => async (stored: string | undefined) => {
    const config = stored === undefined ? undefined : kubeConfigFromText(stored);
    if (stored !== undefined && config?.getCurrentUser()?.name !== name) return stored;
    // Someone may have given it the address by which Lambda reaches the cluster.
    return kubeconfigOf(
      administration(setup.config),
      config?.getCurrentCluster() ?? survey.cluster,
      argocdNamespace,
      name,
    );
  };
  await store(setup, 'kubeconfig', kubeconfig(baseName(installation)));
  if (settings.pullRequests) await store(setup, 'preview-kubeconfig', kubeconfig(previewName(installation)));
}
