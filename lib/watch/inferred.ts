import { z } from 'zod';
import { digest, storedObject } from '../common/values.js';
import { indexWatchers, type Watchers } from './watchers.js';

const entry = storedObject({
  uid: z.string(),
  /** Only a change in these can change what it reads, or what that holds. */
  paths: z.array(z.string()),
  unread: z.literal(true).optional(),
});

/** What the index is for annotations, for the `auto` sources of one ref. It comes from Git, so plan owns it. */
export const inferredSchema = storedObject({
  v: z.literal(1),
  /** Of `apps`. It is in force only while the cursor has the same. */
  stamp: z.string(),
  apps: z.array(entry),
});

export type Inferred = z.infer<typeof inferredSchema>;
export type InferredApp = z.infer<typeof entry>;

export function inferredOf(apps: InferredApp[]): Inferred {
  return { v: 1, stamp: digest(apps), apps };
}

export interface InferredPaths {
  apps: ReadonlyMap<string, InferredApp>;
  unread: string[];
  watchers(): Watchers;
}

export const NONE_INFERRED = inferredPaths([]);

export function inferredPaths(apps: InferredApp[]): InferredPaths {
  let watchers: Watchers | undefined;
  return {
    apps: new Map(apps.map((app) => [app.uid, app])),
    unread: apps.flatMap(({ uid, unread }) => (unread ? uid : [])),
    watchers: () => (watchers ??= indexWatchers(apps)),
  };
}

/** How a first pass shares GitHub, and the repository's queue, with pushes. */
export const FIRST_PASS = {
  /** In one run. */
  calls: 300,
  applications: 500,
  /** GitHub allows 900 calls a minute to one endpoint. */
  msPerCall: 100,
  /** With a call for each, this many sources take two and a half minutes. */
  fewLeft: 1500,
  /** The part of the hourly allowance that it leaves alone. */
  reserve: 0.25,
} as const;

const TURN_MS = FIRST_PASS.calls * FIRST_PASS.msPerCall;

/** The ones that a run of the first pass takes. They take turns, so that none that cannot be read holds up the rest. */
export function nextUnread(unread: string[], now: number): string[] {
  const { applications } = FIRST_PASS;
  const start = (Math.floor(now / TURN_MS) % Math.ceil(unread.length / applications)) * applications;
  return unread.slice(start, start + applications);
}
