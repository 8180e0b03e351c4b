import { shortSha } from '../git/objects.js';
import type { LogEntry } from '../record/decision-log.js';
import { type AppRecord, isFailure } from '../record/schema.js';
import { ago } from '../util/duration.js';
import { firstFew } from '../util/first-few.js';
import type { AppStatus } from './app-status.js';

// The sentences with which `explain` answers "why did this (not) deploy?".

const FILES_IN_ANSWER = 2;

export const CAUSES: Record<LogEntry['cause'], string> = {
  baseline: 'it was first seen',
  enrolled: 'it was enrolled',
  edited: 'its sources were edited',
  changed: 'its watched files changed',
};

export function answerFor(appStatus: AppStatus, { target, refusal }: AppRecord, now: number): string[] {
  const { state, reason, sources, drift = [] } = appStatus;
  const { commit, files, fileCount, createdAt, cause, end } = target;
  const what = commit
    ? `commit ${shortSha(commit)} changed ${firstFew(files, FILES_IN_ANSWER, fileCount) || 'its files'}`
    : CAUSES[cause];
  const occasion = refusal ? [] : [`${what} ${ago(createdAt, now)}`];
  const passedOver = sources
    .filter(({ head, relevant }) => head && relevant && head !== relevant)
    .map(
      ({ ref, head = '' }) => `${ref} has since moved to ${shortSha(head)}, which left its watched files as they were`,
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
    failed: [...occasion, reason],
    waiting: [...occasion, `it is waiting ${reason}`],
    'rolled back': [...occasion, `then ${reason}`, 'that stands until its watched files change again'],
    drifted: [
      ...occasion,
      ending(),
      ...passedOver,
      `drift on ${firstFew(drift, FILES_IN_ANSWER)} is kept until its watched files change`,
    ],
    'up to date': [...occasion, ending(), ...passedOver],
  }[state];
  // A ref's name keeps its case.
  return sentences.map((text) => (passedOver.includes(text) ? `${text}.` : sentence(text)));
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.…]$/.test(text) ? '' : '.'}`;
}
