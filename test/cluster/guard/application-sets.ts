import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { kubernetesCluster } from '../../../lib/hosts/kubernetes/cluster.js';
import { kubeConfigFromText } from '../../../lib/hosts/kubernetes/config.js';
import { applicationHandle } from '../../rig/applications.js';
import { addPullRequests } from '../../rig/github/pull-requests.js';
import { applicationManifest, deploymentYaml } from '../../rig/manifests.js';
import { waitUntil } from '../../rig/wait.js';
import type { Fleet, World } from '../../rig/world.js';
import { followInstall } from '../check/scene.js';
import { NO_SWEEPS } from '../serve-driver.js';
import { UNRELATED, useGate } from '../set-up.js';
import { guardRig } from './scene.js';

const KUSTOMIZATION = 'resources: [deployment.yaml]\n';

/** Neither Argo CD nor pathgate polls here, so whatever happens comes from a push. */
export function applicationSets(world: World) {
  const NAMESPACES = ['-n', 'argocd', '-n', 'team-a'];
  const gate = useGate(world, {
    sweepInterval: NO_SWEEPS,
    args: ['--application-sets', '--pull-requests', ...NAMESPACES],
  });
  const { ask, settle, waitForCache } = guardRig(world, gate);
  const patchesTo = (name: string) =>
    world.kubernetes.writes(`argocd/${name}`).filter(({ resource }) => resource === 'applicationsets');
  const fleetLists = () =>
    world.kubernetes
      .audit()
      .filter(({ verb, resource, key }) => verb === 'list' && resource === 'applications' && !key);
  const owed = async () => (await gate.state().sets.all()).filter(({ value }) => value.refresh);
  const atRest = () => waitUntil('no refresh to be owed', async () => (await owed()).length === 0);

  test('status says which rights are missing, and install gives them', async () => {
    const { stdout } = await ask('status');
    expect(stdout).toMatch(/pathgate install .* --application-sets/);
    await followInstall(world, stdout);
    await gate.sweep();
    expect((await ask('status')).stdout).not.toContain('ApplicationSet');
  });

  test('an Application in a second namespace is guarded and served', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.createApp({ namespace: 'team-a', paths: null });
    await app.synced();
    await gate.sweep();
    await settle(app, fleet);
    await app.scale(5);
    await gate.deliver(fleet.push(UNRELATED));
    await app.poll();
    expect([await app.syncs(), await app.replicas()]).toEqual([1, 5]);
    await gate.deliver(fleet.push(app.files({ replicas: 2 })));
    await app.waitForReplicas(2);
  });

  describe('a push', () => {
    let fleet: Fleet;
    let lists: number;
    /** Before them, rights were missing and there was no Application. */
    let earlierLines: number;
    const app = (name: string) => applicationHandle(world.kubernetes, name);
    const service = (name: string) => ({ [`services/${name}/deployment.yaml`]: deploymentYaml() });
    const parameters = (replicas: number) => ({ 'envs/shop.yaml': `name: shop\nreplicas: ${replicas}\n` });

    const push = (files: object) => gate.deliver(fleet.push(files));

    beforeAll(async () => {
      fleet = await world.createFleet();
      fleet.commit({ ...service('first'), ...parameters(1), 'base/deployment.yaml': deploymentYaml() });
      fleet.commit({ 'base/kustomization.yaml': KUSTOMIZATION });
      await Promise.all(['first', 'second', 'early', 'lost', 'shop'].map(world.kubernetes.ensureNamespace));
      const git = (fields: object) => ({
        git: { repoURL: fleet.url, revision: 'main', requeueAfterSeconds: 3600, ...fields },
      });
      const create = (name: string, generator: object, app: string, source: object) => {
        const spec = { source: { repoURL: fleet.url, targetRevision: 'main', ...source } };
        const { metadata, spec: template } = applicationManifest(app, fleet.url, { paths: null, spec });
        return world.kubernetes.create({
          kind: 'ApplicationSet',
          metadata: { name },
          spec: { generators: [generator], template: { metadata, spec: template } },
        });
      };
      const directories = [{ path: 'services/*' }, { path: 'services/draft-*', exclude: true }];
      const inMatrix = {
        matrix: {
          generators: [{ list: { elements: [{ dir: 'envs' }] } }, git({ files: [{ path: '{{dir}}/*.yaml' }] })],
        },
      };
      const kustomize = { replicas: [{ name: 'web', count: '{{replicas}}' }] };
      await create('folders', git({ directories }), '{{path.basename}}', { path: '{{path}}' });
      await create('parameters', inMatrix, '{{name}}', { path: 'base', kustomize });
      await Promise.all(['first', 'shop'].map((name) => world.kubernetes.waitFor('Application', name)));
      await gate.sweep();
      await Promise.all(['first', 'shop'].map((name) => app(name).synced()));
      await atRest();
      earlierLines = gate.serve.logs().length;
      lists = fleetLists().length;
    });

    test('that is unrelated, edits a folder or adds an excluded one patches no set', async () => {
      const before = [patchesTo('folders').length, patchesTo('parameters').length];
      await push({ 'docs/notes.md': 'notes', ...service('draft-1') });
      await push({ 'services/first/deployment.yaml': deploymentYaml({ replicas: 2 }) });
      await app('first').waitForReplicas(2);
      await waitForCache(app('first'), fleet, ({ decision }) => decision?.end);
      expect([await owed(), patchesTo('folders').length, patchesTo('parameters').length]).toEqual([[], ...before]);
    });

    test('of a new folder gets it running, and patches that set alone', async () => {
      const before = patchesTo('parameters').length;
      await push(service('second'));
      await app('second').waitForReplicas(1);
      expect([patchesTo('parameters').length, fleetLists().length]).toEqual([before, lists]);
      expect(patchesTo('folders').at(-1).body.metadata.annotations).toEqual({
        'argocd.argoproj.io/application-set-refresh': 'true',
      });
    });

    test('of a parameter file in a matrix deploys the edit, and leaves drift elsewhere', async () => {
      await Promise.all([atRest(), app('first').scale(7)]);
      const before = patchesTo('folders').length;
      await push(parameters(3));
      await app('shop').waitForReplicas(3);
      expect([patchesTo('folders').length, fleetLists().length, await app('first').replicas()]).toEqual([
        before,
        lists,
        7,
      ]);
    });

    test('of the fix for a broken parameter file arrives, though the annotation is still there', async () => {
      await push({ 'envs/shop.yaml': 'name: [shop\n' });
      await world.kubernetes.waitFor('ApplicationSet', 'parameters', ({ status }) =>
        status.conditions.some(({ type, status }) => type === 'ErrorOccurred' && status === 'True'),
      );
      await push(parameters(4));
      await app('shop').waitForReplicas(4);
      expect(fleetLists()).toHaveLength(lists);
    });

    test("is taken in without a sweep where Argo CD's own webhook was quicker", async () => {
      const payload = fleet.push(service('early'));
      const annotations = { 'argocd.argoproj.io/application-set-refresh': 'true' };
      await waitUntil('the Application to be generated', async () => {
        await world.kubernetes.patch('ApplicationSet', 'folders', { metadata: { annotations } });
        await world.kubernetes.waitFor('ApplicationSet', 'folders', ({ metadata }) => !metadata.annotations);
        return world.kubernetes.find('Application', 'early');
      });
      await gate.deliver(payload);
      await app('early').synced();
      await settle(app('early'), fleet);
      expect(fleetLists()).toHaveLength(lists);
    });

    test('whose delivery is lost is made up for by the sweep', async () => {
      fleet.push(service('lost'));
      await gate.sweep();
      await app('lost').waitForReplicas(1);
      expect(
        gate.serve
          .logs()
          .slice(earlierLines)
          .filter(({ level }) => level === 'error'),
      ).toEqual([]);
    });

    // Last, since a preview lists the Applications.
    test('to a pull request gets one comment with what would be created, changed and overwritten', async () => {
      const pull = addPullRequests(world.github, fleet.name, fleet).open(service('third'));
      await Promise.all([atRest(), settle(app('shop'), fleet)]);
      // The Event for the last deployment may still be on its way.
      const writes = () => world.kubernetes.writes().filter(({ resource }) => resource !== 'events').length;
      const before = writes();
      const pushed = pull.push({ ...parameters(9), 'services/first/deployment.yaml': deploymentYaml({ replicas: 3 }) });
      await Promise.all(
        [pushed, pull.opened, pushed].map((payload) => gate.serve.deliver(payload, { event: 'pull_request' })),
      );
      await expect.poll(() => pull.bodies()[0]).toContain(`to \`${pushed.after.slice(0, 7)}\``);
      const [body, ...others] = pull.bodies();
      expect(body).toMatch(/`argocd\/third`.*created/);
      expect(body).toMatch(/`argocd\/shop`.*changed/);
      expect(body).toMatch(/`argocd\/first`: `would overwrite drift on Deployment\/web`/);
      expect([others, writes()]).toEqual([[], before]);
    });
  });

  describe('the watch', () => {
    const cluster = () => kubernetesCluster(kubeConfigFromText(readFileSync(world.kubernetes.kubeconfig, 'utf8')));

    test('gives what has changed since a version, and says when the server has forgotten', async () => {
      const from = await cluster().applicationsVersion('argocd');
      await world.kubernetes.create(applicationManifest('watched', 'https://git.invalid/a/b', { labels: { a: 'b' } }));
      const changes = await cluster().watchApplications('argocd', from, 'a=b');
      expect(changes[0]).toMatchObject({ type: 'ADDED', metadata: { name: 'watched', uid: expect.any(String) } });
      expect(await cluster().watchApplications('argocd', '1')).toBeUndefined();
    });
  });
}
