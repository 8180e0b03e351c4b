// What the real ApplicationSet controller generates from a clone.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeObject } from '../../test/rig/kubernetes/client.js';
import { startWorld } from '../../test/rig/world.js';

export interface Clone {
  gitDir: string;
  /** `owner/name` in lower case. */
  repository: string;
  branch: string;
  tree: string;
}

export interface Generated {
  applications: KubeObject[];
  /** Whether Git alone determines all that the set generates. */
  isWhole: boolean;
  error?: string;
}

/** The generator for the stand-in, or undefined if it would ask anything but this clone. */
function localised(generator: KubeObject, clone: Clone, url: string): KubeObject | undefined {
  if (generator.list) return generator;
  if (generator.git) {
    const { repoURL, revision } = generator.git;
    const isOurs = `${repoURL}`
      .toLowerCase()
      .replace(/(?:\.git)?\/?$/, '')
      .endsWith(clone.repository);
    if (!isOurs || !['HEAD', clone.branch].includes(revision || 'HEAD')) return undefined;
    return { ...generator, git: { ...generator.git, repoURL: url, revision: 'HEAD' } };
  }
  const kind = ['matrix', 'merge'].find((one) => generator[one]);
  const generators = kind && generator[kind].generators.map((inner) => localised(inner, clone, url));
  return kind && generators.every(Boolean) ? { ...generator, [kind]: { ...generator[kind], generators } } : undefined;
}

export async function generate(sets: KubeObject[], clone: Clone): Promise<Generated[]> {
  if (sets.length === 0) return [];
  // Without the application controller and submodules, nothing is fetched but the clone.
  const env = { ARGOCD_GIT_MODULES_ENABLED: 'false' };
  const { kubernetes, createFleet, stop } = await startWorld({ controller: false, applicationSet: true, env });
  try {
    const fleet = await createFleet();
    writeFileSync(join(fleet.dir, 'objects/info/alternates'), join(clone.gitDir, 'objects'));
    fleet.reset(fleet.defaultBranch, fleet.git(['commit-tree', '-m', 'The files', clone.tree]));

    async function generateOne({ spec }: KubeObject, name: string): Promise<Generated> {
      const generators = spec.generators.flatMap((generator) => localised(generator, clone, fleet.url) ?? []);
      const isWhole = generators.length === spec.generators.length;
      if (generators.length === 0) return { applications: [], isWhole };
      // The controller refuses a project or a cluster that it does not know, and a name that another set has.
      const template = {
        metadata: { ...spec.template.metadata, name: `${name}-${spec.template.metadata.name}` },
        spec: { ...spec.template.spec, project: 'default', destination: { server: 'https://kubernetes.default.svc' } },
      };
      await kubernetes.create({ kind: 'ApplicationSet', metadata: { name }, spec: { ...spec, generators, template } });
      const faultOf = ({ status }: KubeObject) => status?.conditions?.find(({ type }) => type === 'ErrorOccurred');
      const fault = faultOf(await kubernetes.waitFor('ApplicationSet', name, faultOf));
      const applications = (await kubernetes.list('Application'))
        .filter(({ metadata }) => metadata.ownerReferences[0].name === name)
        .map((app) => ({ ...app, metadata: { name: app.metadata.name.slice(name.length + 1) } }));
      return { applications, isWhole, error: fault.status === 'True' ? fault.message : undefined };
    }

    const generated: Generated[] = [];
    for (const [index, set] of sets.entries()) generated.push(await generateOne(set, `set${index}`));
    return generated;
  } finally {
    await stop();
  }
}
