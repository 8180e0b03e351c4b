import type { Application } from './argocd/application.js';
import type { WindowState } from './argocd/sync-windows.js';
import { type Drift, resourcesText } from './drift/drift.js';
import { type Hold, whoAndWhy } from './hold/hold.js';
import { type AppRecord, awaitsItsStage, isHandedOver } from './record/schema.js';
import type { WriteStep } from './record/step.js';

// Why a target waits. Apply, the sweep, the metrics, `status` and `explain` all ask here, so a new reason is one case.

export interface Facts {
  now: number;
  dryRun: boolean;
  /** Apply reads it only for a write. */
  paused?: boolean;
  /** Absent where the cluster could not be read. */
  app?: Application;
  /** What its rollout is waiting for. Only commands work that out. */
  awaitedInRollout?: string;
  /** What apply reads before a write. */
  write?: {
    step: WriteStep;
    /** For an operation, the state of the project's windows. */
    window?: WindowState;
    /** When a person last said that its drift may be overwritten. */
    consentAt?: number;
    /** What the write would overwrite, and may not. */
    drift?: Drift & { unseen?: true };
  };
}

export interface Blocker {
  code: string;
  /** Completes "waiting for …". */
  message: string;
  /** The wait is part of the plan, so its length raises no alarm. */
  intended: boolean;
  /** With `writes`, apply still follows what Argo CD does, and the target may end. */
  stops: 'every step' | 'writes';
}

/** For a case that lacks one of its facts. What apply noted on the record then stands. */
const CANNOT_TELL = Symbol('cannot tell');

interface Case extends Omit<Blocker, 'message'> {
  waitsFor(record: AppRecord, facts: Facts): string | false | undefined | typeof CANNOT_TELL;
}

export const DRY_RUN = 'dry-run';
export const HOLD = 'hold';
export const DRIFT = 'drift';
const UNHOLD = '"pathgate unhold"';
const RESUME = '"pathgate resume"';
const PROMPT_REPEATS = 3;
const LONGEST_BACK_OFF_SECONDS = 300;

const CASES: Case[] = [
  {
    code: DRY_RUN,
    intended: true,
    stops: 'every step',
    waitsFor({ target: { rehearsed } }, { dryRun, paused }) {
      if (!dryRun) return false;
      return rehearsed ? `the end of the dry run; pathgate ${rehearsed}` : paused ? RESUME : 'the end of the dry run';
    },
  },
  {
    code: 'stage',
    intended: true,
    stops: 'every step',
    waitsFor: (record, { paused, awaitedInRollout = 'its stage' }) =>
      awaitsItsStage(record) &&
      (paused
        ? RESUME
        : record.held
          ? 'its rollout to be corrected'
          : record.hold
            ? endOf(record.hold)
            : awaitedInRollout),
  },
  {
    // It has an alarm of its own.
    code: HOLD,
    intended: true,
    stops: 'writes',
    waitsFor: ({ hold, target }, { write }) =>
      hold && !(write ? write.step.deploysNothing : isHandedOver(target) && target.blocker !== HOLD) && endOf(hold),
  },
  {
    code: 'paused',
    intended: false,
    stops: 'writes',
    waitsFor: (_, { paused }) => paused && RESUME,
  },
  {
    // A write that does not stick is repeated ever less often, so that nothing can draw us into a tight loop.
    code: 'back-off',
    intended: false,
    stops: 'writes',
    waitsFor({ target }, { write, now }) {
      if (!write) return CANNOT_TELL;
      const earlier = target.writes.filter(({ kind }) => kind === write.step.write);
      const seconds = Math.min(2 ** (earlier.length - PROMPT_REPEATS + 1), LONGEST_BACK_OFF_SECONDS);
      const isTooSoon = earlier.length >= PROMPT_REPEATS && now < (earlier.at(-1)?.at ?? 0) + seconds * 1000;
      return isTooSoon && `another try: pathgate has ${write.step.detail} several times, to no effect`;
    },
  },
  {
    // Argo CD would hold our operation, and a held operation also blocks a person's emergency sync.
    code: 'sync-window',
    intended: false,
    stops: 'writes',
    waitsFor: (_, { write }) =>
      write ? write.window && !write.window.open && `the sync window: ${write.window.reason}` : CANNOT_TELL,
  },
  {
    code: DRIFT,
    intended: false,
    stops: 'writes',
    waitsFor: (_, { write }) => (write ? write.drift && endOfDrift(write.drift) : CANNOT_TELL),
  },
];

export function endOf(hold: Hold): string {
  return `the end of the hold${hold.fault ? ` in the ConfigMap ${hold.configMap}` : whoAndWhy(hold)}`;
}

function endOfDrift(drift: Drift & { unseen?: true }): string {
  const resources = resourcesText(drift);
  if (drift.doubt)
    return `${UNHOLD}: pathgate cannot tell whether there is drift${resources && ` on ${resources}`}, as ${drift.doubt}`;
  return drift.unseen
    ? `${UNHOLD}: there was drift on ${resources}, and pathgate cannot see it go while Argo CD compares with the change`
    : `the drift on ${resources} to go, or for ${UNHOLD}`;
}

/** The first case that holds. One that stops every step goes before one that stops only writes. */
export function blockerOf(record: AppRecord, facts: Facts): Blocker | undefined {
  const { target } = record;
  if (target.end) return undefined;
  const blockers = CASES.flatMap(({ waitsFor, ...blocker }) => {
    const found = waitsFor(record, facts);
    const message = found === CANNOT_TELL ? target.blocker === blocker.code && target.waitingFor : found;
    return message ? { ...blocker, message } : [];
  });
  return blockers.find(({ stops }) => stops === 'every step') ?? blockers[0];
}
