import { execFileSync } from 'node:child_process';
import { loadAll } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { ARGOCD_ACCOUNT } from '../../lib/argocd/account.js';
import { connectionSteps } from '../../lib/cli/install.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { scratch, scriptedServer, writeKubeconfig } from '../hosts/support.js';
import { runPathgate } from '../rig/cli.js';

// test/cluster has what it does to a cluster.

const exported = (...args: string[]) => runPathgate(['install', '--export', ...args]);
const printed = async (...args: string[]) => loadAll((await exported(...args)).stdout);
const isForPreviews = ({ metadata }) => metadata.name.includes('.preview');
const rightsIn = (objects, forPreviews = false) =>
  objects
    .filter((object) => isForPreviews(object) === forPreviews)
    .flatMap(({ metadata, rules = [] }) =>
      rules.map(({ resources, verbs }) => `${metadata.namespace}: ${verbs} ${resources}`),
    );

describe('pathgate install --export', () => {
  it('grants these rights and no others, and binds the group that EKS access entries carry', async () => {
    const objects = await printed('--argocd-namespace', 'gitops', '--namespace', 'no');
    expect(rightsIn(objects)).toEqual([
      'gitops: get appprojects',
      'gitops: list configmaps',
      'gitops: get,list guards',
      'gitops: update guards',
      'gitops: get,list,create,update,delete rolloutstates',
      'no: get,list,patch applications',
      'no: get applicationsets',
      'no: create events',
    ]);
    expect(objects.filter((object) => !isForPreviews(object)).map(({ kind }) => kind)).toEqual([
      'Role',
      'RoleBinding',
      'Role',
      'RoleBinding',
      'CustomResourceDefinition',
      'CustomResourceDefinition',
      'ValidatingAdmissionPolicy',
      'ValidatingAdmissionPolicyBinding',
      'Guard',
    ]);
    expect(objects[3]).toMatchObject({
      metadata: { namespace: 'no' },
      subjects: [{ kind: 'Group', name: 'pathgate-default' }],
    });
  });

  it('lets previews only read, as a group or a ServiceAccount of their own', async () => {
    const [byUser, byAccount] = await Promise.all([
      printed('--user', 'gate', '--application-sets'),
      printed('--service-account'),
    ]);
    expect(rightsIn(byUser, true)).toEqual([
      'argocd: get,list applications',
      'argocd: get applicationsets',
      'argocd: list applicationsets',
      'argocd: get appprojects',
      'argocd: list configmaps',
      'argocd: get,list guards',
      'argocd: get,list rolloutstates',
    ]);
    const name = 'pathgate-default.preview';
    const bindingsOf = (objects) => objects.filter(({ subjects }) => subjects?.some((one) => one.name === name));
    expect([byUser, byAccount].map(bindingsOf)).toMatchObject(
      ['Group', 'ServiceAccount'].map((kind) => [{ roleRef: { name }, subjects: [{ kind }] }]),
    );
  });

  it('adds three rights with --application-sets, in the served namespaces alone', async () => {
    const rightsWith = async (...args: string[]) => rightsIn(await printed('--namespace', 'apps', ...args));
    const [without, withSets] = await Promise.all([rightsWith(), rightsWith('--application-sets')]);
    expect(withSets).toEqual([...without, 'apps: list,patch applicationsets', 'apps: watch applications']);
  });

  it('lets only those who are on call write ConfigMaps, in Roles of their own, and repeats no other object', async () => {
    const [role, binding, ...others] = await printed('--on-call', '--group', 'sre');
    expect(others).toEqual([]);
    expect(role.rules).toContainEqual({
      apiGroups: [''],
      resources: ['configmaps'],
      verbs: ['create', 'update', 'delete'],
    });
    expect(binding).toMatchObject({ metadata: { name: 'pathgate-default:on-call' }, subjects: [{ name: 'sre' }] });
  });

  it('adds a ServiceAccount with a token, for a cluster that is not EKS', async () => {
    const objects = await printed('--installation', 'prod', '--namespace', 'argocd', 'team', '--service-account');
    expect(objects.slice(0, 6).map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`)).toEqual([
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
    const { stdout } = await exported('--namespace', 'no', '--user', '1_000');
    expect(stdout).toContain('namespace: "no"');
    expect(stdout).toContain('name: "1_000"');
  });

  it('binds a user', async () => {
    const [, binding] = await printed('--user', 'gate');
    expect(binding.subjects).toMatchObject([{ kind: 'User', name: 'gate' }]);
  });

  it.each([
    [['--user', 'a', '--group', 'b'], 2, 'cannot be used with'],
    [['--installation', 'A_b'], 1, '--installation must be'],
    [['--on-call'], 1, '--on-call needs --group or --user'],
  ])('refuses %j', async (args, status, message) => {
    expect(await exported(...args)).toEqual({ status, stdout: '', stderr: expect.stringContaining(message) });
  });
});

it('pathgate install --on-call writes its Role and RoleBinding alone, and keeps those who are on call already', async () => {
  const sre = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Group', name: 'sre' };
  const { url, requests } = await scriptedServer(({ url }) => [
    200,
    url.includes('/rolebindings/') ? { subjects: [sre] } : {},
  ]);
  const KUBECONFIG = writeKubeconfig(scratch(), url);
  const result = await runPathgate(['install', '--on-call', '--user', 'ada'], { env: { KUBECONFIG } });
  expect(result).toMatchObject({ status: 0, stdout: expect.stringContaining('The User ada may hold') });
  expect(requests.filter(({ method }) => method !== 'GET').map(({ body }) => JSON.parse(body))).toMatchObject([
    { kind: 'Role', metadata: { name: 'pathgate-default:on-call' } },
    { kind: 'RoleBinding', subjects: [{ kind: 'User', name: 'ada' }, sre] },
  ]);
});

it("pathgate install shows commands that a shell takes, and that leave the user's policy.csv alone", () => {
  const lines = connectionSteps({ ...DEFAULT_SETTINGS, argocdNamespace: 'gitops' });
  const commands = lines.filter((line) => line.startsWith('  '));
  const words = commands.map((command) =>
    execFileSync('/bin/sh', ['-c', `printf '%s\\n' ${command}`], { encoding: 'utf8' })
      .trim()
      .split('\n'),
  );
  const patch = (name, data) => [
    ...`kubectl -n gitops patch configmap ${name} --type merge -p`.split(' '),
    JSON.stringify({ data }),
  ];
  expect(words).toEqual([
    patch('argocd-cm', { 'accounts.pathgate': 'apiKey' }),
    patch('argocd-rbac-cm', { 'policy.pathgate.csv': 'p, pathgate, applications, get, */*, allow' }),
    ['argocd', 'account', 'generate-token', '--account', ARGOCD_ACCOUNT.name],
  ]);
});
