import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { previewChange } from '../../lib/analysis/affected/new-errors.js';
import { loadFleet } from '../../lib/analysis/fleet/fleet.js';
import { openLocalGit } from '../../lib/git/checkout/local-git.js';
import { memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { createRepository } from '../rig/repository.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { FLEET, manifest, PATHS, yaml } from './doctor/support.js';
import { folderWith } from './files/scratch.js';

export const directories = (git = {}) => ({
  git: { repoURL: FLEET, revision: 'main', directories: [{ path: 'apps/*' }], ...git },
});
export const listOf = (...names) => ({
  list: { elements: names.map((name) => ({ path: `apps/${name}`, 'path.basename': name })) },
});

/** By default it has an Application for each folder in `apps`, which watches that folder. */
export function shops({ generators = [directories()], paths = '.', source, annotations, ...spec } = {}) {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: 'shops', namespace: 'argocd' },
    spec: {
      generators,
      template: {
        metadata: { name: '{{path.basename}}', annotations: { ...(paths && { [PATHS]: paths }), ...annotations } },
        spec: {
          project: 'default',
          destination: { server: 'https://kubernetes.default.svc', namespace: 'shops' },
          source: { repoURL: FLEET, targetRevision: 'main', path: '{{path}}', ...source },
        },
      },
      ...spec,
    },
  };
}

export const owned = (name, options = {}) =>
  manifest({ name, metadata: { ownerReferences: [{ kind: 'ApplicationSet', name: 'shops' }] }, ...options });

export const inCluster = (applications, ...applicationSets) => ({
  cluster: memoryCluster({ applications, applicationSets }),
});

export const inFile = (...objects) => ({
  path: join(folderWith({ 'apps.yaml': objects.map(yaml).join('---\n') }), 'apps.yaml'),
  scope: 'all namespaces',
});

/** Two commits, and a host that notes its calls. */
export async function twoCommits(files, change) {
  const repository = createRepository();
  onTestFinished(repository.remove);
  const range = { base: repository.commit(files), head: repository.commit(change) };
  const local = await openLocalGit(repository.dir);
  onTestFinished(local.close);
  const calls = [];
  const noting = (name) => (repo, sha, recursive) => {
    calls.push(`${name} ${sha}`);
    return local[name](repo, sha, recursive);
  };
  const git = { ...local, commit: noting('commit'), tree: noting('tree'), blob: noting('blob') };
  const concerns = ({ repo = 'acme/fleet', ref = 'main' }) => repo === 'acme/fleet' && ref === 'main';
  return {
    repository,
    range,
    git,
    calls,
    concerns,
    preview: async (origin) => previewChange(await loadFleet(origin, REFRESH_SETTINGS), git, range, concerns),
    /** As `--apps argo --repo .` in a checkout of the head. */
    checkout(more = {}) {
      const repo = folderWith({});
      repository.git(['clone', '--quiet', '.', repo]);
      return { path: join(repo, 'argo'), scope: 'all namespaces', repo, ...more };
    },
  };
}

/** Each Application's name, and what happens to it. */
export const outcomes = ({ impacts }) =>
  Object.fromEntries(
    impacts.map(({ app, change, affected }) => [app.split('/')[1], change ?? (affected ? 'moves' : 'stays')]),
  );
