import pMap from 'p-map';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { appName, parseApplication } from '../../core/argocd/application.js';
import { malformedProblem } from '../../core/config/problems.js';
import { InputError } from '../../core/errors.js';
import type { Settings } from '../../core/settings.js';
import { createExaminer, type Examiner } from '../../doctor/examine.js';
import { problemFinding, type ReportedFinding } from '../../doctor/finding.js';
import { type SettingsOptions, settingsFrom } from '../context/settings-options.js';
import { printJson } from '../output/terminal.js';
import { type Fleet, fleetInCluster, type Member } from './fleet.js';
import { fleetInFiles } from './fleet-in-files.js';
import { inOrder, report } from './report.js';
import { openSnapshots } from './snapshots.js';

export interface DoctorOptions extends SettingsOptions {
  apps?: string;
  repo?: string;
  all?: boolean;
  json?: boolean;
}

const EXAMINED_AT_ONCE = 32;

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const settings = settingsFrom(options);
  const { snapshots, close } = await openSnapshots(options.repo);
  try {
    const fleet = await readFleet(options.apps, settings);
    const examine = createExaminer({ ...fleet, settings, snapshots });
    const perApplication: ReportedFinding[][] = [];
    for await (const members of fleet.applications) {
      const examined = await pMap(members, (member) => findingsOf(member, examine), { concurrency: EXAMINED_AT_ONCE });
      for (const found of examined) perApplication.push(found);
    }
    const findings = inOrder([...fleet.findings, ...perApplication.flat()]);
    // A wrong folder must not pass a check in CI.
    if (options.apps !== undefined && perApplication.length + fleet.rollouts.length + findings.length === 0) {
      const selected = settings.selector ? ` that ${settings.selector} selects` : '';
      throw new InputError(`${options.apps} holds no Application${selected}. Give --apps their manifests.`);
    }
    if (options.json) printJson({ findings });
    else process.stdout.write(report(findings, perApplication.length, options.all === true));
    if (findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
  } finally {
    await close();
  }
}

async function readFleet(apps: string | undefined, settings: Settings): Promise<Fleet> {
  if (apps !== undefined) return fleetInFiles(apps, settings);
  const { localCluster } = await import('../context/local-cluster.js');
  return fleetInCluster(localCluster(), settings);
}

async function findingsOf({ object, placeOf }: Member, examine: Examiner): Promise<ReportedFinding[]> {
  const parsed = parseApplication(object);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    return [{ app: malformed.app, ...problemFinding(malformedProblem(malformed)), ...placeOf(malformed.field) }];
  }
  const app = appName(parsed.application);
  return (await examine(parsed.application)).map((found) => ({
    app,
    ...found,
    ...placeOf(found.annotation === undefined ? [] : ['metadata', 'annotations', ANNOTATIONS.paths]),
  }));
}
