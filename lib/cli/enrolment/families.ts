import type { Application } from '../../core/argocd/application.js';
import { ownerOf } from '../../core/argocd/ownership.js';
import type { Family } from '../../core/enrolment/plan.js';
import type { Cluster } from '../../core/ports.js';
import type { Settings } from '../../core/settings.js';
import { memoize } from '../../core/util/memoize.js';
import { ownerReader } from '../../services/fleet/owners.js';
import type { Selected } from './select.js';

/** Gives an Application's owner and its chosen siblings; undefined if there is no owner, or no such object. */
export function familyFinder(
  cluster: Cluster,
  settings: Settings,
  selected: Selected[],
): (app: Application) => Promise<Family | undefined> {
  const readOwner = ownerReader(() => cluster, settings.argocdNamespace);
  const byOwner = new Map<string, Application[]>();
  const siblingsOf = (app: Application): Application[] => memoize(byOwner, JSON.stringify([ownerOf(app)]), () => []);
  for (const one of selected) if ('application' in one) siblingsOf(one.application).push(one.application);

  return async (app) => {
    const named = ownerOf(app);
    if (!named) return undefined;
    const owner = await readOwner(app).catch(() => ({ ...named, object: undefined }));
    return owner && { owner, chosen: siblingsOf(app).length > 0 ? siblingsOf(app) : [app] };
  };
}
