import type { Application } from '../../core/argocd/application.js';
import { driftText } from '../../core/drift/drift.js';
import { unreadableHoldProblem } from '../../core/hold/hold.js';
import { driftAtStake, staysBackAt } from '../../core/hold/letting-go.js';
import type { Problem } from '../../core/problem.js';
import { revisionsText } from '../../core/rollback/plan.js';
import { listHolds } from '../../pipeline/holds.js';
import { type OnCall, settingsFor, unhold } from '../../services/incident/holds.js';
import { onCallFrom } from '../connect/on-call.js';
import { whoAmI } from '../connect/user.js';
import { selectApplications, withStatus } from '../enrolment/select.js';
import type { SettingsOptions } from '../options/settings.js';
import { type HoldResult, namesOf, refused, report } from './report.js';

export interface UnholdOptions extends SettingsOptions {
  all?: boolean;
  json?: boolean;
}

/** A hold outlives its Application, and must not be left behind for a later one of that name. */
const STILL_UNHELD = ['not-found', 'malformed-application'];

const HEADLINES: [HoldResult['outcome'], (names: string) => string][] = [
  ['unheld', (names) => `Ended the hold on ${names}. A change that waits goes out by the next sweep.`],
  ['consented', (names) => `There was no hold on ${names}. A change that waits for drift goes out by the next sweep.`],
  ['unchanged', (names) => `There was no hold on ${names}.`],
];

export async function runUnhold(typed: string[], options: UnholdOptions): Promise<void> {
  const onCall = await onCallFrom(options);
  const { cluster, settings } = onCall;
  const apps = new Map<string, Application>();
  const problems = new Map<string, Problem>();
  for (const selected of await selectApplications(cluster, typed, settings, withStatus)) {
    const problem = 'problem' in selected ? selected.problem : onCall.misplaced(selected.application);
    if (problem) problems.set(selected.app, problem);
    else if ('application' in selected) apps.set(selected.app, selected.application);
  }
  const absent = [
    ...[...problems].flatMap(([name, { code }]) => (STILL_UNHELD.includes(code) ? name : [])),
    ...(options.all && !settings.selector ? await heldIn(onCall) : []),
  ];
  const { before, after } = await unhold(onCall, [...apps.values()], { by: whoAmI(), absent });

  const results = [...new Set([...apps.keys(), ...problems.keys(), ...absent])].map((name): HoldResult => {
    const [was, is, app] = [before.on(name), after.on(name), apps.get(name)];
    const problem = (is && unreadableHoldProblem(is)) ?? (was && !is ? undefined : problems.get(name));
    if (problem) return refused(name, problem);
    const outcome = was ? 'unheld' : after.consentAt(name) ? 'consented' : 'unchanged';
    const drift = app && outcome !== 'unchanged' && driftAtStake(app, settingsFor(onCall, app));
    const back = app && was && staysBackAt(app);
    const warnings = [
      ...(drift ? [`If a change waits, it overwrites ${driftText(drift)}.`] : []),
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

/** The whole names in holds, within the namespaces. */
async function heldIn(onCall: OnCall): Promise<string[]> {
  const { inForce } = await listHolds(onCall);
  const names = inForce.flatMap(({ kind, names: own }) => (kind === 'hold' && own !== 'everything' ? own : []));
  return names.filter((name) => onCall.settings.namespaces.some((namespace) => name.startsWith(`${namespace}/`)));
}
