import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { memoize } from '../core/util/memoize.js';
import { plural } from '../core/util/plural.js';
import { type FileLine, type Finding, type ReportedFinding, someOf } from './finding.js';
import { annotationLine } from './proposal.js';

// An ApplicationSet undoes an edit to its Applications, so their findings become its own, with a fix in its template.

const FILES_KEPT = 50;

/** Findings whose fix is an edit of the Application's manifest. */
const IN_THE_MANIFEST = new Set([
  'annotation-too-narrow',
  'hydrator-unsupported',
  'ignored-file-may-be-read',
  'ignored-file-read',
  'invalid-ignore',
  'malformed-application',
  'near-miss-annotation',
  'near-miss-field',
  'no-source',
  'over-limit',
  'pin-revision-variable',
  'pin-write-back',
  'sync-with-auto-sync',
  'unknown-mode',
  'unknown-waiver',
]);

type Group = [ReportedFinding, ...ReportedFinding[]];
type Owner = FileLine & { name: string };

export function isAboutPaths({ code, annotation }: Finding): boolean {
  return annotation !== undefined || code === 'no-paths';
}

/** One finding for each code. `annotation` is right for all of the set's Applications. */
export function foldFindings(findings: ReportedFinding[], set: Owner, annotation?: string): ReportedFinding[] {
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
