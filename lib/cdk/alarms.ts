// The alarms and their topic. Each has an entry of the same name in the runbook.

import { Duration, Stack } from 'aws-cdk-lib';
import {
  Alarm,
  ComparisonOperator,
  type IAlarm,
  type IMetric,
  MathExpression,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Construct } from 'constructs';
import { baseName, METRICS_NAMESPACE, SERVICE_NAME } from '../common/names.js';
import type { MetricName } from '../common/ports.js';
import type { Functions } from './functions.js';
import type { WorkQueues } from './queue.js';

/** What the alarms and the dashboard watch. */
export interface Watched {
  installation: string;
  functions: Functions;
  queues: WorkQueues;
  sweepInterval: Duration;
}

/** Long enough for every period to hold a sweep, and so a value of each metric that the sweep reports. */
function periodOf({ sweepInterval }: Watched): Duration {
  return Duration.minutes(Math.max(5, 2 * sweepInterval.toMinutes()));
}

export function pathgateMetric(
  watched: Watched,
  metricName: MetricName,
  statistic: 'Sum' | 'Maximum' | 'Minimum',
): Metric {
  return new Metric({
    namespace: METRICS_NAMESPACE,
    metricName,
    dimensionsMap: { service: SERVICE_NAME, installation: watched.installation },
    statistic,
    period: periodOf(watched),
  });
}

interface AlarmsProps extends Watched {
  longWait: Duration;
  longHold: Duration;
  topic?: ITopic;
  email?: string;
  encryptionKey?: IKey;
}

interface Rule {
  /** Also the heading of its entry in the runbook. */
  name: string;
  means: string;
  metric: IMetric;
  /** 1 unless given. */
  threshold?: number;
  /** How many periods in a row. 1 unless given. */
  periods?: number;
  /** The alarm is for a metric that stays under the threshold, or is missing. */
  whenAbsent?: boolean;
}

function combine<T>(
  how: 'SUM' | 'MAX',
  label: string,
  parts: Record<string, T>,
  metricOf: (part: T) => IMetric,
): IMetric {
  const usingMetrics = Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, metricOf(part)]));
  return new MathExpression({ expression: `${how}([${Object.keys(parts).join(', ')}])`, usingMetrics, label });
}

function rulesFor(props: AlarmsProps): Rule[] {
  const periodsIn = (minutes: number): number => Math.ceil(minutes / periodOf(props).toMinutes());
  return [
    {
      name: 'dead-letters',
      means: 'A message could not be handled and lies in a dead-letter queue.',
      metric: combine('SUM', 'Dead letters', props.queues, ({ deadLetters }) =>
        deadLetters.metricApproximateNumberOfMessagesVisible(),
      ),
    },
    {
      name: 'old-messages',
      means: 'A message has been queued for more than twenty minutes.',
      metric: combine('MAX', 'Oldest message', props.queues, ({ queue }) =>
        queue.metricApproximateAgeOfOldestMessage(),
      ),
      // Above SQS's longest delay, which a message in `waits` may use.
      threshold: 20 * 60,
    },
    {
      name: 'sweep-stopped',
      means:
        'No sweep completes, so new Applications and lost deliveries go unnoticed, and the guard will take pathgate to be down.',
      metric: pathgateMetric(props, 'SweepsCompleted', 'Sum'),
      periods: 2,
      whenAbsent: true,
    },
    {
      name: 'guard-missing',
      means: 'The guard is not in force, so any commit can revert hand edits, and no hold or stage stops Argo CD.',
      metric: pathgateMetric(props, 'GuardMissing', 'Minimum'),
    },
    {
      name: 'links-broken',
      means: 'A right, a route or a secret that pathgate needs does not work. "pathgate check" names it and its cure.',
      metric: pathgateMetric(props, 'LinksBroken', 'Minimum'),
    },
    {
      name: 'applications-unserved',
      means: 'An Application has a problem that keeps changes in Git from it.',
      metric: pathgateMetric(props, 'ApplicationsUnserved', 'Minimum'),
      periods: periodsIn(15),
    },
    {
      name: 'decision-failed',
      means: 'A change failed to render or to sync.',
      metric: pathgateMetric(props, 'Failures', 'Sum'),
    },
    {
      name: 'rollout-halted',
      means: 'A rollout has halted, and its later stages do not get the change.',
      metric: pathgateMetric(props, 'RolloutsHalted', 'Maximum'),
    },
    {
      name: 'long-wait',
      means: `A change has waited ${props.longWait.toHumanString()} or more to reach its Application.`,
      metric: pathgateMetric(props, 'OldestWaitSeconds', 'Maximum'),
      threshold: props.longWait.toSeconds(),
    },
    {
      name: 'deliveries-failed',
      means: 'A delivery from GitHub could not be checked or queued.',
      metric: pathgateMetric(props, 'DeliveriesFailed', 'Sum'),
    },
    {
      name: 'webhook-broken',
      means: "Only the sweep finds a repository's pushes, so its webhook is missing or broken.",
      metric: pathgateMetric(props, 'WebhooksBroken', 'Minimum'),
    },
    {
      name: 'function-errors',
      means: 'Functions keep crashing or timing out.',
      metric: combine('SUM', 'Errors', props.functions, ({ lambda }) => lambda.metricErrors()),
      periods: 2,
    },
    {
      name: 'still-paused',
      means: 'pathgate has been paused for an hour, and no change is deployed.',
      metric: pathgateMetric(props, 'Paused', 'Minimum'),
      periods: periodsIn(60),
    },
    {
      name: 'forgotten-hold',
      means: `A hold with no end has lasted ${props.longHold.toHumanString()} or more.`,
      metric: pathgateMetric(props, 'OldestHoldSeconds', 'Maximum'),
      threshold: props.longHold.toSeconds(),
    },
  ];
}

export class Alarms extends Construct {
  readonly topic: ITopic;
  /** References by name, so that the dashboard does not depend on the alarms' resources. */
  readonly all: IAlarm[];

  constructor(scope: Construct, id: string, props: AlarmsProps) {
    super(scope, id);
    this.topic = props.topic ?? this.createTopic(props);
    const notify = new SnsAction(this.topic);
    this.all = rulesFor(props).map((rule) => {
      const alarmName = `${baseName(props.installation)}-${rule.name}`;
      const alarm = new Alarm(this, rule.name, {
        alarmName,
        alarmDescription: `${rule.means} See docs/runbook.md#${rule.name} in pathgate.`,
        metric: rule.metric,
        threshold: rule.threshold ?? 1,
        evaluationPeriods: rule.periods ?? 1,
        comparisonOperator: rule.whenAbsent
          ? ComparisonOperator.LESS_THAN_THRESHOLD
          : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
        treatMissingData: rule.whenAbsent ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
      });
      alarm.addAlarmAction(notify);
      return Alarm.fromAlarmName(this, `${rule.name}-by-name`, alarmName);
    });
  }

  private createTopic({ installation, email, encryptionKey }: AlarmsProps): Topic {
    // Not SNS's own key: CloudWatch cannot publish to a topic that is encrypted with it.
    const topic = new Topic(this, 'Topic', {
      topicName: `${baseName(installation)}-alarms`,
      enforceSSL: true,
      masterKey: encryptionKey,
    });
    // Enforcing TLS replaces the topic's default policy, which is what would let CloudWatch publish.
    const cloudWatch = {
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
    };
    topic.addToResourcePolicy(
      new PolicyStatement({ ...cloudWatch, actions: ['sns:Publish'], resources: [topic.topicArn] }),
    );
    encryptionKey?.addToResourcePolicy(
      new PolicyStatement({ ...cloudWatch, actions: ['kms:Decrypt', 'kms:GenerateDataKey*'], resources: ['*'] }),
    );
    if (email) topic.addSubscription(new EmailSubscription(email));
    return topic;
  }
}
