import { Duration } from 'aws-cdk-lib';
import { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { type FunctionName, METRICS_NAMESPACE, SERVICE_NAME } from '../core/installation/resource-names.js';
import type { MetricName, QueueName } from '../core/ports.js';
import type { PathgateFunction } from './function.js';
import type { WorkQueue } from './queue.js';

/** What the alarms and the dashboard watch. */
export interface Watched {
  installation: string;
  functions: Record<FunctionName, PathgateFunction>;
  queues: Record<QueueName, WorkQueue>;
  sweepInterval: Duration;
}

/** Long enough for every period to hold a sweep, and so a value of each metric that the sweep reports. */
export function periodOf({ sweepInterval }: Watched): Duration {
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
