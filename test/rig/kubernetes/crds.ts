import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load as parse } from 'js-yaml';
import type { KubeClient, KubeObject } from './client.js';

const KINDS = ['Application', 'AppProject', 'ApplicationSet'];

/**
 * Installs Argo CD's kinds. Those in `validated` get their own CRD if `PATHGATE_TEST_CRDS` names a folder of them, and the
 * others a minimal one, since the full schemas double the API server's work.
 */
export async function installCrds(client: KubeClient, validated: string[]): Promise<void> {
  const folder = process.env.PATHGATE_TEST_CRDS;
  const crds = KINDS.map((kind) => (folder && validated.includes(kind) ? readCrd(folder, kind) : minimalCrd(kind)));
  await Promise.all(
    crds.map(async (crd) => {
      await client.create(crd);
      await client.waitFor(crd.kind, crd.metadata.name, ({ status }) =>
        status?.conditions?.some(({ type, status }: KubeObject) => type === 'Established' && status === 'True'),
      );
    }),
  );
}

function readCrd(folder: string, kind: string): KubeObject {
  const texts = readdirSync(folder)
    .filter((file) => /\.ya?ml$/.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8'));
  const own = texts.find((text) => text.includes(`name: ${kind.toLowerCase()}s.argoproj.io`));
  if (!own) throw new Error(`PATHGATE_TEST_CRDS names ${folder}, which has no YAML file with the CRD of ${kind}.`);
  return parse(own);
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
