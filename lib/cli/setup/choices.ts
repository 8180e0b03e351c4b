// From what `setup` has found to the settings of a deployment. It asks only what it cannot see.

import { InputError } from '../../common/errors.js';
import { argoServerProblem } from '../../common/http.js';
import { DEFAULT_SETTINGS, type Settings } from '../../common/settings.js';
import { parseRepositoryUrl, repositoryOn } from '../../git/refs.js';
import { hasAccessEntries, isOpenToLambda } from '../../hosts/aws/eks-cluster.js';
import type { StackSettings } from '../../hosts/aws/stack-settings.js';
import type { Survey, SurveyedApplication } from './survey.js';

/** The answer that leaves a setting out. */
const NONE = 'none';

export interface Question {
  text: string;
  /** The flag that answers it. */
  flag: string;
  /** Taken if the person says nothing. Without one, they must answer. */
  suggestion?: string;
}

export type Ask = (question: Question) => Promise<string>;

/** The different values, the most frequent first. */
function byFrequency(values: string[]): string[] {
  const counts = new Map<string, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).map(([value]) => value);
}

function serverOf(repoURL: string): string[] {
  const host = parseRepositoryUrl(repoURL)?.host;
  if (!host) return [];
  if (repositoryOn(DEFAULT_SETTINGS.githubServerUrl, repoURL)) return [DEFAULT_SETTINGS.githubServerUrl];
  // SSH's port says nothing of the web's.
  return [/^https?:/.test(repoURL) && URL.canParse(repoURL) ? new URL(repoURL).origin : `https://${host}`];
}

export function applicationsUnder(settings: StackSettings, { applications }: Survey): SurveyedApplication[] {
  const { argocdNamespace = DEFAULT_SETTINGS.argocdNamespace, namespaces = [argocdNamespace] } = settings;
  return applications.filter(({ namespace }) => namespaces.includes(namespace));
}

/** Fills in what `given` leaves open. The deployment is a dry run, whatever it says. */
export async function firstSettings(given: StackSettings, survey: Survey, ask: Ask): Promise<StackSettings> {
  const { argocds, applications, eks } = survey;
  const settings: StackSettings = { ...given, dryRun: true };

  // The Argo CD that EKS manages has no argocd-cm, and keeps its Applications in one namespace.
  const found = byFrequency((argocds[0] ? argocds : applications).map(({ namespace }) => namespace));
  settings.argocdNamespace ??= found[1]
    ? await ask({ text: `In which namespace is Argo CD: ${found.join(' or ')}?`, flag: '--argocd-namespace' })
    : (found[0] ?? DEFAULT_SETTINGS.argocdNamespace);
  const { argocdNamespace } = settings;
  const itsOwn = applications.filter(({ controller }) => controller === argocdNamespace);
  settings.namespaces ??= [...new Set([argocdNamespace, ...itsOwn.map(({ namespace }) => namespace)])];

  const [server, another] = byFrequency(
    applicationsUnder(settings, survey).flatMap(({ repoURLs }) => repoURLs.flatMap(serverOf)),
  );
  if (another || server !== DEFAULT_SETTINGS.githubServerUrl) {
    settings.githubServerUrl ??= await ask({
      text: 'Which GitHub has the repositories?',
      flag: '--github-server-url',
      suggestion: server ?? DEFAULT_SETTINGS.githubServerUrl,
    });
  }

  const argocd = argocds.find(({ namespace }) => namespace === argocdNamespace);
  // Argo CD's Helm chart has this address until someone changes it.
  const url = argocd?.url && !argoServerProblem(argocd.url) && !/\.example\.com\b/.test(argocd.url) && argocd.url;
  if (argocd) {
    settings.argocdServer ??= await ask({
      text: `At which address can Lambda reach Argo CD's API? With ${NONE}, a deployment overwrites hand edits.`,
      flag: '--argocd-server',
      suggestion: url || undefined,
    });
  }

  if (!settings.alarmTopicArn) {
    settings.alarmEmail ??= await ask({
      text: `To which email address do alarms go? With ${NONE}, subscribe to their topic yourself.`,
      flag: '--alarm-email',
    });
  }
  if (!survey.hasFunctionUrls) settings.webhookEndpoint ??= 'api-gateway';
  if (eks && hasAccessEntries(eks) && !settings.kubeconfigSecret) settings.eksCluster ??= eks.name;

  const network = eks?.resourcesVpcConfig;
  if (eks && !isOpenToLambda(eks) && network?.endpointPrivateAccess) {
    settings.subnetIds ??= (
      await ask({
        text: `The cluster's endpoint is private. In which subnets of ${network.vpcId} may the functions run? They need a NAT gateway. The cluster's own are ${network.subnetIds?.join(', ')}.`,
        flag: '--subnet-ids',
      })
    ).split(/[\s,]+/);
  }
  if (network && settings.subnetIds) {
    settings.vpcId ??= network.vpcId;
    settings.clusterSecurityGroupId ??= network.clusterSecurityGroupId;
  }
  return settings;
}

/** The stack stays as live or as dry as it is. Only `check` lets it go live, and `setup` never turns it back. */
export function laterSettings(given: StackSettings, { isLive }: Survey, wantsLive = false): StackSettings {
  if (isLive && given.dryRun && !wantsLive) {
    throw new InputError(
      'The stack is live, but pathgate:dryRun is true in cdk.json. To keep it live, run "pathgate setup --live". To make it a dry run, run "npm run cdk -- deploy".',
    );
  }
  return { ...given, dryRun: !isLive };
}

export function withoutNones(settings: StackSettings): StackSettings {
  const { argocdServer, alarmEmail } = settings;
  return {
    ...settings,
    ...(argocdServer === NONE && { argocdServer: undefined, argocdSecret: undefined, argocdCaFile: undefined }),
    ...(alarmEmail === NONE && { alarmEmail: undefined }),
  };
}

/** A private App can be installed only by its owner. Other owners' public repositories are read without it. */
export async function ownerFor(settings: Settings, survey: Survey, ask: Ask): Promise<string> {
  const urls = applicationsUnder(settings, survey).flatMap(({ repoURLs }) => repoURLs);
  const [most, another] = byFrequency(
    urls.flatMap((url) => repositoryOn(settings.githubServerUrl, url)?.split('/', 1) ?? []),
  );
  const text = 'Which organisation or user on GitHub owns the repositories?';
  return most && !another ? most : ask({ text, flag: '--github-owner', suggestion: most });
}
