import { z } from 'zod';
import { type Problem, problemSchema } from '../problem.js';
import { storedObject } from '../util/stored-object.js';
import { generatorKey, type WatchedGenerator, watchedGeneratorShape } from './watch.js';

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
  cause: z.string().optional(),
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
export type GeneratorReading = { fingerprint: string } | { problem: Problem };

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
 * `readings` are by `generatorKey`. A generator that is read for the first time counts as changed, since nothing shows
 * which commit the controller last saw.
 */
export function onGeneratorsRead(
  record: SetRecord,
  readings: ReadonlyMap<string, GeneratorReading>,
  delivery: string,
  now: number,
): SetRecord {
  const generators = record.generators.map((generator) => {
    const reading = readings.get(generatorKey(generator));
    if (!reading || ('problem' in reading && reading.problem.code === generator.problem?.code)) return generator;
    return { ...generator, problem: undefined, ...reading };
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
