import { z } from 'zod';
import { inTurns } from '../common/collections.js';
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

/** The first pass reads every `auto` source once. A run takes only this many, since pushes to its ref wait for it. */
export const FIRST_PASS_SOURCES = 2000;

/** The ones that a run of the first pass takes. Those which cannot be read do not hold up the rest. */
export function nextUnread(unread: string[], now: number): string[] {
  return inTurns(unread, FIRST_PASS_SOURCES, now).slice(0, FIRST_PASS_SOURCES);
}
