import { z } from 'zod';
import { digest, storedObject } from '../common/values.js';
import { pushSchema } from '../git/events.js';

// Queued messages. Each only names what to read afresh, so a late, repeated or redriven one is harmless.
// A queue can outlast a release, so their fields keep their names.

const common = {
  v: z.literal(1),
  /** GitHub's delivery id, or the id of the sweep, that started this chain of messages. */
  delivery: z.string(),
  /** How many functions have handled the chain. The outbox ends one that is too long. */
  hops: z.number().int().nonnegative(),
  /** How often it has been requeued. */
  looks: z.number().int().nonnegative().optional(),
  /** How many times in a row it has met an unexpected error. */
  failures: z.number().int().nonnegative().optional(),
  /** The sweep will send it again by itself, so it is not repeated while nothing happens. */
  swept: z.literal(true).optional(),
};

/** "Plan this repository": the refs that `push` concerns, the one ref `tracked`, or with neither all of them. */
const hint = storedObject({
  ...common,
  kind: z.literal('hint'),
  repo: z.string(),
  /** With `repo`, the name of its message group: the ref that was pushed to, as a rule. The sweep's hints have none. */
  lane: z.string().optional(),
  tracked: z.string().optional(),
  push: pushSchema.optional(),
});

/** "GitHub has pinged the webhook." */
const ping = storedObject({ ...common, kind: z.literal('ping'), repo: z.string().optional() });

/** "Reconcile this Application." */
const reconcile = storedObject({
  ...common,
  kind: z.literal('reconcile'),
  uid: z.string(),
  app: z.string(),
  /** How often the Application had failed slowly when this was sent. */
  slow: z.number().optional(),
});

/** "See whether this rollout can go on." */
const advance = storedObject({ ...common, kind: z.literal('advance'), name: z.string() });
/** "Tell the guard that pathgate is alive until then." */
const renew = storedObject({ ...common, kind: z.literal('renew'), until: z.number() });

const status = storedObject({ ...common, kind: z.literal('status'), repo: z.string(), commit: z.string() });
const set = storedObject({ ...common, kind: z.literal('set'), repo: z.string(), uid: z.string(), set: z.string() });

const preview = storedObject({
  ...common,
  kind: z.literal('preview'),
  repo: z.string(),
  number: z.number(),
  /** The head from before the push that caused it. */
  replaces: z.string().optional(),
});

const message = z.discriminatedUnion('kind', [hint, ping, reconcile, advance, renew, status, set, preview]);

export type Message = z.infer<typeof message>;
export type Hint = z.infer<typeof hint>;
export type Ping = z.infer<typeof ping>;
export type ReconcileMessage = z.infer<typeof reconcile>;
export type AdvanceMessage = z.infer<typeof advance>;
export type RenewMessage = z.infer<typeof renew>;
export type StatusMessage = z.infer<typeof status>;
export type SetMessage = z.infer<typeof set>;
export type PreviewMessage = z.infer<typeof preview>;

/** What a message hands on to those that it causes. */
export type Chain = Pick<Message, 'v' | 'delivery' | 'hops'>;

/** What release 0d87c60 may have left in a queue. */
const FORMER_KINDS = new Map([
  ['decision', 'reconcile'],
  ['rollout', 'advance'],
]);

export function parseMessage(body: string): Message | undefined {
  try {
    const raw: { kind: string } = JSON.parse(body);
    return message.safeParse({ ...raw, kind: FORMER_KINDS.get(raw.kind) ?? raw.kind }).data;
  } catch {
    return undefined;
  }
}

export function startChain(delivery: string): Chain {
  return { v: 1, delivery, hops: 0 };
}

export function continueChain({ delivery, hops }: Chain): Chain {
  return { v: 1, delivery, hops: hops + 1 };
}

export function isForPlan(queued: Message): queued is Hint | Ping {
  return queued.kind === 'hint' || queued.kind === 'ping';
}

/** The Applications that fail slowly share this many groups, and so occupy no more workers than that. */
const SLOW_GROUPS = 2;

/** Work that a push must not wait for: the sweep's read of a repository, and a try of what fails slowly. */
export function isBackground(queued: Message): boolean {
  return queued.kind === 'hint' ? queued.lane === undefined : isSlow(queued);
}

function isSlow(queued: Message): queued is ReconcileMessage & { slow: number } {
  return queued.kind === 'reconcile' && queued.slow !== undefined;
}

/** Messages of one group are handed out one batch at a time. */
export function groupOf(queued: Message): string {
  if (!isSlow(queued)) return topicOf(queued);
  return `slow ${Number.parseInt(digest(queued.uid).slice(0, 4), 16) % SLOW_GROUPS}`;
}

/** Messages of one topic ask for the same thing, so it is done once for all of them in a batch. */
export function topicOf(queued: Message): string {
  switch (queued.kind) {
    case 'hint':
      return queued.lane === undefined ? queued.repo : `${queued.repo} ${queued.lane}`;
    case 'ping':
      return `ping ${queued.repo ?? ''}`;
    case 'reconcile':
      return `reconcile ${queued.uid}`;
    case 'advance':
      return `advance ${queued.name}`;
    case 'renew':
      return 'renew';
    case 'status':
      return `status ${queued.repo} ${queued.commit}`;
    case 'set':
      return `set ${queued.repo} ${queued.uid}`;
    case 'preview':
      return `${queued.repo}#${queued.number}`;
  }
}

/** For log lines. */
export function subjectOf(queued: Message): {
  delivery: string;
  kind: string;
  app?: string;
  set?: string;
  repo?: string;
} {
  const { delivery, kind } = queued;
  return {
    delivery,
    kind,
    ...('app' in queued && { app: queued.app }),
    ...('set' in queued && { set: queued.set }),
    ...('repo' in queued && { repo: queued.repo }),
  };
}

export function setMessageFor({ repo, uid, set }: Pick<SetMessage, 'repo' | 'uid' | 'set'>, chain: Chain): SetMessage {
  return { ...chain, kind: 'set', repo, uid, set };
}

/** One message for each open commit status, which is not requeued. */
export function statusMessages(
  reports: Pick<StatusMessage, 'repo' | 'commit' | 'delivery'>[],
  chain: Chain,
): Message[] {
  return reports.map(({ repo, commit, delivery }) => ({
    ...chain,
    kind: 'status',
    delivery,
    repo,
    commit,
    swept: true,
  }));
}

/**
 * What a handler asks to happen next. No handler counts tries or failures itself.
 * `requeue`: handle this again, ever less often, until the sweep takes over; with `news`, start the back-off afresh.
 * With `awaitsRefresh`, it is worth handling the moment that Argo CD's refresh has ended.
 * `requeueAfter`: handle it once more, after that many seconds.
 */
export type Requeue =
  | { requeue: Message; news?: boolean; notBeforeSeconds?: number; awaitsRefresh?: true }
  | { message: Message; requeueAfter: number };
