// Where Argo CD has rendered a parent, its children are known and need no guess.

import { splitName } from '../../argocd/application.js';
import { type Impact, inOrder, UNCHANGED, unmoved } from '../affected/impact.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { CHILDREN_UNKNOWN } from '../generated/parents.js';
import type { Effect } from './effects.js';

const VERBS = { created: 'create', changed: 'change', deleted: 'delete' } as const;

export function withRenderedChildren(
  fleet: Fleet,
  impacts: Impact[],
  warnings: Warning[],
  effects: Effect[],
): { impacts: Impact[]; warnings: Warning[] } {
  const live = new Map(fleet.apps.map((fleetApp) => [fleetApp.app, fleetApp]));
  const byName = new Map(impacts.map((impact) => [impact.app, impact]));
  const known = new Set<string | undefined>();
  for (const { app: parent, rendered, editedBy } of effects) {
    const children = rendered?.changes.filter(({ isChild }) => isChild);
    // What an ApplicationSet generates is not among its parent's manifests.
    if (children?.every(({ application }) => application) && !editedBy) known.add(parent);
    for (const { application: app, change } of children ?? []) {
      if (!app || change === 'abandoned') continue;
      const impact = byName.get(app) ?? unmoved(live.get(app) ?? { app, follows: [] }, []);
      const reason = `its parent ${splitName(parent)[1]} would ${VERBS[change]} it`;
      if (!impact.change) byName.set(app, { ...impact, affected: true, change, parent, reason });
    }
  }
  const settled = [...byName.values()].map((impact) =>
    impact.parent && !impact.change && known.has(impact.parent)
      ? { ...impact, parent: undefined, reason: UNCHANGED }
      : impact,
  );
  return {
    impacts: inOrder(settled),
    warnings: warnings.filter(({ code, app }) => code !== CHILDREN_UNKNOWN || !known.has(app)),
  };
}
