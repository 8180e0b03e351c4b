// The CloudWatch dashboard.

import {
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  type IAlarm,
  type IMetric,
  LogQueryWidget,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { baseName } from '../common/names.js';
import type { MetricName } from '../common/ports.js';
import { pathgateMetric, type Watched } from './alarms.js';

function graph(title: string, left: IMetric[], right?: IMetric[]): GraphWidget {
  return new GraphWidget({ title, left, right, width: 8, leftYAxis: { min: 0 } });
}

function each<T>(parts: Record<string, T>, metricOf: (part: T, options: { label: string }) => IMetric): IMetric[] {
  return Object.entries(parts).map(([label, part]) => metricOf(part, { label }));
}

export function addDashboard(scope: Construct, watched: Watched, alarms: IAlarm[]): void {
  const { functions, queues } = watched;
  const counts = (...names: MetricName[]): IMetric[] => names.map((name) => pathgateMetric(watched, name, 'Sum'));
  const levels = (...names: MetricName[]): IMetric[] => names.map((name) => pathgateMetric(watched, name, 'Maximum'));

  new Dashboard(scope, 'Dashboard', {
    dashboardName: baseName(watched.installation),
    widgets: [
      [new AlarmStatusWidget({ title: 'Alarms', alarms, width: 24 })],
      [
        graph(
          'Deliveries',
          counts('DeliveriesAccepted', 'DeliveriesRefused', 'DeliveriesFailed'),
          levels('WebhooksBroken'),
        ),
        graph('Decisions', counts('Decisions', 'Writes', 'Failures')),
        graph('Applications', levels('ApplicationsWaiting', 'ApplicationsUnserved'), levels('Applications')),
      ],
      [
        graph('Sweeps', counts('SweepsCompleted')),
        graph('Longest wait and oldest hold', levels('OldestWaitSeconds'), levels('OldestHoldSeconds')),
        graph('Stopped', levels('LinksBroken', 'GuardMissing', 'Paused', 'RolloutsHalted'), levels('ApplicationsHeld')),
      ],
      [
        graph(
          'Queued messages',
          each(queues, ({ queue }, options) => queue.metricApproximateNumberOfMessagesVisible(options)),
        ),
        graph(
          'Oldest message',
          each(queues, ({ queue }, options) => queue.metricApproximateAgeOfOldestMessage(options)),
        ),
        graph(
          'Dead letters',
          each(queues, ({ deadLetters }, options) => deadLetters.metricApproximateNumberOfMessagesVisible(options)),
        ),
      ],
      [
        graph(
          'Function errors',
          each(functions, ({ lambda }, options) => lambda.metricErrors(options)),
        ),
        graph(
          'Function throttles',
          each(functions, ({ lambda }, options) => lambda.metricThrottles(options)),
        ),
        graph(
          'Longest invocation',
          each(functions, ({ lambda }, options) => lambda.metricDuration({ ...options, statistic: 'Maximum' })),
        ),
      ],
      [
        new LogQueryWidget({
          title: 'Warnings and errors',
          logGroupNames: Object.values(functions).map(({ logGroup }) => logGroup.logGroupName),
          queryLines: [
            'fields @timestamp, @message',
            "filter level in ['WARN', 'ERROR']",
            'sort @timestamp desc',
            'limit 50',
          ],
          width: 24,
        }),
      ],
    ],
  });
}
