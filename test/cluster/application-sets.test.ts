import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { beforeAll, describe, expect, it } from 'vitest';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { kubeConfigFromText } from '../../lib/hosts/kubernetes/config.js';
import { applicationHandle } from '../rig/applications.js';
import { runPathgate } from '../rig/cli.js';
import { addPullRequests } from '../rig/github/pull-requests.js';
import { applicationManifest, deploymentYaml } from '../rig/manifests.js';
import { waitUntil } from '../rig/wait.js';
import type { Fleet } from '../rig/world.js';
import { useGate, useWorld } from './set-up.js';

// Argo CD polls, and pathgate sweeps, once an hour. Whatever happens here comes from a push.
const world = useWorld({
  applicationSet: true,
  validated: [],
  env: { ARGOCD_RECONCILIATION_TIMEOUT: '1h' },
});
const gate = useGate(world, { sweepInterval: 3600, args: ['--application-sets', '--pull-requests'] });

const KUSTOMIZATION = 'resources: [deployment.yaml]\n';
const patchesTo = (name: string) =>
  world.kubernetes.writes(`argocd/${name}`).filter(({ resource }) => resource === 'applicationsets');
const fleetLists = () =>
  world.kubernetes.audit().filter(({ verb, resource, key }) => verb === 'list' && resource === 'applications' && !key);
const owed = async () => (await gate.state().sets.all()).filter(({ value }) => value.refresh);
const atRest = () => waitUntil('no refresh to be owed', async () => (await owed()).length === 0);

describe('with the rights that an installation had before', () => {
  it('status says what is missing, and what `rbac --application-sets` prints mends it', async () => {
    const status = async () => (await runPathgate(['status', '--state', gate.serve.state])).stdout;
    expect(await status()).toMatch(/pathgate\srbac\s--application-sets/);
    const { stdout } = await runPathgate(['rbac', '--application-sets', '--user', 'pathgate']);
    const [role] = loadAll(stdout);
    await world.kubernetes.patch('Role', role.metadata.name, { rules: role.rules });
    await gate.sweep();
    expect(await status()).not.toContain('ApplicationSet');
  });
});

describe('a push', () => {
  let fleet: Fleet;
  let lists: number;
  const app = (name: string) => applicationHandle(world.kubernetes, name);
  const service = (name: string) => ({ [`services/${name}/deployment.yaml`]: deploymentYaml() });
  const parameters = (replicas: number) => ({ 'envs/shop.yaml': `name: shop\nreplicas: ${replicas}\n` });

  /** The seconds are printed, and not asserted: a poll or a sweep would take an hour. */
  async function timed(what: string, files: object, done: () => Promise<unknown>): Promise<void> {
    const [push, start] = [fleet.push(files), Date.now()];
    await gate.deliver(push);
    await done();
    if (process.env.PATHGATE_TEST_TIMES) console.log(`${what}: ${(Date.now() - start) / 1000} s`);
  }

  beforeAll(async () => {
    fleet = await world.createFleet();
    fleet.commit({ ...service('first'), ...parameters(1), 'base/deployment.yaml': deploymentYaml() });
    fleet.commit({ 'base/kustomization.yaml': KUSTOMIZATION });
    await Promise.all(['first', 'second', 'early', 'tool', 'lost', 'shop'].map(world.kubernetes.ensureNamespace));
    const git = (fields: object) => ({
      git: { repoURL: fleet.url, revision: 'main', requeueAfterSeconds: 3600, ...fields },
    });
    const create = (name: string, generator: object, app: string, mode: string, source: object) => {
      const spec = { source: { repoURL: fleet.url, targetRevision: 'main', ...source } };
      const { metadata, spec: template } = applicationManifest(app, fleet.url, { mode, spec });
      return world.kubernetes.create({
        kind: 'ApplicationSet',
        metadata: { name },
        spec: { generators: [generator], template: { metadata, spec: template } },
      });
    };
    const directories = [{ path: 'services/*' }, { path: 'services/draft-*', exclude: true }];
    const inMatrix = {
      matrix: { generators: [{ list: { elements: [{ dir: 'envs' }] } }, git({ files: [{ path: '{{dir}}/*.yaml' }] })] },
    };
    const kustomize = { replicas: [{ name: 'web', count: '{{replicas}}' }] };
    await create('folders', git({ directories }), '{{path.basename}}', 'sync', { path: '{{path}}' });
    await create('tools', git({ directories: [{ path: 'tools/*' }] }), '{{path.basename}}', 'refresh', {
      path: '{{path}}',
    });
    await create('parameters', inMatrix, '{{name}}', 'sync', { path: 'base', kustomize });
    await Promise.all(['first', 'shop'].map((name) => world.kubernetes.waitFor('Application', name)));
    await gate.sweep();
    await Promise.all(['first', 'shop'].map((name) => app(name).synced()));
    await atRest();
    lists = fleetLists().length;
  });

  it('that is unrelated, edits a folder or adds an excluded one patches no set', async () => {
    const before = [patchesTo('folders').length, patchesTo('parameters').length];
    await gate.deliver(fleet.push({ 'docs/notes.md': 'notes', ...service('draft-1') }));
    await gate.deliver(fleet.push({ 'services/first/deployment.yaml': deploymentYaml({ replicas: 2 }) }));
    await app('first').waitForReplicas(2);
    await gate.drained('pushes');
    expect([await owed(), patchesTo('folders').length, patchesTo('parameters').length]).toEqual([[], ...before]);
  });

  it('of a new folder gets it running, and patches that set alone', async () => {
    const before = patchesTo('parameters').length;
    await timed('a new folder', service('second'), () => app('second').waitForReplicas(1));
    expect([patchesTo('parameters').length, fleetLists().length]).toEqual([before, lists]);
    expect(patchesTo('folders').at(-1).body.metadata.annotations).toEqual({
      'argocd.argoproj.io/application-set-refresh': 'true',
    });
  });

  it('of a new folder gets it running under auto-sync too', async () => {
    await timed('under auto-sync', { 'tools/tool/deployment.yaml': deploymentYaml() }, () =>
      app('tool').waitForReplicas(1),
    );
    await gate.settle(app('tool'), fleet);
    await app('tool').synced();
    expect([await app('tool').syncs(), fleetLists().length]).toEqual([1, lists]);
  });

  it('of a parameter file in a matrix deploys the edit, and leaves drift elsewhere', async () => {
    await Promise.all([atRest(), app('first').scale(7)]);
    const before = patchesTo('folders').length;
    await timed('a parameter file', parameters(3), () => app('shop').waitForReplicas(3));
    expect([patchesTo('folders').length, fleetLists().length, await app('first').replicas()]).toEqual([
      before,
      lists,
      7,
    ]);
  });

  it('to a pull request gets one comment with what would be created, changed and overwritten', async () => {
    const pull = addPullRequests(world.github, fleet.name, fleet).open(service('third'));
    await Promise.all([atRest(), gate.settle(app('shop'), fleet)]);
    // The Event for the last deployment may still be on its way.
    const writes = () => world.kubernetes.writes().filter(({ resource }) => resource !== 'events').length;
    const before = writes();
    const push = pull.push({ ...parameters(9), 'services/first/deployment.yaml': deploymentYaml({ replicas: 3 }) });
    await Promise.all(
      [push, pull.opened, push].map((payload) => gate.serve.deliver(payload, { event: 'pull_request' })),
    );
    await gate.drained('previews');
    const [body, ...others] = pull.bodies();
    expect(body).toContain(`to \`${push.after.slice(0, 7)}\``);
    expect(body).toMatch(/`argocd\/third`.*created/);
    expect(body).toMatch(/`argocd\/shop`.*changed/);
    expect(body).toMatch(/`argocd\/first`: `would overwrite drift on Deployment\/web`/);
    expect([others, writes()]).toEqual([[], before]);
  });

  it('of the fix for a broken parameter file arrives, though the annotation is still there', async () => {
    lists = fleetLists().length;
    await gate.deliver(fleet.push({ 'envs/shop.yaml': 'name: [shop\n' }));
    await world.kubernetes.waitFor('ApplicationSet', 'parameters', ({ status }) =>
      status.conditions.some(({ type, status }) => type === 'ErrorOccurred' && status === 'True'),
    );
    await timed('a fix', parameters(4), () => app('shop').waitForReplicas(4));
    expect(fleetLists()).toHaveLength(lists);
  });

  it("is deployed without a sweep where Argo CD's own webhook was quicker", async () => {
    const push = fleet.push(service('early'));
    const annotations = { 'argocd.argoproj.io/application-set-refresh': 'true' };
    await waitUntil('the Application to be generated', async () => {
      await world.kubernetes.patch('ApplicationSet', 'folders', { metadata: { annotations } });
      await world.kubernetes.waitFor('ApplicationSet', 'folders', ({ metadata }) => !metadata.annotations);
      return world.kubernetes.find('Application', 'early');
    });
    await gate.deliver(push);
    await app('early').waitForReplicas(1);
    expect(fleetLists()).toHaveLength(lists);
  });

  it('whose delivery is lost is made up for by the sweep', async () => {
    fleet.push(service('lost'));
    await gate.sweep();
    await app('lost').waitForReplicas(1);
    expect(gate.serve.logs().filter(({ level }) => level === 'error')).toEqual([]);
  });
});

describe('the watch', () => {
  const cluster = () => kubernetesCluster(kubeConfigFromText(readFileSync(world.kubernetes.kubeconfig, 'utf8')));

  it('gives what has changed since a version, and says when the server has forgotten', async () => {
    const from = await cluster().applicationsVersion('argocd');
    await world.kubernetes.create(applicationManifest('watched', 'https://git.invalid/a/b', { labels: { a: 'b' } }));
    const changes = await cluster().watchApplications('argocd', from, 'a=b');
    expect(changes[0]).toMatchObject({ type: 'ADDED', metadata: { name: 'watched', uid: expect.any(String) } });
    expect(await cluster().watchApplications('argocd', '1')).toBeUndefined();
  });
});
