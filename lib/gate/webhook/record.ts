// What the table has on webhook deliveries: one item for each repository that is followed, and one for all others.

import { z } from 'zod';
import { storedObject } from '../../common/values.js';

/** The id of the item for deliveries that concern no followed repository. No repository has this name. */
export const ELSEWHERE = 'elsewhere';

/** A signed push or ping that has come through the queue. `at` is when plan took it. */
export const deliverySchema = storedObject({
  delivery: z.string(),
  at: z.number(),
  event: z.enum(['push', 'ping']),
  /** The ping of an App or of an organisation names none. */
  repo: z.string().optional(),
});

export type Delivery = z.infer<typeof deliverySchema>;

export const deliveryRecordSchema = storedObject({
  v: z.literal(1),
  last: deliverySchema.optional(),
  /** When, since then, a branch was found moved with no delivery. */
  missed: z.array(z.number()).optional(),
  /** What GitHub said of the repository at the latest miss. It is asked only once they are enough to count. */
  described: storedObject({ name: z.string(), isOwn: z.boolean() }).optional(),
});

export type DeliveryRecord = z.infer<typeof deliveryRecordSchema>;
