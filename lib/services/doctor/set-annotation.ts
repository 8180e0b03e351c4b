import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Application, annotation } from '../../core/argocd/application.js';
import { configOf } from '../../core/config/config.js';
import type { Settings } from '../../core/settings.js';
import type { Examiner } from '../../doctor/examine.js';
import { isAboutPaths } from '../../doctor/set-findings.js';
import { type Proposed, sharedAnnotation } from '../../doctor/set-proposal.js';
import type { FleetSet } from '../fleet/application-sets.js';
import type { Examined } from './set-findings.js';

export interface Member extends Examined {
  /** Absent if it is malformed. */
  application?: Application;
}

/** The paths for the template of each set that has a finding about them. */
export async function annotationsFor(
  examined: Member[],
  examine: Examiner,
  settings: Settings,
): Promise<Map<FleetSet, string | undefined>> {
  const annotations = new Map<FleetSet, string | undefined>();
  for (const { set, findings = [] } of examined) {
    if (!set || annotations.has(set) || !findings.some(isAboutPaths)) continue;
    const members = examined.filter((one) => one.set === set);
    annotations.set(set, await annotationFor(set.object, members, examine, settings));
  }
  return annotations;
}

/** They have to suit the Applications that have no finding, too. */
async function annotationFor(
  set: unknown,
  members: Member[],
  examine: Examiner,
  settings: Settings,
): Promise<string | undefined> {
  const proposed: Proposed[] = [];
  for (const { application, findings = [] } of members) {
    const config = application && configOf(application, settings);
    if (!application || !config?.sources.some(Boolean) || config.mode === 'off' || config.recipe) continue;
    const own =
      findings.find(isAboutPaths)?.annotation ??
      (await examine(withoutPaths(application))).find(isAboutPaths)?.annotation ??
      annotation(application, ANNOTATIONS.paths);
    if (!own?.trim()) return undefined;
    proposed.push({ application, annotation: own });
  }
  return sharedAnnotation(set, proposed);
}

function withoutPaths(application: Application): Application {
  const { [ANNOTATIONS.paths]: _, ...annotations } = application.metadata.annotations ?? {};
  return { ...application, metadata: { ...application.metadata, annotations } };
}
