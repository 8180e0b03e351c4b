import type { Problem } from '../../common/errors.js';
import type { MetricName, QueueName } from '../../common/ports.js';
import type { Mode } from '../../common/settings.js';
import type { Drift } from '../../drift/drift.js';
import type { Hold } from '../hold/holds.js';
import type { Decision, Outcome } from '../table/decisions.js';

// What can happen in the gate. Handlers say so once, and the recorder's sinks make log lines and metrics of it.

interface OfDelivery {
  delivery?: string;
}

interface OfApp {
  app: string;
  uid: string;
}

interface OfDecision extends OfDelivery, OfApp {
  mode: Mode;
  number: number;
  commit?: string;
}

interface OfRef extends OfDelivery {
  repo: string;
  ref: string;
}

interface OfRollout extends OfDelivery {
  rollout: string;
}

interface OfSet extends OfDelivery {
  set: string;
  repo?: string;
}

interface OfCommit extends OfDelivery {
  repo: string;
  commit: string;
}

interface OfPullRequest extends OfDelivery {
  repo: string;
  number: number;
}

export type CommentOutcome = 'created' | 'updated' | 'unchanged' | 'none';

export interface OfMessage extends OfDelivery {
  kind: string;
  app?: string;
  set?: string;
  repo?: string;
}

type Caused<Subject> = Subject & { cause: string };
type Ending = Caused<OfDecision> & { outcome: Outcome; fix?: string };

/** Each event's fields, which are those of its log line. */
export interface EventFields {
  'delivery accepted': OfDelivery;
  'delivery refused': Caused<OfDelivery> & { status: number };
  'delivery failed': Caused<OfDelivery>;
  'delivery not recorded': Caused<{ repo: string }>;
  'webhook broken': Caused<{ repo: string; fix: string }>;
  'push queued': OfRef & { after: string };

  'sweep measured': { gauges: Partial<Record<MetricName, number>> };
  'sweep completed': OfDelivery;
  'sweep interrupted': OfDelivery & { applications: number };
  'down to reserve': { repo: string; limit: number; remaining: number };
  'sweep incomplete': Caused<OfDelivery>;
  'sweep left out': Caused<OfDelivery> & { namespace: string };
  'nothing served': { cause: string; fix: string };
  'other namespace': { found: string; expected: string; fix: string };
  unserved: Caused<Partial<OfDecision & OfRef>> & { app: string; code: string; fix: string };

  'ref unfollowed': OfRef;
  'ref doubted': OfRef;
  'ref unavailable': Caused<OfRef> & { retryAfterSeconds?: number };
  'ref recovered': OfRef;
  'ref planned': OfRef & { commit: string; affected: number; following: number };
  ungated: { app: string; repo?: string; paths?: string[] };
  'fell back': Caused<{ app: string; repo?: string; watches: string }>;
  'first pass': OfRef & { left: number };
  decided: OfDecision & { files: string[]; fileCount: number };

  wrote: OfDecision & { write: string; detail: string };
  'dry run': OfDecision & { files: string[]; detail: string };
  /** For the decision log. It may come twice, and a `displaced` decision may have ended by itself meanwhile. */
  closing: { entry: Decision; displaced?: true };
  ended: Ending;
  failed: Ending;

  held: OfApp & { hold: Hold };
  'hold ended': OfApp & { hold: Hold };
  'awaits hold': Caused<OfDecision>;
  'awaits drift': Caused<OfDecision>;
  'overwrote drift': OfApp & Partial<OfDecision> & Drift;
  'old drift': OfApp & { since: string; fix: string };
  'kept drift': OfApp & Partial<OfDecision> & Drift;
  'missed change': OfDecision & { resources: string[] };
  'unguarded sync': OfApp & { revisions: string[]; resources: string[] };
  'guard missing': Caused<OfDelivery> & { fix: string };
  'link broken': Caused<{ link: string; fix?: string }>;
  'link mended': { link: string };
  'event lost': Caused<{ name: string }>;

  'set changed': OfSet & { commit?: string };
  'set refreshed': OfSet;
  'set taken in': OfSet & { applications: number };
  'set unserved': Caused<OfSet> & { fix?: string };

  'rollout halted': Caused<OfRollout> & Partial<OfApp>;
  'rollout in doubt': Caused<OfRollout>;
  admitted: OfRollout & { stage: string; applications: number };
  'status not queued': Caused<OfCommit>;
  'status not posted': Caused<OfCommit>;
  'statuses recovered': { repo: string };

  'preview queued': OfPullRequest;
  previewed: OfPullRequest & { commit: string; comment: CommentOutcome };
  'preview failed': Caused<OfPullRequest>;

  'service unavailable': Caused<OfMessage>;
  'message failed': Caused<OfMessage>;
  'message dropped': Caused<OfMessage>;
  'message buried': { messageId: string; queue: QueueName; cause: string };
  'message stuck': { messageId: string; cause: string };
}

export type EventName = keyof EventFields;
export type GateEvent = { [Name in EventName]: { event: Name } & EventFields[Name] }[EventName];

export function unserved(
  app: string,
  { code, message, fix }: Problem,
  subject: Partial<OfDecision & OfRef> = {},
): GateEvent {
  return { event: 'unserved', ...subject, app, code, cause: message, fix };
}
