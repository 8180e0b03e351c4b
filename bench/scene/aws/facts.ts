import { functionsOf, resourcesOf } from '../../../test/rig/lambda-template.js';
import { sum } from '../../support/statistics.js';

/** What the synthesized template says, as far as the cost and the limits depend on it. */
export interface StackFacts {
  functions: Record<string, { megabytes: number; timeoutSeconds: number }>;
  /** The ARNs of those that Lambda polls. */
  queues: string[];
  /** CloudWatch bills an alarm for each metric that it reads. */
  alarmMetrics: number;
  dashboards: number;
}

export function factsOf(template: object): StackFacts {
  const functions = Object.entries<{ MemorySize: number; Timeout: number }>(functionsOf(template));
  return {
    functions: Object.fromEntries(
      functions.map(([name, { MemorySize, Timeout }]) => [name, { megabytes: MemorySize, timeoutSeconds: Timeout }]),
    ),
    queues: resourcesOf(template, 'AWS::Lambda::EventSourceMapping').map(({ EventSourceArn }) => EventSourceArn),
    alarmMetrics: sum(
      resourcesOf(template, 'AWS::CloudWatch::Alarm').map(
        ({ Metrics }) => Metrics?.filter((query: object) => 'MetricStat' in query).length ?? 1,
      ),
    ),
    dashboards: resourcesOf(template, 'AWS::CloudWatch::Dashboard').length,
  };
}
