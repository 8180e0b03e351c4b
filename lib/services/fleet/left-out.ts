import type { Located, Manifests } from '../../adapters/files/manifests.js';
import { fileName } from '../../adapters/files/text.js';
import { InputError } from '../../core/errors.js';
import { metadataOf, objectName } from '../../core/inputs/fields.js';
import type { Problem } from '../../core/problem.js';
import type { Settings } from '../../core/settings.js';
import { type FileLine, type Finding, finding } from '../../doctor/finding.js';
import { siftWaived } from '../../doctor/waivers.js';
import { type Judged, together, unreadIn } from './unread.js';

/** What `affected` and `replay` did not take into account. */
export interface Warning extends Problem, FileLine {
  app?: string;
}

/**
 * What files hold that a cluster made of them does not.
 * Throws if they hold no Application and no ApplicationSet: a wrong folder must not look like a change that moves nothing.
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
