import { REPO } from '../../gate/harness.js';
import { previewScene } from './scene.js';

export const resource = (kind: string, name: string, rest = {}, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...rest.metadata },
});
export const configMap = (data: object, name = 'settings') => resource('ConfigMap', name, { data });

export function deployment({ replicas = 1, image = 'web:1', env = { A: '1' } } = {}) {
  const container = { name: 'web', image, env: Object.entries(env).map(([name, value]) => ({ name, value })) };
  return resource(
    'Deployment',
    'web',
    { spec: { replicas, template: { spec: { containers: [container] } } } },
    'apps/v1',
  );
}

/** What Argo CD's comparison has of a resource, of which `manager` set the fields that `fieldsV1` names. */
export function managed(live, fieldsV1: object, manager = 'kubectl-edit') {
  const metadata = { ...live.metadata, managedFields: [{ manager, fieldsV1 }] };
  const group = live.apiVersion.split('/').at(-2) ?? '';
  return { group, kind: live.kind, namespace: 'cart', name: metadata.name, live: { ...live, metadata } };
}

/**
 * Previews with an Argo CD in memory. Each Application starts out rendering `deployed`, and at a commit of `propose` or
 * `merge` what that was given. An error in place of manifests is thrown.
 */
export async function connectedScene(apps: object, deployed: object[], { settings = {}, ...options } = {}) {
  const renders = new Map();
  const argo = {
    calls: [],
    live: [],
    async manifests({ metadata: { name } }, revisions: string[]) {
      argo.calls.push([name, ...revisions]);
      const found = revisions.map((revision) => renders.get(revision)?.[name]).find(Boolean) ?? deployed;
      if (found instanceof Error) throw found;
      return structuredClone(found);
    },
    async managedResources({ metadata: { name } }) {
      argo.calls.push([name, 'managed']);
      if (argo.live instanceof Error) throw argo.live;
      return argo.live;
    },
  };
  const scene = await previewScene(apps, { ...options, wiring: { argo, settings } });
  let commits = 0;
  const touching = (manifests: object) =>
    Object.fromEntries(Object.keys(manifests).map((name) => [`apps/${name}/cm.yaml`, `edit ${++commits}`]));

  function open(manifests: object, files = touching(manifests)) {
    const pull = scene.open(files);
    renders.set(pull.head(), manifests);
    return pull;
  }

  async function commentOn(pull): Promise<string> {
    await scene.preview(pull.payload('edited'));
    return pull.bodies().join();
  }

  return {
    ...scene,
    argo,
    open,
    commentOn,
    repoURL: scene.github.repoUrl(REPO),
    /** Opens a pull request that renders these manifests, by Application, and gives its comment. */
    propose: (manifests: object) => commentOn(open(manifests)),
    /** Commits to the base. */
    merge: (manifests: object) => renders.set(scene.repository.commit(touching(manifests)), manifests),
    /** As after a hand edit of cart. */
    async drifted(...live: object[]): Promise<void> {
      argo.live = live;
      await scene.drift('cart');
    },
  };
}
