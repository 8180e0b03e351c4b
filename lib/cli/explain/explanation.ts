import { shortSha } from '../../core/git/objects.js';
import type { LogEntry } from '../../core/record/decision-log.js';
import { type AppRecord, isFailure } from '../../core/record/schema.js';
import type { AppStatus, SourceStatus } from '../../core/status/app-status.js';
import { type Notice, noticeLines } from '../output/notices.js';
import { ago, duration, firstFew, fixLine, printBlocks, STATE_TONES, sentence } from '../output/phrases.js';
import { type Cell, paint, printable, table } from '../output/terminal.js';

// How `explain` words and lays out what it found.

const FILES_IN_ANSWER = 2;
const FILES_SHOWN = 6;
const RESOURCES_SHOWN = 10;

export interface Explanation extends Omit<AppStatus, 'mode'> {
  mode?: AppStatus['mode'];
  /** Sentences that answer "why did this (not) deploy?". */
  answer: string[];
  ignore?: string[];
  notices: Notice[];
  /** Newest first. */
  decisions: LogEntry[];
}

const CAUSES: Record<LogEntry['cause'], string> = {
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

export function printExplanation(explanation: Explanation, now: number): void {
  const { app, state, reason, answer, problems, notices, decisions } = explanation;
  const verdict = paint[STATE_TONES[state]](state);
  const facts = factsOf(explanation);
  printBlocks(
    [
      `${paint.bold(printable(app))}: ${verdict}`,
      ...answer.map(printable),
      ...problems.flatMap((problem) => [
        ...(problem.message === reason ? [] : [printable(sentence(`also, ${problem.message}`))]),
        fixLine(problem),
      ]),
    ],
    noticeLines(notices),
    facts.length > 0 ? [table([], facts)] : [],
    ...decisions.map((decision) => decisionLines(decision, now)),
  );
}

function fact(label: string, value: string | undefined): Cell[][] {
  return value ? [[{ text: label, tone: 'dim' }, value]] : [];
}

function factsOf({ mode, sources, live, ignore, drift, rolledBackTo, rollout }: Explanation): Cell[][] {
  const ofSource = ({ repo, ref, head, paths, relevant, deployed }: SourceStatus): Cell[][] => [
    ...fact('Tracks', `${ref} of ${repo}${head ? `, now at ${shortSha(head)}` : ''}`),
    ...fact('Watches', paths.map((path) => path || 'the whole repository').join(', ')),
    ...fact('Newest relevant', relevant && shortSha(relevant)),
    ...fact('Deployed', live && shortSha(deployed ?? 'nothing yet')),
  ];
  return [
    ...fact('Mode', mode),
    ...sources.flatMap(ofSource),
    ...fact('Ignores', ignore?.join(', ')),
    ...fact('Argo CD says', live && [live.sync, live.health].filter(Boolean).join(', ')),
    ...fact('Drift kept', drift && firstFew(drift, RESOURCES_SHOWN)),
    ...fact('Rollback held', rolledBackTo?.map(shortSha).join(', ')),
    ...fact('Rollout', rollout && `${rollout.name}, stage "${rollout.stage}": ${rollout.state}`),
  ];
}

function decisionLines(decision: LogEntry, now: number): string[] {
  const { number, cause, createdAt, commit, delivery, files, fileCount, writes, rehearsed, end } = decision;
  const time = new Date(createdAt).toISOString().replace('T', ' ').replace(/\..*/, ' UTC');
  const after = (at: number): string => `+${duration(at - createdAt)}`;
  const refusedOutright = cause === 'baseline' && end?.outcome === 'refused';
  const occasion = commit ? `commit ${shortSha(commit)}` : refusedOutright ? 'found by a sweep' : CAUSES[cause];
  const rows = [
    ...fact('delivery', delivery),
    ...fact('files', firstFew(files, FILES_SHOWN, fileCount)),
    ...writes.flatMap(({ at, detail }) => fact(after(at), detail)),
    ...fact('dry run', rehearsed),
    ...(end ? fact(after(end.at), `${end.outcome}: ${end.message}`) : fact('now', 'not finished')),
  ];
  return [
    `${paint.bold(`Decision ${number}`)}: ${occasion}, ${time} (${ago(createdAt, now)})`,
    ...table([], rows)
      .split('\n')
      .map((line) => `  ${line}`),
  ];
}
