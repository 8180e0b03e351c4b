import { afterAll, beforeAll, expect, it } from 'vitest';
import { RejectedError, UnavailableError } from '../../lib/common/errors.js';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../../lib/hosts/kubernetes/config.js';
import { failureOf, range } from '../hosts/support.js';
import { startKubernetes } from '../rig/kubernetes.js';
import { waitUntil } from '../rig/wait.js';

let kube = null;
let cluster = null;

const config = () => localKubeConfig({ KUBECONFIG: kube.kubeconfig });

beforeAll(async () => {
  // So that a list expires in seconds, and not in five minutes.
  const serverFlags = ['--etcd-compaction-interval=2s', '--watch-cache=false'];
  kube = await startKubernetes({ namespaces: ['argocd', 'fleet'], serverFlags });
  cluster = kubernetesCluster(config());
});
afterAll(() => kube?.stop());

function createApplication(name, metadata = {}) {
  const source = { repoURL: 'https://github.com/acme/deploy', path: name };
  const spec = { project: 'default', destination: { name: 'in-cluster' }, source };
  return kube.create({ kind: 'Application', metadata: { name, ...metadata }, spec });
}

async function pagesOf(namespace, selector) {
  const pages = [];
  for await (const page of cluster.listApplications(namespace, selector)) pages.push(page);
  return pages;
}

it('lists a namespace page by page, and by selector', async () => {
  await Promise.all(
    range(260).map((n) => createApplication(`app-${n}`, { namespace: 'fleet', labels: { n: `${n}` } })),
  );
  const pages = await pagesOf('fleet');
  expect(pages.map((page) => page.length)).toEqual([250, 10]);
  expect(new Set(pages.flat().map(({ metadata }) => metadata.name)).size).toBe(260);
  const selected = (await pagesOf('fleet', 'n in (7, 8),!legacy')).flat();
  expect(selected.map(({ metadata }) => metadata.name)).toEqual(['app-7', 'app-8']);
});

it('goes on from the same name when the token of a list has expired', async () => {
  const [first, second] = await pagesOf('fleet');
  await createApplication('zebra', { namespace: 'fleet' });
  const asked = `/apis/argoproj.io/v1alpha1/namespaces/fleet/applications?limit=1&continue=${first.next}`;
  await waitUntil('the token to expire', () =>
    kube.request('GET', asked).then(
      () => false,
      ({ status }) => status === 410,
    ),
  );
  const namesIn = (page) => page.map(({ metadata }) => metadata.name);
  const { value: resumed } = await cluster.listApplications('fleet', undefined, first.next).next();
  expect(namesIn(resumed)).toEqual([...namesIn(second), 'zebra']);
});

it('patches only at the given version, as the field manager pathgate', async () => {
  const { metadata } = await createApplication('cart', { annotations: { keep: '1', drop: '1' } });
  const patch = { metadata: { annotations: { drop: null } }, spec: { source: { targetRevision: 'v2' } } };
  const write = (change) => cluster.patchApplication('argocd', 'cart', metadata.resourceVersion, change);
  expect(await write(patch)).toBe('written');
  expect(await write({ spec: { project: 'late' } })).toBe('conflict');

  const live = await cluster.getApplication('argocd', 'cart');
  expect(live.metadata.annotations).toEqual({ keep: '1' });
  expect(live.spec).toMatchObject({ project: 'default', source: { path: 'cart', targetRevision: 'v2' } });
  expect(live.metadata.managedFields.map(({ manager }) => manager)).toContain('pathgate');

  await kube.delete('Application', 'cart');
  expect(await write(patch)).toBe('gone');
  await createApplication('cart');
  expect(await write(patch)).toBe('conflict');
});

it('reads projects and ConfigMaps, and gives undefined for what is missing', async () => {
  await kube.create({ kind: 'AppProject', metadata: { name: 'shop' }, spec: {} });
  await kube.create({ kind: 'ConfigMap', metadata: { name: 'wanted', labels: { 'example.com/role': 'a' } } });
  await kube.create({ kind: 'ConfigMap', metadata: { name: 'other' } });
  expect(await cluster.getProject('argocd', 'shop')).toMatchObject({ kind: 'AppProject' });
  expect(await cluster.listConfigMaps('argocd', 'example.com/role')).toMatchObject([{ metadata: { name: 'wanted' } }]);
  for (const get of [cluster.getApplication, cluster.getProject, cluster.getApplicationSet]) {
    expect(await get('argocd', 'no such?name')).toBeUndefined();
  }
});

it('takes an invalid write for a rejection', async () => {
  const { metadata } = await createApplication('invalid');
  const patch = { metadata: { labels: { 'not a label': 'x' } } };
  await expect(cluster.patchApplication('argocd', 'invalid', metadata.resourceVersion, patch)).rejects.toThrow(
    RejectedError,
  );
});

it("takes an admission policy's 403 for a rejection, not for a missing right", async () => {
  const { metadata } = await createApplication('frozen');
  const admit = (kind, plural, spec) =>
    kube.request('POST', `/apis/admissionregistration.k8s.io/v1/${plural}`, {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: 'freeze' },
      spec,
    });
  const rule = { apiGroups: ['argoproj.io'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['applications'] };
  await admit('ValidatingAdmissionPolicy', 'validatingadmissionpolicies', {
    matchConstraints: { resourceRules: [rule] },
    validations: [{ expression: 'object.metadata.name != "frozen"', reason: 'Forbidden', message: 'change freeze' }],
  });
  await admit('ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings', {
    policyName: 'freeze',
    validationActions: ['Deny'],
  });
  const error = await waitUntil('the policy to take effect', async () => {
    const { resourceVersion } = (await kube.get('Application', metadata.name)).metadata;
    return failureIfAny(cluster.patchApplication('argocd', 'frozen', resourceVersion, {}));
  });
  expect(error).toMatchObject({ name: 'RejectedError', message: expect.stringMatching(/403.*change freeze/) });
});

it('names the missing right, or the refused credentials', async () => {
  await expect(pagesOf('default')).rejects.toThrow(
    /may not list applications.argoproj.io in namespace default.*pathgate install/,
  );
  const stranger = kubernetesCluster(config(), { token: async () => 'wrong' });
  await expect(stranger.getApplication('argocd', 'cart')).rejects.toThrow(/does not accept pathgate's credentials/);
});

it('is unavailable while the cluster is away, and recovers', async () => {
  await createApplication('steady');
  await kube.away();
  const error = await failureOf(cluster.getApplication('argocd', 'steady'));
  await kube.back();
  expect(error).toBeInstanceOf(UnavailableError);
  expect(await cluster.getApplication('argocd', 'steady')).toMatchObject({ metadata: { name: 'steady' } });
});

// Last, because it takes the CRDs away.
it('reports a missing Application CRD, and does without the ApplicationSet one', async () => {
  for (const kind of ['applications', 'applicationsets']) {
    await kube.delete('CustomResourceDefinition', `${kind}.argoproj.io`);
    const isGone = async () =>
      (await failureIfAny(kube.request('GET', `/apis/argoproj.io/v1alpha1/${kind}`)))?.status === 404;
    await waitUntil(`${kind} to be no longer served`, isGone);
  }
  await expect(pagesOf('argocd')).rejects.toThrow(/Argo CD and its CRDs are installed/);
  await expect(cluster.getApplication('argocd', 'cart')).rejects.toThrow(/CRDs/);
  await expect(cluster.patchApplication('argocd', 'cart', '1', {})).rejects.toThrow(/CRDs/);
  expect(await cluster.getApplicationSet('argocd', 'any')).toBeUndefined();
});

function failureIfAny(promise) {
  return promise.then(
    () => undefined,
    (error) => error,
  );
}
