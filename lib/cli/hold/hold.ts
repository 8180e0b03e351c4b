import { type Application, appName } from '../../core/argocd/application.js';
import { holdWarnings } from '../../core/hold/reach.js';
import { duration, utc } from '../../core/util/duration.js';
import { configFor, hold } from '../../services/incident/holds.js';
import { onCallFrom } from '../connect/on-call.js';
import { whoAmI } from '../connect/user.js';
import { selectApplications, withStatus } from '../enrolment/select.js';
import type { SettingsOptions } from '../options/settings.js';
import { progress } from '../output/terminal.js';
import { type HoldResult, namesOf, refused, report } from './report.js';

export interface HoldOptions extends SettingsOptions {
  reason: string;
  /** Milliseconds. */
  for?: number;
  json?: boolean;
}

export async function runHold(names: string[], options: HoldOptions): Promise<void> {
  const onCall = await onCallFrom(options);
  const { cluster, settings } = onCall;
  const apps: Application[] = [];
  const refusals: HoldResult[] = [];
  for (const selected of await selectApplications(cluster, names, settings, withStatus)) {
    const problem = 'problem' in selected ? selected.problem : onCall.refusal(selected.application);
    if (problem) refusals.push(refused(selected.app, problem));
    else if ('application' in selected) apps.push(selected.application);
  }

  const since = Date.now();
  const note = { by: whoAmI(), reason: options.reason, since, until: options.for && since + Math.round(options.for) };
  const bar = progress('Holding', apps.length);
  const held = apps.length > 0 ? await hold(onCall, apps, note, bar.tick).finally(bar.done) : [];
  const results = held.map(({ app, unfenced, problem }): HoldResult => {
    if (problem) return refused(appName(app), problem);
    const race = unfenced ? [`A write that pathgate had begun may still land. ${unfenced}`] : [];
    const warnings = [...holdWarnings(app, configFor(onCall, app)), ...race];
    return { app: appName(app), outcome: 'held', warnings, problems: [] };
  });
  const end = note.until ? `for ${duration(note.until - since)}, until ${utc(note.until)}` : 'until "pathgate unhold"';
  const inForce = results.filter(({ outcome }) => outcome === 'held');
  const headlines = inForce.length > 0 ? [`Held ${namesOf(inForce)} ${end}. Pushes are still recorded.`] : [];
  report([...results, ...refusals], headlines, 'NOT HELD:', options.json ? note : undefined);
}
