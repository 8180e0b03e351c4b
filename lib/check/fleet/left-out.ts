import { InputError, type Problem } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { type Field, fieldsOf, metadataOf, objectName } from '../../common/values.js';
import {
  type FileLine,
  type Finding,
  finding,
  inOrder,
  type ReportedFinding,
  type Sifted,
  siftWaived,
} from '../doctor/finding.js';
import { type Mistake, mistakesInSet } from '../doctor/mistakes.js';
import type { Located, Manifests } from '../files/manifests.js';
import { fileName } from '../files/text.js';
import type { FleetObject } from './open.js';

/** What `affected` and `replay` did not take into account. */
export interface Warning extends Problem, FileLine {
  app?: string;
}

/**
 * Findings for what the files hold and the fleet does not. Throws if there is no Application and no ApplicationSet,
 * since a wrong folder would otherwise pass for a change that moves nothing.
 */
export function leftOutOf(files: Manifests, path: string, { argocdNamespace }: Settings): Judged[] {
  const faults = files.unreadable.map(({ file, line, cause }) => {
    const found = finding('file-unreadable', cause, 'Repair it; it was not checked.');
    return { app: file, ...found, file, line };
  });
  const strays = files.rollouts.flatMap((rollout) => {
    const { namespace } = metadataOf(rollout.object);
    if (namespace === argocdNamespace) return [];
    const message = `The rollouts in ${namespace} are left out.`;
    return about(rollout, finding('rollout-not-applied', message, 'If Argo CD runs there, give --argocd-namespace.'));
  });
  const judged = [{ findings: faults, waived: [] }, ...unreadIn(files), ...strays];
  if (files.applications.length + files.applicationSets.length > 0) return judged;
  throw noApplication(path, together(judged).findings, 'Give --apps their manifests.');
}

export function noApplication(path: string, warnings: Warning[], cure: string): InputError {
  return new InputError([...warnings.map(asLine), `${fileName(path)} holds no Application. ${cure}`].join('\n'));
}

function about({ object, file, line }: Located, found: Finding): Judged {
  return siftWaived([{ app: objectName(object), ...found, file, line }], object);
}

/** `apps.yaml:7 (argocd/cart)`, as far as that is known. */
export function whereIs({ app, file, line }: Warning): string | undefined {
  if (file === undefined) return app;
  return `${file}:${line}${app === undefined || app === file ? '' : ` (${app})`}`;
}

export function asLine(warning: Warning): string {
  const where = whereIs(warning);
  return `${where === undefined ? '' : `${where}: `}${warning.message} ${warning.fix}`;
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
  return mistakes.map(({ field, ...mistake }) => ({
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
