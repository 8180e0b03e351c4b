import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kubernetesCluster } from '../../lib/adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../lib/adapters/kubernetes/config.js';
import { carryOut, resultOf } from '../../lib/cli/enrolment/carry-out.js';
import { planRelease } from '../../lib/core/enrolment/release.js';
import { FLEET } from '../doctor/support.js';
import { runPathgate } from '../rig/cli.js';
import { type Kubernetes, startKubernetes } from '../rig/kubernetes.js';
import { applicationManifest } from '../rig/manifests.js';
import { createRepository } from '../rig/repository.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { waitUntil } from '../rig/wait.js';

const SHA = 'a'.repeat(40);
const repository = createRepository();
let kubernetes: Kubernetes;

beforeAll(async () => {
  kubernetes = await startKubernetes({ namespaces: ['argocd', 'team'] });
});

afterAll(async () => {
  repository.remove();
  await kubernetes?.stop();
});

async function create(name, { metadata, ...options } = {}) {
  repository.commit({ [`apps/${name}/a.yaml`]: '' });
  const manifest = applicationManifest(name, FLEET, options);
  return kubernetes.create({ ...manifest, metadata: { ...manifest.metadata, ...metadata } });
}

const get = (name) => kubernetes.get('Application', name);
const annotationsOf = async (name) => (await get(name)).metadata.annotations;
const run = (...args) => runPathgate(args, { env: { KUBECONFIG: kubernetes.kubeconfig } });
const enroll = (...args) => run('enroll', '--repo', repository.dir, ...args);
const outcomes = ({ stdout }) =>
  JSON.parse(stdout).applications.map(({ app, outcome, problems }) =>
    [app, outcome, ...problems.map(({ code }) => code)].join(' '),
  );
const pinned = (options) => ({
  mode: 'pin',
  targetRevision: SHA,
  annotations: { 'pathgate/track': 'main' },
  ...options,
});

describe('pathgate enroll', () => {
  test('shows the plan, and writes nothing without a confirmation', async () => {
    await create('shy');
    const asked = await enroll('shy');
    expect(asked).toMatchObject({ status: 1, stderr: expect.stringContaining('--yes') });
    expect(asked.stdout).toMatch(/argocd\/shy +enroll +mode pin/);
    expect(await enroll('shy', '--dry-run', '--yes')).toMatchObject({ status: 0 });
    expect(kubernetes.writes('argocd/shy')).toEqual([]);
  });

  test('sets only the mode, and a refused Application holds up no other', async () => {
    const labels = { batch: 'one' };
    const before = await create('good', { labels });
    await create('slip', { labels, paths: 'apps/slip' });
    await create('child', { labels: { ...labels, 'argocd.argoproj.io/instance': 'root' } });
    await create('outsider');

    const result = await enroll('--selector', 'batch=one', '--default-paths', 'annotation', '--yes', '--json');
    expect(outcomes(result)).toEqual([
      'argocd/child refused owned',
      'argocd/good done',
      'argocd/slip refused missing-slash',
    ]);
    expect(result.status).toBe(1);
    const after = await get('good');
    expect(after.metadata.annotations).toEqual({ ...before.metadata.annotations, 'pathgate/mode': 'pin' });
    expect(after.spec).toEqual(before.spec);

    expect(outcomes(await enroll('good', '--yes', '--json'))).toEqual(['argocd/good unchanged']);
    expect(['good', 'slip', 'child', 'outsider'].map((name) => kubernetes.writes(`argocd/${name}`).length)).toEqual([
      1, 0, 0, 0,
    ]);
  });

  test('needs --unchecked where it cannot see the files', async () => {
    await create('blind', { namespace: 'team' });
    const refused = await run('enroll', 'team/blind', 'nobody', '--yes', '--json');
    expect(outcomes(refused)).toEqual(['team/blind refused source-not-checked', 'argocd/nobody failed not-found']);
    expect(await run('enroll', '-n', 'team', 'blind', '--unchecked', '--yes')).toMatchObject({ status: 0 });
    expect(await annotationsOf('team/blind')).toMatchObject({ 'pathgate/mode': 'pin' });
  });

  test('turns auto-sync off for mode sync, and release says how to turn it on', async () => {
    await create('synced');
    expect(await enroll('synced', '--mode', 'sync', '--yes')).toMatchObject({ status: 0 });
    expect((await get('synced')).spec.syncPolicy.automated).toMatchObject({ enabled: false, prune: true });

    const { stdout } = await run('release', 'synced', '--yes');
    await kubernetes.patch('Application', 'synced', JSON.parse(/kubectl .* -p '(.*)'/.exec(stdout)[1]));
    expect((await get('synced')).spec.syncPolicy.automated).toMatchObject({ enabled: true, prune: true });
  });
});

describe('pathgate release', () => {
  test('gives every source its ref back in one write, even where pathgate refuses to serve', async () => {
    const sources = [
      {
        repoURL: 'https://charts.test',
        chart: 'web',
        targetRevision: '1.0.0',
        helm: { valuesObject: { debug: false } },
      },
      { repoURL: FLEET, ref: 'values', targetRevision: SHA },
      { repoURL: FLEET, path: 'fixed', targetRevision: SHA },
    ];
    const annotations = { 'pathgate/track': '[null,"v1.*",null]', 'pathgate/pinned': '{}' };
    const before = await create('many', { mode: 'pinn', annotations, spec: { source: undefined, sources } });

    expect(outcomes(await run('release', 'many', '--yes', '--json'))).toEqual(['argocd/many done']);
    const { metadata, spec } = await get('many');
    expect(spec.sources).toEqual(before.spec.sources.with(1, { ...sources[1], targetRevision: 'v1.*' }));
    expect(metadata.annotations).toEqual({ 'argocd.argoproj.io/manifest-generate-paths': '.', 'pathgate/mode': 'off' });
    expect(kubernetes.writes('argocd/many')).toHaveLength(1);
  });

  test('with --all takes a whole namespace and no other', async () => {
    const names = Array.from({ length: 20 }, (_, index) => `bulk-${index}`);
    for (const name of names) await create(name, pinned({ namespace: 'team' }));
    await create('stays', pinned());
    expect(await run('release', '--all', '-n', 'team', '--yes')).toMatchObject({ status: 0 });
    const revisions = (await kubernetes.list('Application', 'team')).map(({ spec }) => spec.source.targetRevision);
    expect(new Set(revisions)).toEqual(new Set(['main']));
    expect((await get('stays')).spec.source.targetRevision).toBe(SHA);
  });

  describe('after the plan was made', () => {
    const finish = (stale) => {
      const cluster = kubernetesCluster(localKubeConfig({ KUBECONFIG: kubernetes.kubeconfig }));
      const planner = async (app) => planRelease(app, REFRESH_SETTINGS);
      return carryOut(cluster, stale, planner, resultOf('argocd/x', planRelease(stale, REFRESH_SETTINGS)));
    };

    test("keeps another's edit", async () => {
      const stale = await create('raced', pinned());
      await kubernetes.patch('Application', 'raced', { spec: { source: { targetRevision: 'hotfix' } } });
      expect(await finish(stale)).toMatchObject({ outcome: 'done' });
      expect((await get('raced')).spec.source.targetRevision).toBe('hotfix');
      expect(await annotationsOf('raced')).toMatchObject({ 'pathgate/mode': 'off' });
    });

    test('leaves alone an Application that has taken the name', async () => {
      const stale = await create('reborn', pinned());
      await kubernetes.delete('Application', 'reborn');
      await create('reborn', pinned());
      expect(await finish(stale)).toMatchObject({ outcome: 'failed' });
      expect(await annotationsOf('reborn')).toMatchObject({ 'pathgate/mode': 'pin' });
    });
  });
});

test('pathgate doctor reads Applications, their ApplicationSets and rollouts from the cluster', async () => {
  const { metadata, spec } = applicationManifest('any', FLEET);
  const generator = await kubernetes.create({
    kind: 'ApplicationSet',
    metadata: { name: 'shops' },
    spec: { generators: [], strategy: { type: 'RollingSync' }, template: { metadata: { name: metadata.name }, spec } },
  });
  const ownerReferences = [
    { apiVersion: generator.apiVersion, kind: 'ApplicationSet', name: 'shops', uid: generator.metadata.uid },
  ];
  await create('rolled', { mode: 'sync', labels: { batch: 'doctor' }, metadata: { ownerReferences } });
  await kubernetes.create({
    kind: 'ConfigMap',
    metadata: { name: 'web', labels: { 'pathgate/rollout': 'true' } },
    data: { 'rollout.yaml': 'selector: {matchLabels: {tier: web}}\nstages: []' },
  });
  const { status, stdout } = await run('doctor', '--repo', repository.dir, '--selector', 'batch=doctor', '--json');
  expect(JSON.parse(stdout).findings).toMatchObject([
    { app: 'argocd/rolled', code: 'rolling-sync' },
    { app: 'argocd/web', code: 'rollout-invalid', message: expect.stringContaining('Line 2') },
  ]);
  expect(status).toBe(1);
});

// Last, because it changes the CRD.
test('where the CRD drops automated.enabled, enroll removes automated and keeps its choices', async () => {
  const open = (properties) => ({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties });
  const flag = { type: 'boolean' };
  const automated = { type: 'object', properties: { prune: flag, selfHeal: flag, allowEmpty: flag } };
  await kubernetes.patch('CustomResourceDefinition', 'applications.argoproj.io', [
    {
      op: 'replace',
      path: '/spec/versions/0/schema/openAPIV3Schema',
      value: open({ spec: open({ syncPolicy: open({ automated }) }) }),
    },
  ]);
  await create('old', {
    syncPolicy: { automated: { prune: true, allowEmpty: true }, syncOptions: ['Validate=false'] },
  });
  await waitUntil('the old CRD to take effect', async () => {
    const { spec } = await kubernetes.patch('Application', 'old', {
      spec: { syncPolicy: { automated: { enabled: true } } },
    });
    return !('enabled' in spec.syncPolicy.automated);
  });

  expect(await enroll('old', '--mode', 'sync', '--yes')).toMatchObject({ status: 0 });
  const { metadata, spec } = await get('old');
  expect(spec.syncPolicy).toEqual({ syncOptions: ['Validate=false'] });
  expect(metadata.annotations).toMatchObject({
    'pathgate/mode': 'sync',
    'pathgate/prune': 'true',
    'pathgate/allow-empty': 'true',
  });
});
