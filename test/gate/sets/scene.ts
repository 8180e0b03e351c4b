import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import { applicationManifest } from '../../rig/manifests.js';
import { REPO, startPipeline } from '../harness.js';

export const FOLDERS = { directories: [{ path: 'apps/*' }, { path: 'apps/old-*', exclude: true }] };
export const PARAMETERS = { files: [{ path: 'envs/*.json' }] };

/** The pipeline with ApplicationSets, by name and Git generator, whose controller is the test. */
export async function setScene(generators: Record<string, object>, { apps = {}, settings = {}, ...options } = {}) {
  const sets = [];
  const pipeline = await startPipeline(apps, {
    files: { 'apps/first/cm.yaml': 'first', 'envs/dev.json': '{}' },
    ...options,
    applicationSets: sets,
    wiring: { settings: { applicationSets: true, ...settings } },
    unswept: true,
  });
  const repoURL = pipeline.github.repoUrl(REPO);
  for (const [name, git] of Object.entries(generators)) {
    const metadata = { name, namespace: 'argocd', uid: `set-${name}`, resourceVersion: '1', annotations: {} };
    sets.push({ metadata, spec: { generators: [{ git: { repoURL, revision: 'HEAD', ...git } }] } });
  }
  const set = (name: string) => sets.find(({ metadata }) => metadata.name === name);
  const annotation = (name: string) => set(name).metadata.annotations[ANNOTATIONS.setRefresh];
  const refreshed = (): string[] =>
    pipeline.calls.cluster.flatMap(([call, , name]) => (call === 'patchApplicationSet' ? name : []));

  const scene = {
    ...pipeline,
    sets,
    set,
    annotation,
    refreshed,
    /** As the controller's run: it creates or replaces these Applications, and takes the annotation away. */
    serve(name: string, generated: Record<string, object> = {}): void {
      for (const [app, application] of Object.entries(generated)) {
        const { metadata, spec } = applicationManifest(app, repoURL, application);
        const ownerReferences = [{ kind: 'ApplicationSet', name, uid: `set-${name}` }];
        pipeline.cluster.put({ metadata: { ...metadata, uid: `uid-${app}`, ownerReferences }, spec });
      }
      const resources = [
        ...(set(name).status?.resources ?? []),
        ...Object.keys(generated).map((app) => ({ name: app })),
      ];
      set(name).status = { ...set(name).status, resources };
      delete set(name).metadata.annotations[ANNOTATIONS.setRefresh];
    },
    /** Those that a set has generated and plan has read. */
    planned: async (): Promise<string[]> =>
      (await pipeline.store.caches.all()).flatMap(({ value }) =>
        value.heads[0] && !(value.app.slice(7) in apps) ? value.app : [],
      ),
    /** Serves every refresh with no effect, until none is owed. */
    async serveAll(): Promise<void> {
      for (let second = 0; second < 20; second++) {
        for (const { metadata } of sets) scene.serve(metadata.name);
        await pipeline.drain(1);
        pipeline.clock.time += 1000;
      }
    },
    /** Delivers a push, and gives the sets that were patched at once. */
    async pushed(files: object): Promise<string[]> {
      pipeline.forgetCalls();
      await pipeline.deliver(pipeline.push(files));
      await pipeline.drain(0);
      return refreshed();
    },
  };
  await pipeline.sweep(0);
  await scene.serveAll();
  const atFirstSight = [...new Set(refreshed())];
  pipeline.forgetCalls();
  return { ...scene, atFirstSight };
}
