// Checks the construct's props at synthesis, since a JavaScript app has no types to do so.

import { X509Certificate } from 'node:crypto';
import { type Duration, Token } from 'aws-cdk-lib';
import { InputError } from '../common/errors.js';
import { argoServerProblem, baseUrlProblem } from '../common/http.js';
import { installationNameFault, NO_WEBHOOK, WEBHOOK_ENDPOINTS } from '../common/names.js';
import { parseSelector } from '../common/selector.js';
import { choiceFault } from '../common/settings.js';
import { EMAIL_ADDRESS } from '../common/text.js';
import { ignoreProblem, parseIgnore } from '../watch/ignore.js';
import type { ArgoCdAccess } from './access.js';
import type { PathgateProps } from './props.js';

/** Says what is wrong with a prop that was given, if anything is. */
type Check<T> = (value: T, props: PathgateProps) => string | undefined;
type Checks = { [Name in keyof PathgateProps]-?: Check<NonNullable<PathgateProps[Name]>> };

function must(holds: boolean, demand: string): string | undefined {
  return holds ? undefined : demand;
}

function matches(value: unknown, pattern: RegExp): boolean {
  return typeof value === 'string' && (Token.isUnresolved(value) || pattern.test(value));
}

function isNamespace(name: unknown): boolean {
  return matches(name, /^[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?$/);
}

function wholeNumber(least: number, most: number): Check<number> {
  return (value) =>
    must(Number.isInteger(value) && value >= least && value <= most, `must be a whole number from ${least} to ${most}`);
}

function wholeMinutes(least: number, most: number): Check<Duration> {
  return (duration, props) => {
    if (typeof duration.toMinutes !== 'function') return 'must be a Duration, such as Duration.minutes(5)';
    const fault = wholeNumber(least, most)(duration.toMinutes({ integral: false }), props);
    return fault && `must be whole minutes, from ${least} to ${most}`;
  };
}

const unchecked: Check<unknown> = () => undefined;
const flag: Check<boolean> = (value) => must(typeof value === 'boolean', 'must be true or false');
const needsVpc: Check<unknown> = (_, { vpc }) => must(vpc !== undefined, 'needs vpc');

const needsWebhook: Check<unknown> = (_, { webhookEndpoint }) =>
  must(webhookEndpoint !== NO_WEBHOOK, 'has no use where webhookEndpoint is none. Leave it out');

const githubUrl: Check<string> = (url) => (Token.isUnresolved(url) ? undefined : baseUrlProblem(url));

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The text will stand in the template, so a private key beside the certificates is refused. */
function isCertificates(pem: unknown): boolean {
  if (typeof pem !== 'string') return false;
  if (Token.isUnresolved(pem)) return true;
  try {
    const certificates = (pem.match(CERTIFICATE) ?? []).map((each) => new X509Certificate(each));
    return certificates.length > 0 && !pem.replace(CERTIFICATE, '').includes('-----');
  } catch {
    return false;
  }
}

const argocd: Check<ArgoCdAccess> = ({ server, token, ca, ...others }) => {
  if (typeof server !== 'string' || Object.keys(others)[0]) return 'must have server, and may have token and ca';
  const problem = Token.isUnresolved(server) ? undefined : argoServerProblem(server);
  if (problem) return `has a server that ${problem}`;
  return (
    must(token === undefined || typeof token.secretArn === 'string', 'needs a secret as its token, not the value') ??
    must(ca === undefined || isCertificates(ca), 'needs certificates in PEM as its ca, and no private key')
  );
};

const CHECKS: Checks = {
  installation: (name) => installationNameFault(String(name)),
  cluster: (access) =>
    access.kind === 'eks'
      ? must(
          matches(access.clusterName, /^[0-9A-Za-z][\w-]{0,99}$/),
          "needs the EKS cluster's name, not its ARN or URL",
        )
      : must(access.kind === 'kubeconfig', 'must come from ClusterAccess.eks() or ClusterAccess.kubeconfig()'),
  argocd,
  github: (access) =>
    access.kind === 'app'
      ? must(matches(String(access.appId), /^(?:\d+|Iv[\w.]+)$/), "needs an appId: the App's ID or its client ID")
      : must(access.kind === 'token', 'must come from GitHubAccess.app() or GitHubAccess.token()'),
  githubServerUrl: githubUrl,
  githubApiUrl: (url, props) =>
    githubUrl(url, props) ??
    must(
      props.githubServerUrl !== undefined || url.startsWith('https://api.github.com'),
      'needs githubServerUrl, the host that Applications name in repoURL',
    ),
  webhookEndpoint: (kind) => must(WEBHOOK_ENDPOINTS.includes(kind), 'must be function-url, api-gateway or none'),
  webhookSecret: needsWebhook,
  defaultMode: (mode) => choiceFault('defaultMode', mode),
  defaultPaths: (paths) => choiceFault('defaultPaths', paths),
  defaultOnDrift: (policy) => choiceFault('defaultOnDrift', policy),
  argocdNamespace: (name) => must(isNamespace(name), 'must be the name of a namespace'),
  namespaces: (names) =>
    must(
      Array.isArray(names) && names.length > 0 && names.every(isNamespace),
      'must list one or more namespaces by name',
    ),
  selector: (text) => {
    const parsed = parseSelector(text);
    return 'error' in parsed ? `is not a label selector: ${parsed.error}` : undefined;
  },
  ignore: (patterns) => {
    if (!Array.isArray(patterns)) return 'must be a list of patterns';
    const problem = ignoreProblem(parseIgnore(patterns.join('\n')));
    return problem && `cannot be used: ${problem}`;
  },
  dryRun: flag,
  commitStatus: flag,
  applicationSets: flag,
  pullRequests: (isOn, props) =>
    flag(isOn, props) ??
    must(
      !isOn || props.webhookEndpoint !== NO_WEBHOOK,
      'needs a webhook, since the sweep does not look for pull requests. Turn it off, or choose another webhookEndpoint than none',
    ),
  publicDiffs: flag,
  logRetentionDays: wholeNumber(1, 3650),
  sweepInterval: wholeMinutes(1, 60),
  // Lambda's least cap on a queue is 2, and apply reads two queues.
  maxConcurrentWrites: wholeNumber(4, 1000),
  receiveConcurrency: (count, props) => needsWebhook(count, props) ?? wholeNumber(1, 1000)(count, props),
  vpc: unchecked,
  vpcSubnets: needsVpc,
  securityGroups: (groups, props) => needsVpc(groups, props) ?? must(groups.length > 0, 'must not be empty'),
  clusterSecurityGroup: (group, props) =>
    needsVpc(group, props) ?? must(typeof group.securityGroupId === 'string', 'must be a security group, not its id'),
  encryptionKey: unchecked,
  functionLogRetention: unchecked,
  alarmTopic: unchecked,
  alarmEmail: (address, { alarmTopic }) =>
    must(alarmTopic === undefined, 'conflicts with alarmTopic: subscribe to your own topic yourself') ??
    must(matches(address, EMAIL_ADDRESS), 'must be an email address'),
  longWait: wholeMinutes(1, 30 * 24 * 60),
  longHold: wholeMinutes(1, 30 * 24 * 60),
  removalPolicy: (policy) => must(policy !== 'snapshot', 'must retain or destroy: a table has no snapshot policy'),
};

/** Throws one error that names every prop that is wrong. */
export function checkProps(props: PathgateProps): void {
  const faults = Object.entries(props).flatMap(([name, value]) => {
    if (value === undefined) return [];
    // A misspelt `dryRun` in a JavaScript app must not pass for "off".
    if (!Object.hasOwn(CHECKS, name)) return [`${name} is not a prop of Pathgate.`];
    const fault = (CHECKS[name as keyof Checks] as Check<unknown>)(value, props);
    return fault === undefined ? [] : [`${name} ${fault.replace(/\.?$/, '.')}`];
  });
  if (faults.length > 0)
    throw new InputError(['pathgate cannot be deployed with these settings:', ...faults].join('\n  '));
}
