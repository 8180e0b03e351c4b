import { type Application, appName, autoSyncIsOn } from '../argocd/application.js';
import { staysBackAt } from '../argocd/status.js';
import { memoize } from '../common/collections.js';
import type { Problem } from '../common/errors.js';
import { firstFew, plural, printable, sentence } from '../common/text.js';
import { duration, utc } from '../common/time.js';
import { type Drift, driftShown, driftText } from '../drift/drift.js';
import { listHolds, unreadableHoldProblem } from '../gate/hold/holds.js';
import { hold, holdWarnings, type OnCall, unhold } from '../gate/hold/on-call.js';
import { keepsThroughSyncs } from '../gate/status/connection.js';
import { revisionsText } from '../git/objects.js';
import { whoAmI } from './installation.js';
import { onCallFrom, selectApplications } from './on-call.js';
import type { SettingsOptions } from './options.js';
import { fixLine, printBlocks } from './output/blocks.js';
import { paint, printJson, progress } from './output/terminal.js';

const NAMES_SHOWN = 5;

interface HoldResult {
  app: string;
  /** `consented`: it was not held, and a change that waits for its drift may go on. */
  outcome: 'held' | 'unheld' | 'consented' | 'unchanged' | 'refused';
  warnings: string[];
  problems: Problem[];
}

export interface HoldOptions extends SettingsOptions {
  reason: string;
  /** Milliseconds. */
  for?: number;
  json?: boolean;
}

export async function runHold(names: string[], options: HoldOptions): Promise<void> {
  const onCall = await onCallFrom(options, { wholeFleet: names.length === 0 });
  const { cluster, settings } = onCall;
  const apps: Application[] = [];
  const refusals: HoldResult[] = [];
  for (const selected of await selectApplications(cluster, names, settings)) {
    const problem = 'problem' in selected ? selected.problem : onCall.refusal(selected.application);
    if (problem) refusals.push(refused(selected.app, problem));
    else if ('application' in selected) apps.push(selected.application);
  }

  const since = Date.now();
  const note = { by: whoAmI(), reason: options.reason, since, until: options.for && since + Math.round(options.for) };
  const bar = progress('Holding', apps.length);
  const held = apps.length > 0 ? await hold(onCall, apps, note, bar.tick).finally(bar.done) : [];
  const results = held.map(({ app, problem }): HoldResult => {
    if (problem) return refused(appName(app), problem);
    return { app: appName(app), outcome: 'held', warnings: holdWarnings(app), problems: [] };
  });
  const end = note.until ? `for ${duration(note.until - since)}, until ${utc(note.until)}` : 'until "pathgate unhold"';
  const inForce = results.filter(({ outcome }) => outcome === 'held');
  const headlines = inForce.length > 0 ? [`Held ${namesOf(inForce)} ${end}. Pushes are still recorded.`] : [];
  report([...results, ...refusals], headlines, 'NOT HELD:', options.json ? note : undefined);
}

export interface UnholdOptions extends SettingsOptions {
  all?: boolean;
  json?: boolean;
}

/** With these problems the hold is ended all the same, or it would hold a later Application of that name. */
const ENDS_ANYWAY = ['not-found', 'malformed-application'];

const HEADLINES: [HoldResult['outcome'], (names: string) => string][] = [
  ['unheld', (names) => `Ended the hold on ${names}. A change that waits goes out by the next sweep.`],
  ['consented', (names) => `There was no hold on ${names}. A change that waits for drift goes out by the next sweep.`],
  ['unchanged', (names) => `There was no hold on ${names}.`],
];

export async function runUnhold(typed: string[], options: UnholdOptions): Promise<void> {
  const onCall = await onCallFrom(options, { wholeFleet: typed.length === 0 });
  const { cluster, settings } = onCall;
  const apps = new Map<string, Application>();
  const problems = new Map<string, Problem>();
  for (const selected of await selectApplications(cluster, typed, settings)) {
    const problem = 'problem' in selected ? selected.problem : onCall.misplaced(selected.application);
    if (problem) problems.set(selected.app, problem);
    else if ('application' in selected) apps.set(selected.app, selected.application);
  }
  const absent = [
    ...[...problems].flatMap(([name, { code }]) => (ENDS_ANYWAY.includes(code) ? name : [])),
    ...(options.all && !settings.selector ? await heldIn(onCall) : []),
  ];
  const { before, after } = await unhold(onCall, [...apps.values()], { by: whoAmI(), absent });

  const results = [...new Set([...apps.keys(), ...problems.keys(), ...absent])].map((name): HoldResult => {
    const [was, is, app] = [before.on(name), after.on(name), apps.get(name)];
    const problem = (is && unreadableHoldProblem(is)) ?? (was && !is ? undefined : problems.get(name));
    if (problem) return refused(name, problem);
    const outcome = was ? 'unheld' : after.consentAt(name) ? 'consented' : 'unchanged';
    const drift = app && outcome !== 'unchanged' && autoSyncIsOn(app) && driftShown(app);
    const back = app && was && staysBackAt(app);
    const warnings = [
      ...(drift ? [driftWarning(drift, keepsThroughSyncs(app, settings, onCall.guards))] : []),
      ...(back ? [`If no change waits, it stays rolled back at ${revisionsText(back)} until the next one.`] : []),
    ];
    return { app: name, outcome, warnings, problems: [] };
  });
  const headlines = HEADLINES.flatMap(([outcome, headline]) => {
    const some = results.filter((result) => result.outcome === outcome);
    return some.length > 0 ? headline(namesOf(some)) : [];
  });
  report(results, headlines, 'NOT LET GO:', options.json ? {} : undefined);
}

function driftWarning(drift: Drift, isKept: boolean): string {
  if (!isKept) return `If a change waits, it overwrites ${driftText(drift)}.`;
  return 'If a change waits, it keeps the hand edits, except in the fields that it changes. Where one cannot be kept, a change that was already waiting for drift overwrites it, and any other waits and says why.';
}

/** The whole names in holds, within the namespaces. */
async function heldIn(onCall: OnCall): Promise<string[]> {
  const { inForce } = await listHolds(onCall);
  const names = inForce.flatMap(({ kind, names: own }) => (kind === 'hold' && own !== 'everything' ? own : []));
  return names.filter((name) => onCall.settings.namespaces.some((namespace) => name.startsWith(`${namespace}/`)));
}

function refused(app: string, { code, message, fix }: Problem): HoldResult {
  return { app, outcome: 'refused', warnings: [], problems: [{ code, message, fix }] };
}

function namesOf(results: Pick<HoldResult, 'app'>[]): string {
  const names = firstFew(
    results.map(({ app }) => app),
    NAMES_SHOWN,
  );
  return results.length > NAMES_SHOWN ? `${plural(results.length, 'Application')} (${names})` : names;
}

/** `refusal` heads each problem. */
function report(results: HoldResult[], headlines: string[], refusal: string, json?: object): void {
  if (results.some(({ problems }) => problems.length > 0)) process.exitCode = 1;
  if (json) printJson({ ...json, applications: results });
  else printResults(results, headlines, refusal);
}

/** What many Applications have in common is said once. */
function printResults(results: HoldResult[], headlines: string[], refusal: string): void {
  const warned = new Map<string, HoldResult[]>();
  const troubled = new Map<string, HoldResult[]>();
  for (const result of results) {
    for (const warning of result.warnings) memoize(warned, warning, () => []).push(result);
    for (const { message } of result.problems) memoize(troubled, message, () => []).push(result);
  }
  const about = (some: HoldResult[]): string => (results.length > 1 ? `${namesOf(some)}: ` : '');
  printBlocks(
    [
      ...headlines.map(printable),
      ...[...warned].map(([warning, some]) => paint.yellow(printable(about(some) + warning))),
    ],
    ...[...troubled].map(([message, some]) => [
      paint.red(printable(`${refusal} ${namesOf(some)}`)),
      `  ${printable(sentence(message))}`,
      `  ${fixLine(some[0]?.problems[0] ?? { fix: '' })}`,
    ]),
  );
}
