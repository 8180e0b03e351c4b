import { expect, test } from 'vitest';
import { waitUntil } from '../rig/wait.js';
import { forbiddenCalls, refusalOn } from './guard/scene.js';
import { useHydratingWorld } from './hydrator/scene.js';
import { UNRELATED } from './set-up.js';

const { world, gate, scene, requestsTo, waitForCache, cacheOf, json } = useHydratingWorld();

test.concurrent.for([
  { who: 'Argo CD alone', mode: 'off', replicas: 2 },
  { who: 'pathgate', paths: '.', replicas: 3 },
])('$who ends at $replicas replicas if the commit of 3 lands during the hydration of 2', async (wanted) => {
  const { who, replicas, ...options } = wanted;
  const { app, push, onPush } = await scene(options);
  let release: (() => void) | undefined;
  const stopHolding = onPush(
    () =>
      new Promise<void>((resolve) => {
        release = resolve;
      }),
  );
  await push(app.files({ replicas: 2 }));
  await waitUntil('the hydrator to push', () => release);
  stopHolding();
  const { metadata } = await app.idle();
  const last = await push(app.files({ replicas: 3 }));
  if (wanted.mode === 'off') {
    // The webhook's request has come, and has been erased.
    await app.waitFor((now) => now.metadata.generation > metadata.generation);
    await app.idle();
  } else await waitUntil('its decision', async () => (await cacheOf(app)).decision.commit === last);
  release();

  await app.waitForReplicas(replicas);
  await app.idle();
  await app.poll();
  await app.idle();
  const { currentOperation } = (await app.get()).status.sourceHydrator;
  expect([await app.replicas(), currentOperation.phase]).toEqual([replicas, 'Hydrated']);
  expect(currentOperation.drySHA === last).toBe(wanted.mode !== 'off');
});

test.concurrent.for([
  { who: 'Argo CD alone', mode: 'off', replicas: 1 },
  { who: 'pathgate', replicas: 5 },
])("$who leaves $replicas replicas of 5 by hand, after a neighbour's change", async ({ mode, replicas }) => {
  const { fleet, apps, push, settled } = await scene({ mode }, { mode });
  const [neighbour, app] = apps;
  await app.scale(5);
  await push(neighbour.files({ replicas: 2 }));
  await neighbour.waitForReplicas(2);
  await app.waitFor(({ status }) => status.sync.revision === fleet.head('live'));
  await app.poll();
  await app.idle();
  expect(await app.replicas()).toBe(replicas);
  if (mode) return;

  // A change and its revert leave these rewritten, and the manifests as they were.
  const records = { [`out/${app.name}/hydrator.metadata`]: '{}', [`out/${app.name}/README.md`]: 'Another commit.' };
  await gate.deliver(fleet.push(records, { branch: 'live' }));
  await push(UNRELATED);
  await settled();
  expect(refusalOn(await app.poll())).toContain('so that other commits keep hand edits');
  expect(await json('explain', app.name)).toMatchObject({ mode: 'guard', state: 'drifted' });
  expect([await app.replicas(), await app.syncs(), requestsTo(app)]).toEqual([5, 1, []]);
});

test.concurrent('keeps a hand edit through a change, unless Git changes the same field', async ({ expect }) => {
  const { app, fleet, push, settled } = await scene({});
  const image = async () =>
    (await world.kubernetes.get('Deployment', `${app.name}/web`)).spec.template.spec.containers[0].image;
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { password: 'one' } };
  await app.scale(5);
  await push({ ...app.files({ image: 'web:2' }), [`${app.path}/secret.json`]: JSON.stringify(secret) });
  await expect.poll(image).toBe('web:2');
  await waitForCache(app, fleet, ({ decision }) => decision.end?.outcome === 'synced' && decision.kept);
  await push(app.files({ image: 'web:3' }));
  await expect.poll(image).toBe('web:3');
  await settled();
  expect(await app.replicas()).toBe(5);
  await push(app.files({ image: 'web:3', replicas: 2 }));
  await app.waitForReplicas(2);
});

test('needed no right that install did not give', () => {
  expect(forbiddenCalls(world)).toEqual([]);
});
