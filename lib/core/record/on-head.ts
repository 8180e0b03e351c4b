import type { Fallback } from '../inputs/inference.js';
import { chainsOf, fileSummary, movingSources } from '../watch/change.js';
import type { Fingerprint } from '../watch/fingerprint.js';
import { replaceTarget } from './replace-target.js';
import { type AppRecord, isPlanned, newTarget, type Position, type Target } from './schema.js';
import { type StagingEvent, transition } from './staging.js';

// Plan's decision: where an Application should be, given what its refs hold now.

const REVISIONS_KEPT = 3;

/** What Git says about one source. */
export interface SourceAtHead {
  head: string;
  atHead: Fingerprint & Pick<Position, 'fallback' | 'reads'>;
  /** The position's own revision and fingerprint. The fingerprint is absent if that commit cannot be read. */
  from: { revision?: string; fingerprint?: string };
  /** The watched files that differ, as far as they can be listed. */
  files: string[];
  /** With `auto`: by file, those that lead to it. */
  chains?: ReadonlyMap<string, string[]>;
  /** The last commit known to have the old files, and whether `head` comes straight after it. */
  since?: { commit: string; isParent: boolean };
  /** The ref no longer leads to the position's revision. */
  orphaned?: boolean;
  /** The ref reached `head` by moving forward. */
  forward: boolean;
  /** A person's rollback was found, and `from` is what they rolled back from. */
  rolledBack?: boolean;
  /** Its annotations were edited, but it would differ without that too. */
  byCommit?: boolean;
}

export interface Occasion {
  repo: string;
  delivery?: string;
  now: number;
}

export function differs({ from, atHead }: Pick<SourceAtHead, 'from' | 'atHead'>): boolean {
  return from.revision !== undefined && from.fingerprint !== atHead.digest;
}

/** `readings` is by position of the source, and has gaps for sources that follow other refs. */
export function onHead(record: AppRecord, readings: (SourceAtHead | undefined)[], occasion: Occasion): AppRecord {
  const read = readings.flatMap((reading, index) => (reading ? [{ reading, index }] : []));
  const changed = read.filter(({ reading }) => differs(reading));
  const takesHead = ({ reading, index }: (typeof read)[number]): boolean =>
    differs(reading) || !reading.from.revision || record.positions[index]?.takeHead === true;
  const isTied = ({ index }: { index: number }): boolean => record.sources[index]?.tied === true;
  const moving = movingSources(read, takesHead, isTied);

  const positions = record.positions.map((position, index): Position | null => {
    const reading = readings[index];
    if (!position || !reading) return position;
    const revision = moving.some((source) => source.index === index) ? reading.head : reading.from.revision;
    const { digest: fingerprint, ungated, fallback, reads } = reading.atHead;
    const earlier = earlierRevisions(position, reading, revision, record.sources[index]?.auto === true);
    return {
      ...position,
      revision,
      fingerprint,
      earlier,
      successor: revision === reading.head ? undefined : reading.orphaned ? reading.head : position.successor,
      ungated: ungated || undefined,
      fallback,
      reads,
      wasAuto: undefined,
      watched: undefined,
      takeHead: undefined,
      left: undefined,
    };
  });
  const infers = record.sources.some((source, index) => source?.auto ?? positions[index]?.wasAuto);
  const advanced = {
    ...record,
    ...(!infers && { recipe: undefined, plugins: undefined }),
    positions,
    problem: undefined,
  };
  const first = changed[0];

  if (!first) {
    const { target } = record;
    const overruled = read.find(({ reading }) => reading.rolledBack)?.reading;
    if (overruled) {
      const end = { outcome: 'superseded', at: occasion.now, message: "by a person's rollback" } as const;
      // Whoever promoted it before this read could not know which change had been rolled back.
      const staging = target.staging?.promoted
        ? transition(target.staging, { kind: 'superseded', change: overruled.head, byEdit: false })
        : target.staging;
      return { ...advanced, target: { ...target, end, staging } };
    }
    // A pinned source is pulled along when one that it is tied to is pinned for the first time.
    const pulled = moving.filter((source) => !takesHead(source)).map(({ index }) => index);
    return { ...advanced, target: { ...target, moved: [...new Set([...target.moved, ...pulled])] } };
  }

  const staged = record.rollouts.length > 0 || record.held !== undefined;
  const firstVisit = isPlanned(record) && changed.every(({ reading }) => reading.forward);
  const byEdit = changed.every(
    ({ index, reading }) => record.positions[index]?.fingerprint === undefined && !reading.byCommit,
  );
  const summary = fileSummary(changed.flatMap(({ reading }) => reading.files));
  const next: Target = {
    ...newTarget(record.uid, record.target.number + 1, 'changed', occasion.now),
    delivery: occasion.delivery,
    repo: occasion.repo,
    commit: first.reading.head,
    since: first.reading.since?.commit,
    ...(changed.every(({ reading }) => reading.since?.isParent && reading.head === first.reading.head) && {
      sole: true,
    }),
    ...summary,
    through: chainsOf(
      summary.files,
      changed.map(({ reading }) => reading.chains),
    ),
    moved: moving.map(({ index }) => index),
    ...(firstVisit && { firstVisit }),
  };
  const event: StagingEvent = { kind: 'superseded', change: first.reading.head, byEdit };
  return { ...advanced, target: replaceTarget(record, next, staged ? event : undefined) };
}

/** For the sources that are left as they are until their files are read. `fallbacks` is by position. */
export function withUnread(record: AppRecord, fallbacks: (Fallback | undefined)[]): AppRecord {
  const positions = record.positions.map((at, index) =>
    at && fallbacks[index] ? { ...at, fallback: fallbacks[index] } : at,
  );
  return { ...record, positions };
}

/** Something is owed to it that should not wait for the first pass. */
export function isUrgent({ mode, target, positions }: AppRecord): boolean {
  return (target.cause === 'changed' && !target.end) || (mode === 'sync' && positions.some((at) => at?.takeHead));
}

function earlierRevisions(
  position: Position,
  { from }: SourceAtHead,
  present: string | undefined,
  isAuto: boolean,
): Position['earlier'] {
  const { revision, fingerprint } = from;
  // With `auto`, two fingerprints that differ may render the same, unless plan has compared those very two.
  if (isAuto && revision && fingerprint && revision !== present) return [{ revision, fingerprint }];
  if (isAuto) return revision === present && fingerprint === position.fingerprint ? position.earlier : undefined;
  if (!revision || !fingerprint || revision === present) return position.earlier;
  return [{ revision, fingerprint }, ...(position.earlier ?? [])].slice(0, REVISIONS_KEPT);
}
