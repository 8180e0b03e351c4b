// What the table holds for an ApplicationSet, and the steps of its refresh.

import { z } from 'zod';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Problem, problemSchema } from '../../common/errors.js';
import { redacted } from '../../common/redact.js';
import { fieldsOf, mapsOf, metadataOf, storedObject } from '../../common/values.js';
import { generatorKey, type WatchedGenerator, watchedGeneratorShape } from '../../watch/generators/watch.js';
import { storedReason } from '../migrate/reasons.js';

const refresh = storedObject({
  /** When the latest change was found. It also tells one refresh from the next. */
  at: z.number(),
  delivery: z.string(),
  /** No push asked for it: its generators were read for the first time, just after a sweep. */
  isFirst: z.literal(true).optional(),
  /** How often the annotation has been written since `at`, each time while it was absent. */
  writes: z.number(),
  writtenAt: z.number().optional(),
  /** The Applications' version before the first write whose results are still to be taken in. */
  watchFrom: z.string().optional(),
  notBefore: z.number().optional(),
  /** Why it is not done yet, if that is not the usual wait. */
  cause: storedReason.optional(),
});

/** One ApplicationSet's Git generators in one repository. */
export const setRecordSchema = storedObject({
  v: z.literal(1),
  uid: z.string(),
  set: z.string(),
  repo: z.string(),
  generators: z.array(
    storedObject({ ...watchedGeneratorShape, fingerprint: z.string().optional(), problem: problemSchema.optional() }),
  ),
  refresh: refresh.optional(),
});

export type SetRecord = z.infer<typeof setRecordSchema>;
export type Refresh = z.infer<typeof refresh>;
export type GeneratorResult = { fingerprint: string } | { problem: Problem };

const OVERDUE_MS = 5 * 60_000;

/** The record for a set as the sweep finds it. A generator that is as before keeps what is known of it. */
export function onSetSeen(
  stored: SetRecord | undefined,
  seen: Pick<SetRecord, 'uid' | 'set' | 'repo'>,
  generators: WatchedGenerator[],
): SetRecord {
  const known = new Map(stored?.generators.map((generator) => [generatorKey(generator), generator]));
  return { ...stored, v: 1, ...seen, generators: generators.map((one) => known.get(generatorKey(one)) ?? one) };
}

/**
 * `results` are by `generatorKey`. A generator that is read for the first time counts as changed, since nothing shows
 * which commit the controller last saw.
 */
export function onGeneratorsRead(
  record: SetRecord,
  results: ReadonlyMap<string, GeneratorResult>,
  delivery: string,
  now: number,
): SetRecord {
  const generators = record.generators.map((generator) => {
    const result = results.get(generatorKey(generator));
    return result ? { ...generator, problem: undefined, ...result } : generator;
  });
  const changed = record.generators.filter(({ fingerprint }, index) => fingerprint !== generators[index]?.fingerprint);
  if (changed.length === 0) return { ...record, generators };
  const isFirst = (!record.refresh && changed.every(({ fingerprint }) => fingerprint === undefined)) || undefined;
  const { at = 0, watchFrom, cause } = record.refresh ?? {};
  const next = { at: Math.max(now, at + 1), delivery, isFirst, writes: 0, watchFrom, cause };
  return { ...record, generators, refresh: next };
}

/** Why pushes may not reach the set. `isStopped`: a pause or a dry run explains any wait. */
export function troubleOf({ generators, refresh }: SetRecord, now: number, isStopped: boolean): string | undefined {
  const problem = generators.find((generator) => generator.problem)?.problem;
  if (problem) return `${problem.message}. Fix: ${problem.fix}`;
  if (!refresh || isStopped) return undefined;
  return refresh.cause ?? (now - refresh.at > OVERDUE_MS ? 'its refresh is overdue. Look in the log' : undefined);
}

export type RefreshStep =
  /** `counts`: the annotation was absent, so a run that begins now is the first to see it. */
  | { kind: 'write'; value: string; counts: boolean }
  | { kind: 'wait'; cause?: string }
  | { kind: 'delay'; seconds: number }
  /** `mayBeLate`: a poll or Argo CD's own webhook may have had the set do its work before `from`. */
  | { kind: 'take in'; from: string; mayBeLate: boolean };

/** The waits before the second and the third write. */
const REPEAT_AFTER_MS = [0, 10_000];
const PATIENCE_MS = 30_000;

/**
 * The controller removes the refresh annotation at the end of any run, even one that began earlier and so read Git from
 * its cache. That it has gone therefore proves nothing, and a refresh is repeated until it is seen to have an effect.
 */
export function nextRefreshStep(refresh: Refresh, set: unknown, now: number): RefreshStep {
  const present = fieldsOf(metadataOf(set).annotations)[ANNOTATIONS.setRefresh];
  if (present !== undefined) {
    // It stays while the set fails. This change may be the fix, and only another value starts another run.
    const value = String(refresh.at);
    if (refresh.writes === 0 && present !== value) return { kind: 'write', value, counts: false };
    return {
      kind: 'wait',
      cause: now - (refresh.writtenAt ?? refresh.at) < PATIENCE_MS ? undefined : whyUnserved(set),
    };
  }
  if (refresh.watchFrom !== undefined) {
    return { kind: 'take in', from: refresh.watchFrom, mayBeLate: refresh.writes === 1 && !refresh.isFirst };
  }
  const { notBefore = 0 } = refresh;
  if (now < notBefore) return { kind: 'delay', seconds: (notBefore - now) / 1000 };
  return { kind: 'write', value: 'true', counts: true };
}

function whyUnserved(set: unknown): string {
  const conditions = mapsOf(fieldsOf(fieldsOf(set).status).conditions);
  const error = conditions.find(({ type, status }) => type === 'ErrorOccurred' && status === 'True');
  return error
    ? `its controller says: ${redacted(String(error.message), fieldsOf(set).spec)}`
    : 'its controller has not served the refresh. Check that it runs, and watches this namespace';
}

/** `stored` may be for a later change than the step was, which the step then does not count for. */
export function afterWrite(
  stored: Refresh,
  acted: Refresh,
  { counts, watchFrom, now }: { counts: boolean; watchFrom: string; now: number },
): Refresh {
  const writes = counts && stored.at === acted.at ? stored.writes + 1 : stored.writes;
  return { ...stored, writes, writtenAt: now, watchFrom: stored.watchFrom ?? watchFrom };
}

/** Undefined once nothing is owed. */
export function afterTakingIn(stored: Refresh, acted: Refresh, hadEffect: boolean, now: number): Refresh | undefined {
  if (stored.watchFrom !== acted.watchFrom) return stored;
  const next = { ...stored, watchFrom: undefined, cause: undefined };
  if (stored.at !== acted.at || acted.writes === 0) return next;
  const delay = REPEAT_AFTER_MS[acted.writes - 1];
  return hadEffect || delay === undefined ? undefined : { ...next, notBefore: now + delay };
}
