import { Duration } from 'aws-cdk-lib';
import { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { METRICS_NAMESPACE, SERVICE_NAME } from '../core/installation/resource-names.js';
import type { MetricName } from '../core/ports.js';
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
