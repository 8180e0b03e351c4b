import { z } from 'zod';
import { type Drift, driftSchema } from '../drift/drift.js';
import { shortSha } from '../git/objects.js';
import { MODES } from '../settings.js';
import { type AppRecord, type End, isHandedOver, type Target, targetRevisions, targetSchema } from './schema.js';

/** Parsing a target with this leaves out the rest of it. */
export const logEntrySchema = z.object({
  ...targetSchema.pick({ number: true, cause: true, createdAt: true, delivery: true, repo: true }).shape,
  ...targetSchema.pick({ commit: true, since: true, sole: true, orphaned: true, files: true, fileCount: true }).shape,
  ...targetSchema.pick({ through: true, writes: true, rehearsed: true, end: true }).shape,
  v: z.literal(1),
  app: z.string(),
  uid: z.string(),
  mode: z.enum(MODES),
  revisions: z.array(z.string().nullable()),
  overwritten: driftSchema.optional(),
});

/** One decision: what caused it, what was written, and how it ended. */
export type LogEntry = z.infer<typeof logEntrySchema>;

export function logEntry(record: AppRecord): LogEntry {
  const { app, uid, mode, target } = record;
  const overwritten = overwrittenBy(record);
  const revisions = targetRevisions(record);
  return logEntrySchema.parse({ ...target, v: 1, app, uid, mode, revisions, ...(overwritten && { overwritten }) });
}

/** The drift that the target's sync has overwritten, or is overwriting. */
export function overwrittenBy({ mode, target }: AppRecord): Drift | undefined {
  const { overwrites } = target.progress;
  const outcome = target.end?.outcome;
  if (!overwrites || outcome === 'failed to render' || outcome === 'refused') return undefined;
  if (outcome === 'synced' || outcome === 'compared') return overwrites;
  if (mode !== 'refresh' && !isHandedOver(target)) return undefined;
  return { ...overwrites, doubt: overwrites.doubt ?? 'the sync was not seen to succeed' };
}

/** What made a target's change. Someone may revert it, so a commit is named alone only if it is the one. */
export function commitsOf({ commit, since, sole }: Pick<Target, 'commit' | 'since' | 'sole'>): string | undefined {
  if (!commit) return undefined;
  if (sole) return `commit ${shortSha(commit)}`;
  return since ? `the range ${shortSha(since)}..${shortSha(commit)}` : `the commits up to ${shortSha(commit)}`;
}

/** The log entry for an unfinished target that `next` takes the place of, if there is one. */
export function displacedEntry(record: AppRecord, next: Target | undefined, now: number): LogEntry | undefined {
  const { target } = record;
  if (target.end || target.number === next?.number) return undefined;
  const successor = (next && commitsOf(next)) ?? 'a change to the Application';
  const end: End = target.progress.failing
    ? { outcome: 'failed to sync', at: now, message: `gave way to ${successor}: ${target.progress.failing}` }
    : { outcome: 'superseded', at: now, message: `by ${successor}` };
  return logEntry({ ...record, target: { ...target, end } });
}
