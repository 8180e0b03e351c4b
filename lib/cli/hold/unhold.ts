import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Application, annotation } from '../../core/argocd/application.js';
import { revisionsIn } from '../../core/argocd/sources.js';
import { byAutomation, lastDeployment } from '../../core/argocd/status.js';
import { isRolledBack } from '../../core/config/pin-annotations.js';
import { type Drift, driftShown, driftText, lastApplied } from '../../core/drift/drift.js';
import { unreadableHoldProblem } from '../../core/hold/hold.js';
import { configAsServed, obeysHolds } from '../../core/hold/reach.js';
import { revisionsText } from '../../core/rollback/plan.js';
import type { Settings } from '../../core/settings.js';
import { listHolds } from '../../pipeline/holds.js';
import { type OnCall, unhold } from '../../services/incident/holds.js';
import { onCallFrom } from '../connect/on-call.js';
import { whoAmI } from '../connect/user.js';
import { type Selected, selectApplications, withStatus } from '../enrolment/select.js';
import type { SettingsOptions } from '../options/settings.js';
import { type HoldResult, namesOf, refused, report } from './report.js';

export interface UnholdOptions extends SettingsOptions {
  all?: boolean;
  json?: boolean;
}

export async function runUnhold(names: string[], options: UnholdOptions): Promise<void> {
  const onCall = onCallFrom(options);
  const { cluster, settings } = onCall;
  const selected = (await selectApplications(cluster, names, settings, withStatus)).map((one): Selected => {
    const problem = 'application' in one && onCall.misplaced(one.application);
    return problem ? { app: one.app, problem } : one;
  });
  const apps = new Map(selected.flatMap((one) => ('application' in one ? [[one.app, one.application] as const] : [])));
  const drifts = new Map([...apps].map(([name, app]) => [name, driftOf(app, settings)]));
  // A hold outlives its Application, and must not be left behind for a later one of that name.
  const gone = selected.filter(
    (one) => 'problem' in one && ['not-found', 'malformed-application'].includes(one.problem.code),
  );
  const strays = options.all && !settings.selector ? await heldIn(onCall) : [];
  const all = new Set([...apps.keys(), ...gone.map(({ app }) => app), ...strays]);
  const drifted = [...apps].filter(
    ([name, app]) => drifts.get(name) && annotation(app, ANNOTATIONS.onDrift)?.trim() !== 'revert',
  );
  const uids = new Map([...apps].map(([name, app]) => [name, app.metadata.uid]));
  const { before, after } = await unhold(
    onCall,
    { names: [...all], drifted: drifted.map(([name]) => name), uids },
    whoAmI(),
  );

  const problems = new Map(selected.flatMap((one) => ('problem' in one ? [[one.app, one.problem] as const] : [])));
  const results = [...new Set([...all, ...problems.keys()])].map((name): HoldResult => {
    const [was, is, app, drift] = [before.on(name), after.on(name), apps.get(name), drifts.get(name)];
    const problem = (is && unreadableHoldProblem(is)) ?? (was && !is ? undefined : problems.get(name));
    if (problem) return refused(name, problem);
    const warnings = [
      ...(drift && (was || after.consentAt(name)) ? [`If a change waits, it overwrites ${driftText(drift)}.`] : []),
      ...(was && app ? stayingBack(app) : []),
    ];
    return { app: name, outcome: was ? 'unheld' : 'unchanged', warnings, problems: [] };
  });
  const [unheld = [], unchanged = []] = ['unheld', 'unchanged'].map((kind) =>
    results.filter(({ outcome }) => outcome === kind),
  );
  const headlines = [
    ...(unheld[0] ? [`Ended the hold on ${namesOf(unheld)}. A change that waits goes out by the next sweep.`] : []),
    ...(unchanged[0] ? [`There was no hold on ${namesOf(unchanged)}.`] : []),
  ];
  report(results, headlines, 'NOT LET GO:', options.json ? {} : undefined);
}

function driftOf(app: Application, settings: Settings): Drift | undefined {
  return obeysHolds(configAsServed(app, settings).mode) ? driftShown(app, lastApplied(app), () => false) : undefined;
}

/** The whole names in holds, within the namespaces. */
async function heldIn(onCall: OnCall): Promise<string[]> {
  const names = (await listHolds(onCall)).inForce.flatMap((entry) =>
    entry.kind === 'hold' && entry.names !== 'everything' ? entry.names : [],
  );
  return names.filter((name) => onCall.settings.namespaces.some((namespace) => name.startsWith(`${namespace}/`)));
}

function stayingBack(app: Application): string[] {
  const last = lastDeployment(app);
  const present = revisionsIn(last);
  const isReturn = app.status?.history?.slice(0, -2).some((entry) => revisionsIn(entry).join() === present.join());
  if (!isRolledBack(app) && !(isReturn && !byAutomation(last?.initiatedBy))) return [];
  return [`If no change waits, it stays rolled back at ${revisionsText(present)} until the next one.`];
}
