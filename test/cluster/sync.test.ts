import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { ANNOTATIONS } from '../../lib/core/argocd/annotations.js';
import { configMapYaml, deploymentYaml } from '../rig/manifests.js';
import { createRepository } from '../rig/repository.js';
import { UNRELATED } from './set-up.js';
import { deployments, useSyncWorld, WINDOWED } from './sync-support.js';

const rig = useSyncWorld();

const resourceVersion = expect.stringMatching(/^\d+$/);
const HARD_REFRESH = { metadata: { resourceVersion, annotations: { [ANNOTATIONS.refresh]: 'hard' } } };

const chart = (app, major = 1) => ({
  [`${app.path}/Chart.yaml`]: `apiVersion: v2\nname: web\nversion: ${major}.0.0\n`,
  [`${app.path}/values.yaml`]: `replicas: ${major}\n`,
  [`${app.path}/templates/web.yaml`]: deploymentYaml().replace('replicas: 1', 'replicas: {{ .Values.replicas }}'),
});

/** Serves a Helm repository in which version N.0.0 of the chart `web` has N replicas, and returns its URL. */
function serveCharts(majors) {
  const url = `${rig.world.github.url}/charts`;
  const source = createRepository();
  const web = majors.map((major) => ({ name: 'web', version: `${major}.0.0`, urls: [`${url}/web-${major}.tgz`] }));
  const files = new Map([['/charts/index.yaml', JSON.stringify({ apiVersion: 'v1', entries: { web } })]]);
  for (const major of majors) {
    const commit = source.commit(chart({ path: 'web' }, major));
    files.set(`/charts/web-${major}.tgz`, execFileSync('git', ['-C', source.dir, 'archive', '--format=tgz', commit]));
  }
  source.remove();
  rig.world.github.intercept(({ path }) => (files.has(path) ? { status: 200, body: files.get(path) } : undefined));
  return url;
}

const directory = (fleet, path) => ({ repoURL: fleet.url, path, targetRevision: 'main' });

describe.concurrent('the sync that pathgate starts', () => {
  test('follows a hard refresh, has explicit revision, source, options and retry, and touches nothing else', async () => {
    const syncOptions = ['ServerSideApply=true'];
    const retry = { limit: 3, backoff: { duration: '7s', factor: 2 } };
    const syncPolicy = { automated: { enabled: false, prune: true }, syncOptions, retry: { ...retry, refresh: true } };
    const { app, fleet, push, settle, writes } = await rig.deployed({ syncPolicy });
    const before = await app.get();
    expect(before.spec.syncPolicy.retry.refresh).toBe(true);

    const revision = await push(app.files({ replicas: 2 }));
    const { number, id } = await settle();
    const operation = {
      sync: { revision, source: directory(fleet, app.path), prune: true, syncOptions },
      initiatedBy: { automated: true, username: 'pathgate' },
      info: [
        { name: 'pathgate/target', value: `${number}` },
        { name: 'pathgate/decision', value: id },
      ],
      retry,
    };
    const [last, ...earlier] = (await writes()).reverse();
    expect(last).toEqual({ metadata: { resourceVersion }, operation, status: { operationState: null } });
    expect(earlier[0]).toEqual(HARD_REFRESH);
    expect(earlier).toEqual(earlier.map(() => HARD_REFRESH));

    const after = await app.synced(revision);
    expect(after.status.operationState).toMatchObject({ phase: 'Succeeded', operation });
    expect(after.spec).toEqual(before.spec);
    expect(after.metadata.annotations).toEqual(before.metadata.annotations);
    expect(await app.replicas()).toBe(2);
  });

  test("is full and unforced after a person's forced sync of one resource", async () => {
    const { app, first, push, settle } = await rig.deployed();
    await app.sync({ force: true, resources: [{ group: 'apps', kind: 'Deployment', name: 'web' }] });
    const partial = (await app.idle()).status.operationState.operation.sync;
    expect(partial).toMatchObject({ resources: [{ name: 'web' }], syncStrategy: { hook: { force: true } } });

    const revision = await push({ [`${app.path}/settings.yaml`]: configMapYaml('settings') });
    await settle();
    const { status, spec } = await app.synced(revision);
    expect(status.operationState.operation.sync).toEqual({ revision, source: spec.source });
    expect(await rig.world.kubernetes.find('ConfigMap', `${app.name}/settings`)).toBeDefined();
    expect(await deployments(app)).toEqual([first, revision]);
  });

  test('waits for a comparison of the newest commit, when that lands while an older one is being rendered', async () => {
    const { app, fleet, first, push, settle, waitingFor, operations } = await rig.deployed();
    const rendering = rig.holdRendering(fleet);
    await push(app.files({ replicas: 2 }));
    await rendering.reached();
    const newest = await push(app.files({ replicas: 3 }));
    await waitingFor(/Argo CD to refresh/);
    expect(await operations()).toEqual([]);

    rendering.release();
    await settle();
    await app.synced(newest);
    expect(await app.replicas()).toBe(3);
    expect(await deployments(app)).toEqual([first, newest]);
  });

  test("delivers a change that Argo CD's own comparison of the paths misses", async () => {
    const { app, push, settle } = await rig.deployed();
    await push({ [`${app.path}/größe.yaml`]: configMapYaml('size') });
    expect((await settle()).end.outcome).toBe('synced');
    expect(await rig.world.kubernetes.find('ConfigMap', `${app.name}/size`)).toBeDefined();
  });
});

describe.concurrent('no sync is started', () => {
  test('for a README edit, which renders nothing new', async () => {
    const { app, push, settle, operations } = await rig.deployed();
    const revision = await push({ [`${app.path}/README.md`]: 'Hi\n' });
    expect(await settle()).toMatchObject({ commit: revision, end: { outcome: 'nothing to sync' } });
    await app.synced(revision);
    expect(await operations()).toEqual([]);
  });

  test('on an Application that is being deleted', async () => {
    const { app, push, settle, writes } = await rig.deployed({ finalizers: ['example.com/hold'] });
    await app.delete();
    await push(app.files({ replicas: 2 }));
    expect((await settle()).end).toMatchObject({ outcome: 'superseded', message: 'the Application is being deleted' });
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);
  });

  test("while the project's sync window is closed; the change follows when it opens", async () => {
    const { app, first, push, settle, waitingFor, writes } = await rig.deployed(WINDOWED);
    await rig.setWindow('closed');
    const revision = await push(app.files({ replicas: 2 }));
    await waitingFor(/the sync window/);
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);

    await rig.setWindow('open');
    await settle();
    expect(await app.replicas()).toBe(2);
    expect(await deployments(app)).toEqual([first, revision]);
  });

  test('while auto-sync is on, which is reported once with its cure', async () => {
    const { app, push, writes, reports, editTemplate } = await rig.created({ autoSync: true });
    await app.synced();
    await push(app.files({ replicas: 2 }));
    await rig.gate.sweep();
    expect(reports()).toMatchObject([
      { code: 'sync-with-auto-sync', fix: expect.stringContaining('enabled to false') },
    ]);
    expect(await writes()).toEqual([]);

    await editTemplate({ spec: { syncPolicy: { automated: { enabled: false } } } });
    await app.waitForReplicas(2);
    await rig.gate.waitForRecord(app, ({ refusal, target }) => !refusal && target.end);
  });

  test('while RollingSync drives the Application, which is reported once with its cure', async () => {
    const steps = [{ matchExpressions: [{ key: 'stage', operator: 'In', values: ['dev'] }] }];
    const set = { strategy: { type: 'RollingSync', rollingSync: { steps } } };
    const { app, push, writes, reports } = await rig.created({ set, labels: { stage: 'dev' } });
    const { status } = await app.synced();
    expect(status.operationState.operation.initiatedBy.username).toBe('applicationset-controller');
    await push(app.files({ replicas: 2 }));
    await rig.gate.sweep();
    expect(reports()).toMatchObject([{ code: 'rolling-sync', fix: expect.stringContaining('remove spec.strategy') }]);
    expect(await writes()).toEqual([]);

    await rig.world.kubernetes.patch('ApplicationSet', app.name, { spec: { strategy: null } });
    await app.waitForReplicas(2);
    await rig.gate.waitForRecord(app, ({ refusal, target }) => !refusal && target.end);
  });
});

describe.concurrent('like auto-sync, pathgate syncs', () => {
  test('a new Application once, with no push', async () => {
    const { app, first, settle, operations } = await rig.created();
    expect(await settle()).toMatchObject({ cause: 'enrolled', end: { outcome: 'synced' } });
    await app.synced();
    await app.scale(5);
    await rig.gate.sweep();
    expect(await operations()).toMatchObject([{ sync: { revision: first, prune: false }, retry: { limit: 5 } }]);
    expect(await app.replicas()).toBe(5);
  });

  test('an edit of spec.source once, with no push', async () => {
    const { app, settle, operations, editTemplate } = await rig.deployed({ files: chart });
    const helm = { parameters: [{ name: 'replicas', value: '4' }] };
    await editTemplate({ spec: { source: { helm } } });
    await app.waitForReplicas(4);
    expect(await settle()).toMatchObject({ cause: 'edited', end: { outcome: 'synced' } });
    await rig.gate.sweep();
    expect(await operations()).toMatchObject([{ sync: { source: { helm } } }]);
  });

  test('a new version of a chart, though no source is in Git', async () => {
    const source = { repoURL: serveCharts([1, 2]), chart: 'web', targetRevision: '1.0.0' };
    const { app, settle, editTemplate } = await rig.deployed({ spec: { source } });
    await editTemplate({ spec: { source: { targetRevision: '2.0.0' } } });
    await app.waitForReplicas(2);
    await settle();
    expect(await deployments(app)).toEqual(['1.0.0', '2.0.0']);
  });

  test('an edit of spec.sources, with no push', async () => {
    const { app, fleet, settle, operations, editTemplate } = await rig.deployed({
      files: () => ({ 'extra/settings.yaml': configMapYaml('settings') }),
      specFor: (app, fleet) => ({ source: undefined, sources: [directory(fleet, app.path)] }),
    });
    const sources = [directory(fleet, app.path), directory(fleet, 'extra')];
    await editTemplate({ spec: { sources } });
    await rig.world.kubernetes.waitFor('ConfigMap', `${app.name}/settings`);
    expect((await settle()).end.outcome).toBe('synced');
    expect(await operations()).toMatchObject([{ sync: { sources, revisions: [fleet.head(), fleet.head()] } }]);
  });
});

describe.concurrent('with several sources', () => {
  test('only the source that changed moves', async () => {
    const other = await rig.world.createFleet();
    other.commit({ 'extra/settings.yaml': configMapYaml('settings', { colour: 'red' }) });
    const { app, first, push, writes, operations } = await rig.deployed({
      specFor: (app, fleet) => ({
        source: undefined,
        sources: [directory(fleet, app.path), directory(other, 'extra')],
      }),
    });
    await push(UNRELATED);
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);

    await rig.gate.deliver(other.push({ 'extra/settings.yaml': configMapYaml('settings', { colour: 'blue' }) }));
    expect((await rig.gate.settle(app, other)).target.end.outcome).toBe('synced');
    const { spec } = await app.synced();
    expect((await operations()).map(({ sync }) => sync)).toEqual([
      { sources: spec.sources, revisions: [first, other.head()], prune: false },
    ]);
    expect((await rig.world.kubernetes.get('ConfigMap', `${app.name}/settings`)).data).toEqual({ colour: 'blue' });
  });

  test('a chart and its $values in one repository move together, and only for their own files', async () => {
    const { app, push, settle, writes, operations } = await rig.deployed({
      paths: '/apps/{{name}};/env/web.yaml',
      files: (app) => ({ ...chart(app), 'env/web.yaml': 'replicas: 2\n' }),
      specFor: (app, fleet) => ({
        source: undefined,
        sources: [
          { ...directory(fleet, app.path), helm: { valueFiles: ['$values/env/web.yaml'] } },
          { ...directory(fleet, undefined), ref: 'values' },
        ],
      }),
    });
    await app.scale(5);
    await push({ 'env/mail.yaml': 'replicas: 9\n' });
    await settle();
    expect(await writes()).toEqual([]);

    const revision = await push({ 'env/web.yaml': 'replicas: 3\n' });
    expect((await settle()).end.outcome).toBe('synced');
    expect(await app.replicas()).toBe(3);
    expect(await operations()).toMatchObject([{ sync: { revisions: [revision, revision] } }]);
  });
});
