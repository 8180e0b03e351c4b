// Which resources differ between two renders.
import type { Resource } from '../../argocd/api.js';
import { type Application, autoSyncIsOn } from '../../argocd/application.js';
import { fieldsOf, isSameValue, mapsOf, metadataOf, textOf } from '../../common/values.js';
import { groupOf } from '../../drift/edits.js';

export interface ResourceChange {
  /** `Kind/name`, or `Kind/namespace/name` outside the destination. */
  name: string;
  /** `abandoned`: Git drops it, and nothing prunes it. */
  change: 'created' | 'changed' | 'deleted' | 'abandoned';
  /** An Application or an ApplicationSet. */
  isChild: boolean;
  /** `namespace/name`, if it is an Application. */
  application?: string;
  /** It is one that stays, with other sources. */
  editsSources?: boolean;
}

/** It holds rendered text, so it stays in memory. */
export interface Versions extends ResourceChange {
  before?: Resource;
  after?: Resource;
}

/** A `List` stands for its items. Those of a `SecretList` and its like need not repeat their kind. */
export function unlisted(manifests: Resource[]): Resource[] {
  return manifests.flatMap((manifest) => {
    const { apiVersion, kind, items } = manifest;
    if (typeof kind !== 'string' || !kind.endsWith('List') || !Array.isArray(items)) return [manifest];
    return unlisted(mapsOf(items).map((item) => ({ apiVersion, kind: kind.replace(/List$/, ''), ...item })));
  });
}

/** Children come first, since they stand for the most. */
export function changesBetween(app: Application, base: Resource[], head: Resource[]): Versions[] {
  const destination = app.spec.destination?.namespace ?? '';
  const [was, is] = [byId(base, destination), byId(head, destination)];
  const changes = [...new Map([...was, ...is])].flatMap(([id, manifest]): Versions[] => {
    const [before, after] = [was.get(id), is.get(id)];
    if (isSameValue(before, after)) return [];
    const { kind, namespace, name } = identityOf(manifest, destination);
    const isChild = groupOf(manifest) === 'argoproj.io' && /^Application(Set)?$/.test(kind);
    const editsSources = before && after && !isSameValue(sourcesIn(before), sourcesIn(after));
    return [
      {
        name: [kind, ...(namespace === destination ? [] : [namespace]), name].join('/'),
        change: !before ? 'created' : after ? 'changed' : isPruned(app, before) ? 'deleted' : 'abandoned',
        isChild,
        ...(isChild && kind === 'Application' && { application: `${namespace}/${name}`, editsSources }),
        before,
        after,
      },
    ];
  });
  return changes.sort(
    (a, b) => Number(b.isChild) - Number(a.isChild) || (a.name < b.name ? -1 : Number(a.name > b.name)),
  );
}

function identityOf(manifest: Resource, destination: string): { kind: string; namespace: string; name: string } {
  const { namespace, name, generateName } = metadataOf(manifest);
  return {
    kind: textOf(manifest.kind) ?? '?',
    namespace: textOf(namespace) ?? destination,
    name: textOf(name) ?? textOf(generateName) ?? '?',
  };
}

/** Of two manifests for one resource, Argo CD takes the last. Hooks with one `generateName` all run. */
function byId(manifests: Resource[], destination: string): Map<string, Resource> {
  const seen = new Map<string, number>();
  const entries = manifests.map((manifest) => {
    const id = JSON.stringify([groupOf(manifest), identityOf(manifest, destination)]);
    const place = metadataOf(manifest).name ? 0 : (seen.get(id) ?? 0) + 1;
    seen.set(id, place);
    return [`${id}${place}`, manifest] as const;
  });
  return new Map(entries);
}

function sourcesIn(child: Resource | undefined): unknown[] {
  const { source, sources } = fieldsOf(child?.spec);
  return [source, sources];
}

/** Without auto-sync, it is up to whoever syncs. */
function isPruned(app: Application, manifest: Resource): boolean {
  const { automated, syncOptions = [] } = app.spec.syncPolicy ?? {};
  const own = textOf(fieldsOf(metadataOf(manifest).annotations)['argocd.argoproj.io/sync-options'])?.split(',') ?? [];
  const isSpared = [...syncOptions, ...own].some((option) => option.trim() === 'Prune=false');
  return autoSyncIsOn(app) && automated?.prune === true && !isSpared;
}
