import { z } from 'zod';
import { digest } from './util/digest.js';
import { storedObject } from './util/stored-object.js';

// Queued messages. Each only says where to look, so a late, repeated or redriven one is harmless.

const common = {
  v: z.literal(1),
  /** GitHub's delivery id, or the id of the sweep, that started this chain of messages. */
  delivery: z.string(),
  /** How many functions have handled the chain. The outbox ends one that is too long. */
  hops: z.number().int().nonnegative(),
  /** How far along its back-off it is. */
  looks: z.number().int().nonnegative().optional(),
  /** How many times in a row it has met a fault of ours. */
  failures: z.number().int().nonnegative().optional(),
  /** The sweep will send it again by itself, so it is not repeated while nothing happens. */
  swept: z.literal(true).optional(),
};

/** "Look at this repository": at the refs that a push concerns, at one tracked ref, or with neither at all of them. */
const hint = storedObject({
  ...common,
  kind: z.literal('hint'),
  repo: z.string(),
  /** Hints of one lane are handled in turn, and beside those of other lanes. The sweep's have none. */
  lane: z.string().optional(),
  tracked: z.string().optional(),
  push: storedObject({
    ref: z.string(),
    before: z.string(),
    after: z.string(),
    forced: z.boolean(),
    defaultBranch: z.string().optional(),
    /** Some of the changed files. They choose how Git is read, never what is decided. */
    files: z.array(z.string()).optional(),
  }).optional(),
});

const decision = storedObject({
  ...common,
  kind: z.literal('decision'),
  uid: z.string(),
  app: z.string(),
  number: z.number(),
  /** How often the Application had failed slowly when this was sent. */
  slow: z.number().optional(),
});

/** "Look at this guarded Application." `slow` is as above. */
const reconcile = storedObject({
  ...common,
  kind: z.literal('reconcile'),
  uid: z.string(),
  app: z.string(),
  slow: z.number().optional(),
});

/** "See whether this rollout's guarded members can go on." */
const advance = storedObject({ ...common, kind: z.literal('advance'), name: z.string() });
/** "Tell the guard that pathgate is alive until then." */
const renew = storedObject({ ...common, kind: z.literal('renew'), until: z.number() });

const rollout = storedObject({ ...common, kind: z.literal('rollout'), name: z.string() });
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

const message = z.discriminatedUnion('kind', [
  hint,
  decision,
  reconcile,
  advance,
  renew,
  rollout,
  status,
  set,
  preview,
]);

export type Message = z.infer<typeof message>;
export type Hint = z.infer<typeof hint>;
export type Push = NonNullable<Hint['push']>;
export type ApplyMessage = z.infer<typeof decision>;
export type ReconcileMessage = z.infer<typeof reconcile>;
export type AdvanceMessage = z.infer<typeof advance>;
export type RenewMessage = z.infer<typeof renew>;
export type RolloutMessage = z.infer<typeof rollout>;
export type StatusMessage = z.infer<typeof status>;
export type SetMessage = z.infer<typeof set>;
export type PreviewMessage = z.infer<typeof preview>;

/** What a message hands on to those that it causes. */
export type Chain = Pick<Message, 'v' | 'delivery' | 'hops'>;

export function parseMessage(body: string): Message | undefined {
  try {
    return message.safeParse(JSON.parse(body)).data;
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

/** The Applications that fail slowly share this many groups, and so take no more write slots than that. */
const SLOW_GROUPS = 2;

/** Work that a push must not wait for: the sweep's look at a repository, and a try of what fails slowly. */
export function isBackground(queued: Message): boolean {
  return queued.kind === 'hint' ? queued.lane === undefined : isSlow(queued);
}

function isSlow(queued: Message): queued is (ApplyMessage | ReconcileMessage) & { slow: number } {
  return (queued.kind === 'decision' || queued.kind === 'reconcile') && queued.slow !== undefined;
}

/** Messages of one group are handed out one batch at a time. */
export function groupOf(queued: Message): string {
  if (!isSlow(queued)) return topicOf(queued);
  return `slow ${Number.parseInt(digest(queued.uid).slice(0, 4), 16) % SLOW_GROUPS}`;
}

/** One look serves all messages of a topic. */
export function topicOf(queued: Message): string {
  switch (queued.kind) {
    case 'hint':
      return queued.lane === undefined ? queued.repo : `${queued.repo} ${queued.lane}`;
    case 'decision':
      return queued.uid;
    case 'reconcile':
      return `reconcile ${queued.uid}`;
    case 'advance':
      return `advance ${queued.name}`;
    case 'renew':
      return 'renew';
    case 'rollout':
      return `rollout ${queued.name}`;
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

interface Decided {
  uid: string;
  app: string;
  target: { number: number; delivery?: string };
  slow?: { failures: number };
}

export function applyMessageFor({ uid, app, target, slow }: Decided, chain: Chain): ApplyMessage {
  const { number, delivery = chain.delivery } = target;
  return { ...chain, kind: 'decision', delivery, uid, app, number, ...(slow && { slow: slow.failures }) };
}

export function setMessageFor({ repo, uid, set }: Pick<SetMessage, 'repo' | 'uid' | 'set'>, chain: Chain): SetMessage {
  return { ...chain, kind: 'set', repo, uid, set };
}

/** Asks each rollout that any of these Applications is in to see whether it can go on. */
export function rolloutMessages(records: { rollouts: { rollout: string }[] }[], chain: Chain): RolloutMessage[] {
  const names = new Set(records.flatMap((record) => record.rollouts.map(({ rollout }) => rollout)));
  return [...names].map((name) => ({ ...chain, kind: 'rollout', name }));
}

/** Has each open commit status looked at once. */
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
