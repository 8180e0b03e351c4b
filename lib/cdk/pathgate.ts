// The construct: it creates the queues, the table and the functions, and connects them.

import { CfnOutput, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, type ITable, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import { Connections, type IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { FunctionUrlAuthType, type IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { InputError } from '../common/errors.js';
import { baseName, type FunctionName, previewName, secretName, VARIABLES } from '../common/names.js';
import type { QueueName } from '../common/ports.js';
import { DEFAULT_SETTINGS } from '../common/settings.js';
import { type ArgoCdAccess, ClusterAccess, GitHubAccess } from './access.js';
import { Alarms } from './alarms.js';
import { checkProps } from './check-props.js';
import { addDashboard } from './dashboard.js';
import type { PathgateFunction } from './function.js';
import {
  CONSUMER_TIMEOUT,
  checkEnvironment,
  createFunctions,
  type Functions,
  PREVIEW_TIMEOUT,
  type Resolved,
} from './functions.js';
import {
  allowEks,
  allowKey,
  allowLogsToEncrypt,
  allowSecret,
  allowSending,
  allowTable,
  allowTableForPreviews,
  consume,
} from './permissions.js';
import type { PathgateProps } from './props.js';
import { WorkQueue, type WorkQueues } from './queue.js';
import { generateWebhookSecret, givenSecret, type SecretSource, secretNamed } from './secrets.js';

const DEFAULT_CONCURRENT_WRITES = 10;
/** Keeps well under GitHub's limit of 100 calls at once. */
const CONCURRENT_PLANS = 5;
/** Lambda's least. */
const CONCURRENT_PREVIEWS = 2;

/** One installation of pathgate, which serves one Argo CD. */
export class Pathgate extends Construct implements IConnectable {
  /** Where GitHub sends its deliveries. */
  readonly webhookUrl: string;
  /** pathgate's cache and its decision log. Losing it changes no deployment. */
  readonly table: ITable;
  readonly alarmTopic: ITopic;
  readonly functions: Record<FunctionName, IFunction>;
  /** There with `pullRequests`. */
  readonly previewFunction?: IFunction;
  /** The security groups of the functions in the VPC. Without `vpc` there are none. */
  readonly connections: Connections;

  private readonly props: Resolved;
  private readonly parts: Functions;
  private readonly queues: WorkQueues;

  constructor(scope: Construct, id: string, props: PathgateProps = {}) {
    super(scope, id);
    checkProps(props);
    const {
      installation = DEFAULT_SETTINGS.installation,
      sweepInterval = Duration.minutes(1),
      // Unlike RETAIN, a first deployment that fails leaves nothing in the way of the second.
      removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
      encryptionKey,
    } = props;
    this.props = { ...props, installation, sweepInterval, removalPolicy };
    this.checkNameIsFree();

    const queue = (queueId: string, name: QueueName, consumerTimeout = CONSUMER_TIMEOUT): WorkQueue =>
      new WorkQueue(this, queueId, { installation, name, consumerTimeout, encryptionKey });
    this.queues = {
      pushes: queue('Pushes', 'pushes'),
      decisions: queue('Decisions', 'decisions'),
      waits: queue('Waits', 'waits'),
      ...(props.pullRequests && { previews: queue('Previews', 'previews', PREVIEW_TIMEOUT) }),
    };
    this.table = this.createTable();
    this.parts = createFunctions(this, this.props);
    const { receive, sweep, plan, apply } = this.parts;
    this.functions = { receive: receive.lambda, sweep: sweep.lambda, plan: plan.lambda, apply: apply.lambda };
    this.previewFunction = this.parts.preview?.lambda;
    this.connections = new Connections({ securityGroups: props.vpc && apply.lambda.connections.securityGroups });
    // GitHub cannot sign in to AWS. Each delivery's signature is checked instead.
    this.webhookUrl = receive.lambda.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }).url;

    this.connectPipeline();
    this.connectPreviews();
    this.scheduleSweep();
    if (encryptionKey) this.shareKey(encryptionKey);
    const secrets = {
      webhook: this.connectWebhookSecret().id,
      github: this.connectGitHub(props.github ?? GitHubAccess.token()).id,
      ...this.connectCluster(props.cluster ?? ClusterAccess.kubeconfig()),
      argocd: props.argocd && this.connectArgoCd(props.argocd).id,
    };
    // apply has the most variables.
    checkEnvironment(apply.environment);
    this.alarmTopic = this.monitor();

    new CfnOutput(this, 'WebhookUrl', { value: this.webhookUrl });
    new CfnOutput(this, 'InstallCommand', { value: installCommand(this.props) });
    new CfnOutput(this, 'NextSteps', { value: nextSteps(this.props, secrets) });
  }

  private checkNameIsFree(): void {
    const { installation } = this.props;
    const twin = Stack.of(this)
      .node.findAll()
      .find((other) => other !== this && other instanceof Pathgate && other.props?.installation === installation);
    if (twin)
      throw new InputError(
        `installation "${installation}" is already used by ${twin.node.path}. Give each its own name.`,
      );
  }

  private createTable(): Table {
    const { installation, removalPolicy, encryptionKey } = this.props;
    return new Table(this, 'Table', {
      tableName: baseName(installation),
      partitionKey: { name: 'pk', type: AttributeType.STRING },
      sortKey: { name: 'sk', type: AttributeType.STRING },
      timeToLiveAttribute: 'expiresAt',
      billingMode: BillingMode.PAY_PER_REQUEST,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      encryption: encryptionKey ? TableEncryption.CUSTOMER_MANAGED : TableEncryption.AWS_MANAGED,
      encryptionKey,
      removalPolicy,
    });
  }

  private connectPipeline(): void {
    const { receive, sweep, plan, apply } = this.parts;
    const { pushes, decisions, waits } = this.queues;

    receive.setVariable(VARIABLES.queueUrl.pushes, pushes.queue.queueUrl, pushes.likeUrls.queue);
    for (const worker of [sweep, plan, apply]) allowTable(worker, this.table, baseName(this.props.installation));
    for (const worker of this.withPreview([sweep, plan, apply])) {
      for (const { name, queue, likeUrls } of [pushes, decisions, waits]) {
        worker.setVariable(VARIABLES.queueUrl[name], queue.queueUrl, likeUrls.queue);
      }
    }
    // In an upgrade, the functions that read messages must know a new format before receive sends it.
    receive.lambda.node.defaultChild?.node.addDependency(plan.lambda, apply.lambda);
    allowSending(receive, [pushes.queue]);
    allowSending(sweep, [pushes.queue, decisions.queue]);
    allowSending(plan, [decisions.queue, waits.queue]);
    allowSending(apply, [pushes.queue, decisions.queue, waits.queue]);

    // apply takes one message at a time, so its invocations together are the cap on writes.
    const writes = this.props.maxConcurrentWrites ?? DEFAULT_CONCURRENT_WRITES;
    consume(plan, pushes, CONCURRENT_PLANS);
    consume(apply, decisions, Math.ceil(writes / 2));
    consume(apply, waits, Math.floor(writes / 2));
  }

  /** A queue and a function of their own, so that no deployment waits behind a preview. */
  private connectPreviews(): void {
    const { receive, apply, preview } = this.parts;
    const { previews, waits } = this.queues;
    if (!preview || !previews) return;
    allowTableForPreviews(preview, this.table, baseName(this.props.installation));
    for (const part of [receive, apply, preview]) {
      part.setVariable(VARIABLES.queueUrl.previews, previews.queue.queueUrl, previews.likeUrls.queue);
    }
    // A preview that is retried comes back through `waits`, from which apply passes it on.
    for (const sender of [receive, apply]) allowSending(sender, [previews.queue]);
    allowSending(preview, [waits.queue]);
    consume(preview, previews, CONCURRENT_PREVIEWS);
  }

  private withPreview(parts: PathgateFunction[]): PathgateFunction[] {
    return this.parts.preview ? [...parts, this.parts.preview] : parts;
  }

  /** A sweep that fails or is late is not repeated: the next one does its work. */
  private scheduleSweep(): void {
    const { lambda } = this.parts.sweep;
    const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
    lambda.configureAsyncInvoke(once);
    new Rule(this, 'Schedule', {
      ruleName: `${baseName(this.props.installation)}-sweep`,
      schedule: Schedule.rate(this.props.sweepInterval),
      targets: [new LambdaFunction(lambda, once)],
    });
  }

  private shareKey(key: IKey): void {
    allowLogsToEncrypt(key, Stack.of(this), this.props.installation);
    for (const part of Object.values(this.parts)) {
      allowKey(part, key, ['kms:Decrypt', 'kms:GenerateDataKey'], ['sqs', 'dynamodb', 'secretsmanager']);
    }
  }

  private connectWebhookSecret(): SecretSource {
    const { webhookSecret, installation, encryptionKey } = this.props;
    const secret = webhookSecret
      ? givenSecret(webhookSecret)
      : generateWebhookSecret(this, secretName(installation, 'webhook'), encryptionKey);
    allowSecret(this.parts.receive, VARIABLES.webhookSecretId, secret);
    return secret;
  }

  private connectGitHub(access: GitHubAccess): SecretSource {
    const secret = access.secret
      ? givenSecret(access.secret)
      : secretNamed(this, secretName(this.props.installation, 'github'));
    for (const part of this.withPreview([this.parts.plan, this.parts.apply])) {
      allowSecret(part, VARIABLES.githubSecretId, secret);
      if (access.kind === 'app') part.setVariable(VARIABLES.githubAppId, String(access.appId));
    }
    return secret;
  }

  /** preview reads what anyone with a branch wrote, so it signs in as someone who can only read. */
  private connectCluster(access: ClusterAccess): Pick<SecretIds, 'kubeconfig' | 'previewKubeconfig'> {
    const { installation } = this.props;
    const { sweep, apply, preview } = this.parts;
    if (access.kind === 'eks') {
      for (const part of [sweep, apply]) allowEks(part, baseName(installation), access);
      if (preview) allowEks(preview, previewName(installation), access);
      return {};
    }
    const secret = access.secret
      ? givenSecret(access.secret)
      : secretNamed(this, secretName(installation, 'kubeconfig'));
    for (const part of [sweep, apply]) allowSecret(part, VARIABLES.kubeconfigSecretId, secret);
    if (!preview) return { kubeconfig: secret.id };
    const readOnly = access.previewSecret
      ? givenSecret(access.previewSecret)
      : secretNamed(this, secretName(installation, 'preview-kubeconfig'));
    if (readOnly.id === secret.id) {
      throw new InputError(
        `Previews need a kubeconfig of their own, which can only read. Store one for the ServiceAccount ${previewName(installation)} in a second secret.`,
      );
    }
    allowSecret(preview, VARIABLES.kubeconfigSecretId, readOnly);
    return { kubeconfig: secret.id, previewKubeconfig: readOnly.id };
  }

  private connectArgoCd({ server, token, ca }: ArgoCdAccess): SecretSource {
    const { sweep, apply } = this.parts;
    const secret = token ? givenSecret(token) : secretNamed(this, secretName(this.props.installation, 'argocd'));
    for (const part of this.withPreview([apply])) {
      allowSecret(part, VARIABLES.argocdSecretId, secret);
      part.setVariable(VARIABLES.argocdServer, server);
      if (ca) part.setVariable(VARIABLES.argocdCa, ca);
    }
    // sweep must know of the connection, but makes no call, and so has no right to the secret.
    sweep.setVariable(VARIABLES.argocdSecretId, secret.id);
    sweep.setVariable(VARIABLES.argocdServer, server);
    return secret;
  }

  private monitor(): ITopic {
    const {
      installation,
      sweepInterval,
      alarmTopic,
      alarmEmail,
      encryptionKey,
      longWait = Duration.hours(1),
      longHold = Duration.hours(24),
    } = this.props;
    const watched = { installation, sweepInterval, functions: this.parts, queues: this.queues };
    const alarms = new Alarms(this, 'Alarms', {
      ...watched,
      longWait,
      longHold,
      topic: alarmTopic,
      email: alarmEmail,
      encryptionKey,
    });
    addDashboard(this, watched, alarms.all);
    return alarms.topic;
  }
}

interface SecretIds {
  webhook: string;
  github: string;
  /** Absent for EKS. */
  kubeconfig?: string;
  previewKubeconfig?: string;
  argocd?: string;
}

/** `pathgate install` with this installation's options. */
function installCommand(props: PathgateProps): string {
  const { installation, cluster, argocdNamespace, namespaces, applicationSets } = props;
  const argocd = argocdNamespace ?? DEFAULT_SETTINGS.argocdNamespace;
  return [
    'pathgate install',
    `--installation ${installation}`,
    `--argocd-namespace ${argocd}`,
    `--namespace ${(namespaces ?? [argocd]).join(' ')}`,
    ...(applicationSets ? ['--application-sets'] : []),
    ...(cluster?.kind === 'eks' ? [] : ['--service-account']),
  ].join(' ');
}

function nextSteps({ installation, github, pullRequests }: PathgateProps, secrets: SecretIds): string {
  const credentials = github?.kind === 'app' ? "the App's private key" : 'a GitHub token';
  const kubeconfig = secrets.kubeconfig ? `, and a kubeconfig in ${secrets.kubeconfig}` : '';
  const readOnly = secrets.previewKubeconfig
    ? ` Store the previews' read-only kubeconfig in ${secrets.previewKubeconfig}.`
    : '';
  const argocd = secrets.argocd
    ? ` Store Argo CD's token, which InstallCommand shows how to make, in ${secrets.argocd}.`
    : '';
  return [
    '1. Install the pathgate command as its README says (it is not on npm), and run InstallCommand.',
    `2. Store ${credentials} in the secret ${secrets.github}${kubeconfig}.${readOnly}${argocd}`,
    `3. Send GitHub's push${pullRequests ? ' and pull_request' : ''} events to WebhookUrl, signed with the value of the secret ${secrets.webhook}.`,
    `4. Run: pathgate status --installation ${installation}`,
  ].join(' ');
}
