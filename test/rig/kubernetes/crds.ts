import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load as parse } from 'js-yaml';
import type { KubeClient, KubeObject } from './client.js';

/** Installs minimal CRDs of Argo CD's kinds, or those in the folder that `PATHGATE_TEST_CRDS` names. */
export async function installCrds(client: KubeClient): Promise<void> {
  const folder = process.env.PATHGATE_TEST_CRDS;
  const crds = folder ? readCrds(folder) : ['Application', 'AppProject', 'ApplicationSet'].map(minimalCrd);
  await Promise.all(
    crds.map(async (crd) => {
      await client.create(crd);
      await client.waitFor(crd.kind, crd.metadata.name, ({ status }) =>
        status?.conditions?.some(({ type, status }: KubeObject) => type === 'Established' && status === 'True'),
      );
    }),
  );
}

function readCrds(folder: string): KubeObject[] {
  const files = readdirSync(folder).filter((file) => /\.ya?ml$/.test(file));
  if (files.length === 0) throw new Error(`PATHGATE_TEST_CRDS names ${folder}, which has no YAML files.`);
  return files.map((file) => parse(readFileSync(join(folder, file), 'utf8')));
}

function minimalCrd(kind: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const version = {
    name: 'v1alpha1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    // As in Argo CD's own CRDs, only ApplicationSets have a status subresource.
    subresources: kind === 'ApplicationSet' ? { status: {} } : {},
  };
  return {
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.argoproj.io` },
    spec: { group: 'argoproj.io', scope: 'Namespaced', names: { kind, plural }, versions: [version] },
  };
}
