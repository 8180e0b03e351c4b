import type {
  Clock,
  Cluster,
  CommitStatuses,
  DeadLetters,
  GitHost,
  Log,
  Metrics,
  Queues,
  Table,
} from '../core/ports.js';
import type { Settings } from '../core/settings.js';

export interface BaseContext {
  settings: Settings;
  table: Table;
  queues: Queues;
  log: Log;
  metrics: Metrics;
  clock: Clock;
  /** The longest chain of messages. The default stays under Lambda's loop limit. */
  hopLimit?: number;
}

export interface SweepContext extends BaseContext {
  cluster: Cluster;
}

export interface PlanContext extends BaseContext {
  git: GitHost;
  deadLetters: DeadLetters;
  /** Epoch milliseconds at which to wind up. What is left is picked up by a later run. */
  deadline?: number;
}

export interface ApplyContext extends PlanContext {
  cluster: Cluster;
  statuses: CommitStatuses;
}

export function isOutOfTime({ deadline, clock }: PlanContext): boolean {
  return deadline !== undefined && clock.now() >= deadline;
}
