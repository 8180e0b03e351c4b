// Argo CD's API over the model's Applications. Each is one ConfigMap, and a hand edit changes a key that Git never does.
import { UnavailableError } from '../../lib/common/errors.js';
import type { ModelApp } from './argo.js';

const configMap = (name: string, content: string, replicas: string, managedFields?: object[]) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, managedFields },
  data: { content, replicas },
});

const manages = (manager: string, ...keys: string[]) => ({
  manager,
  fieldsV1: { 'f:data': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
});

export function modelApi(
  named: (name: string) => ModelApp,
  faults: { apiIsDown: boolean },
  spoil = (manifests, _) => manifests,
) {
  function reach({ metadata }): ModelApp {
    if (faults.apiIsDown) throw new UnavailableError("Argo CD's API is down");
    return named(metadata.name);
  }

  return {
    async manifests(asked, revisions: string[]) {
      const app = reach(asked);
      const content = app.rendered(revisions);
      if (content.includes('broken')) throw new UnavailableError('it does not render');
      return spoil([configMap(app.name, content, '1')], revisions);
    },
    /** As of the last comparison, which can be behind the cluster. */
    async managedResources(asked) {
      const { name, lastSeen } = reach(asked);
      const managers = lastSeen.drift
        ? [manages('argocd-controller', 'content'), manages('kubectl-edit', 'replicas')]
        : [manages('argocd-controller', 'content', 'replicas')];
      const live = configMap(name, lastSeen.manifests, lastSeen.drift ? '5' : '1', managers);
      return [{ group: '', kind: 'ConfigMap', namespace: '', name, live, normalizedLive: live }];
    },
  };
}
