import { loadAll } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import { rbacObjects } from '../../../lib/gate/guard/manifests.js';
import { runPathgate } from '../../rig/cli.js';
import type { Fleet, World } from '../../rig/world.js';
import { type Gate, startGate } from '../serve-driver.js';
import { asAdmin, createApps, type GuardRig, guardRig, holdOn, install, kubectl, noteOn, refusalOn } from './scene.js';

const OWN_KINDS = ['Guard', 'ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding', 'Role', 'RoleBinding'];

/** One story, from the rights of the last release to `uninstall`. Each test starts where the one before has ended. */
export function installing(world: World) {
  let gate: Gate;
  let rig: GuardRig;
  let fleet: Fleet;
  let [app, healing] = [];
  let pushes = 0;
  afterAll(() => gate?.stop());

  const logged = (message: RegExp) => gate.serve.waitForLog((line) => message.test(line.message));

  /** Its replicas after a scale to five, an unrelated commit and Argo CD's poll. */
  async function afterUnrelatedCommit(): Promise<number> {
    await app.scale(5);
    fleet.commit({ 'README.md': `${++pushes}\n` });
    await app.poll();
    await app.idle();
    return app.replicas();
  }

  test('a dry run writes nothing, and logs the sync that the guard would have refused', async () => {
    const subject = { kind: 'User', name: 'pathgate' } as const;
    for (const object of rbacObjects({ namespaces: ['argocd'], argocdNamespace: 'argocd', subject })) {
      const rules = object.rules?.filter(({ apiGroups }) => apiGroups[0] !== 'pathgate.internal');
      await world.kubernetes.create({ ...object, rules });
    }
    fleet = await world.createFleet();
    [app, healing] = await createApps(world, fleet, [{}, { syncPolicy: { automated: { selfHeal: true } } }]);
    gate = await startGate(world, { args: ['--dry-run'] });
    rig = guardRig(world, gate);
    await gate.sweep();

    expect(await afterUnrelatedCommit()).toBe(1);
    expect(await logged(/would have refused/)).toMatchObject({ app: app.key, resources: ['Deployment/web'] });
    expect((await rig.ask('explain', app.name)).stdout).toContain('reverted an edit that pathgate would have kept');
    expect(world.kubernetes.writes()).toEqual([]);
  });

  test('without the guard pathgate still refreshes, and says that nothing is protected', async () => {
    await gate.restart({ args: [] });
    await logged(/^the guard is not in force/);
    await gate.deliver(fleet.push(app.files({ replicas: 2 })));
    await app.waitForReplicas(2);
    await app.synced();
    const { status, stdout } = await rig.ask('status');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^0 of 2 keep hand edits\n.*"pathgate\s+install"/s)]);
  });

  test('install puts it in force, and status, doctor and serve then open with what is protected', async () => {
    await install(world);
    await rig.settle(app, fleet);
    await gate.sweep();
    expect(await afterUnrelatedCommit()).toBe(5);
    const opening = new RegExp(`^1 of 2 keep hand edits\\n.*${healing.name}.*selfHeal\\s+to\\s+false`, 's');
    expect(await rig.ask('status')).toMatchObject({ status: 0, stdout: expect.stringMatching(opening) });
    const env = { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url };
    expect((await runPathgate(['doctor', '--repo', fleet.dir], { env })).stdout).toMatch(opening);
    await gate.restart({ args: [] });
    await logged(/^1 of 2 keep hand edits/);
  });

  test("the running pathgate may change neither the policy nor Argo CD's ConfigMaps", async () => {
    const may = async (verb: string, group: string, resource: string) => {
      const spec = { user: 'pathgate', resourceAttributes: { namespace: 'argocd', verb, group, resource } };
      const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
      return (await world.kubernetes.request('POST', path, { spec })).status.allowed;
    };
    expect(await may('patch', 'argoproj.io', 'applications')).toBe(true);
    for (const verb of ['create', 'update', 'patch', 'delete']) {
      expect(await may(verb, '', 'configmaps')).toBe(false);
      for (const resource of ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'])
        expect(await may(verb, 'admissionregistration.k8s.io', resource)).toBe(false);
    }
  });

  test('a Role without the right to patch shows as a problem, until install gives that back', async () => {
    const { rules } = await world.kubernetes.get('Role', 'pathgate-default');
    const reduced = rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'patch') }));
    await world.kubernetes.patch('Role', 'pathgate-default', { rules: reduced });
    await gate.deliver(fleet.push(app.files({ replicas: 4 })));
    const problems = async () => (await rig.json('explain', app.name)).problems;
    await expect
      .poll(problems)
      .toMatchObject([{ code: 'forbidden', fix: expect.stringContaining('pathgate install') }]);
    await install(world);
    await app.waitForReplicas(4);
    await expect.poll(problems).toEqual([]);
    await rig.settle(app, fleet);
  });

  test('a guard that someone has unbound is noticed, and install mends it and keeps its settings', async () => {
    await world.kubernetes.delete('ValidatingAdmissionPolicyBinding', 'pathgate-default');
    await expect.poll(() => rig.ask('status')).toMatchObject({ status: 1, stdout: expect.stringMatching(/^0 of 2/) });
    await gate.serve.kill();
    const { spec } = await world.kubernetes.get('Guard', 'default');
    await install(world);
    expect((await world.kubernetes.get('Guard', 'default')).spec).toEqual(spec);
    await gate.restart({ args: [] });
    expect(await afterUnrelatedCommit()).toBe(5);
  });

  test('uninstall asks first, leaves nothing, and Argo CD carries on alone', async () => {
    await world.kubernetes.create(holdOn(app));
    await gate.deliver(fleet.push(app.files({ replicas: 3 })));
    await app.waitFor((live) => noteOn(live, 'held'));
    await expect.poll(() => app.poll().then(refusalOn)).toContain('held');
    expect(await rig.run('uninstall')).toMatchObject({ status: 1, stdout: expect.stringContaining(app.key) });
    expect(await world.kubernetes.find('Guard', 'default')).toBeDefined();

    expect(await rig.run('uninstall', '--yes')).toMatchObject({ status: 0, stderr: '' });
    await gate.serve.kill();
    await expect.poll(() => app.poll().then(app.replicas)).toBe(3);
    await app.synced();
    const kinds = [...OWN_KINDS.slice(1), 'Application', 'ConfigMap', 'Event', 'CustomResourceDefinition'];
    const mentioning = async () =>
      (await Promise.all(kinds.map((kind) => world.kubernetes.list(kind))))
        .flat()
        .filter(({ metadata: { managedFields: _, ...metadata }, source, status }) =>
          JSON.stringify([metadata, source, status]).includes('pathgate'),
        );
    await expect.poll(mentioning).toEqual([]);
    expect((await rig.run('uninstall', '--yes')).stdout).toContain('has nothing of the installation');
  });

  test('--export prints what install applies, and the guard comes back after an uninstall', async () => {
    const { stdout } = await asAdmin(world, 'install', '--export', '--user', 'pathgate');
    expect(loadAll(stdout).map(({ kind }) => kind)).toEqual(expect.arrayContaining(OWN_KINDS));
    expect(await world.kubernetes.list('ValidatingAdmissionPolicy')).toEqual([]);
    await expect.poll(() => kubectl(world, ['apply', '-f', '-'], stdout).then(() => true)).toBe(true);
    await install(world);
    await gate.restart({ args: [] });
    await rig.settle(app, fleet);
    await gate.sweep();
    expect(await afterUnrelatedCommit()).toBe(5);
  });
}
