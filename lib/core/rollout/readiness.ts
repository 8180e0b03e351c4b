import { follows } from '../git/refs.js';
import type { Problem } from '../problem.js';
import { type AppRecord, isPlanned, type TrackedSource } from '../record/schema.js';
import { type Cursor, type CursorOf, GITHUB_UNAVAILABLE } from '../watch/cursor.js';
import type { RolloutSpec } from './spec.js';
import { type FilledStage, type Staged, stagesSelecting } from './stages.js';

// Records are written one by one, and a ref can be unreadable. Production must not be let go because the canary's
// change is not on its record yet.

/** False while plan or the sweep is part-way through. `cursorOf` gives nothing for a cursor that changed meanwhile. */
export function isReady(name: string, spec: RolloutSpec, records: AppRecord[], cursorOf: CursorOf): boolean {
  const served = records.filter(({ refusal }) => !refusal);
  // A renamed stage would seem to select nobody.
  const known = new Set(spec.stages.map((stage) => stage.name));
  const agreeOnStages = served.every((record) => stagesSelecting(record, name).every((stage) => known.has(stage)));
  return agreeOnStages && areAllPlanned(served, cursorOf);
}

function areAllPlanned(records: AppRecord[], cursorOf: CursorOf): boolean {
  const heads = new Map<string, string>();
  const isAtRest = (cursor: Cursor | undefined): boolean => {
    if (!cursor?.head || !cursor.settled || cursor.problem || cursor.doubtUntil) return false;
    // `HEAD` and `main` have a cursor each.
    const branch = `${cursor.repo} ${cursor.head.name}`;
    if (!heads.has(branch)) heads.set(branch, cursor.head.commit);
    return heads.get(branch) === cursor.head.commit;
  };
  return records.every((record) => {
    const cursors = gatedSources(record).map(cursorOf);
    // A problem may last, so it must not stop everyone. `doubtsAfter` says whom it does stop.
    const isStuck = cursors.some((cursor) => cursor?.problem && cursor.problem.code !== GITHUB_UNAVAILABLE);
    return isStuck || (cursors.every(isAtRest) && isRead(record));
  });
}

/** Until its files are read, a member may lack a change that the others have. */
function isRead(record: AppRecord): boolean {
  return (isPlanned(record) && !record.positions.some((at) => at?.fallback?.unread)) || record.problem !== undefined;
}

/** For a member that comes after the stages `earlier`: why nobody can tell whether they have had its change. */
export function doubtsAfter(
  name: string,
  earlier: FilledStage[],
  records: AppRecord[],
  cursorOf: CursorOf,
): (next: Staged) => string | undefined {
  const byUid = new Map(records.map((record) => [record.uid, record]));
  const stagesOf = (record: AppRecord): FilledStage[] =>
    earlier.filter(({ stage }) => stagesSelecting(record, name).includes(stage.name));
  const ahead = records.filter((record) => stagesOf(record).length > 0);
  const unserved = ahead.filter(problemOn);
  // Where another member has taken its place, the stage has vouched all the same.
  const isSkipped = (record: AppRecord, { target }: AppRecord): boolean =>
    !stagesOf(record).some(({ members }) =>
      members.some(
        (other) =>
          other.staging.change === target.staging?.change ||
          (!problemOn(byUid.get(other.record.uid)) && other.record.target.createdAt >= target.createdAt),
      ),
    );
  // Thousands of members share a few refs.
  const refs = new Map<string, { app: string; planned: boolean; cursor?: Cursor }>();
  for (const record of ahead.filter(({ refusal }) => !refusal)) {
    const planned = isRead(record);
    for (const source of gatedSources(record)) {
      refs.set(`${source.repo} ${source.ref} ${planned}`, { app: record.app, planned, cursor: cursorOf(source) });
    }
  }
  const followed = [...refs.values()];

  return (next) => {
    const member = byUid.get(next.uid);
    if (!member) return undefined;
    const skipped = unserved.find((other) => mayShareFiles(other, member) && isSkipped(other, member));
    // Its own target may be older than what the earlier stages have passed.
    const unplanned = ahead.length > 0 && member.problem ? member : skipped;
    if (unplanned) return `${unplanned.app} cannot be served: ${problemOn(unplanned)?.message}`;
    for (const own of gatedSources(member).map(cursorOf)) {
      const other = followed.find(
        ({ cursor, planned }) => own && cursor && mayBeOneBranch(own, cursor) && !(planned && agree(own, cursor)),
      );
      if (!other) continue;
      const [app, cursor] = other.cursor?.problem ? [other.app, other.cursor] : [member.app, own];
      return `the ref of ${app} cannot be read: ${cursor?.problem?.message ?? 'it has not been planned'}`;
    }
    return undefined;
  };
}

function problemOn(record: AppRecord | undefined): Problem | undefined {
  return record?.refusal ?? record?.problem;
}

/** Of an Application that cannot be read, not even the repositories are known. */
function mayShareFiles(unserved: AppRecord, member: AppRecord): boolean {
  const repos = gatedSources(unserved).map(({ repo }) => repo);
  return repos.length === 0 || gatedSources(member).some(({ repo }) => repos.includes(repo));
}

function mayBeOneBranch({ repo, head }: Cursor, other: Cursor): boolean {
  if (!head || repo !== other.repo) return false;
  return other.head ? other.head.name === head.name : other.ref === 'HEAD' || follows(other.ref, head.name, undefined);
}

function agree(own: Cursor, other: Cursor): boolean {
  return own.settled && other.settled && own.head?.commit === other.head?.commit;
}

function gatedSources({ sources }: AppRecord): TrackedSource[] {
  return sources.filter((source) => source !== null);
}
