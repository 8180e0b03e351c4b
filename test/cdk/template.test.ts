import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validations } from 'aws-cdk-lib';
import { CfnQueue } from 'aws-cdk-lib/aws-sqs';
import { beforeAll, describe, expect, it } from 'vitest';
import { METRIC_NAMES } from '../../lib/common/ports.js';
import { allows, functionsOf, ROOT, resourcesOf } from '../rig/lambda-template.js';
import { EVERY_SETTING, validated } from './support.js';

let template: unknown;
let findings: string[];
const all = (type: string) => resourcesOf(template, `AWS::${type}`);
const short = (arn: string) => arn.replace(/^arn:aws:\w+:us-east-1:\d+:/, '').replace('pathgate-default-', '');

beforeAll(() => {
  ({ template, findings } = validated({}));
});

describe('the stack with no settings', () => {
  it('runs four bundles on Node 24 and arm64, with source maps and logs that expire', () => {
    const functions = functionsOf(template);
    expect(Object.keys(functions)).toEqual(['receive', 'sweep', 'plan', 'apply']);
    for (const fn of Object.values(functions)) {
      expect(fn).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
      expect(fn.Environment.Variables.NODE_OPTIONS).toContain('--enable-source-maps');
      expect(fn.ReservedConcurrentExecutions).toBeUndefined();
      const logs = all('Logs::LogGroup').find(({ LogGroupName }) => LogGroupName === fn.LoggingConfig.LogGroup);
      expect(logs.RetentionInDays).toBe(90);
    }
  });

  it('lets plan and apply loop, since Lambda would count the messages of a batch as one chain', () => {
    const loops = Object.entries(functionsOf(template)).map(([name, fn]) => [name, fn.RecursiveLoop]);
    expect(Object.fromEntries(loops)).toEqual({ plan: 'Allow', apply: 'Allow' });
  });

  it('upgrades receive after those that read its messages', () => {
    const idOf = (name) =>
      Object.keys(template.Resources).find(
        (id) => template.Resources[id].Properties?.FunctionName === `pathgate-default-${name}`,
      );
    expect(template.Resources[idOf('receive')].DependsOn).toEqual(
      expect.arrayContaining([idOf('plan'), idOf('apply')]),
    );
  });

  it('tells the sweep the URL, which those that receive waits for cannot have', () => {
    const urls = Object.entries(functionsOf(template)).map(([name, fn]) => [
      name,
      fn.Environment.Variables.PATHGATE_WEBHOOK_URL,
    ]);
    expect(Object.fromEntries(urls)).toEqual({ sweep: expect.stringMatching(/url/i) });
  });

  it('opens receive alone to the internet, with both permissions that a function URL needs', () => {
    expect(all('Lambda::Url')).toMatchObject([
      { AuthType: 'NONE', TargetFunctionArn: expect.stringMatching(/receive$/) },
    ]);
    const FunctionName = expect.stringMatching(/receive$/);
    expect(all('Lambda::Permission').filter(({ Principal }) => Principal === '*')).toMatchObject([
      { FunctionName, Action: 'lambda:InvokeFunctionUrl', FunctionUrlAuthType: 'NONE' },
      { FunctionName, Action: 'lambda:InvokeFunction', InvokedViaFunctionUrl: true },
    ]);
  });

  it('keeps an encrypted table with point-in-time recovery and expiry, also when the stack goes', () => {
    expect(all('DynamoDB::Table')).toMatchObject([
      {
        TableName: 'pathgate-default',
        DeletionPolicy: 'RetainExceptOnCreate',
        SSESpecification: { SSEEnabled: true },
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
        TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
      },
    ]);
  });

  it('encrypts every queue, refuses plain HTTP, and never deduplicates by content', () => {
    const queues = all('SQS::Queue');
    expect(queues).toHaveLength(6);
    const statements = all('SQS::QueuePolicy').flatMap((policy) => policy.PolicyDocument.Statement);
    for (const queue of queues) {
      expect(queue.SqsManagedSseEnabled).toBe(true);
      expect(queue.ContentBasedDeduplication).toBeUndefined();
      expect(statements.filter(({ Resource }) => Resource.endsWith(`:${queue.QueueName}`))).toMatchObject([
        { Effect: 'Deny', Condition: { Bool: { 'aws:SecureTransport': 'false' } } },
      ]);
    }
  });

  it.each([
    ['pushes.fifo', 'plan', 'pushes-dead.fifo'],
    ['decisions.fifo', 'apply', 'decisions-dead.fifo'],
    ['waits', 'apply', 'waits-dead'],
  ])('feeds %s to %s with partial responses, a fitting time-out and dead letters', (name, consumer, dead) => {
    const queue = all('SQS::Queue').find(({ QueueName }) => short(QueueName) === name);
    const fn = functionsOf(template)[consumer];
    expect(
      all('Lambda::EventSourceMapping').filter(({ EventSourceArn }) => short(EventSourceArn) === name),
    ).toMatchObject([{ FunctionName: fn.FunctionName, FunctionResponseTypes: ['ReportBatchItemFailures'] }]);
    expect(queue.VisibilityTimeout).toBe(fn.Timeout);
    expect(queue.RedrivePolicy.maxReceiveCount).toBeGreaterThanOrEqual(5);
    expect(short(queue.RedrivePolicy.deadLetterTargetArn)).toBe(dead);
  });

  it('lets ten writes run at once', () => {
    const mappings = all('Lambda::EventSourceMapping').filter(({ FunctionName }) => FunctionName.endsWith('apply'));
    expect(mappings.map(({ ScalingConfig }) => ScalingConfig.MaximumConcurrency)).toEqual([5, 5]);
  });

  it('sweeps every minute, one sweep at a time, with no retries', () => {
    expect(all('Events::Rule')).toMatchObject([
      {
        ScheduleExpression: 'rate(1 minute)',
        Targets: [{ Arn: expect.stringMatching(/sweep$/), RetryPolicy: { MaximumRetryAttempts: 0 } }],
      },
    ]);
    expect(all('Lambda::EventInvokeConfig')).toMatchObject([
      { FunctionName: 'pathgate-default-sweep', MaximumRetryAttempts: 0 },
    ]);
    expect(functionsOf(template).sweep.Timeout).toBe(60);
  });

  it('generates the webhook secret, and resolves no secret into the template', () => {
    expect(all('SecretsManager::Secret')).toMatchObject([
      { Name: 'pathgate/default/webhook', GenerateSecretString: { PasswordLength: 48 } },
    ]);
    expect(JSON.stringify(template)).not.toContain('{{resolve:');
  });

  it('outputs the webhook URL and what to do next', () => {
    expect(Object.keys(template.Outputs)).toEqual(['WebhookUrl', 'InstallCommand', 'NextSteps', 'AlarmTopicArn']);
    expect(template.Outputs.WebhookUrl.Value['Fn::GetAtt']).toEqual([all('Lambda::Url')[0].id, 'FunctionUrl']);
    expect(template.Outputs.InstallCommand.Value).toMatch(/^pathgate install .* --service-account$/);
    expect(template.Outputs.NextSteps.Value).toMatch(
      /default\/github.*default\/kubeconfig.*default\/webhook.*pathgate check$/,
    );
    expect(template.Outputs.AlarmTopicArn.Value).toEqual({ Ref: all('SNS::Topic')[0].id });
  });
});

describe('the roles', () => {
  function may(name: string, action: string) {
    return functionsOf(template)
      [name].statements.filter(({ Action }) => [Action].flat().includes(action))
      .flatMap(({ Resource }) => Resource)
      .map(short)
      .sort();
  }

  it('are one for each function, with no managed policy and no wildcard', () => {
    const functions = Object.values(functionsOf(template));
    expect(new Set(functions.map(({ Role }) => Role)).size).toBe(4);
    expect(all('IAM::Role').flatMap((role) => role.ManagedPolicyArns ?? [])).toEqual([]);
    for (const { Action, Resource } of functions.flatMap(({ statements }) => statements)) {
      expect(
        [Action, Resource].flat().filter((text) => /\*/.test(text) && !/:log-group:[\w/-]+:\*$/.test(text)),
      ).toEqual([]);
    }
  });

  it('let receive log, read its secret and queue a hint, and nothing else', () => {
    expect(
      functionsOf(template)
        .receive.statements.flatMap(({ Action }) => Action)
        .sort(),
    ).toEqual(['logs:CreateLogStream', 'logs:PutLogEvents', 'secretsmanager:GetSecretValue', 'sqs:SendMessage']);
  });

  it.each([
    ['receive', ['webhook'], ['pushes.fifo']],
    ['sweep', ['kubeconfig'], ['decisions.fifo', 'pushes.fifo']],
    ['plan', ['github'], ['decisions.fifo', 'pushes-dead.fifo', 'waits']],
    [
      'apply',
      ['github', 'kubeconfig'],
      ['decisions-dead.fifo', 'decisions.fifo', 'pushes.fifo', 'waits', 'waits-dead'],
    ],
  ])('give %s only its own secrets and queues', (name, secrets, queues) => {
    expect(may(name, 'secretsmanager:GetSecretValue')).toEqual(
      secrets.map((each) => `secret:pathgate/default/${each}-??????`),
    );
    expect(may(name, 'sqs:SendMessage')).toEqual(queues);
  });

  it('do not reach a secret whose name merely starts the same', () => {
    const reads = (name: string) =>
      allows(
        functionsOf(template).plan.statements,
        'secretsmanager:GetSecretValue',
        `arn:aws:secretsmanager:us-east-1:123456789012:secret:${name}-a1B2c3`,
      );
    expect([reads('pathgate/default/github'), reads('pathgate/default/github-admin')]).toEqual([true, false]);
  });
});

describe('monitoring', () => {
  it('sends every alarm to a topic on which CloudWatch may publish', () => {
    const [topic] = all('SNS::Topic');
    expect(new Set(all('CloudWatch::Alarm').flatMap(({ AlarmActions }) => AlarmActions))).toEqual(new Set([topic.id]));
    expect(all('SNS::TopicPolicy')[0].PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({
        Effect: 'Allow',
        Action: 'sns:Publish',
        Principal: { Service: 'cloudwatch.amazonaws.com' },
      }),
    );
  });

  it('takes silence for a fault in the sweep alone', () => {
    expect(
      all('CloudWatch::Alarm').filter(({ TreatMissingData }) => TreatMissingData !== 'notBreaching'),
    ).toMatchObject([
      { MetricName: 'SweepsCompleted', TreatMissingData: 'breaching', ComparisonOperator: 'LessThanThreshold' },
    ]);
  });

  it('watches all three dead-letter queues', () => {
    const { Metrics } = all('CloudWatch::Alarm').find(({ AlarmName }) => AlarmName.endsWith('dead-letters'));
    const watched = Metrics.flatMap(({ MetricStat }) => MetricStat?.Metric.Dimensions ?? []).map(({ Value }) => Value);
    const dead = all('SQS::Queue').filter(({ QueueName }) => QueueName.includes('-dead'));
    expect(watched.sort()).toEqual(dead.map(({ QueueName }) => QueueName).sort());
  });

  it('has a runbook entry for each alarm, and none for an alarm that does not exist', () => {
    const runbook = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8');
    const entries = [...runbook.matchAll(/^### ([a-z-]+)$/gm)].map(([, name]) => name);
    expect(entries).toEqual(all('CloudWatch::Alarm').map(({ AlarmName }) => short(AlarmName)));
  });

  it('shows every metric on the dashboard', () => {
    const { widgets } = JSON.parse(all('CloudWatch::Dashboard')[0].DashboardBody);
    const shown = widgets
      .flatMap(({ properties }) => properties.metrics ?? [])
      .filter(([space]) => space === 'Pathgate');
    expect(shown.map(([, name]) => name).sort()).toEqual([...METRIC_NAMES].sort());
  });
});

describe('with no webhook', () => {
  let closed: ReturnType<typeof validated>;
  beforeAll(() => {
    closed = validated({ webhookEndpoint: 'none' });
  });

  it('has nothing public and no secret, and tells every function so', () => {
    const types = Object.values(closed.template.Resources).map(({ Type }) => Type);
    expect(types.filter((type) => /Url|ApiGateway|Secret/.test(type))).toEqual([]);
    expect(resourcesOf(closed.template, 'AWS::Lambda::Permission')).toMatchObject([
      { Principal: 'events.amazonaws.com' },
    ]);
    const urls = Object.entries(functionsOf(closed.template)).map(([name, fn]) => [
      name,
      fn.Environment.Variables.PATHGATE_WEBHOOK_URL,
    ]);
    expect(Object.fromEntries(urls)).toEqual({ sweep: 'none', plan: 'none', apply: 'none' });
    expect(JSON.stringify(closed.template.Outputs)).not.toMatch(/webhook/i);
    expect(closed.findings).toEqual([]);
  });

  it('lets go of nothing that would be retained, and so be in the way of a webhook later', () => {
    const gone = Object.entries(template.Resources).filter(([id]) => !(id in closed.template.Resources));
    expect(gone.length).toBeGreaterThan(0);
    expect(gone.filter(([, { DeletionPolicy = 'Delete' }]) => DeletionPolicy !== 'Delete')).toEqual([]);
  });
});

describe('cdk-nag and template validation', () => {
  const { vpcId, subnetIds } = EVERY_SETTING;

  it('find nothing with no settings', () => {
    expect(findings).toEqual([]);
  });

  it('both find a faulty queue', () => {
    const { findings } = validated({}, (stack) => {
      new CfnQueue(stack, 'Faulty').addPropertyOverride('VisibilityTimeout', 99_999);
    });
    expect(findings).toEqual(
      expect.arrayContaining([expect.stringMatching(/AwsSolutions-SQS/), expect.stringMatching(/[EF]\d{4}/)]),
    );
  });

  it('find nothing with a security group and an email, and are silenced for three rules, each with its reason', () => {
    const { stack, findings } = validated({ vpcId, subnetIds, alarmEmail: 'a@example.com' });
    expect(findings).toEqual([]);
    const silenced = stack.node
      .findAll()
      .flatMap(({ node }) => node.metadata)
      .filter(({ type }) => type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY)
      .flatMap(({ data }) => Object.entries(data));
    expect(Object.fromEntries(silenced)).toEqual({
      'Annotation::AwsSolutions-L1': expect.stringContaining('long-term release'),
      'Annotation::AwsSolutions-SMG4': expect.stringContaining('entered in GitHub'),
      'Annotation::AwsSolutions-IAM5[Resource::*]': expect.stringContaining('to join a VPC'),
    });
  });
});
