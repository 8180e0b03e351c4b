import { memoize } from '../../common/collections.js';
import { InputError, type Problem } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { firstFew, plural } from '../../common/text.js';
import { type Field, fieldsOf, metadataOf, objectName } from '../../common/values.js';
import {
  type FileLine,
  type Finding,
  finding,
  firstOfEach,
  inOrder,
  type ReportedFinding,
  type Sifted,
  siftWaived,
} from '../doctor/finding.js';
import { type Mistake, mistakesInSet } from '../doctor/mistakes.js';
import type { Located, Manifests } from '../files/manifests.js';
import { REPAIR } from '../files/objects.js';
import { fileName } from '../files/text.js';
import type { FleetObject, FleetOrigin } from './open.js';

/** What `affected` and `replay` did not take into account. */
export interface Warning extends Problem, FileLine {
  app?: string;
}

const REPEATED = finding(
  'duplicate-name',
  'An earlier object has the same kind and name, so this one is left out.',
  'Rename or remove one of them, or run this once for the folder of each Argo CD.',
);

/**
 * Findings for what the files hold and the fleet does not. Throws if there is no Application and no ApplicationSet,
 * since a wrong folder would otherwise pass for a change that moves nothing.
 */
export function leftOutOf(files: Manifests, origin: FleetOrigin, settings: Settings): Judged[] {
  const faults = files.unreadable.map(({ file, line, cause, duplicate }) =>
    duplicate
      ? { app: objectName(duplicate.object), ...REPEATED, file, line }
      : { app: file, ...finding('file-unreadable', cause, REPAIR), file, line },
  );
  const strays = files.rollouts.flatMap((rollout) => {
    const { namespace } = metadataOf(rollout.object);
    if (namespace === settings.argocdNamespace) return [];
    const message = `The rollouts in ${namespace} are left out.`;
    return about(rollout, finding('rollout-not-applied', message, 'If Argo CD runs there, give --argocd-namespace.'));
  });
  const judged = [{ findings: faults, waived: [] }, ...unreadIn(files), ...strays];
  if (files.applications.length + files.applicationSets.length > 0) return judged;
  throw noApplication(nothingIn(origin, settings, false), together(judged).findings);
}

/** Why a check has no Application to look at, and the cure. */
export function nothingIn(origin: FleetOrigin, { selector, namespaces }: Settings, hasSets: boolean): string {
  const none = `holds no Application${selector ? ` that ${selector} selects` : ''}`;
  if ('cluster' in origin) return `The cluster ${none} in ${namespaces.join(', ')}. Check the context and --namespace.`;
  const cure = hasSets
    ? 'For those that an ApplicationSet generates, give what "argocd appset generate -o yaml" prints.'
    : 'Give --apps their manifests.';
  return `${fileName(origin.path)} ${none}. ${cure}`;
}

export function noApplication(why: string, warnings: Warning[]): InputError {
  return new InputError([...asLines(warnings), why].join('\n'));
}

function about({ object, file, line }: Located, found: Finding): Judged {
  return siftWaived([{ app: objectName(object), ...found, file, line }], object);
}

/** `apps.yaml:7 (argocd/cart)`, as far as that is known. */
function whereIs({ app, file, line }: Warning): string | undefined {
  if (file === undefined) return app;
  return `${file}:${line}${app === undefined || app === file ? '' : ` (${app})`}`;
}

interface Alike extends Problem {
  places: string[];
}

/** Groups warnings that say the same, as for the hundreds of templates in one chart. */
export function alike(warnings: Warning[]): Alike[] {
  const groups = new Map<string, Alike>();
  for (const warning of warnings) {
    const { code, message, fix } = warning;
    const { places } = memoize(groups, `${message}\0${fix}`, (): Alike => ({ code, message, fix, places: [] }));
    const place = whereIs(warning);
    if (place !== undefined) places.push(place);
  }
  return [...groups.values()];
}

export const PLACES_SHOWN = 5;
export const WARNINGS_SHOWN = 30;

/** For standard error. */
export function asLines(warnings: Warning[]): string[] {
  const lines = alike(warnings).map(
    ({ places, message, fix }) => `${places[0] ? `${firstFew(places, PLACES_SHOWN)}: ` : ''}${message} ${fix}`,
  );
  const rest = lines.splice(WARNINGS_SHOWN);
  return rest[0] ? [...lines, `… and ${plural(rest.length, 'more warning')}`] : lines;
}

/** Findings, and apart from them those that are waived. */
export type Judged = Sifted<ReportedFinding>;

export function together(each: Judged[]): Judged {
  return {
    findings: inOrder(each.flatMap(({ findings }) => findings)),
    waived: inOrder(each.flatMap(({ waived }) => waived)),
  };
}

export function placeOf(found: FleetObject, field: Field): FileLine {
  return 'file' in found ? { file: found.file, line: found.lineOf(field) } : {};
}

export function placed(found: FleetObject, mistakes: Mistake[]): ReportedFinding[] {
  return firstOfEach(mistakes).map(({ field, ...mistake }) => ({
    app: objectName(found.object),
    ...mistake,
    ...placeOf(found, field),
  }));
}

/** Near misses, templates, and the mistakes in ApplicationSets. */
export function unreadIn({ nearMisses, applicationSets }: Manifests): Judged[] {
  return [
    ...nearMisses.map(({ code, message, fix, file, line, object }) =>
      siftWaived([{ app: file, ...finding(code, message, fix), file, line }], object),
    ),
    ...applicationSets.map((set) => siftWaived(placed(set, mistakesInSet(set.object)), set.object)),
  ];
}

/** A label that is not text cannot be matched (`1.10` is read as `1.1`), so it is reported whatever the selector. */
export function hasUnreadableLabel({ object }: FleetObject): boolean {
  const labels = fieldsOf(metadataOf(object).labels);
  return Object.values(labels).some((value) => typeof value !== 'string' && value !== null);
}
