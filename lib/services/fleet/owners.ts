import type { Application } from '../../core/argocd/application.js';
import { ARGOCD_CONFIG_SELECTOR, argocdConfigIn } from '../../core/argocd/argocd-config.js';
import type { OwnerObject } from '../../core/argocd/ignore-rules.js';
import { ownerOf } from '../../core/argocd/ownership.js';
import type { Cluster } from '../../core/ports.js';
import { memoize } from '../../core/util/memoize.js';

/** Undefined if the Application has no owner, or there is no such object. */
export type ReadOwner = (app: Application) => Promise<OwnerObject | undefined>;

/** Reads each owner once. The cluster is not opened until an Application has one. */
export function ownerReader(open: () => Cluster, argocdNamespace: string): ReadOwner {
  const owners = new Map<string, Promise<OwnerObject | undefined>>();
  const configMaps = new Map<string, Promise<unknown[]>>();
  let opened: Cluster | undefined;

  async function read(app: Application, { kind, name }: Omit<OwnerObject, 'object'>): Promise<OwnerObject | undefined> {
    opened ??= open();
    const cluster = opened;
    if (kind === 'ApplicationSet') {
      const object = await cluster.getApplicationSet(app.metadata.namespace, name);
      return object === undefined ? undefined : { kind, name, object };
    }
    // Argo CD puts a parent's namespace before its name, unless that is its own.
    const [, prefix, bare = name] = /^([^_/]+)[_/](.+)$/.exec(name) ?? [];
    for (const namespace of new Set(prefix ? [prefix] : [argocdNamespace, app.metadata.namespace])) {
      const object = await cluster.getApplication(namespace, bare);
      if (object === undefined) continue;
      const home = prefix ? argocdNamespace : namespace;
      const listed = await memoize(configMaps, home, () => cluster.listConfigMaps(home, ARGOCD_CONFIG_SELECTOR));
      return { kind, name, object, config: argocdConfigIn(listed) };
    }
    return undefined;
  }

  return async (app) => {
    const owner = ownerOf(app);
    return owner && memoize(owners, `${app.metadata.namespace} ${owner.kind} ${owner.name}`, () => read(app, owner));
  };
}
