import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ANNOTATIONS, ROLLOUT_LABEL } from '../../lib/argocd/annotations.js';
import { ROLLOUT_KEY } from '../../lib/gate/rollout/definition.js';
import { filesOf } from '../rig/applications.js';
import { refusal } from '../rig/github/http.js';
import { refusalOn } from './guard/scene.js';
import { hydrates, useHydratingWorld } from './hydrator/scene.js';
import { UNRELATED } from './set-up.js';

const { world, gate, scene, requestsTo, waitForCache, json, run, succeeds } = useHydratingWorld();

test.concurrent("says why a shared hydration fails, and goes on once the neighbour's fault is mended", async () => {
  const { fleet, apps, push } = await scene({}, {});
  const [broken, app] = apps;
  const fault = `${broken.path}/kustomization.yaml`;
  await push({ [fault]: 'resources: [missing.yaml]', ...app.files({ replicas: 2 }) });
  for (const one of apps) await waitForCache(one, fleet, ({ standing }) => standing?.state === 'failed');
  expect(await json('explain', app.name)).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining(`cannot hydrate because application ${broken.key} has an error`),
  });
  const asked = requestsTo(app).length;
  await gate.sweep();
  expect(requestsTo(app)).toHaveLength(asked);

  // The revert leaves the neighbour as it was last hydrated, and does not touch the other.
  await push({ [fault]: null });
  await app.waitForReplicas(2);
});

test.concurrent('has a commit hydrated whose push was refused, with the next commit of any kind', async () => {
  const { app, fleet, push, onPush } = await scene({});
  const accept = onPush(() => refusal(403, 'The branch is protected.'));
  await push(app.files({ replicas: 2 }));
  await waitForCache(app, fleet, ({ decision }) => decision?.end?.outcome === 'failed to render');
  accept();
  await push(UNRELATED);
  await app.waitForReplicas(2);
});

test.concurrent('has an Application that joins a hydrated commit hydrated with the next', async () => {
  const { fleet, app, create, push } = await scene({});
  const late = await fleet.prepareApp();
  await app.annotate({ [ANNOTATIONS.hydrate]: 'normal' });
  await hydrates(app, fleet.head());
  await create(late, {});
  await late.waitFor(({ status }) => JSON.stringify(status.conditions ?? []).includes('app path does not exist'));
  await push(UNRELATED);
  await late.waitForReplicas(1);
});

test.concurrent('with hydrateTo, waits for the merge and then deploys', async ({ expect }) => {
  const { app, fleet, push } = await scene({ hydrateTo: 'next' });
  await push(app.files({ replicas: 2 }));
  await waitForCache(app, fleet, ({ standing }) => standing?.blocker === 'merge');
  await gate.sweep();
  const waitingFor = 'the branch next to be merged into live';
  expect(await json('explain', app.name)).toMatchObject({ waitingFor });
  expect(JSON.parse((await run('explain', app.name, '--json')).stdout)).toMatchObject({ waitingFor });
  expect(await app.replicas()).toBe(1);
  fleet.reset('live', fleet.head('next'));
  await app.waitForReplicas(2);
  await expect.poll(async () => (await json('explain', app.name)).state).toBe('up to date');
});

test.concurrent('hydrates during a hold, and deploys after it; a rollback stands until the next change', async () => {
  const { fleet, apps, push, settled } = await scene({}, {});
  const [neighbour, app] = apps;
  await succeeds('hold', app.name, '--reason', 'test');
  await hydrates(app, await push(app.files({ replicas: 2 })));
  await waitForCache(app, fleet, ({ standing }) => standing?.blocker === 'hold');
  expect(refusalOn(await app.poll())).toContain('is held');
  await succeeds('unhold', app.name);
  await app.waitForReplicas(2);
  await settled();

  await succeeds('rollback', app.name, '--yes');
  await succeeds('unhold', app.name);
  await push(neighbour.files({ replicas: 2 }));
  await neighbour.waitForReplicas(2);
  await settled();
  await app.poll();
  await app.idle();
  expect([await app.replicas(), (await json('explain', app.name)).state]).toEqual([1, 'rolled back']);
  await push(app.files({ replicas: 3 }));
  await app.waitForReplicas(3);
});

test.concurrent('production waits for a canary whose branch gets the change later', async () => {
  const labelled = (stage: string) => ({ labels: { rollout: 'web', stage } });
  const { fleet, apps, push } = await scene(
    { ...labelled('canary'), hydrateTo: 'next' },
    { ...labelled('production'), branch: 'production' },
  );
  const [canary, production] = apps;
  const stages = ['canary', 'production'].map((name) => ({ name, selector: { matchLabels: { stage: name } } }));
  await world.kubernetes.create({
    kind: 'ConfigMap',
    metadata: { name: 'web', labels: { [ROLLOUT_LABEL]: 'true' } },
    data: { [ROLLOUT_KEY]: JSON.stringify({ selector: { matchLabels: { rollout: 'web' } }, stages }) },
  });
  const progress = (check) => world.kubernetes.waitFor('RolloutState', 'default.web', ({ spec }) => check(spec));
  await progress(({ members }) => members.length === 2);

  await push(filesOf(apps, 2));
  await progress(({ doubt }) => doubt?.cause.includes('to be merged'));
  fleet.reset('live', fleet.head('next'));
  await canary.waitForReplicas(2);
  await production.poll();
  expect(await production.replicas()).toBe(1);
  await canary.markHealthy();
  await production.waitForReplicas(2);
});

test.concurrent('has an edit of the dry source that Argo CD skips hydrated with the next commit of any kind', async () => {
  const { app, fleet, push } = await scene({});
  await push({ [`${app.path}/kustomization.yaml`]: 'resources: [deployment.yaml]' });
  await hydrates(app, fleet.head());
  await app.patch({
    spec: { sourceHydrator: { drySource: { kustomize: { replicas: [{ name: 'web', count: 2 }] } } } },
  });
  await app.waitFor(({ status }) => status.sourceHydrator.lastSuccessfulOperation.sourceHydrator.drySource.kustomize);
  await gate.sweep();
  expect(await app.replicas()).toBe(1);
  await push(UNRELATED);
  await app.waitForReplicas(2);
});

test('has a commit hydrated whose webhook and table are lost', async () => {
  const { app, fleet } = await scene({});
  await gate.serve.kill();
  rmSync(gate.serve.state, { recursive: true });
  fleet.commit(app.files({ replicas: 2 }));
  await gate.restart();
  await app.waitForReplicas(2);
});
