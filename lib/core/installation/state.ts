import { z } from 'zod';
import { problemSchema } from '../problem.js';
import { DRIFT_POLICIES, MODES, PATH_CHOICES } from '../settings.js';
import { storedObject } from '../util/stored-object.js';

// What the table holds about the installation as a whole.

export const pauseSchema = storedObject({
  v: z.literal(1),
  paused: z.boolean(),
  reason: z.string().optional(),
  by: z.string().optional(),
  changedAt: z.number(),
});

/** The emergency stop. */
export type Pause = z.infer<typeof pauseSchema>;

const setGap = storedObject({ namespace: z.string(), set: z.string().optional(), cause: z.string() });

/** A namespace whose ApplicationSets could not be listed, or one set with a generator that cannot be watched. */
export type SetGap = z.infer<typeof setGap>;

export const gapSchema = storedObject({ namespace: z.string(), app: z.string().optional(), cause: z.string() });

export const heartbeatSchema = storedObject({
  v: z.literal(1),
  at: z.number(),
  /** The time since the sweep before. */
  afterMs: z.number().optional(),
  dryRun: z.boolean(),
  /** What the sweep could not read, while it served all else. */
  gaps: z.array(gapSchema).optional(),
  /** The groups whose messages `serve` does not handle for now, since they kept ending its process. */
  resting: z.array(z.string()).optional(),
  /** The UID of the guard's settings, by which a command knows the installation's cluster. */
  guard: z.string().optional(),
  /** Why the guard was not in force. */
  unguarded: problemSchema.optional(),
  /** Present if it serves ApplicationSets. */
  sets: storedObject({ gaps: z.array(setGap) }).optional(),
  /** What the installation serves, so that a reader can tell why an Application has no record. */
  scope: z
    .object({
      namespaces: z.array(z.string()),
      argocdNamespace: z.string().optional(),
      selector: z.string().optional(),
      defaultMode: z.enum(MODES),
      githubServerUrl: z.string(),
      installation: z.string().optional(),
      defaultPaths: z.enum(PATH_CHOICES).optional(),
      defaultOnDrift: z.enum(DRIFT_POLICIES).optional(),
      ignore: z.array(z.string()).optional(),
    })
    .optional(),
});

/** When the last whole sweep ended, so that a reader of the table can tell how fresh it is. */
export type Heartbeat = z.infer<typeof heartbeatSchema>;

/** A namespace that could not be listed, or one Application in it that could not be taken in. */
export type Gap = z.infer<typeof gapSchema>;

/** The cluster refused an Event in one namespace, and has taken none there since. */
export const eventRefusalSchema = storedObject({ v: z.literal(1), cause: z.string(), at: z.number() });

export type EventRefusal = z.infer<typeof eventRefusalSchema>;
