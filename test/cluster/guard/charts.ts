import { expect, test } from 'vitest';
import { chartRepository } from '../../rig/charts.js';
import { type GuardRig, holdOn } from './scene.js';

/** What a deployment costs a Helm repository, and the cache of Argo CD's that a normal refresh goes by. */
export function charts({ world, scene }: GuardRig) {
  function published(name: string) {
    const repository = chartRepository(world.github, name);
    repository.publish('1.0.0');
    return repository;
  }

  /** A chart in Git that only depends on the published one. */
  const withDependency = ({ source }) => ({
    prepare(_, fleet) {
      const dependencies = [{ name: source.chart, version: '1.0.0', repository: source.repoURL }];
      fleet.commit({
        'chart/Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'shop', version: '1.0.0', dependencies }),
      });
      return { source: { repoURL: fleet.url, path: 'chart', targetRevision: 'main' } };
    },
  });
  const TWO_REPLICAS = { 'chart/values.yaml': 'web:\n  replicas: 2\n' };

  test.concurrent('deploys new values without downloading their chart again', async () => {
    const { source, downloads } = published('pinned');
    function prepare(_, fleet) {
      fleet.commit({ 'web.yaml': 'replicas: 1\n' });
      const chart = { ...source, targetRevision: '1.0.0', helm: { valueFiles: ['$values/web.yaml'] } };
      return { source: undefined, sources: [chart, { repoURL: fleet.url, targetRevision: 'main', ref: 'values' }] };
    }
    const { app, push, settled } = await scene({ prepare });
    const before = downloads();
    await push({ 'web.yaml': 'replicas: 2\n' });
    await app.waitForReplicas(2);
    await settled();
    expect(downloads() - before).toBe(0);
  });

  test.concurrent("downloads a chart's dependency once for a change that Argo CD renders before its permit", async () => {
    const repository = published('dependency');
    const { app, push, settled, afterPoll, blockedBy } = await scene(withDependency(repository));
    const before = repository.downloads();
    await world.kubernetes.create(holdOn(app));
    await world.kubernetes.waitFor('Guard', 'default', ({ spec }) => JSON.stringify(spec.holds)?.includes(app.name));
    await push(TWO_REPLICAS);
    await blockedBy('hold');
    expect(await afterPoll()).toBe(1);
    await world.kubernetes.delete('ConfigMap', app.name);
    await app.waitForReplicas(2);
    await settled();
    expect(repository.downloads() - before).toBe(1);
  });

  test.concurrent('deploys a change although Argo CD has cached its failure to render', async () => {
    const repository = published('away');
    const { app, push, settled, blockedBy } = await scene(withDependency(repository));
    await world.kubernetes.create(holdOn(app));
    await world.kubernetes.waitFor('Guard', 'default', ({ spec }) => JSON.stringify(spec.holds)?.includes(app.name));
    repository.setAway(true);
    await push(TWO_REPLICAS);
    await blockedBy('hold');
    while (!JSON.stringify((await app.get()).status.conditions ?? []).includes('(cached)')) await app.poll();
    repository.setAway(false);
    await world.kubernetes.delete('ConfigMap', app.name);
    await app.waitForReplicas(2);
    await settled();
  });
}
