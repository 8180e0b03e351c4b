// The construct's props. Their comments are part of the reference page.

import type { Duration, RemovalPolicy } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { WebhookEndpoint } from '../common/names.js';
import type { DriftPolicy, Mode, PathChoice } from '../common/settings.js';
import type { ArgoCdAccess, ClusterAccess, GitHubAccess } from './access.js';

export interface PathgateProps {
  /**
   * Names this installation, its Guard and its AWS resources, so that several can share an account and a region.
   * Up to 40 lower-case letters, digits and hyphens.
   * @default 'default'
   */
  readonly installation?: string;

  /**
   * The cluster in which Argo CD runs.
   * @default ClusterAccess.kubeconfig()
   */
  readonly cluster?: ClusterAccess;

  /**
   * Argo CD's API, which pathgate reads to keep hand edits through a deployment: `{ server, token, ca }`.
   * @default - not connected
   */
  readonly argocd?: ArgoCdAccess;

  /**
   * The credentials with which repositories are read.
   * @default GitHubAccess.token()
   */
  readonly github?: GitHubAccess;

  /**
   * The GitHub that Applications name in `repoURL`.
   * @default 'https://github.com'
   */
  readonly githubServerUrl?: string;

  /**
   * That GitHub's REST API.
   * @default - follows from `githubServerUrl`
   */
  readonly githubApiUrl?: string;

  /**
   * How deliveries come in: `function-url`, or `api-gateway` where function URLs are missing or forbidden. With `none`
   * nothing is public, and a push waits for the next sweep. A change of it changes the webhook's URL.
   * @default 'function-url'
   */
  readonly webhookEndpoint?: WebhookEndpoint;

  /**
   * Holds the secret with which GitHub signs deliveries. Its previous version is accepted too.
   * @default - generated, as `pathgate/<installation>/webhook`
   */
  readonly webhookSecret?: ISecret;

  /**
   * The mode of Applications that have no `pathgate/mode` annotation: `guard`, `refresh` or `off`.
   * @default 'guard'
   */
  readonly defaultMode?: Mode;

  /**
   * What Applications watch that have no `pathgate/paths` annotation: with `auto` the files that they read, and with
   * `annotation` their `manifest-generate-paths`.
   * @default 'auto'
   */
  readonly defaultPaths?: PathChoice;

  /**
   * What a relevant change does to hand edits, for Applications that have no `pathgate/on-drift` annotation:
   * `keep` changes only what Git changed, `revert` overwrites it, and with `hold` the change waits. Without `argocd`,
   * `keep` is `revert`.
   * @default 'keep'
   */
  readonly defaultOnDrift?: DriftPolicy;

  /**
   * The namespace in which Argo CD runs.
   * @default 'argocd'
   */
  readonly argocdNamespace?: string;

  /**
   * The namespaces whose Applications are served.
   * @default - Argo CD's namespace
   */
  readonly namespaces?: string[];

  /**
   * A Kubernetes label selector that Applications must match.
   * @default - every Application
   */
  readonly selector?: string;

  /**
   * Gitignore patterns for files that never count as a change.
   * @default - none
   */
  readonly ignore?: string[];

  /**
   * Decide and log, but write nothing to the cluster.
   * @default false
   */
  readonly dryRun?: boolean;

  /**
   * Post one commit status for each push. The GitHub credentials must be allowed to write statuses.
   * @default false
   */
  readonly commitStatus?: boolean;

  /**
   * Refresh the ApplicationSets whose Git generators a push concerns. Run the output `InstallCommand` again.
   * @default false
   */
  readonly applicationSets?: boolean;

  /**
   * Keep a preview as a comment on each pull request. This adds a queue and a function. The webhook must also send
   * `pull_request` events, and the GitHub credentials must be allowed to write pull requests.
   * @default false
   */
  readonly pullRequests?: boolean;

  /**
   * Show rendered diffs in previews of public repositories, where anyone can read them.
   * @default false
   */
  readonly publicDiffs?: boolean;

  /**
   * How many days the decision log keeps an entry.
   * @default 90
   */
  readonly logRetentionDays?: number;

  /**
   * How often Applications are listed and every tracked ref is checked: whole minutes, from 1 to 60.
   * After ten missed sweeps the guard takes pathgate to be down.
   * @default Duration.minutes(1)
   */
  readonly sweepInterval?: Duration;

  /**
   * How many Applications may be written to at once, from 4 to 1000.
   * @default 10
   */
  readonly maxConcurrentWrites?: number;

  /**
   * Lambda concurrency set aside for the public function, which is also the most that it can use.
   * @default - none, because a new account has none to spare
   */
  readonly receiveConcurrency?: number;

  /**
   * Runs every function but receive in this VPC, for a private cluster or GitHub. They then need a route to AWS and GitHub.
   * @default - no VPC
   */
  readonly vpc?: IVpc;

  /**
   * Subnets of `vpc`. Public ones do not work: a function has no public address.
   * @default - the VPC's private subnets
   */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * Security groups in `vpc`.
   * @default - a new one, which allows outgoing TCP to ports 443 and 6443, and to that of `argocd`
   */
  readonly securityGroups?: ISecurityGroup[];

  /**
   * The security group of the cluster's private endpoint, into which the functions are let on port 443. Needs `vpc`.
   * @default - no rule is added
   */
  readonly clusterSecurityGroup?: ISecurityGroup;

  /**
   * Encrypts the table, the queues, the logs, and the secret and topic that the construct creates.
   * @default - keys that AWS manages
   */
  readonly encryptionKey?: IKey;

  /**
   * How long CloudWatch keeps the functions' logs.
   * @default RetentionDays.THREE_MONTHS
   */
  readonly functionLogRetention?: RetentionDays;

  /**
   * Where alarms go. CloudWatch must be allowed to publish to it.
   * @default - a new topic, `pathgate-<installation>-alarms`
   */
  readonly alarmTopic?: ITopic;

  /**
   * An address to subscribe to the new topic. Not with `alarmTopic`.
   * @default - none
   */
  readonly alarmEmail?: string;

  /**
   * How long a change may wait before an alarm says so. Make it longer than your sync windows stay closed.
   * @default Duration.hours(1)
   */
  readonly longWait?: Duration;

  /**
   * How long a hold that has no end may last before an alarm says so.
   * @default Duration.hours(24)
   */
  readonly longHold?: Duration;

  /**
   * What becomes of the table, which holds the decision log, and of the logs when the stack is destroyed.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
   */
  readonly removalPolicy?: RemovalPolicy;
}
