// What the merge would do to each Application that moves, as far as Argo CD's API can say.

import type { ArgoApi } from '../../argocd/api.js';
import { deployedOn } from '../../argocd/deployed.js';
import { driftText } from '../../drift/drift.js';
import type { BaseContext } from '../../gate/context.js';
import { MAY_KEEP } from '../affected/compare.js';
import type { Impact } from '../affected/impact.js';
import type { Fleet } from '../fleet/fleet.js';
import { type Handling, handlingOf } from './outlook.js';
import { type Proposal, type Rendered, renderAll, type Subject } from './renders.js';

export interface Effect {
  app: string;
  /** Absent if it is not in the cluster, or would be deleted. */
  handling?: Handling;
  rendered?: Rendered;
  /** Why it is not `rendered`. It completes "…, as". Past the limit, there is neither. */
  fault?: string;
  /** Who changes the Application's own spec, of which the render shows nothing. */
  editedBy?: 'parent' | 'ApplicationSet';
  /** It renders nothing new, for certain. */
  isNoop?: boolean;
  /** Its last sync failed, so the same manifests are still to be applied. */
  hasFailed?: boolean;
}

export async function effectsOf(
  context: BaseContext,
  argo: ArgoApi,
  fleet: Fleet,
  moving: Impact[],
  proposal: Proposal,
): Promise<Effect[]> {
  const live = new Map(
    fleet.apps.flatMap(({ app, application, config }) =>
      application && config ? [[app, { application, config }] as const] : [],
    ),
  );
  const subjects = moving.flatMap((impact) =>
    whyNotRendered(impact, live.get(impact.app), proposal) ? [] : (live.get(impact.app) ?? []),
  );
  const renderings = await renderAll(context, argo, subjects, proposal);
  const byName = new Map(renderings.map((rendering) => [rendering.config.app, rendering]));
  const children = renderings.flatMap((rendering) => ('changes' in rendering ? rendering.changes : []));
  const editedByParent = new Set(
    children.flatMap(({ application, editsSources }) => (editsSources ? application : [])),
  );

  return moving.map((impact): Effect => {
    const { app, change } = impact;
    const [subject, rendering] = [live.get(app), byName.get(app)];
    const fault = whyNotRendered(impact, subject, proposal);
    if (!subject || change === 'deleted') return { app, fault };
    const isEdited = editedByParent.has(app) || proposal.edited.has(app);
    const handling = handlingOf(subject.application, subject.config, proposal.isGuarded && !isEdited);
    if (!rendering || 'fault' in rendering) return { app, handling, fault: rendering?.fault ?? fault };
    const editedBy = editedByParent.has(app) || (change && impact.parent) ? 'parent' : change && 'ApplicationSet';
    const isNoop = rendering.changes.length === 0 && !rendering.hasSecrets && !editedBy;
    const hasFailed = deployedOn(subject.application)?.failure !== undefined;
    return { app, handling, rendered: rendering, editedBy, isNoop, hasFailed };
  });
}

/** The API renders only an Application that exists, and only with its present sources. */
function whyNotRendered(impact: Impact, subject: Subject | undefined, { edited }: Proposal): string | undefined {
  if (impact.change === 'deleted') return 'it would be deleted';
  if (!subject) return 'Argo CD does not have it yet';
  if (edited.has(impact.app)) return "its sources would be edited, and Argo CD's API renders only the present ones";
  if (subject.application.spec.sourceHydrator) return "Argo CD's API does not render a hydrator's dry source";
  return undefined;
}

/** `affected` sees only that there is drift, and not what becomes of each edit. */
export function withoutDriftGuesses(impacts: Impact[], effects: Effect[]): Impact[] {
  const byName = new Map(effects.map((effect) => [effect.app, effect]));
  return impacts.map((impact) => {
    const { rendered, handling } = byName.get(impact.app) ?? {};
    const isKnown = Array.isArray(rendered?.edits);
    if (!impact.drift || !(isKnown || handling === 'keep')) return impact;
    const drift = driftText(impact.drift);
    const instead = isKnown ? [] : [`${MAY_KEEP} ${drift}`];
    return {
      ...impact,
      warnings: impact.warnings?.flatMap((warning) => (warning.endsWith(drift) ? instead : warning)),
    };
  });
}
