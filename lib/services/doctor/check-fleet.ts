import pMap from 'p-map';
import { fileName } from '../../adapters/files/text.js';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Application, appName, parseApplication } from '../../core/argocd/application.js';
import type { OwnerObject } from '../../core/argocd/ignore-rules.js';
import { messageOf } from '../../core/errors.js';
import { metadataOf, objectName } from '../../core/inputs/fields.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import type { Settings } from '../../core/settings.js';
import { sentence } from '../../core/status/answer.js';
import { memoize } from '../../core/util/memoize.js';
import { type Examiner, objectNotChecked } from '../../doctor/examine.js';
import { finding, problemFinding, type ReportedFinding } from '../../doctor/finding.js';
import { explainMalformed } from '../../doctor/slips/malformed.js';
import { slipsOfApplication, slipsOfApplicationSet } from '../../doctor/slips/slips.js';
import { siftWaived } from '../../doctor/waivers.js';
import { type Coverage, type CoverageCount, countCoverage, proofBy, unproved } from '../../gate/coverage.js';
import { listGuards } from '../../gate/hold.js';
import { type FleetSet, setOf, setsInCluster } from '../fleet/application-sets.js';
import type { FleetFiles } from '../fleet/as-written.js';
import { type FleetObject, type FleetObjects, type FleetOrigin, objectsOf, openFleet } from '../fleet/open.js';
import { hasUnreadableLabel, type Judged, placed, placeOf, together } from '../fleet/unread.js';
import { examinerFor } from './examiner.js';
import { expandToCheck, setsIn } from './expand-sets.js';
import { fileFindings } from './file-findings.js';
import { annotationsFor, type Member } from './set-annotation.js';
import { foldedBySet } from './set-findings.js';

export interface FleetCheck extends Judged {
  /** How many were examined. */
  applications: number;
  coverage: Coverage;
  /** Set if the files hold nothing to check. A wrong folder must not pass a check in CI. */
  failure?: string;
}

interface Checked extends Member {
  /** The name of the ApplicationSet that owns it. */
  owner?: string;
}

const EXAMINED_AT_ONCE = 32;

/** Holds one page of a cluster at a time, and the specs of generated Applications. */
export async function checkFleet(origin: FleetOrigin, settings: Settings, snapshots: Snapshots): Promise<FleetCheck> {
  const fleet = await openFleet(origin, settings);
  const { files } = fleet;
  const owners = new Map<unknown, OwnerObject>();
  const { examine, rolloutFindings } = await examinerFor(fleet, snapshots, owners);
  const judged: Judged[] = [...(files ? fileFindings(files) : []), { findings: rolloutFindings, waived: [] }];
  const count = countCoverage(
    settings,
    'cluster' in origin ? await listGuards({ cluster: origin.cluster, settings }) : undefined,
  );
  const check = (page: FleetObject[]): Promise<Checked[]> =>
    pMap(page, (found) => judge(found, examine, count), { concurrency: EXAMINED_AT_ONCE });

  const checked = await checkGiven(fleet, check);
  const given = {
    names: new Set([...checked.map(({ app }) => app), ...objectsOf(files?.applications ?? []).map(objectName)]),
    owners: new Set([...checked.map(({ owner }) => owner), ...objectsOf(files?.applications ?? []).map(setOf)]),
    inCluster: 'cluster' in origin,
  };
  const { sets, findings } =
    'cluster' in origin
      ? await setsInCluster(
          origin,
          settings,
          [...given.owners].flatMap((name) => name ?? []),
        ).catch(setsUnread)
      : { sets: files ? setsIn(files) : [], findings: [] };
  judged.push({ findings, waived: [] });

  const byName = new Map(sets.toReversed().map((set) => [set.name, set]));
  // Where the set is not at hand, its Applications' findings still have one cure.
  for (const one of checked) {
    const { owner: name } = one;
    if (name !== undefined) one.set = memoize(byName, name, () => ({ name, object: undefined }));
  }
  for (const set of sets) {
    const expanded = await expandToCheck(set, given, snapshots, settings);
    const owner = { kind: 'ApplicationSet', name: String(metadataOf(set.object).name), object: set.object } as const;
    for (const application of expanded.applications) owners.set(metadataOf(application).uid, owner);
    const members = await check(expanded.applications.map((object) => ({ object })));
    for (const member of members) checked.push({ ...withoutSlipsOf(set, member), set });
    judged.push(expanded.judged);
  }
  judged.push(foldedBySet(checked, await annotationsFor(checked, examine, settings)));

  const { coverage, fault } = await count.finish(
    'cluster' in origin ? proofBy(origin.cluster, unproved) : async () => undefined,
  );
  if (fault)
    judged.push({
      findings: [{ app: '*', ...finding('guard-missing', sentence(fault.message), sentence(fault.fix)) }],
      waived: [],
    });

  const applications = checked.length;
  const result = { applications, coverage, ...together(judged) };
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

function setsUnread(error: unknown): { sets: FleetSet[]; findings: ReportedFinding[] } {
  const found = objectNotChecked('The list of ApplicationSets could not be read', messageOf(error));
  return { sets: [], findings: [{ app: '*', ...found }] };
}

async function checkGiven(fleet: FleetObjects, check: (page: FleetObject[]) => Promise<Checked[]>): Promise<Checked[]> {
  const { files } = fleet;
  const seen = new Set<string>();
  // In files a repeated name is another Application; in a cluster it is the same one, listed again.
  const isNew = (found: FleetObject): boolean => 'file' in found || seen.size < seen.add(objectName(found.object)).size;
  const pages: Checked[][] = [];
  for await (const page of fleet.applications()) {
    pages.push(await check(page.filter((found) => isNew(found) && !(files && hasUnreadableLabel(found)))));
  }
  return [...pages.flat(), ...(await check(files?.applications.filter(hasUnreadableLabel) ?? []))];
}

/** What is wrong in the template of a file's set is reported there, with its line. */
function withoutSlipsOf({ object, file }: FleetSet, member: Checked): Checked {
  const said = file === undefined ? [] : slipsOfApplicationSet(object).map(({ code }) => code);
  const unsaid = (findings: ReportedFinding[] = []): ReportedFinding[] =>
    findings.filter(({ code }) => !said.includes(code));
  return { ...member, findings: unsaid(member.findings), waived: unsaid(member.waived) };
}

async function judge(found: FleetObject, examine: Examiner, count: CoverageCount): Promise<Checked> {
  const parsed = parseApplication(found.object);
  const findings = [...(await findingsOf(found, parsed, examine)), ...placed(found, slipsOfApplication(found.object))];
  if ('application' in parsed)
    count.add(
      parsed.application,
      findings.some(({ code }) => code === 'auto-watches-everything'),
    );
  const owner = setOf(found.object);
  const application = owner !== undefined && 'application' in parsed ? withoutHistory(parsed.application) : undefined;
  return { app: objectName(found.object), owner, application, ...siftWaived(findings, found.object) };
}

/** Most of a live Application's size is in what no check reads. */
function withoutHistory({ metadata: { managedFields: _, ...metadata }, spec, status }: Application): Application {
  return { metadata, spec, status: status && { sourceType: status.sourceType, sourceTypes: status.sourceTypes } };
}

async function findingsOf(
  found: FleetObject,
  parsed: ReturnType<typeof parseApplication>,
  examine: Examiner,
): Promise<ReportedFinding[]> {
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
