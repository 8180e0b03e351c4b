// How proofs are asked for, and the answers. A queue can outlast a release, so these fields keep their names.

import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { storedObject } from '../../common/values.js';
import { proofSchema } from './link.js';

const requestSchema = storedObject({
  v: z.literal(1),
  /**
   * `describe` and `check` come from `pathgate check`, by Lambda's Invoke. `prove` is the sweep's request, through a
   * queue, for the harmless proofs. `noop` asks for nothing: that it can be sent proves the queue.
   */
  kind: z.enum(['describe', 'check', 'prove', 'noop']),
  /** Only the sweep can be told this by the stack, so it is passed on. */
  webhookUrl: z.string().optional(),
});

export type LinkRequest = z.infer<typeof requestSchema>;

export function asLinkRequest(value: unknown): LinkRequest | undefined {
  return requestSchema.safeParse(value).data;
}

/** The sweep's answer to `describe`. */
export const descriptionSchema = z.object({
  v: z.literal(1),
  functions: z.array(z.string().regex(/^[a-z]+$/)),
  webhookUrl: z.string().optional(),
});

export type Description = z.infer<typeof descriptionSchema>;

/** The answer to `check`. */
export const answerSchema = z.object({ v: z.literal(1), proofs: z.array(proofSchema).min(1) });

export type CheckAnswer = z.infer<typeof answerSchema>;

/** What `serve` wants in `Authorization` at `POST /check`. No delivery has such a body, so GitHub never signs one. */
export function checkAuthorization(secret: string, epochSeconds: number): string {
  const signature = createHmac('sha256', secret).update(`pathgate check ${epochSeconds}`).digest('hex');
  return `Pathgate ${epochSeconds}.${signature}`;
}
