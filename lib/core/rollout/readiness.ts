import { type Cursor, GITHUB_UNAVAILABLE } from '../cursor.js';
import { type AppRecord, isPlanned, type TrackedSource } from '../record.js';
import type { RolloutSpec } from './spec.js';
import { stagesSelecting } from './stages.js';

// Records are written one by one. Production must not be let go because the canary's is not there yet.

/** `cursorOf` gives nothing for a ref whose cursor changed while the records were being read. */
export function areAllPlanned(records: AppRecord[], cursorOf: (source: TrackedSource) => Cursor | undefined): boolean {
  const heads = new Map<string, string>();
  const isAtRest = (cursor: Cursor | undefined): boolean => {
    if (!cursor?.head || !cursor.settled || cursor.problem || cursor.doubtUntil) return false;
    // `HEAD` and `main` have a cursor each.
    const branch = `${cursor.repo} ${cursor.head.name}`;
    if (!heads.has(branch)) heads.set(branch, cursor.head.commit);
    return heads.get(branch) === cursor.head.commit;
  };
  return records.every((record) => {
    const cursors = record.sources.flatMap((source) => (source ? [cursorOf(source)] : []));
    // One that cannot be planned is reported, and must not hold the others for ever.
    const isStuck = cursors.some((cursor) => cursor?.problem && cursor.problem.code !== GITHUB_UNAVAILABLE);
    return isStuck || (cursors.every(isAtRest) && (isPlanned(record) || record.problem !== undefined));
  });
}

/** False while a sweep is part-way through an edit of the rollout: a renamed stage would seem to select nobody. */
export function agreeOnStages(name: string, spec: RolloutSpec, records: AppRecord[]): boolean {
  const known = new Set(spec.stages.map((stage) => stage.name));
  return records.every((record) => stagesSelecting(record, name).every((stage) => known.has(stage)));
}
