import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { asTimestamp } from '../../argocd/status.js';
import { messageOf } from '../../common/errors.js';
import type { EventWriter, Ports } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { digest } from '../../common/values.js';
import { driftText } from '../../drift/drift.js';
import { shortSha } from '../../git/objects.js';
import { whoAndWhy } from '../hold/holds.js';
import type { GateEvent } from './events.js';
import { logSink, type Sink } from './recorder.js';

// The Events that Argo CD shows on an Application. People filter by these reasons, so they do not change.

const COMPONENT = 'pathgate';
const LONGEST_MESSAGE = 1000;
/** Leaves room for the digest in the 253 characters of a name. */
const LONGEST_PREFIX = 230;

export interface KubernetesEvent {
  metadata: { namespace: string; name: string };
  [field: string]: unknown;
}

interface Wording {
  reason: string;
  type: 'Normal' | 'Warning';
  message: string;
  /** In place of `keyOf`. */
  key?: string;
}

function changeOf(event: GateEvent): string {
  return 'commit' in event && event.commit ? `the change in ${shortSha(event.commit)}` : 'the Application';
}

/** Two reconciles can overlap, and both report one step of a decision. They choose one name, so the second is dropped. */
function keyOf(event: GateEvent): string | undefined {
  return 'number' in event ? `${event.number} ${changeOf(event)}` : undefined;
}

function wordingOf(event: GateEvent): Wording | undefined {
  const change = changeOf(event);
  switch (event.event) {
    case 'ended':
      return event.outcome === 'synced'
        ? { reason: 'Deployed', type: 'Normal', message: `Deployed ${change}` }
        : undefined;
    case 'failed':
      return {
        reason: 'DeployFailed',
        type: 'Warning',
        message: `Could not deploy ${change} (${event.outcome}): ${event.cause}`,
      };
    case 'held': {
      const { id, until, fault, configMap } = event.hold;
      const end = until === undefined ? '"pathgate unhold"' : new Date(until).toISOString();
      const message = fault
        ? `Held by the ConfigMap ${configMap}, which cannot be read: ${fault}`
        : `Held${whoAndWhy(event.hold)}: no change is deployed until ${end}`;
      return { reason: 'Held', type: fault ? 'Warning' : 'Normal', message, key: id };
    }
    case 'hold ended':
      return {
        reason: 'HoldEnded',
        type: 'Normal',
        message: `The hold${whoAndWhy(event.hold)} has ended`,
        key: event.hold.id,
      };
    case 'awaits drift':
      return {
        reason: 'WaitingForDrift',
        type: 'Warning',
        message: `Not deploying ${change}: waiting for ${event.cause}`,
        key: `${keyOf(event)} ${event.cause}`,
      };
    case 'overwrote drift': {
      const message = `Deploying ${change} ${event.doubt ? 'may have overwritten' : 'overwrote'} ${driftText(event)}`;
      return { reason: 'DriftOverwritten', type: 'Warning', message };
    }
    case 'kept drift':
      return { reason: 'DriftKept', type: 'Normal', message: `Deploying ${change} kept ${driftText(event)}` };
    case 'missed change':
      return {
        reason: 'MissedChange',
        type: 'Warning',
        message: `Deploying ${change}, although it changes no file that pathgate watches for this Application`,
      };
    case 'rollout halted':
      return {
        reason: 'RolloutHalted',
        type: 'Warning',
        message: `The rollout ${event.rollout} is halted by ${event.cause}`,
      };
    default:
      return undefined;
  }
}

/** Undefined for what is not worth an Event. */
export function kubernetesEventOf(event: GateEvent, now: number): KubernetesEvent | undefined {
  const wording = wordingOf(event);
  if (!wording || !('uid' in event) || !event.app || !event.uid) return undefined;
  const { reason, type, message, key = keyOf(event) ?? [message, now] } = wording;
  const [namespace = '', name = ''] = event.app.split('/');
  const prefix = name.slice(0, LONGEST_PREFIX).replace(/[.-]+$/, '');
  const at = asTimestamp(now);
  return {
    metadata: { namespace, name: `${prefix}.${digest([event.uid, reason, key]).slice(0, 16)}` },
    involvedObject: { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', namespace, name, uid: event.uid },
    source: { component: COMPONENT },
    reportingComponent: COMPONENT,
    reason,
    type,
    // kubectl prints it as it is.
    message: message.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, ' ').slice(0, LONGEST_MESSAGE),
    firstTimestamp: at,
    lastTimestamp: at,
    count: 1,
  };
}

const AT_ONCE = 4;
/** Past this, the cluster is not taking them, and more would only fill the memory. */
const MOST_PENDING = 10_000;

export interface KubernetesEvents {
  /** It never waits and never throws, so it is in no deployment's way. */
  sink: Sink;
  /** For a process that is about to be frozen or to end. It waits no longer than this. */
  flush(patienceMs: number): Promise<void>;
}

export function kubernetesEvents(
  writer: EventWriter,
  { log, clock, settings }: Pick<Ports, 'log' | 'clock'> & { settings: Settings },
): KubernetesEvents {
  const say = logSink(log);
  const limit = pLimit(AT_ONCE);
  const pending = new Set<Promise<unknown>>();

  return {
    sink(happened) {
      const event = settings.dryRun ? undefined : kubernetesEventOf(happened, clock.now());
      if (!event || pending.size >= MOST_PENDING) return undefined;
      const posting: Promise<unknown> = limit(() => writer.createEvent(event))
        .catch((error: unknown) => say({ event: 'event lost', name: event.metadata.name, cause: messageOf(error) }))
        .finally(() => pending.delete(posting));
      pending.add(posting);
      return undefined;
    },
    async flush(patienceMs) {
      if (pending.size === 0) return;
      const done = new AbortController();
      const timeUp = sleep(patienceMs, undefined, { signal: done.signal }).catch(() => undefined);
      await Promise.race([Promise.all(pending), timeUp]);
      done.abort();
    },
  };
}
