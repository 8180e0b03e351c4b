import pMap from 'p-map';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { appName, parseApplication } from '../../core/argocd/application.js';
import { malformedProblem } from '../../core/config/problems.js';
import { InputError } from '../../core/errors.js';
import { objectName } from '../../core/inputs/fields.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import type { Settings } from '../../core/settings.js';
import type { Examiner } from '../../doctor/examine.js';
import { type FileLine, inOrder, problemFinding, type ReportedFinding } from '../../doctor/finding.js';
import { type FleetObject, type FleetOrigin, openFleet } from '../fleet/open.js';
import { examinerFor } from './examiner.js';
import { fileFindings } from './file-findings.js';

export interface FleetCheck {
  /** How many were examined. */
  applications: number;
  findings: ReportedFinding[];
}

const EXAMINED_AT_ONCE = 32;

/** Holds one page of a cluster at a time. */
export async function checkFleet(origin: FleetOrigin, settings: Settings, snapshots: Snapshots): Promise<FleetCheck> {
  const fleet = await openFleet(origin, settings);
  const { examine, rolloutFindings } = await examinerFor(fleet, snapshots);
  const seen = new Set<string>();
  // In files a repeated name is another Application; in a cluster it is the same one, listed again.
  const isNew = (found: FleetObject): boolean => 'file' in found || seen.size < seen.add(objectName(found.object)).size;
  const perApplication: ReportedFinding[][] = [];
  for await (const page of fleet.applications()) {
    const examined = await pMap(page.filter(isNew), (found) => findingsOf(found, examine), {
      concurrency: EXAMINED_AT_ONCE,
    });
    for (const own of examined) perApplication.push(own);
  }
  const inFiles = fleet.files ? fileFindings(fleet.files, settings) : [];
  const findings = inOrder([...inFiles, ...rolloutFindings, ...perApplication.flat()]);
  // A wrong folder must not pass a check in CI.
  if ('path' in origin && perApplication.length + findings.length === 0 && !fleet.files?.rollouts.length) {
    const selected = settings.selector ? ` that ${settings.selector} selects` : '';
    throw new InputError(`${origin.path} holds no Application${selected}. Give --apps their manifests.`);
  }
  return { applications: perApplication.length, findings };
}

async function findingsOf(found: FleetObject, examine: Examiner): Promise<ReportedFinding[]> {
  const at = (field: (string | number)[]): FileLine =>
    'file' in found ? { file: found.file, line: found.lineOf(field) } : {};
  const parsed = parseApplication(found.object);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    return [{ app: malformed.app, ...problemFinding(malformedProblem(malformed)), ...at(malformed.field) }];
  }
  const app = appName(parsed.application);
  return (await examine(parsed.application)).map((finding) => ({
    app,
    ...finding,
    ...at(finding.annotation === undefined ? [] : ['metadata', 'annotations', ANNOTATIONS.paths]),
  }));
}
