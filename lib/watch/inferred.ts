import { z } from 'zod';
import { digest, storedObject } from '../common/values.js';
import { indexWatchers, type Watchers } from './watchers.js';

const entry = storedObject({
  uid: z.string(),
  /** Only a change in these can change which files it reads, or their content. */
  paths: z.array(z.string()),
  unread: z.literal(true).optional(),
});

/**
 * The paths that the `auto` sources of one ref watch. The index has those of annotations; these come from Git, so plan
 * writes them.
 */
export const inferredSchema = storedObject({
  v: z.literal(1),
  /** A digest of `apps`. They count only while the ref's cursor has the same stamp. */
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

/** The first pass reads every `auto` source once. These limits keep it from starving pushes of GitHub's allowance. */
export const FIRST_PASS = {
  /** In one run. */
  calls: 300,
  applications: 500,
  /** GitHub allows 900 calls a minute to one endpoint. */
  msPerCall: 100,
  /** The part of the hourly allowance that it leaves alone. */
  reserve: 0.25,
} as const;

const RUN_MS = FIRST_PASS.calls * FIRST_PASS.msPerCall;

/**
 * The ones that a run of the first pass takes. They rotate, so that those which cannot be read do not hold up the
 * rest.
 */
export function nextUnread(unread: string[], now: number): string[] {
  const { applications } = FIRST_PASS;
  const start = (Math.floor(now / RUN_MS) % Math.ceil(unread.length / applications)) * applications;
  return unread.slice(start, start + applications);
}
