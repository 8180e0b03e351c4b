import { expect, test } from 'vitest';
import { chartFiles } from '../../rig/charts.js';
import { UNRELATED } from '../set-up.js';
import type { GuardRig } from './scene.js';

/** Follows a ref that `create` makes, once the Application's files are committed. */
const following = (targetRevision: string, create: (fleet) => unknown) => ({
  prepare({ path }, fleet) {
    create(fleet);
    return { source: { repoURL: fleet.url, path, targetRevision } };
  },
});

/** What an Application's `targetRevision` can name, and the ways in which that moves. */
export function revisions({ world, gate, scene, json, ask }: GuardRig) {
  test.concurrent('follows an annotated tag when it is moved, and not when the branch is', async () => {
    const tag = (fleet) => fleet.tag('stable', undefined, { annotated: true });
    const { app, fleet, push, settled, atRest } = await scene(following('stable', tag));
    const before = fleet.readRef('refs/tags/stable');
    await push(app.files({ replicas: 2 }));
    expect(await atRest()).toBe(1);
    await gate.deliver(fleet.payload({ ref: 'refs/tags/stable', before, after: tag(fleet) }));
    await app.waitForReplicas(2);
    await settled();
  });

  test.concurrent('follows a range to its highest tag, and keeps drift if that changes nothing', async () => {
    const { app, fleet, settled, atRest } = await scene(following('1.x', (made) => made.tag('1.0.0')));
    async function release(version: string, files: Record<string, string>): Promise<void> {
      const after = fleet.tag(version, fleet.commit(files), { annotated: true });
      await gate.deliver(fleet.payload({ ref: `refs/tags/${version}`, after }));
    }
    await app.scale(5);
    await release('1.1.0', UNRELATED);
    expect(await atRest()).toBe(5);
    await release('1.2.0', app.files({ replicas: 2 }));
    await app.waitForReplicas(2);
    await settled();
    await release('2.0.0', app.files({ replicas: 3 }));
    expect(await atRest()).toBe(2);
  });

  test.concurrent('follows a branch whose name looks like a short SHA', async () => {
    const { app, fleet } = await scene(following('facade2', (made) => made.branch('facade2')));
    await gate.deliver(fleet.push(app.files({ replicas: 2 }), { branch: 'facade2' }));
    await app.waitForReplicas(2);
  });

  test.concurrent('does not choose where Argo CD takes the name of a branch for a range', async ({ expect }) => {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp();
    const tagged = fleet.tag('1.0.0');
    fleet.commit(app.files({ replicas: 2 }), { branch: '1.x' });
    await fleet.createApp({ name: app.name, paths: null, targetRevision: '1.x' });
    await app.synced(tagged);
    await expect.poll(async () => (await gate.cursor(fleet.name, '1.x'))?.problem?.code).toBe('ref-ambiguous');
    await app.patch({ spec: { source: { targetRevision: 'refs/heads/1.x' } } });
    await app.waitForReplicas(2);
  });

  test.concurrent('keeps drift when a force-push only rewords the deployed commit', async () => {
    const { app, fleet, deploy, settled, atRest } = await scene();
    const base = fleet.head();
    await deploy(2);
    await app.scale(5);
    const before = fleet.head();
    fleet.reset('main', base);
    await gate.deliver(
      fleet.payload({ before, after: fleet.commit(app.files({ replicas: 2 }), { message: 'Reworded' }) }),
    );
    await settled();
    expect([await atRest(), await app.syncs()]).toEqual([5, 2]);
  });

  test.concurrent("deploys a values change although pushes land between Argo CD's reads of two sources", async () => {
    function prepare(_, { commit, url }) {
      commit({ ...chartFiles('chart'), 'env.yaml': 'replicas: 1\n' });
      const main = { repoURL: url, targetRevision: 'main' };
      const chart = { ...main, path: 'chart', helm: { valueFiles: ['$values/env.yaml'] } };
      return { source: undefined, sources: [chart, { ...main, ref: 'values' }] };
    }
    const { app, fleet, push, settled } = await scene({ prepare });
    const endRace = world.github.intercept(({ path }) => {
      if (path.startsWith(`/${fleet.name}.git/info/refs`)) fleet.commit({ 'notes.txt': fleet.head() });
      return undefined;
    });
    await push({ 'env.yaml': 'replicas: 2\n' });
    await app.waitFor(({ status }) => /cannot reference a different revision/.test(JSON.stringify(status.conditions)));
    endRace();
    await app.waitForReplicas(2);
    await settled();
  });

  test.concurrent('reports once each Application that it cannot follow, and serves the others', async () => {
    const { app, apps, fleet, deploy } = await scene(
      {},
      following('doomed', (made) => made.branch('doomed')),
    );
    const source = { repoURL: world.github.repoUrl('acme/hidden'), path: 'app', targetRevision: 'main' };
    const broken = {
      'no-source': await fleet.createApp({ spec: { source: undefined } }),
      'repository-unreadable': await fleet.createApp({ spec: { source } }),
      'ref-missing': apps[1],
    };
    const before = fleet.readRef('refs/heads/doomed');
    fleet.deleteRef('doomed');
    await gate.deliver(fleet.payload({ ref: 'doomed', before }));
    await deploy(2);

    for (const { key } of Object.values(broken)) await gate.serve.waitForLog((line) => line.app === key && line.code);
    await gate.sweep();
    for (const [code, { key }] of Object.entries(broken)) {
      const reports = gate.serve.logs().filter((line) => line.app === key && line.code);
      expect(reports).toMatchObject([{ code, cause: expect.any(String), fix: expect.any(String) }]);
      expect(world.kubernetes.writes(key)).toEqual([]);
    }
    expect(await json('explain', app.name)).toMatchObject({ problems: [] });
    expect(await ask('explain', apps[1].name)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('not served'),
    });
  });
}
