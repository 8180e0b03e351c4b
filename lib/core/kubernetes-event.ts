import { driftText } from './drift/drift.js';
import type { PipelineEvent } from './events.js';
import { shortSha } from './git/objects.js';
import { whoAndWhy } from './hold/hold.js';
import { digest } from './util/digest.js';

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
  /** For what both a command and the installation report. They then choose one name, and the second is dropped. */
  key?: string;
}

function wordingOf(event: PipelineEvent): Wording | undefined {
  const change = 'commit' in event && event.commit ? `the change in ${shortSha(event.commit)}` : 'the Application';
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
      };
    case 'overwrote drift': {
      const message = `Deploying ${change} ${event.doubt ? 'may have overwritten' : 'overwrote'} ${driftText(event)}`;
      return { reason: 'DriftOverwritten', type: 'Warning', message };
    }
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
export function kubernetesEventOf(event: PipelineEvent, now: number): KubernetesEvent | undefined {
  const wording = wordingOf(event);
  if (!wording || !('uid' in event) || !event.app || !event.uid) return undefined;
  const { reason, type, message, key = [message, now] } = wording;
  const [namespace = '', name = ''] = event.app.split('/');
  const prefix = name.slice(0, LONGEST_PREFIX).replace(/[.-]+$/, '');
  const at = new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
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
