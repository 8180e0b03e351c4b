// The construct: it creates the queues, the table and the functions, and connects them.

import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, type ITable, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import { CfnSecurityGroupIngress, Connections, type IConnectable, type ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { InputError } from '../common/errors.js';
import { CONCURRENCY } from '../common/limits.js';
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
import { addOutputs } from './outputs.js';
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
import { exposeWebhook } from './webhook.js';

function lacksWebhook(member: string): never {
  throw new InputError(`Pathgate has no ${member} where webhookEndpoint is none.`);
}

/** One installation of pathgate, which serves one Argo CD. */
export class Pathgate extends Construct implements IConnectable {
  /** pathgate's cache and its decision log. Losing it changes no deployment. */
  readonly table: ITable;
  readonly alarmTopic: ITopic;
  /** Where `webhookEndpoint` is `none`, there is no `receive`. */
  readonly functions: Record<FunctionName, IFunction>;
  /** There with `pullRequests`. */
  readonly previewFunction?: IFunction;
  /** The security groups of the functions in the VPC. Without `vpc` there are none. */
  readonly connections: Connections;

  private readonly props: Resolved;
  private readonly parts: Functions;
  private readonly queues: WorkQueues;
  private readonly webhook?: { url: string; secretId: string };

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
    const workers: Record<string, IFunction> = { sweep: sweep.lambda, plan: plan.lambda, apply: apply.lambda };
    this.functions = Object.defineProperty(workers, 'receive', {
      enumerable: receive !== undefined,
      get: () => receive?.lambda ?? lacksWebhook('functions.receive'),
    }) as Record<FunctionName, IFunction>;
    this.previewFunction = this.parts.preview?.lambda;
    this.connections = new Connections({ securityGroups: props.vpc && apply.lambda.connections.securityGroups });

    this.connectPipeline();
    this.connectPreviews();
    this.scheduleSweep();
    if (encryptionKey) this.shareKey(encryptionKey);
    if (props.clusterSecurityGroup) this.enter(props.clusterSecurityGroup);
    this.webhook = receive && this.connectWebhook(receive);
    const secrets = [
      this.connectGitHub(props.github ?? GitHubAccess.token()),
      ...this.connectCluster(props.cluster ?? ClusterAccess.kubeconfig()),
      ...(props.argocd ? [this.connectArgoCd(props.argocd)] : []),
    ];
    // apply has the most variables.
    checkEnvironment(apply.environment);
    this.alarmTopic = this.monitor();

    addOutputs(this, this.props, {
      functions: this.parts,
      securityGroups: this.connections.securityGroups,
      alarmTopic: this.alarmTopic,
      webhook: this.webhook,
      secrets: secrets.map(({ id }) => id),
    });
  }

  /** Where GitHub sends its deliveries. */
  get webhookUrl(): string {
    return this.webhook?.url ?? lacksWebhook('webhookUrl');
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
    const { sweep, plan, apply } = this.parts;
    const { pushes, decisions, waits } = this.queues;

    for (const worker of [sweep, plan, apply]) allowTable(worker, this.table, baseName(this.props.installation));
    for (const worker of this.withPreview([sweep, plan, apply])) {
      for (const { name, queue, likeUrls } of [pushes, decisions, waits]) {
        worker.setVariable(VARIABLES.queueUrl[name], queue.queueUrl, likeUrls.queue);
      }
    }
    allowSending(sweep, [pushes.queue, decisions.queue]);
    allowSending(plan, [decisions.queue, waits.queue]);
    allowSending(apply, [pushes.queue, decisions.queue, waits.queue]);

    // apply takes one message at a time, so its invocations together are the cap on writes.
    const writes = this.props.maxConcurrentWrites ?? CONCURRENCY.writes;
    consume(plan, pushes, CONCURRENCY.plans);
    consume(apply, decisions, Math.ceil(writes / 2));
    consume(apply, waits, Math.floor(writes / 2));
  }

  /** A queue and a function of their own, so that no deployment waits behind a preview. */
  private connectPreviews(): void {
    const { sweep, apply, preview } = this.parts;
    const { previews, waits } = this.queues;
    if (!preview || !previews) return;
    allowTableForPreviews(preview, this.table, baseName(this.props.installation));
    for (const part of [sweep, apply, preview]) {
      part.setVariable(VARIABLES.queueUrl.previews, previews.queue.queueUrl, previews.likeUrls.queue);
    }
    // A preview that is retried comes back through `waits`, from which apply passes it on.
    allowSending(apply, [previews.queue]);
    // For its requests for proofs.
    allowSending(sweep, [previews.queue]);
    allowSending(preview, [waits.queue]);
    consume(preview, previews, CONCURRENCY.previews);
  }

  private withPreview(parts: PathgateFunction[]): PathgateFunction[] {
    return this.parts.preview ? [...parts, this.parts.preview] : parts;
  }

  /** A sweep that fails or is late is not repeated: the next one does its work. */
  private scheduleSweep(): void {
    const { lambda } = this.parts.sweep;
    const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
    lambda.configureAsyncInvoke(once);
    // In an upgrade, the functions that read messages must know a new format before the sweep sends it.
    const readers = this.withPreview([this.parts.plan, this.parts.apply]);
    lambda.node.defaultChild?.node.addDependency(...readers.map((reader) => reader.lambda));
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

  /** The rule is this stack's own, so the cluster's stack need not know of pathgate. */
  private enter(cluster: ISecurityGroup): void {
    new CfnSecurityGroupIngress(this, 'ClusterIngress', {
      groupId: cluster.securityGroupId,
      // The functions are in all of their groups, so one will do.
      sourceSecurityGroupId: this.connections.securityGroups[0]?.securityGroupId,
      ipProtocol: 'tcp',
      fromPort: 443,
      toPort: 443,
      description: `${baseName(this.props.installation)} calls the Kubernetes API`,
    });
  }

  private connectWebhook(receive: PathgateFunction): { url: string; secretId: string } {
    const { webhookSecret, installation, encryptionKey } = this.props;
    const { sweep, plan, apply } = this.parts;
    const secret = webhookSecret
      ? givenSecret(webhookSecret)
      : generateWebhookSecret(this, secretName(installation, 'webhook'), encryptionKey);
    allowSecret(receive, VARIABLES.webhookSecretId, secret);

    const { pushes, previews } = this.queues;
    for (const { name, queue, likeUrls } of previews ? [pushes, previews] : [pushes]) {
      receive.setVariable(VARIABLES.queueUrl[name], queue.queueUrl, likeUrls.queue);
      allowSending(receive, [queue]);
    }
    // In an upgrade, the functions that read messages must know a new format before receive sends it.
    receive.lambda.node.defaultChild?.node.addDependency(plan.lambda, apply.lambda);
    const url = exposeWebhook(this, this.props, receive.lambda);
    // The URL exists only once receive does, and so after plan and apply. They cannot have it as a variable.
    sweep.setVariable(VARIABLES.webhookUrl, url);
    return { url, secretId: secret.id };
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
  private connectCluster(access: ClusterAccess): SecretSource[] {
    const { installation } = this.props;
    const { sweep, apply, preview } = this.parts;
    if (access.kind === 'eks') {
      for (const part of [sweep, apply]) allowEks(part, baseName(installation), access);
      if (preview) allowEks(preview, previewName(installation), access);
      return [];
    }
    const secret = access.secret
      ? givenSecret(access.secret)
      : secretNamed(this, secretName(installation, 'kubeconfig'));
    for (const part of [sweep, apply]) allowSecret(part, VARIABLES.kubeconfigSecretId, secret);
    if (!preview) return [secret];
    const readOnly = access.previewSecret
      ? givenSecret(access.previewSecret)
      : secretNamed(this, secretName(installation, 'preview-kubeconfig'));
    if (readOnly.id === secret.id) {
      throw new InputError(
        `Previews need a kubeconfig of their own, which can only read. Store one for the ServiceAccount ${previewName(installation)} in a second secret.`,
      );
    }
    allowSecret(preview, VARIABLES.kubeconfigSecretId, readOnly);
    return [secret, readOnly];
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
    this.parts.sweep.allow(['sns:ListSubscriptionsByTopic'], [alarms.topic.topicArn]);
    this.parts.sweep.setVariable(VARIABLES.alarmTopicArn, alarms.topic.topicArn);
    return alarms.topic;
  }
}
