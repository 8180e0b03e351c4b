import type { Clock, Log, MetricName, Metrics } from '../../common/ports.js';
import type { DecisionLog } from '../table/decisions.js';
import type { EventName, GateEvent } from './events.js';

// The one way in which the gate says what happened.

/** The recorder is a sink too: the one that feeds all others. */
export type Sink = (event: GateEvent) => Promise<unknown> | undefined;

export function recorderOf(sinks: Sink[]): Sink {
  return (event) => Promise.all(sinks.map((sink) => sink(event)));
}

/** People search their logs for these words, so they do not change. */
const LINES: Record<EventName, [level: keyof Log, message: string] | null> = {
  'delivery accepted': null,
  'delivery refused': ['warn', 'refused a delivery'],
  'delivery failed': ['error', 'could not take a delivery'],
  'delivery not recorded': ['warn', 'could not record how a push was found'],
  'webhook broken': ['error', 'only the sweep finds the pushes to a repository'],
  'push queued': ['info', 'queued a push'],
  'sweep measured': null,
  'sweep completed': null,
  'sweep interrupted': ['info', 'the sweep goes on at its next start'],
  'sweep incomplete': ['error', 'the sweep is incomplete'],
  'sweep left out': ['warn', 'the sweep left out what it could not read'],
  'down to reserve': ['warn', "the sweep leaves the rest of GitHub's allowance to pushes"],
  'nothing served': ['error', 'no Application is served'],
  'other namespace': ['warn', 'Argo CD runs in another namespace, where rollouts are not looked for'],
  unserved: ['warn', 'cannot serve an Application'],
  'ref unfollowed': ['info', 'no Application follows this ref'],
  'ref doubted': ['info', 'the ref went back; reading it again before acting'],
  'ref unavailable': ['warn', 'cannot read GitHub'],
  'ref recovered': ['info', 'the ref can be read again'],
  'ref planned': ['info', 'planned'],
  ungated: ['warn', 'the paths match no file, so the whole repository is watched'],
  'fell back': ['warn', 'cannot tell all that an Application reads, so more is watched'],
  'first pass': ['info', 'the first pass goes on'],
  decided: ['info', 'decided'],
  wrote: ['info', 'wrote'],
  'dry run': ['info', 'dry run'],
  closing: null,
  ended: ['info', 'ended'],
  failed: ['error', 'a change was not deployed'],
  held: ['info', 'held'],
  'hold ended': ['info', 'the hold has ended'],
  'awaits hold': ['info', 'a change waits for a hold'],
  'awaits drift': ['warn', 'a change waits for drift'],
  'overwrote drift': ['warn', 'overwrote drift'],
  'old drift': ['warn', 'drift has lasted three days'],
  'kept drift': ['info', 'kept drift'],
  'missed change': ['warn', 'the watched paths missed a change, which Argo CD showed; delivering it'],
  'unguarded sync': ['warn', 'Argo CD ran a sync that the guard would have refused'],
  'guard missing': ['error', 'the guard is not in force'],
  'link broken': ['error', 'a link is broken'],
  'link mended': ['info', 'a link holds again'],
  'event lost': ['info', 'could not record a Kubernetes Event'],
  'set changed': ['info', 'an ApplicationSet is due a refresh'],
  'set refreshed': ['info', 'refreshed an ApplicationSet'],
  'set taken in': ['info', 'took in generated Applications'],
  'set unserved': ['warn', 'pushes may not reach an ApplicationSet'],
  'rollout halted': ['error', 'the rollout is halted'],
  'rollout in doubt': ['warn', 'the rollout waits, since no earlier stage can vouch for the change'],
  admitted: ['info', 'the rollout goes on'],
  'status not queued': ['warn', 'could not queue a commit status'],
  'status not posted': ['warn', 'could not post a commit status'],
  'statuses recovered': ['info', 'commit statuses can be posted again'],
  'preview queued': ['info', 'queued a preview'],
  previewed: ['info', 'previewed'],
  'preview failed': ['warn', 'could not preview a pull request'],
  'service unavailable': ['warn', 'a service is unavailable; trying again later'],
  'message failed': ['error', 'could not handle a message'],
  'message dropped': ['info', 'left the rest to the sweep'],
  'message buried': ['error', 'moved a message to the dead letters'],
  'message stuck': ['error', 'could not set a message aside'],
};

export function logSink(log: Log): Sink {
  return ({ event, ...fields }) => {
    const line = LINES[event];
    return void (line && log[line[0]](line[1], fields));
  };
}

const COUNTED: Partial<Record<EventName, MetricName>> = {
  'delivery accepted': 'DeliveriesAccepted',
  'delivery refused': 'DeliveriesRefused',
  'delivery failed': 'DeliveriesFailed',
  'sweep completed': 'SweepsCompleted',
  decided: 'Decisions',
  wrote: 'Writes',
  failed: 'Failures',
};

export function metricsSink(metrics: Metrics): Sink {
  return (event) => {
    const counted = COUNTED[event.event];
    if (counted) metrics.record(counted, 1);
    if (event.event !== 'sweep measured') return undefined;
    for (const [name, value] of Object.entries(event.gauges)) metrics.record(name as MetricName, value);
    return undefined;
  };
}

const DAY_SECONDS = 24 * 60 * 60;

export function decisionLogSink(decisionLog: DecisionLog, retentionDays: number, clock: Clock): Sink {
  return (event) => {
    if (event.event !== 'closing') return undefined;
    const expiresAt = Math.floor(clock.now() / 1000) + retentionDays * DAY_SECONDS;
    return decisionLog.write(event.entry, expiresAt, event.displaced === true);
  };
}
