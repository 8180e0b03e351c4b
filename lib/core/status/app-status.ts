import type { Application } from '../argocd/application.js';
import { renderError } from '../argocd/status.js';
import { blockerOf, type Facts } from '../blockers.js';
import { fixedCommits } from '../config/pin-annotations.js';
import { shortSha } from '../git/objects.js';
import type { Fallback } from '../inputs/inference.js';
import type { Problem } from '../problem.js';
import { deployedRevision } from '../record/baseline.js';
import { rolledBackSources, wasSyncedSince } from '../record/rollback.js';
import { type AppRecord, awaitsFirstRead, isFailure, isPlanned } from '../record/schema.js';
import { haltFix } from '../rollout/rollout.js';
import type { Mode } from '../settings.js';
import type { CursorOf } from '../watch/cursor.js';
import { argocdErrors } from './argocd-errors.js';
import { differenceOf, NO_DIFFERENCE } from './difference.js';
import { type HoldStatus, holdStatusOf } from './held.js';
import type { Place } from './places.js';
import { problemOf } from './problem-of.js';
import { watchProblems } from './watching.js';

// Where one Application stands, for people: from its record, and from the live object if that could be read.

/** Those that most need attention come first. */
export const STATES = ['not served', 'failed', 'waiting', 'rolled back', 'drifted', 'up to date'] as const;
export type State = (typeof STATES)[number];

export interface SourceStatus {
  repo: string;
  ref: string;
  /** Those of the annotation. With `auto`, they count only where `fallback` says so. */
  paths: string[];
  auto?: true;
  fallback?: Fallback;
  /** The commit of the ref that pathgate last finished planning for. */
  head?: string;
  /** The target: the head at which the watched files were last found changed. An earlier commit may have done that. */
  relevant?: string;
  /** Of Argo CD's last full sync. */
  deployed?: string;
}

export interface AppStatus {
  app: string;
  mode: Mode;
  state: State;
  /** Why it is in that state. */
  reason: string;
  sources: SourceStatus[];
  /** Absent if the live Application was not read, as are `deployed`, `drift` and `rolledBackTo`. */
  live?: { sync?: string; health?: string };
  /** The resources that someone has changed in the cluster, and that are being left so. */
  drift?: string[];
  /** The resources that Git no longer has, if there are any. */
  unpruned?: string[];
  rolledBackTo?: string[];
  waitingFor?: string;
  /** Its code, if `waitingFor` is a blocker. */
  blocker?: string;
  hold?: HoldStatus;
  rollout?: Pick<Place, 'name' | 'stage' | 'state'>;
  problems: Problem[];
}

export interface Circumstances extends Omit<Facts, 'awaitedInRollout'> {
  place?: Place;
  cursorOf: CursorOf;
  /** The edits in Git that an owner keeps from it, or that it keeps from others. */
  hidden?: Problem[];
  /** What is wrong with its hold. */
  ofHold?: Problem[];
}

/** The condition in which Argo CD shows what one of our failures says already. */
const CONDITIONS: Record<string, string> = {
  'failed-to-render': 'ComparisonError',
  'folder-removed': 'ComparisonError',
  'failed-to-sync': 'SyncError',
};

export function appStatusOf(record: AppRecord, circumstances: Circumstances): AppStatus {
  const { app, place, cursorOf, hidden = [], ofHold = [] } = circumstances;
  const problem = problemOf(record, cursorOf);
  const failure = failureOf(record, circumstances);
  const errors = app ? argocdErrors(app, CONDITIONS[failure?.code ?? '']) : [];
  const caveats = [...(record.caveat ? [record.caveat] : []), ...hidden];
  const blocker = blockerOf(record, { ...circumstances, awaitedInRollout: place?.waitingFor });
  const underWay = blocker?.message ?? awaited(record, circumstances);
  const rolledBackTo = app && rollbackOf(record, app);
  const overruled = overruling(record, app, rolledBackTo);
  const isAtRest = !problem && !failure && !underWay && !overruled && errors.length === 0;
  const difference = app && isAtRest ? differenceOf(record, app, cursorOf) : NO_DIFFERENCE;
  // A child that differs may be one whose edit the parent has kept from it.
  const drift =
    app && difference.drift.filter((resource) => hidden.length === 0 || !resource.startsWith('Application/'));
  const waitingFor = underWay ?? difference.awaited;

  const stateAndReason = (): [State, string] => {
    if (problem) return ['not served', problem.message];
    const fault =
      failure ?? (underWay ? errors.find(({ code }) => code === 'skip-reconcile') : (errors[0] ?? caveats[0]));
    if (fault) return ['failed', fault.message];
    if (waitingFor) return ['waiting', `for ${waitingFor}`];
    if (overruled) return ['rolled back', overruled];
    if (drift?.length) return ['drifted', `kept on ${drift[0]}${drift[1] ? ` and ${drift.length - 1} more` : ''}`];
    const { end } = record.target;
    if (isFailure(end?.outcome)) return ['up to date', `it ${end?.outcome} at first, and has got past that`];
    return ['up to date', end?.outcome === 'synced' ? 'synced' : `${end?.outcome}: ${end?.message}`];
  };
  const [state, reason] = stateAndReason();
  return {
    app: record.app,
    mode: record.mode,
    state,
    reason,
    sources: sourceStatuses(record, circumstances),
    live: app && { sync: app.status?.sync?.status, health: app.status?.health?.status },
    drift,
    unpruned: difference.unpruned.length > 0 ? difference.unpruned : undefined,
    rolledBackTo,
    waitingFor,
    blocker: blocker?.code,
    hold: holdStatusOf(record),
    rollout: place && { name: place.name, stage: place.stage, state: place.state },
    problems: [
      problem,
      failure,
      ...errors,
      ...caveats,
      ...ofHold,
      ...(hasLostItsFolder(record) ? [] : watchProblems(record)),
    ].filter((one) => one !== undefined),
  };
}

function sourceStatuses({ sources, positions }: AppRecord, { app, cursorOf }: Circumstances): SourceStatus[] {
  return sources.flatMap((source, index) => {
    if (!source) return [];
    const { repo, ref, paths, auto } = source;
    const head = cursorOf(source)?.bases[0];
    return {
      repo,
      ref,
      paths,
      auto,
      fallback: positions[index]?.fallback,
      head,
      relevant: positions[index]?.revision,
      deployed: app && deployedRevision(app, index),
    };
  });
}

function failureOf(record: AppRecord, { app, place }: Circumstances): Problem | undefined {
  const { end, staging } = record.target;
  if (place?.state === 'failed') {
    return {
      code: 'rollout-halted',
      message: `it halts the rollout ${place.name}: ${staging?.failure}`,
      fix: haltFix(place.name, record),
    };
  }
  if (!end || !isFailure(end.outcome) || end.outcome === 'refused') return undefined;
  const rendersAgain = record.mode === 'refresh' && app?.status?.sync && !renderError(app);
  if (app && (rendersAgain || wasSyncedSince(record, app))) return undefined;
  const fix = end.fix ?? 'push a fix';
  if (hasLostItsFolder(record)) return { code: 'folder-removed', message: end.message, fix };
  return {
    code: end.outcome.replaceAll(' ', '-'),
    message: `${end.outcome}: ${end.message}`,
    fix,
  };
}

function hasLostItsFolder({ target }: AppRecord): boolean {
  return target.end?.outcome === 'failed to render' && target.progress.folderRemoved === true;
}

/** What it waits for where nothing blocks it. Completes "waiting for …". */
function awaited(record: AppRecord, { app, place }: Circumstances): string | undefined {
  const { end, waitingFor, blocker } = record.target;
  if (record.refusal) return undefined;
  // Until then, nobody can tell whether it has every change.
  const isUnread = record.positions.some((_, index) => awaitsFirstRead(record, index));
  if (isUnread && (end || !isPlanned(record))) return 'pathgate to read its files';
  if (end) {
    const unsynced = app?.status?.sync?.status === 'OutOfSync' && !wasSyncedSince(record, app);
    if (record.mode === 'pin' && end.outcome === 'compared' && unsynced) return "a person's sync, as auto-sync is off";
    return place?.state === 'moving' ? 'it to become Healthy on the new content' : undefined;
  }
  // A blocker that apply noted has gone since.
  return (!blocker && waitingFor) || (isPlanned(record) ? 'its turn in the queue' : 'pathgate to read its ref');
}

function rollbackOf(record: AppRecord, app: Application): string[] {
  const pins = fixedCommits(app);
  return rolledBackSources(record, app, pins).flatMap((index) => pins[index] ?? deployedRevision(app, index) ?? []);
}

/** Without the live Application, the table still knows of a person who got in before the target ended. */
function overruling(
  { target: { end, progress } }: AppRecord,
  app?: Application,
  rolledBackTo: string[] = [],
): string | undefined {
  if (rolledBackTo.length > 0) return `a person took it to ${rolledBackTo.map(shortSha).join(', ')}`;
  const stands = end?.outcome === 'superseded' && !progress.leaving && app?.status?.sync?.status !== 'Synced';
  return stands ? `it was superseded ${end.message}` : undefined;
}
