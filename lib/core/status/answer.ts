import { shortSha } from '../git/objects.js';
import { heldText } from '../hold/hold.js';
import { withChain } from '../inputs/inference.js';
import { commitsOf, type LogEntry } from '../record/decision-log.js';
import { type AppRecord, isFailure } from '../record/schema.js';
import { ago } from '../util/duration.js';
import { firstFew } from '../util/first-few.js';
import type { AppStatus, SourceStatus } from './app-status.js';

// The sentences with which `explain` answers "why did this (not) deploy?".

const FILES_IN_ANSWER = 2;

// In mode `sync` Argo CD compares with the head, and only Git could tell the two apart.
const UNWATCHED_CHANGE =
  'a change to a file that it reads and does not watch would look the same; "pathgate doctor" finds those';

const CAUSES: Record<LogEntry['cause'], string> = {
  baseline: 'it was first seen',
  enrolled: 'it was enrolled',
  edited: 'its sources were edited',
  changed: 'its watched files changed',
  missed: 'Argo CD showed a change that its watched paths had missed',
};

/** Why a decision was made, where no commit is the reason. */
export function causeOf({ cause, orphaned }: Pick<LogEntry, 'cause' | 'orphaned'>): string {
  return orphaned ? 'a force-push orphaned its pin' : CAUSES[cause];
}

/** The first few changed files. Where another file leads to one, it says which. */
export function filesText(
  { files, fileCount, through }: Pick<LogEntry, 'files' | 'fileCount' | 'through'>,
  most: number,
): string {
  if (!through) return firstFew(files, most, fileCount);
  const named = files.slice(0, most).map((file) => withChain(file, through.find((one) => one.file === file)?.chain));
  return [
    ...named,
    ...(fileCount > named.length ? [`and ${(fileCount - named.length).toLocaleString('en-US')} more`] : []),
  ].join('; ');
}

function isExact({ auto, fallback }: SourceStatus): boolean {
  return auto === true && !fallback;
}

export function answerFor(appStatus: AppStatus, { target, refusal, mode }: AppRecord, now: number): string[] {
  const { state, reason, sources, drift = [], unpruned, rolledBackTo = [] } = appStatus;
  const { createdAt, end } = target;
  const commits = commitsOf(target);
  const what = commits ? `${commits} changed ${filesText(target, FILES_IN_ANSWER) || 'its files'}` : causeOf(target);
  const occasion = refusal ? [] : [`${what}${target.through ? ',' : ''} ${ago(createdAt, now)}`];
  const passedOver = sources
    .filter(({ head, relevant }) => head && relevant && head !== relevant)
    .map(
      ({ ref, head = '', auto }) =>
        `${ref} has since moved to ${shortSha(head)}, which ${auto ? 'changed nothing that can reach its manifests' : 'left its watched files as they were'}`,
    );
  const ending = (): string => {
    if (!end || isFailure(end.outcome)) return reason;
    if (end.outcome === 'synced') return `that was synced ${ago(end.at, now)}`;
    if (end.outcome === 'superseded') return `that was superseded (${end.message})`;
    return end.outcome === 'compared'
      ? `Argo CD has compared it: ${end.message}`
      : `there was nothing to sync: ${end.message}`;
  };
  const sentences = {
    'not served': [`nothing moves it: ${reason}`],
    failed: [
      ...occasion,
      ...(rolledBackTo.length > 0 ? [`then a person asked for ${rolledBackTo.map(shortSha).join(', ')}`] : []),
      reason,
    ],
    waiting: [...occasion, `it is waiting ${reason}`],
    'rolled back': [...occasion, `then ${reason}`, 'that stands until its watched files change again'],
    drifted: [
      ...occasion,
      ending(),
      ...passedOver,
      `drift on ${firstFew(drift, FILES_IN_ANSWER)} ${mode === 'refresh' ? 'stays until Argo CD next syncs it' : 'is kept until its watched files change'}`,
      ...(mode === 'sync' && passedOver.length > 0 && !sources.every(isExact) ? [UNWATCHED_CHANGE] : []),
      ...(unpruned ? [`Git no longer has ${firstFew(unpruned, FILES_IN_ANSWER)}, which no sync has pruned`] : []),
    ],
    'up to date': [...occasion, ending(), ...passedOver],
  }[state];
  const held = appStatus.hold ? [`it was ${heldText(appStatus.hold, now)}`] : [];
  // A ref's name keeps its case.
  return [...sentences, ...healthText(appStatus), ...held].map((text) =>
    passedOver.includes(text) ? `${text}.` : sentence(text),
  );
}

export function healthText({ live }: AppStatus): string[] {
  return live?.health === 'Degraded' ? ['Argo CD says that it is Degraded'] : [];
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.…]$/.test(text) ? '' : '.'}`;
}
