import { HOLD_LABEL, ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { applicationsIn, appName, asApplication, autoSyncIsOn, splitName } from '../../argocd/application.js';
import { UnavailableError } from '../../common/errors.js';
import { baseName, previewName } from '../../common/names.js';
import {
  type Administration,
  type Cluster,
  type Manifest,
  OWN_GROUP,
  OWN_KINDS,
  OWN_VERSION,
} from '../../common/ports.js';
import { formatSelector } from '../../common/selector.js';
import type { Settings } from '../../common/settings.js';
import { cleanPatch } from '../deciding/patches.js';
import { isPinned } from '../migrate/modes.js';
import { customResourceDefinitions, guardObjects, installationLabels } from './manifests.js';
import { type GuardSpec, guardSchema, serves } from './settings.js';

// Taking out all that pathgate put in a cluster. Every step can be repeated.

const RBAC = 'rbac.authorization.k8s.io/v1';
const OWN = `${OWN_GROUP}/${OWN_VERSION}`;
const WRITE_ATTEMPTS = 10;

export interface Removal {
  /** Every namespace that the installation has served. */
  served: string[];
  /** The settings of its guard, and of other installations'. */
  own?: GuardSpec;
  others: (GuardSpec | undefined)[];
  /** The RBAC, which goes first so that a pathgate that still runs writes no more. */
  rights: Manifest[];
  /** The Applications with notes, as `namespace/name`. They are cleaned while the guard still protects them. */
  noted: string[];
  objects: Manifest[];
  /** In which its Events are deleted. */
  namespaces: string[];
  /** Those that auto-sync will then sync: they have drift, or a change that waits. */
  outOfSync: string[];
  /** Those that an earlier release has pinned, which would stay at their commit for ever. */
  pinned: string[];
}

export async function planRemoval(admin: Administration, cluster: Cluster, settings: Settings): Promise<Removal> {
  const { installation, argocdNamespace } = settings;
  const list = async (
    apiVersion: string,
    kind: string,
    labelSelector: string,
    namespace?: string,
  ): Promise<Manifest[]> => (await admin.list({ apiVersion, kind, metadata: { namespace } }, { labelSelector })) ?? [];
  const ours = formatSelector({ matchLabels: installationLabels(installation) });
  const guards = await list(OWN, OWN_KINDS.guards, '');
  const isOurs = ({ metadata }: Manifest): boolean =>
    metadata.name === installation && metadata.namespace === argocdNamespace;
  const others = guards.filter((guard) => !isOurs(guard));
  const specOf = ({ spec }: Manifest): GuardSpec | undefined => guardSchema.safeParse(spec).data;
  const own = guards.filter(isOurs).map(specOf)[0];

  const accounts = [baseName(installation), previewName(installation)].flatMap((name) => [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: `${name}-token`, namespace: argocdNamespace } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: argocdNamespace } },
  ]);
  const present = async (wanted: Manifest[]): Promise<Manifest[]> => {
    const found = await Promise.all(wanted.map((object) => admin.get(object)));
    return wanted.filter((_, at) => found[at]);
  };
  const rights = [
    ...(await list(RBAC, 'RoleBinding', ours)),
    ...(await list(RBAC, 'Role', ours)),
    ...(await present(accounts)),
  ];
  // Installations that share an Argo CD share its holds and rollouts.
  const isAlone = !others.some(({ metadata }) => metadata.namespace === argocdNamespace);
  const shared = isAlone
    ? await Promise.all([HOLD_LABEL, ROLLOUT_LABEL].map((label) => list('v1', 'ConfigMap', label, argocdNamespace)))
    : [];
  const [policy, binding, guard] = guardObjects(settings);
  const objects = [
    ...(await present([binding, policy, guard].filter((object) => object !== undefined))),
    ...(await list(OWN, OWN_KINDS.rolloutstates, ours, argocdNamespace)),
    ...shared.flat(),
    ...(others[0] ? [] : await present(customResourceDefinitions())),
  ];

  const namespaces = [
    ...new Set([
      ...settings.namespaces,
      ...(own?.namespaces ?? []),
      ...rights.flatMap(({ metadata }) => metadata.namespace ?? []),
    ]),
  ];
  const scope = { served: namespaces, own, others: others.map(specOf) };
  const found = await traces(cluster, scope);
  return {
    ...scope,
    ...found,
    pinned: isAlone ? found.pinned : [],
    rights,
    objects,
    namespaces: isAlone ? namespaces : [],
  };
}

/** Leaves out the Applications that another installation serves. */
async function traces(
  cluster: Cluster,
  { served, own, others }: Pick<Removal, 'served' | 'own' | 'others'>,
): Promise<Pick<Removal, 'noted' | 'outOfSync' | 'pinned'>> {
  const found = { noted: [] as string[], outOfSync: [] as string[], pinned: [] as string[] };
  for await (const app of applicationsIn(cluster, served)) {
    if (others.some((other) => serves(other, app))) continue;
    if (cleanPatch(app)) found.noted.push(appName(app));
    if (isPinned(app)) found.pinned.push(appName(app));
    if (serves(own, app) && autoSyncIsOn(app) && app.status?.sync?.status === 'OutOfSync')
      found.outOfSync.push(appName(app));
  }
  return found;
}

export async function uninstall(admin: Administration, cluster: Cluster, removal: Removal): Promise<void> {
  for (const object of removal.rights) await admin.remove(object);
  for (const app of removal.noted) await clean(cluster, app);
  for (const object of removal.objects) await admin.remove(object);
  // A pathgate that still ran may have written more since the plan was shown.
  for (const app of (await traces(cluster, removal)).noted) await clean(cluster, app);
  for (const namespace of removal.namespaces) {
    await admin.remove(
      { apiVersion: 'v1', kind: 'Event', metadata: { namespace } },
      { fieldSelector: 'source=pathgate' },
    );
  }
}

async function clean(cluster: Cluster, app: string): Promise<void> {
  const [namespace, name] = splitName(app);
  for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
    const live = asApplication(await cluster.getApplication(namespace, name));
    const patch = live && cleanPatch(live);
    if (
      !patch ||
      (await cluster.patchApplication(namespace, name, live.metadata.resourceVersion ?? '', patch)) !== 'conflict'
    )
      return;
  }
  throw new UnavailableError(`${app} keeps changing, so its notes were not removed. Run this again.`);
}
