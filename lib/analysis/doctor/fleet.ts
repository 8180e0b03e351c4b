import pMap from 'p-map';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, appName, parseApplication } from '../../argocd/application.js';
import { memoize } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { sentence } from '../../common/text.js';
import { fieldsOf, objectName } from '../../common/values.js';
import { listGuards } from '../../gate/guard/settings.js';
import { ROLLOUT_KEY } from '../../gate/rollout/definition.js';
import { type Coverage, type CoverageCount, countCoverage, proofBy, unproved } from '../../gate/status/coverage.js';
import type { Snapshots } from '../../watch/inputs/snapshot.js';
import type { Located } from '../files/manifests.js';
import { REPAIR } from '../files/objects.js';
import type { FleetFiles } from '../fleet/charts.js';
import { hasUnreadableLabel, type Judged, nothingIn, placed, placeOf, together, unreadIn } from '../fleet/left-out.js';
import { type FleetObject, type FleetObjects, type FleetOrigin, objectsOf, openFleet } from '../fleet/open.js';
import { type FleetSet, setOf, setsInCluster } from '../fleet/sets.js';
import { type CheckedRollout, checkRollout, createExaminer, type Examiner, objectNotChecked } from './examine.js';
import { finding, problemFinding, type ReportedFinding, siftWaived } from './finding.js';
import { explainMalformed, mistakesInApplication, mistakesInSet } from './mistakes.js';
import { annotationsFor, type Member } from './set-proposal.js';
import { expandToCheck, foldedBySet, setsIn } from './sets.js';

export interface FleetCheck extends Judged {
  /** How many were examined. */
  applications: number;
  coverage: Coverage;
  /** The ApplicationSets of which some or all Applications were not examined. */
  setsLeftOut: string[];
  /** Set if there was nothing to check. A wrong folder or namespace must not pass a check in CI. */
  failure?: string;
}

interface Checked extends Member {
  /** The name of the ApplicationSet that owns it. */
  owner?: string;
}

const EXAMINED_AT_ONCE = 32;
const WATCHES_EVERYTHING = ['auto-watches-everything', 'source-unwatched', 'nothing-to-watch'];

/** Holds one page of a cluster at a time, and the specs of generated Applications. */
export async function checkFleet(origin: FleetOrigin, settings: Settings, snapshots: Snapshots): Promise<FleetCheck> {
  const fleet = await openFleet(origin, settings);
  const { files } = fleet;
  const { examine, rolloutFindings } = await examinerFor(fleet, snapshots);
  const judged: Judged[] = [...(files ? fileFindings(files) : []), { findings: rolloutFindings, waived: [] }];
  const count = countCoverage(
    settings,
    'cluster' in origin ? await listGuards(origin.cluster, settings.argocdNamespace) : undefined,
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
  // Applications of a set that could not be read are still grouped under its name.
  for (const one of checked) {
    const { owner: name } = one;
    if (name !== undefined) one.set = memoize(byName, name, () => ({ name, object: undefined }));
  }
  const setsLeftOut: string[] = [];
  for (const set of sets) {
    const expanded = await expandToCheck(set, given, snapshots, settings);
    const members = await check(expanded.applications.map((object) => ({ object })));
    for (const member of members) checked.push({ ...withoutMistakesOf(set, member), set });
    judged.push(expanded.judged);
    if (expanded.isLeftOut) setsLeftOut.push(set.name);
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
  const result = { applications, setsLeftOut, coverage, ...together(judged) };
  const isOfRollouts = files !== undefined && files.rollouts.length > 0 && sets.length === 0;
  if (applications > 0 || isOfRollouts) return result;
  return { ...result, failure: nothingIn(origin, settings, sets.length > 0) };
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

/** Drops the mistakes that a generated Application inherits. They are reported once, at the template's line. */
function withoutMistakesOf({ object, file }: FleetSet, member: Checked): Checked {
  const said = file === undefined ? [] : mistakesInSet(object).map(({ code }) => code);
  const unsaid = (findings: ReportedFinding[] = []): ReportedFinding[] =>
    findings.filter(({ code }) => !said.includes(code));
  return { ...member, findings: unsaid(member.findings), waived: unsaid(member.waived) };
}

async function judge(found: FleetObject, examine: Examiner, count: CoverageCount): Promise<Checked> {
  const parsed = parseApplication(found.object);
  const findings = [
    ...(await findingsOf(found, parsed, examine)),
    ...placed(found, mistakesInApplication(found.object)),
  ];
  if ('application' in parsed)
    count.add(
      parsed.application,
      findings.some(({ code }) => WATCHES_EVERYTHING.includes(code)),
    );
  const owner = setOf(found.object);
  const application = owner !== undefined && 'application' in parsed ? withoutHistory(parsed.application) : undefined;
  const sifted = siftWaived(findings, found.object);
  return { app: objectName(found.object), owner, application, ...sifted, findings: withoutEchoes(sifted.findings) };
}

/** The finding that `auto` watches more quotes its cause. Of the two, the graver is kept. */
function withoutEchoes(findings: ReportedFinding[]): ReportedFinding[] {
  const echoes = findings
    .filter(({ code }) => code.startsWith('auto-'))
    .flatMap((effect) => {
      const cause = findings.find(
        (one) => !one.code.startsWith('auto-') && effect.message.includes(one.message.slice(0, 200)),
      );
      if (cause?.severity === 'error') return effect;
      return cause?.code === 'inputs-unknown' ? cause : [];
    });
  return findings.filter((found) => !echoes.includes(found));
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
  return (await examine(parsed.application)).map((finding) => ({
    app,
    ...finding,
    ...placeOf(found, finding.annotation === undefined ? [] : ['metadata', 'annotations', ANNOTATIONS.paths]),
  }));
}

/** Judges Applications against this fleet's rollouts. Rollouts that cannot be read are findings. */
async function examinerFor(
  fleet: FleetObjects,
  snapshots: Snapshots,
): Promise<{ examine: Examiner; rolloutFindings: ReportedFinding[] }> {
  const { settings } = fleet;
  const rolloutFindings: ReportedFinding[] = [];
  const configMaps = await fleet.rollouts().catch((error: unknown) => {
    const unread = objectNotChecked('The list of rollouts could not be read', messageOf(error));
    rolloutFindings.push({ app: `${settings.argocdNamespace}/*`, ...unread });
    return [];
  });
  const rollouts = configMaps.map((configMap) => {
    const rollout = checkRollout(configMap.object);
    rolloutFindings.push(...faultOf(rollout, configMap));
    return rollout;
  });
  const examine = createExaminer({ settings, snapshots, rollouts });
  return { examine, rolloutFindings };
}

function faultOf({ name, fault }: CheckedRollout, configMap: FleetObject): ReportedFinding[] {
  if (!fault) return [];
  if (!('file' in configMap)) return [{ app: name, ...fault.finding }];
  const { file } = configMap;
  // The text of a block scalar starts on the line after its key.
  const offset = /\.json$/i.test(file) ? 0 : (fault.line ?? 0);
  return [{ app: name, ...fault.finding, file, line: configMap.lineOf(['data', ROLLOUT_KEY]) + offset }];
}

/** What only files can have wrong: bad text, a name used twice, a near miss. */
function fileFindings(files: FleetFiles): Judged[] {
  const faults = files.unreadable.map(({ file, line, cause, duplicate }): Judged => {
    if (duplicate) return duplicateFindings(duplicate, cause);
    const found = finding('file-unreadable', cause, REPAIR);
    return { findings: [{ app: file, ...found, file, line }], waived: [] };
  });
  return [...faults, ...unreadIn(files)];
}

function duplicateFindings(duplicate: Located, cause: string): Judged {
  const found = finding('duplicate-name', cause, 'Nothing, if they go to different Argo CDs. Otherwise rename one.');
  const { object, file, line } = duplicate;
  const mistakes = fieldsOf(object).kind === 'ApplicationSet' ? mistakesInSet(object) : [];
  return siftWaived([{ app: objectName(object), ...found, file, line }, ...placed(duplicate, mistakes)], object);
}
