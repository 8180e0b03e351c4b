import pMap from 'p-map';
import { fileName } from '../../adapters/files/text.js';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { appName, parseApplication } from '../../core/argocd/application.js';
import { objectName } from '../../core/inputs/fields.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import type { Settings } from '../../core/settings.js';
import type { Examiner } from '../../doctor/examine.js';
import { problemFinding, type ReportedFinding } from '../../doctor/finding.js';
import { explainMalformed } from '../../doctor/slips/malformed.js';
import { slipsOfApplication } from '../../doctor/slips/slips.js';
import { siftWaived } from '../../doctor/waivers.js';
import type { FleetFiles } from '../fleet/as-written.js';
import { type FleetObject, type FleetOrigin, openFleet } from '../fleet/open.js';
import { hasUnreadableLabel, type Judged, placed, placeOf, together } from '../fleet/unread.js';
import { examinerFor } from './examiner.js';
import { fileFindings } from './file-findings.js';

export interface FleetCheck extends Judged {
  /** How many were examined. */
  applications: number;
  /** Set if the files hold nothing to check. A wrong folder must not pass a check in CI. */
  failure?: string;
}

const EXAMINED_AT_ONCE = 32;

/** Holds one page of a cluster at a time. */
export async function checkFleet(origin: FleetOrigin, settings: Settings, snapshots: Snapshots): Promise<FleetCheck> {
  const fleet = await openFleet(origin, settings);
  const { files } = fleet;
  const { examine, rolloutFindings } = await examinerFor(fleet, snapshots);
  const seen = new Set<string>();
  // In files a repeated name is another Application; in a cluster it is the same one, listed again.
  const isNew = (found: FleetObject): boolean => 'file' in found || seen.size < seen.add(objectName(found.object)).size;
  const judged: Judged[] = [...(files ? fileFindings(files, settings) : []), { findings: rolloutFindings, waived: [] }];
  let applications = 0;
  const check = async (page: FleetObject[]): Promise<void> => {
    applications += page.length;
    const examined = await pMap(page, (found) => judge(found, examine), { concurrency: EXAMINED_AT_ONCE });
    for (const one of examined) judged.push(one);
  };
  for await (const page of fleet.applications()) {
    await check(page.filter((found) => isNew(found) && !(files && hasUnreadableLabel(found))));
  }
  await check(files?.applications.filter(hasUnreadableLabel) ?? []);

  const result = { applications, ...together(judged) };
  if (!('path' in origin) || applications > 0 || (files && holdsSomethingElse(files))) return result;
  const selected = settings.selector ? ` that ${settings.selector} selects` : '';
  return {
    ...result,
    failure: `${fileName(origin.path)} holds no Application${selected}. Give --apps their manifests.`,
  };
}

function holdsSomethingElse({ applicationSets, rollouts, unreadable }: FleetFiles): boolean {
  return applicationSets.length + rollouts.length > 0 || unreadable.some(({ duplicate }) => !duplicate);
}

async function judge(found: FleetObject, examine: Examiner): Promise<Judged> {
  const findings = [...(await findingsOf(found, examine)), ...placed(found, slipsOfApplication(found.object))];
  return siftWaived(findings, found.object);
}

async function findingsOf(found: FleetObject, examine: Examiner): Promise<ReportedFinding[]> {
  const parsed = parseApplication(found.object);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    const problem = explainMalformed(found.object, malformed);
    return [{ app: malformed.app, ...problemFinding(problem), ...placeOf(found, malformed.field) }];
  }
  const app = appName(parsed.application);
  return (await examine(parsed.application, 'file' in found ? found.file : undefined)).map((finding) => ({
    app,
    ...finding,
    ...placeOf(found, finding.annotation === undefined ? [] : ['metadata', 'annotations', ANNOTATIONS.paths]),
  }));
}
