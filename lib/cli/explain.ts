import { InputError } from '../common/errors.js';
import { firstFew, printable, sentence } from '../common/text.js';
import { ago, duration, utc } from '../common/time.js';
import { driftText } from '../drift/drift.js';
import { causeOf, filesText } from '../gate/status/answer.js';
import type { SourceStatus } from '../gate/status/application.js';
import { type Explanation, explain } from '../gate/status/explain.js';
import { isProblem } from '../gate/status/notices.js';
import { readOverview } from '../gate/status/overview.js';
import { commitsOf, type Decision } from '../gate/table/decisions.js';
import { shortSha } from '../git/objects.js';
import { fallbackScope, withChain } from '../watch/inputs/fallback.js';
import { withInstallation } from './installation.js';
import type { OperatorOptions } from './options.js';
import { fixLine, noticeLines, printBlocks, STATE_TONES } from './output/blocks.js';
import { type Cell, paint, printJson, table } from './output/terminal.js';

/** Kubernetes allows 63 characters for a namespace, and 253 for a name. */
const LONGEST_NAME = 317;
const FILES_SHOWN = 6;
const READS_SHOWN = 20;
const RESOURCES_SHOWN = 10;

export function runExplain(typed: string, options: OperatorOptions & { limit: number }): Promise<void> {
  if (typed.length > LONGEST_NAME || !/^(?:[^/\s]+\/)?[^/\s]+$/.test(typed)) {
    throw new InputError('That is not the name of an Application. Give "name" or "namespace/name".');
  }
  return withInstallation(options, async (installation) => {
    const now = Date.now();
    const explanation = await explain(await readOverview(installation, now), typed, options.limit);
    if (explanation.problems.length > 0 || explanation.notices.some(isProblem)) process.exitCode = 1;
    if (options.json) printJson(explanation);
    else printExplanation(explanation, now);
  });
}

function printExplanation(explanation: Explanation, now: number): void {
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

function watchesText({ paths, auto, fallback }: Pick<SourceStatus, 'paths' | 'auto' | 'fallback'>): string {
  if (!auto) return paths.map((path) => path || 'the whole repository').join(', ');
  if (!fallback) return 'what it reads (auto)';
  return fallbackScope(fallback) + (fallback.whole ? '' : `: ${paths.join(', ')}`);
}

function readLines(list: NonNullable<Explanation['reads']>[number] | undefined): string[] {
  if (!list) return [];
  const lines = list.groups.flatMap(({ files, through }) => files.map((file) => withChain(file, through)));
  const shown = lines.slice(0, READS_SHOWN);
  return list.count > shown.length
    ? [...shown, `and ${list.count - shown.length} more; --json lists up to 200`]
    : shown;
}

function factsOf({ mode, sources, live, ignore, drift, rolledBackTo, rollout, reads }: Explanation): Cell[][] {
  const ofSource = (
    { repo, ref, head, relevant, deployed, hydrated, ...watching }: SourceStatus,
    at: number,
  ): Cell[][] => [
    ...fact('Tracks', `${ref} of ${repo}${head ? `, now at ${shortSha(head)}` : ''}`),
    ...fact('Watches', watchesText(watching)),
    ...readLines(reads?.[at]).map((line, row): Cell[] => [{ text: row === 0 ? 'Reads' : '', tone: 'dim' }, line]),
    ...fact('Last changed', relevant && shortSha(relevant)),
    ...fact(
      hydrated === undefined ? 'Deployed' : 'Hydrated',
      live && shortSha((hydrated ?? deployed) || 'nothing yet'),
    ),
  ];
  return [
    ...fact('Mode', mode),
    ...sources.flatMap(ofSource),
    ...fact('Ignores', ignore?.join(', ')),
    ...fact('Argo CD says', live && [live.sync, live.health].filter(Boolean).join(', ')),
    ...fact('Drift kept', drift && firstFew(drift, RESOURCES_SHOWN)),
    ...fact('Rolled back to', rolledBackTo?.map(shortSha).join(', ')),
    ...fact('Rollout', rollout && `${rollout.name}, stage "${rollout.stage}": ${rollout.state}`),
  ];
}

function decisionLines(decision: Decision, now: number): string[] {
  const { number, createdAt, delivery, writes, rehearsed, kept, overwritten, end } = decision;
  const after = (at: number): string => `+${duration(at - createdAt)}`;
  const occasion = commitsOf(decision) ?? causeOf(decision);
  const rows = [
    ...fact('delivery', delivery),
    ...fact('files', filesText(decision, FILES_SHOWN)),
    ...writes.flatMap(({ at, detail }) => fact(after(at), detail)),
    ...fact(overwritten?.doubt ? 'may have overwritten' : 'overwrote', overwritten && driftText(overwritten)),
    ...fact(end ? 'kept' : 'keeps', kept && driftText(kept)),
    ...fact('dry run', rehearsed),
    ...(end ? fact(after(end.at), `${end.outcome}: ${end.message}`) : fact('now', 'not finished')),
  ];
  return [
    `${paint.bold(`Decision ${number}`)}: ${occasion}, ${utc(createdAt)} (${ago(createdAt, now)})`,
    ...table([], rows)
      .split('\n')
      .map((line) => `  ${line}`),
  ];
}
