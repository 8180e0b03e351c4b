import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { beforeAll, describe, expect, it } from 'vitest';
import { ensureBuilt, ROOT, run } from '../rig/lambda-template.js';

const pathgate = (...args: string[]) =>
  run(process.execPath, [join(ROOT, 'dist/bin/pathgate.js'), ...args], { env: {} });

async function printed(...args: string[]) {
  const { stdout } = await pathgate(...args);
  return loadAll(stdout);
}

beforeAll(ensureBuilt);

describe('pathgate rbac', () => {
  it('grants these rights and no others, and binds the group that EKS access entries carry', async () => {
    const objects = await printed('rbac', '--argocd-namespace', 'gitops', '--namespace', 'no');
    const rights = objects.flatMap(({ metadata, rules = [] }) =>
      rules.map(({ resources, verbs }) => `${metadata.namespace}: ${verbs} ${resources}`),
    );
    expect(rights).toEqual([
      'gitops: get appprojects',
      'gitops: list configmaps',
      'gitops: get,list guards',
      'gitops: update guards',
      'gitops: get,list,create,update,delete rolloutstates',
      'no: get,list,patch applications',
      'no: get applicationsets',
      'no: create events',
    ]);
    expect(objects.map(({ kind }) => kind)).toEqual(['Role', 'RoleBinding', 'Role', 'RoleBinding']);
    expect(objects[3]).toMatchObject({
      metadata: { namespace: 'no' },
      subjects: [{ kind: 'Group', name: 'pathgate-default' }],
    });
  });

  it('adds three rights with --application-sets, in the served namespaces alone', async () => {
    const rightsWith = async (...args: string[]) =>
      (await printed('rbac', '--namespace', 'apps', ...args)).flatMap(({ metadata, rules = [] }) =>
        rules.map(({ resources, verbs }) => `${metadata.namespace}: ${verbs} ${resources}`),
      );
    const [without, withSets] = await Promise.all([rightsWith(), rightsWith('--application-sets')]);
    expect(withSets).toEqual([...without, 'apps: list,patch applicationsets', 'apps: watch applications']);
  });

  it('lets only those who are on call write ConfigMaps, in Roles of their own', async () => {
    const [role, binding] = await printed('rbac', '--on-call', '--group', 'sre');
    expect(role.rules).toContainEqual({
      apiGroups: [''],
      resources: ['configmaps'],
      verbs: ['create', 'update', 'delete'],
    });
    expect(binding).toMatchObject({ metadata: { name: 'pathgate-default:on-call' }, subjects: [{ name: 'sre' }] });
  });

  it("runs as a stack's output gives it, with a ServiceAccount where the cluster is not EKS", async () => {
    const [, ...args] = clusterCommand('rbac', { installation: 'prod', namespaces: ['argocd', 'team'] }).split(' ');
    const objects = await printed(...args);
    expect(objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`)).toEqual([
      'ServiceAccount argocd/pathgate-prod',
      'Secret argocd/pathgate-prod-token',
      'Role argocd/pathgate-prod',
      'RoleBinding argocd/pathgate-prod',
      'Role team/pathgate-prod',
      'RoleBinding team/pathgate-prod',
    ]);
    expect(objects[5].subjects).toEqual([{ kind: 'ServiceAccount', name: 'pathgate-prod', namespace: 'argocd' }]);
  });

  it('quotes what Kubernetes, which reads YAML 1.1, would take for a flag or a number', async () => {
    const { stdout } = await pathgate('rbac', '--namespace', 'no', '--user', '1_000');
    expect(stdout).toContain('namespace: "no"');
    expect(stdout).toContain('name: "1_000"');
  });

  it('prints a JSON List, and binds a user', async () => {
    const { kind, items } = JSON.parse((await pathgate('rbac', '--user', 'gate', '--json')).stdout);
    expect([kind, items[1].subjects]).toMatchObject(['List', [{ kind: 'User', name: 'gate' }]]);
  });

  it('refuses two subjects, and a name that Kubernetes would', async () => {
    await expect(pathgate('rbac', '--user', 'a', '--group', 'b')).rejects.toMatchObject({ code: 2, stdout: '' });
    await expect(pathgate('rbac', '--installation', 'A_b')).rejects.toMatchObject({
      stdout: '',
      stderr: expect.stringContaining('--installation must be'),
    });
  });
});
