import { ANNOTATIONS } from '../../argocd/annotations.js';
import { memoize } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { plural } from '../../common/text.js';
import { type Fields, objectName } from '../../common/values.js';
import { repositoryOn } from '../../git/refs.js';
import type { Snapshots } from '../../watch/inputs/snapshot.js';
import type { GeneratorFiles } from '../expansion/expand.js';
import type { FleetFiles } from '../fleet/charts.js';
import { type Judged, together } from '../fleet/left-out.js';
import {
  aboutSet,
  expand,
  type FleetSet,
  GENERATES_NOTHING,
  gapFinding,
  isSelected,
  nothingBut,
  setInFile,
} from '../fleet/sets.js';
import { checkTemplate } from './examine.js';
import { type FileLine, type Finding, type ReportedFinding, siftWaived, someOf } from './finding.js';
import { annotationLine } from './proposal.js';

/** One Application's findings, and the ApplicationSet that owns it. */
export interface Examined extends Partial<Judged> {
  app: string;
  set?: FleetSet;
}

/**
 * An ApplicationSet undoes edits to its Applications, so their findings become one of its own for each code, with a fix
 * in its template. `annotations` has, for each set, the paths that suit all its Applications.
 */
export function foldedBySet(examined: Examined[], annotations?: Map<FleetSet, string | undefined>): Judged {
  const judged: Judged[] = [];
  const bySet = new Map<FleetSet, Examined[]>();
  for (const one of examined) {
    if (one.set) memoize(bySet, one.set, (): Examined[] => []).push(one);
    else judged.push({ findings: one.findings ?? [], waived: one.waived ?? [] });
  }
  for (const [set, members] of bySet) {
    const own = siftWaived(
      members.flatMap(({ findings = [] }) => findings),
      set.object,
    );
    const fold = (findings: ReportedFinding[]): ReportedFinding[] => foldFindings(findings, set, annotations?.get(set));
    const waived = [...own.waived, ...members.flatMap((one) => one.waived ?? [])];
    judged.push({ findings: fold(own.findings), waived: fold(waived) });
  }
  return together(judged);
}

const FILES_KEPT = 50;

/** Findings whose fix is an edit of the Application's manifest. */
const IN_THE_MANIFEST = new Set([
  'annotation-too-narrow',
  'ignored-file-may-be-read',
  'ignored-file-read',
  'invalid-ignore',
  'malformed-application',
  'near-miss-annotation',
  'near-miss-field',
  'no-source',
  'over-limit',
  'unknown-mode',
  'unknown-waiver',
]);

type Group = [ReportedFinding, ...ReportedFinding[]];
type Owner = FileLine & { name: string };

export function isAboutPaths({ code, annotation }: Finding): boolean {
  return annotation !== undefined || code === 'no-paths';
}

/** One finding for each code. `annotation` is right for all of the set's Applications. */
function foldFindings(findings: ReportedFinding[], set: Owner, annotation?: string): ReportedFinding[] {
  const byCode = new Map<string, ReportedFinding[]>();
  for (const found of findings) memoize(byCode, found.code, (): ReportedFinding[] => []).push(found);
  const paths = { annotation, fix: inTemplate(set, pathsFix(annotation, byCode.has('inputs-unknown'))) };
  return [...byCode.values()].map((group) => folded(group as Group, set, paths));
}

function folded(group: Group, set: Owner, { annotation, fix }: Pick<Finding, 'annotation' | 'fix'>): ReportedFinding {
  const [first] = group;
  const apps = [...new Set(group.map(({ app }) => app))];
  const files = [...new Set(group.flatMap((found) => found.files ?? []))].slice(0, FILES_KEPT);
  const { file, line } = set.file === undefined ? first : set;
  const isOfPaths = group.some(isAboutPaths);
  return {
    app: apps.length === 1 ? first.app : set.name,
    severity: first.severity,
    code: first.code,
    message: summary(group, apps),
    fix: isOfPaths ? fix : fixOf(first, set),
    ...(isOfPaths && annotation !== undefined && { annotation }),
    ...(files.length > 0 && { files }),
    ...(file !== undefined && { file, line }),
    applicationSet: set.name,
    applications: group.map(({ app, message }) => ({ app, message })),
  };
}

function summary(group: Group, apps: string[]): string {
  const [{ app, message }] = group;
  const short = (name: string): string => name.slice(name.indexOf('/') + 1);
  const others = new Set(group.map((found) => found.message)).size - 1;
  if (apps.length === 1) return others === 0 ? message : `${message} It has ${others} more of this kind.`;
  const who = `In ${plural(apps.length, 'Application')} (${someOf(apps.map(short))})`;
  return others === 0 ? `${who}: ${message}` : `${who}. For ${short(app)}: ${message}`;
}

function pathsFix(annotation: string | undefined, hasUnknownInputs: boolean): string {
  if (annotation !== undefined) return `Set ${annotationLine(annotation)}`;
  const auto = `Set ${ANNOTATIONS.pathChoice}: auto, which follows what each Application reads`;
  // Where `auto` cannot tell, it relies on the annotation.
  return hasUnknownInputs
    ? `${auto}, and name in ${ANNOTATIONS.paths} the inputs that doctor cannot know.`
    : `${auto}, and remove any ${ANNOTATIONS.paths}.`;
}

function fixOf({ code, fix }: Finding, set: Owner): string {
  if (code === 'template-not-rendered') return inTemplate(set, 'Name a parameter that the generator gives.');
  return IN_THE_MANIFEST.has(code) ? inTemplate(set, fix) : fix;
}

function inTemplate({ name }: Owner, fix: string): string {
  return `In the template of the ApplicationSet ${name}: ${fix}`;
}

/** The Applications that the files or the cluster hold, before any set is expanded. */
export interface Given {
  names: ReadonlySet<string>;
  /** The ApplicationSets that own any of them. */
  owners: ReadonlySet<string | undefined>;
  inCluster: boolean;
}

/** Includes sets with a repeated name, which may be meant for another Argo CD. */
export function setsIn({ applicationSets, unreadable }: FleetFiles): FleetSet[] {
  const repeated = unreadable.flatMap(({ duplicate }) => (duplicate?.group === 'applicationSets' ? duplicate : []));
  return [...applicationSets, ...repeated].map(setInFile);
}

/** The Applications that a set adds to the given ones, and the findings about the set itself. */
export async function expandToCheck(
  set: FleetSet,
  given: Given,
  snapshots: Snapshots,
  settings: Settings,
): Promise<{ applications: Fields[]; judged: Judged; isLeftOut?: boolean }> {
  const expansion = await expand(set, generatorFiles(snapshots, settings)).catch((error: unknown) =>
    nothingBut('no files', messageOf(error)),
  );
  const selected = expansion.applications.filter((application) => isSelected(application, settings));
  const applications = selected.filter((application) => !given.names.has(objectName(application)));
  const hasMembers = given.owners.has(set.name);
  const gap = gapFinding(expansion, hasMembers || given.inCluster);
  if (given.inCluster && settings.selector && !hasMembers && selected.length === 0) {
    return { applications, judged: aboutSet(set, []) };
  }
  const isBare = !hasMembers && expansion.applications.length === 0;
  const findings = isBare ? checkTemplate(set.object, settings, gap ?? GENERATES_NOTHING) : gap ? [gap] : [];
  return { applications, judged: aboutSet(set, findings), isLeftOut: gap !== undefined };
}

function generatorFiles(snapshots: Snapshots, { githubServerUrl }: Settings): GeneratorFiles {
  return async (repoURL, revision) => {
    const repo = repositoryOn(githubServerUrl, repoURL);
    const found = await snapshots(repoURL, repo === undefined ? undefined : { repo, ref: revision || 'HEAD' });
    if ('files' in found) return found;
    return {
      absent:
        found.why === 'no-access'
          ? 'the files that its generator reads are not at hand'
          : `its generator reads another repository than ${found.of.join(' or ')}`,
    };
  };
}
