// Puts the guard in force. Every step can be repeated.

import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, NotFoundError, UnavailableError } from '../../common/errors.js';
import { mergePatch } from '../../common/merge-patch.js';
import type { Administration, Manifest } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf, isSameValue, mapsOf } from '../../common/values.js';
import { customResourceDefinitions, guardObjects } from './manifests.js';
import { probeFor, verdictIn } from './proof.js';

/** The API server looks for new kinds of parameters every 30 seconds. */
const PATIENCE_MS = 75_000;
const POLL_MS = 200;

type Installation = Pick<Settings, 'installation' | 'argocdNamespace'>;

/** Resolves once the API server has refused a dry run. `applied` is told of each object. */
export async function install(
  cluster: Administration,
  settings: Installation,
  rbac: Manifest[],
  applied: (object: Manifest) => void,
): Promise<void> {
  await grantRights(cluster, settings, rbac, applied);

  const guard = guardObjects(settings);
  const [policy] = guard;
  if (policy && !(await cluster.list({ ...policy, metadata: {} }, { limit: '1' }))) {
    throw new InputError(
      'This cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30, so the guard cannot be installed. The RBAC is in place, and pathgate will refresh Applications but keep no hand edit. Upgrade the cluster, and run this again.',
    );
  }
  const definitions = customResourceDefinitions();
  for (const object of definitions) {
    await cluster.apply(object);
    applied(object);
  }
  const until = Date.now() + PATIENCE_MS;
  const isServed = async ({ spec }: Manifest): Promise<boolean> => {
    const { group, names, versions } = spec as { group: string; names: { kind: string }; versions: { name: string }[] };
    const id = {
      apiVersion: `${group}/${versions[0]?.name}`,
      kind: names.kind,
      metadata: { namespace: settings.argocdNamespace },
    };
    return (await cluster.list(id, { limit: '1' })) !== undefined;
  };
  for (const object of definitions) await waitFor(`serve ${object.metadata.name}`, until, () => isServed(object));
  for (const object of guard) {
    await cluster.apply(object);
    applied(object);
  }
  const probe = probeApplication(settings);
  await waitFor('put the guard in force', until, async () => verdictIn(await cluster.tryCreate(probe)) !== undefined);
}

/** Applies the RBAC alone. */
export async function grantRights(
  cluster: Administration,
  settings: Installation,
  rbac: Manifest[],
  applied: (object: Manifest) => void,
): Promise<void> {
  await requireArgoCd(cluster, probeApplication(settings), rbac);
  for (const object of rbac) {
    await cluster.apply(keepingRights(object, await cluster.get(object)));
    applied(object);
  }
}

async function waitFor(what: string, until: number, isDone: () => Promise<boolean>): Promise<void> {
  while (!(await isDone())) {
    if (Date.now() > until) {
      throw new UnavailableError(
        `The API server did not ${what} within ${PATIENCE_MS / 1000} seconds. Check that its admission plugin ValidatingAdmissionPolicy is on, and run this again.`,
      );
    }
    await sleep(POLL_MS);
  }
}

/** It is never stored. */
function probeApplication({ argocdNamespace: namespace, installation }: Installation): Manifest {
  const metadata = { name: 'pathgate-probe', namespace };
  const spec = { project: 'default', destination: {}, source: { repoURL: '' } };
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata,
    spec,
    // A patch has nulls, which an object must not.
    ...fieldsOf(mergePatch({}, probeFor({ metadata: { ...metadata, uid: '' }, spec }, installation))),
  };
}

/** Before anything is written, so that the wrong kubeconfig leaves nothing behind. */
async function requireArgoCd(cluster: Administration, probe: Manifest, rbac: Manifest[]): Promise<void> {
  const { namespace } = probe.metadata;
  if (!(await cluster.list({ ...probe, metadata: { namespace } }, { limit: '1' }))) {
    throw new NotFoundError(
      `The cluster at ${cluster.server} has no Argo CD. Point KUBECONFIG at the cluster in which that runs.`,
    );
  }
  for (const name of new Set(rbac.map(({ metadata }) => metadata.namespace))) {
    if (await cluster.get({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })) continue;
    const flag = name === namespace ? '--argocd-namespace' : '--namespace';
    throw new InputError(`The cluster at ${cluster.server} has no namespace ${name}. Name the right one with ${flag}.`);
  }
}

/** A second run with fewer options must not take a right from the pathgate that is running. */
function keepingRights(wanted: Manifest, present: Manifest | undefined): Manifest {
  const field = { Role: 'rules', RoleBinding: 'subjects' }[wanted.kind];
  if (!field || !present) return wanted;
  const own = mapsOf(wanted[field]);
  return {
    ...wanted,
    [field]: [...own, ...mapsOf(present[field]).filter((old) => !own.some((one) => isSameValue(one, old)))],
  };
}
