import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import { chartFiles, chartRepository } from '../../rig/charts.js';
import { applicationManifest, configMapYaml, deploymentYaml } from '../../rig/manifests.js';
import { UNRELATED } from '../set-up.js';
import { createApps, type GuardRig, holdOn, kubectl, noteOn, PRUNES } from './scene.js';

const MISSED = 'the watched paths missed a change, which Argo CD showed; delivering it';

const ANNOTATED = [{ paths: null }, { paths: '.' }];

const helm = (helmOptions: object = {}, image?: string) => ({
  prepare(app, fleet) {
    fleet.commit({ [`${app.path}/deployment.yaml`]: null, ...chartFiles(app.path, image) });
    return { source: { repoURL: fleet.url, path: app.path, targetRevision: 'main', helm: helmOptions } };
  },
});

/** Which commits and edits count as a change, and that each of those arrives. */
export function changes({ world, gate, scene, json, cacheOf, waitForCache }: GuardRig) {
  const runs = (app, image: string) =>
    world.kubernetes.waitFor(
      'Deployment',
      `${app.name}/web`,
      ({ spec }) => spec.template.spec.containers[0].image === image,
    );

  test.concurrent('logs the delivery, the commit, the files, what was written and how it ended', async ({ expect }) => {
    const { app, fleet, push, settled, events } = await scene();
    const delivery = await gate.deliver(fleet.push({ ...app.files({ replicas: 2 }), 'README.md': 'Unwatched.\n' }));
    const commit = fleet.head();
    await settled();
    await app.scale(5);
    await push(UNRELATED);
    await settled();
    await app.poll();

    const { decisions, ...explained } = await json('explain', app.name);
    expect(explained).toMatchObject({
      state: 'drifted',
      drift: ['Deployment/web'],
      sources: [{ ref: 'main', head: fleet.head(), relevant: commit, deployed: commit }],
    });
    const files = [`${app.path}/deployment.yaml`];
    expect(decisions).toMatchObject([
      { cause: 'changed', repo: fleet.name, commit, files, end: { outcome: 'synced' } },
    ]);
    // A sweep may find the commit before its delivery does.
    expect(decisions[0].delivery).toMatch(new RegExp(`^(${delivery}|sweep-)`));
    expect(decisions[0].writes[0]).toMatchObject({ kind: 'permit', detail: `permitted ${commit.slice(0, 7)}` });
    await expect
      .poll(() => events('Deployed'))
      .toMatchObject([{ message: expect.stringContaining(commit.slice(0, 7)) }]);
  });

  test.concurrent.for(ANNOTATED)('follows what a kustomization reads, with paths $paths', async ({ paths }) => {
    const kustomization = (...resources: string[]) => JSON.stringify({ resources });
    const use = ({ path }, ...bases: string[]) => ({
      [`${path}/kustomization.yaml`]: kustomization(...bases.map((base) => `../../${base}`)),
    });
    const base = (replicas: number, comment = '') => ({ 'base/web.yaml': comment + deploymentYaml({ replicas }) });
    const extra = (value: string) => ({ 'extra/map.yaml': configMapYaml('extra', { value }) });
    const bases = {
      'base/kustomization.yaml': kustomization('web.yaml'),
      'extra/kustomization.yaml': kustomization('map.yaml'),
    };
    const prepare = (app, fleet) => void fleet.commit({ ...bases, ...base(1), ...extra('first'), ...use(app, 'base') });
    const { app, fleet, push, settled, atRest } = await scene({ paths, prepare, ...PRUNES });

    // The delivery that adds a base is lost.
    fleet.push(use(app, 'base', 'extra'));
    for (const value of ['second', 'third']) {
      await push(extra(value));
      await world.kubernetes.waitFor('ConfigMap', `${app.name}/extra`, ({ data }) => data.value === value);
    }
    await push(use(app, 'base'));
    await settled();
    await app.synced();
    await app.scale(5);
    await push({ ...extra('dropped'), ...app.files({ replicas: 3 }), ...base(1, '# One is enough.\n') });
    expect(await atRest()).toBe(5);
    await push(base(4));
    await app.waitForReplicas(4);
  });

  test.concurrent('prunes a file that is moved away, and deploys one with a non-ASCII name', async ({ expect }) => {
    const prepare = ({ path }, fleet) => void fleet.commit({ [`${path}/extra.yaml`]: configMapYaml('extra') });
    const { app, push, settled } = await scene({ paths: '.', prepare, ...PRUNES });
    await push({ [`${app.path}/extra.yaml`]: null, 'attic/extra.yaml': configMapYaml('extra') });
    await expect.poll(() => world.kubernetes.find('ConfigMap', `${app.name}/extra`)).toBeUndefined();
    await settled();
    await push({ [`${app.path}/größe.yaml`]: configMapYaml('size') });
    await world.kubernetes.waitFor('ConfigMap', `${app.name}/size`);
  });

  test.concurrent('says that a change to a hook alone is not synced', async () => {
    const metadata = { name: 'hook', annotations: { 'argocd.argoproj.io/hook': 'PreSync' } };
    const hook = ({ path }, step: string) => ({
      [`${path}/hook.yaml`]: JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { step } }),
    });
    const { app, push, settled } = await scene({ prepare: (one, fleet) => void fleet.commit(hook(one, 'first')) });
    await push(hook(app, 'second'));
    await settled();
    expect((await world.kubernetes.get('ConfigMap', `${app.name}/hook`)).data.step).toBe('first');
    expect((await json('explain', app.name)).answer[1]).toContain('a change to a hook alone waits for the next sync');
  });

  test.concurrent.for(ANNOTATED)(
    'keeps drift after a change that rendered nothing, with paths $paths',
    async ({ paths }) => {
      const { app, push, settled, atRest } = await scene({ paths, ...helm() });
      const commit = await push({ [`${app.path}/values.yaml`]: 'replicas: 1\nunused: true\n' });
      await settled();
      expect(noteOn(await app.get(), 'settled')).toBe(commit);
      await app.scale(5);
      await app.annotate({ [ANNOTATIONS.refresh]: 'hard' });
      await app.idle();
      expect([await atRest(), await app.syncs()]).toEqual([5, 1]);
    },
  );

  test.concurrent.for(ANNOTATED)(
    "delivers a change after a person's dry run of it, with paths $paths",
    async ({ paths }) => {
      const { app, fleet, settled } = await scene({ paths });
      await world.kubernetes.create(holdOn(app));
      await waitForCache(app, fleet, ({ hold }) => hold);
      await app.sync({ dryRun: true, revision: fleet.commit(app.files({ replicas: 2 })) });
      await app.idle();
      await world.kubernetes.delete('ConfigMap', app.name);
      await app.waitForReplicas(2);
      await settled();
      expect(await app.syncs()).toBe(2);
    },
  );

  test.concurrent("keeps drift after a person's dry run", async () => {
    const { app, push, atRest } = await scene();
    await app.scale(5);
    await app.sync({ dryRun: true });
    await app.idle();
    await push(UNRELATED);
    expect(await atRest()).toBe(5);
  });

  test.concurrent('delivers a change past a paths annotation that is too narrow', async () => {
    const { app, push, settled, afterPoll } = await scene({ paths: 'docs' });
    const commit = await push(app.files({ replicas: 2 }));
    await afterPoll();
    await app.waitForReplicas(2);
    await settled();
    expect((await app.get()).status.history.at(-1).revision).toBe(commit);
  });

  test.concurrent('delivers and reports a change that the watched paths miss, unless there is drift', async () => {
    const blind = { annotations: { [ANNOTATIONS.ignore]: 'extra.yaml' } };
    const { app, apps, push, afterPoll, atRest, logs } = await scene(blind, blind);
    const [, drifted] = apps;
    await drifted.scale(5);
    await gate.sweep();
    await push(Object.fromEntries(apps.map(({ path }) => [`${path}/extra.yaml`, configMapYaml('extra')])));
    await afterPoll();
    await world.kubernetes.waitFor('ConfigMap', `${app.name}/extra`);
    expect(logs(MISSED)).toMatchObject([{ resources: ['ConfigMap/extra'] }]);
    expect(await atRest(drifted)).toBe(5);
  });

  test.concurrent('keeps drift while its files have not been read yet, and loses no change by that', async () => {
    const fleet = await world.createFleet();
    const isBlob = ({ path, body }) =>
      path.includes(`/${fleet.name}/git/blobs/`) ||
      (path === '/graphql' && body.includes(`"${fleet.name.split('/')[1]}"`));
    const answerAgain = world.github.intercept((call) => (isBlob(call) ? { status: 404 } : undefined));
    const prepare = ({ path }) =>
      void fleet.commit({
        [`${path}/kustomization.yaml`]: 'resources: [deployment.yaml, ../../base]\n',
        'base/kustomization.yaml': 'resources: [map.yaml]\n',
        'base/map.yaml': configMapYaml('first'),
      });
    const [app] = await createApps(world, fleet, [{ prepare }]);
    await gate.sweep();
    await app.scale(5);
    await gate.deliver(fleet.push(UNRELATED));
    await app.poll();
    await gate.sweep();
    await app.poll();
    expect([await app.replicas(), (await cacheOf(app)).heads]).toEqual([5, [null]]);

    await gate.deliver(fleet.push({ 'base/map.yaml': configMapYaml('second') }));
    await gate.sweep();
    answerAgain();
    await world.kubernetes.waitFor('ConfigMap', `${app.name}/second`);
  });

  test.concurrent('deploys an edit of the source, and keeps later drift', async () => {
    const { app, push, atRest } = await scene(helm({ valuesObject: { replicas: 1, dropped: null } }));
    await app.patch({ spec: { source: { helm: { parameters: [{ name: 'replicas', value: '2' }] } } } });
    await app.waitForReplicas(2);
    await app.synced();
    await app.scale(5);
    await push(UNRELATED);
    expect(await atRest()).toBe(5);
  });

  test.concurrent('deploys each commit to an Application that renders its revision', async () => {
    const parameters = [{ name: 'tag', value: '$ARGOCD_APP_REVISION', forceString: true }];
    const { app, push } = await scene(helm({ parameters }, 'web:{{ .Values.tag }}'));
    const commit = await push({ 'src/main.go': 'package main\n' });
    await runs(app, `web:${commit}`);
  });

  test.concurrent('deploys a new version of a chart and its values, and keeps drift from other commits', async () => {
    const charts = chartRepository(world.github, 'range');
    charts.publish('1.0.0');
    function prepare(_, fleet) {
      fleet.commit({ 'values/web.yaml': 'replicas: 1\n' });
      const chart = { ...charts.source, targetRevision: '1.x', helm: { valueFiles: ['$values/values/web.yaml'] } };
      return { source: undefined, sources: [chart, { repoURL: fleet.url, targetRevision: 'main', ref: 'values' }] };
    }
    const { app, push, settled, atRest } = await scene({ prepare });
    await app.scale(5);
    await push(UNRELATED);
    expect(await atRest()).toBe(5);
    await push({ 'values/web.yaml': 'replicas: 2\n' });
    await app.waitForReplicas(2);
    await settled();
    charts.publish('1.1.0');
    await app.annotate({ [ANNOTATIONS.refresh]: 'hard' });
    await runs(app, 'web:1.1.0');
  });

  test.concurrent('keeps drift when a pipeline applies the unchanged Application again', async () => {
    const { app, fleet, deploy, push, atRest } = await scene();
    const manifest = JSON.stringify(applicationManifest(app.name, fleet.url, { paths: null }));
    await deploy(2);
    await app.scale(5);
    await push(UNRELATED);
    for (const flags of [['--server-side'], []]) await kubectl(world, ['apply', ...flags, '-f', '-'], manifest);
    expect([await atRest(), await app.syncs()]).toEqual([5, 2]);
  });

  test.concurrent('lets a pipeline sync its own commit, once', async () => {
    const { app, fleet, settled, atRest } = await scene();
    const payload = fleet.push(app.files({ replicas: 2 }));
    await app.sync({ revision: 'main' });
    await gate.deliver(payload);
    await app.waitForReplicas(2);
    await settled();
    expect([await atRest(), await app.syncs()]).toEqual([2, 2]);
  });

  test.concurrent('only refreshes an Application without auto-sync, or with selfHeal', async () => {
    const syncPolicy = { automated: { selfHeal: true } };
    const { apps, fleet, push, settled, atRest } = await scene({ owner: 'generated' }, { syncPolicy });
    const [manual, healing] = apps;
    await world.kubernetes.patch('ApplicationSet', manual.name, { spec: { template: { spec: { syncPolicy: null } } } });
    await manual.waitFor(({ spec }) => !spec.syncPolicy);
    await push({ ...manual.files({ replicas: 2 }), ...healing.files({ replicas: 2 }) });
    await manual.waitFor(({ status }) => status.sync.revision === fleet.head());
    await healing.waitForReplicas(2);
    await settled();
    expect(await atRest(manual)).toBe(1);
    const bodies = apps.flatMap(({ key }) => world.kubernetes.writes(key)).map(({ body }) => Object.keys(body));
    expect(new Set(bodies.flat())).toEqual(new Set(['metadata']));
  });

  test.concurrent('loses neither drift nor a change while the mode is mistyped', async () => {
    const { app, push, atRest, deploy } = await scene();
    await app.scale(5);
    await app.annotate({ [ANNOTATIONS.mode]: 'gaurd' });
    await push(UNRELATED);
    expect(await atRest()).toBe(5);
    expect(JSON.stringify(await json('explain', app.name))).toContain('gaurd');
    await deploy(2);
    await app.annotate({ [ANNOTATIONS.mode]: 'off' });
    await gate.sweep();
    await app.scale(5);
    await app.annotate({ [ANNOTATIONS.mode]: null });
    await gate.sweep();
    expect([await atRest(), await app.syncs()]).toEqual([5, 2]);
  });

  test.concurrent('leaves an Application that has opted out to Argo CD', async () => {
    const { apps, push, afterPoll } = await scene({ mode: 'off' }, { mode: 'refresh' }, {});
    for (const app of apps) await app.scale(5);
    await push(UNRELATED);
    expect(await Promise.all(apps.map(afterPoll))).toEqual([1, 1, 5]);
  });

  test.concurrent('says that an Application is Degraded, or that Argo CD skips it', async () => {
    const { apps } = await scene({}, {});
    await apps[0].markDegraded();
    await apps[0].waitFor(({ status }) => status.health.status === 'Degraded');
    await apps[1].annotate({ 'argocd.argoproj.io/skip-reconcile': 'true' });
    expect((await json('explain', apps[0].name)).answer.join(' ')).toContain('Degraded');
    expect((await json('explain', apps[1].name)).answer.join(' ')).toContain('skip-reconcile');
  });
}
