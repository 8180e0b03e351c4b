import { z } from 'zod';

// Queued messages. Each only says where to look, so a late, repeated or redriven one is harmless.

const common = {
  v: z.literal(1),
  /** GitHub's delivery id, or the id of the sweep, that started this chain of messages. */
  delivery: z.string(),
  /** How many functions have handled the chain. Lambda ends a chain that comes to one function 16 times. */
  hops: z.number().int().nonnegative(),
  /** How many times we have already looked again. */
  looks: z.number().int().nonnegative().optional(),
  /** From the sweep, which will come again by itself. Such a decision is looked at even if its target has ended. */
  swept: z.literal(true).optional(),
};

/** "Look at this repository": at the refs that a push concerns, at one tracked ref, or with neither at all of them. */
const hint = z.object({
  ...common,
  kind: z.literal('hint'),
  repo: z.string(),
  tracked: z.string().optional(),
  push: z
    .object({
      ref: z.string(),
      before: z.string(),
      after: z.string(),
      forced: z.boolean(),
      defaultBranch: z.string().optional(),
      /** Some of the changed files. They choose how Git is read, never what is decided. */
      files: z.array(z.string()).optional(),
    })
    .optional(),
});

const decision = z.object({
  ...common,
  kind: z.literal('decision'),
  uid: z.string(),
  app: z.string(),
  number: z.number(),
});

const rollout = z.object({ ...common, kind: z.literal('rollout'), name: z.string() });
const status = z.object({ ...common, kind: z.literal('status'), repo: z.string(), commit: z.string() });

const message = z.discriminatedUnion('kind', [hint, decision, rollout, status]);

export type Message = z.infer<typeof message>;
export type Hint = z.infer<typeof hint>;
export type Push = NonNullable<Hint['push']>;
export type ApplyMessage = z.infer<typeof decision>;
export type RolloutMessage = z.infer<typeof rollout>;
export type StatusMessage = z.infer<typeof status>;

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

/** Messages of one group are handled one batch at a time. */
export function groupOf(queued: Message): string {
  switch (queued.kind) {
    case 'hint':
      return queued.repo;
    case 'decision':
      return queued.uid;
    case 'rollout':
      return `rollout ${queued.name}`;
    case 'status':
      return `status ${queued.repo} ${queued.commit}`;
  }
}
