import { DEFAULT_SETTINGS } from '../core/settings.js';
import type { PathgateProps } from './props.js';

interface SecretIds {
  webhook: string;
  github: string;
  /** Absent for EKS. */
  kubeconfig?: string;
}

/** `pathgate install` or `pathgate rbac`, with this installation's options. */
export function clusterCommand(command: 'install' | 'rbac', props: PathgateProps): string {
  const { installation, cluster, argocdNamespace, namespaces, applicationSets } = props;
  const argocd = argocdNamespace ?? DEFAULT_SETTINGS.argocdNamespace;
  return [
    `pathgate ${command}`,
    `--installation ${installation}`,
    `--argocd-namespace ${argocd}`,
    `--namespace ${(namespaces ?? [argocd]).join(' ')}`,
    ...(applicationSets ? ['--application-sets'] : []),
    ...(cluster?.kind === 'eks' ? [] : ['--service-account']),
  ].join(' ');
}

export function nextSteps({ installation, github, pullRequests }: PathgateProps, secrets: SecretIds): string {
  const credentials = github?.kind === 'app' ? "the App's private key" : 'a GitHub token';
  const kubeconfig = secrets.kubeconfig ? `, and a kubeconfig in ${secrets.kubeconfig}` : '';
  return [
    '1. Install the pathgate command as its README says (it is not on npm), and run InstallCommand.',
    `2. Store ${credentials} in the secret ${secrets.github}${kubeconfig}.`,
    `3. Send GitHub's push${pullRequests ? ' and pull_request' : ''} events to WebhookUrl, signed with the value of the secret ${secrets.webhook}.`,
    `4. Run: pathgate status --installation ${installation}`,
  ].join(' ');
}
