import { describe, expect, test } from 'vitest';
import { configMapYaml, deploymentYaml } from '../rig/manifests.js';
import { AUTO, kustomization } from '../watch/auto/support.js';
import { operatorCommands } from './operator-commands.js';
import { enrolledScene } from './serve-scenes.js';
import { useGate, useWorld } from './set-up.js';

const world = useWorld({ validated: [] });
const gate = useGate(world);
const pathgate = operatorCommands(world, gate);

const base = (replicas: number, comment = '') => ({ 'base/web.yaml': comment + deploymentYaml({ replicas }) });
const extra = (value: string) => ({ 'extra/cm.yaml': configMapYaml('extra', { value }) });

/** Its Deployment is in `base`, and its own directory has one that nothing reads. */
async function onBase(options) {
  const own = ({ path }, ...bases) => ({
    [`${path}/kustomization.yaml`]: kustomization(...bases.map((one) => `../../${one}`)),
  });
  const scene = await enrolledScene(world, gate, { annotations: AUTO, ...options }, (app, fleet) => {
    const bases = {
      'base/kustomization.yaml': kustomization('web.yaml'),
      'extra/kustomization.yaml': kustomization('cm.yaml'),
    };
    fleet.commit({ ...bases, ...base(1), ...extra('first'), ...own(app, 'base') });
  });
  return { ...scene, use: (...bases) => own(scene.app, ...bases) };
}

describe.concurrent.for(['pin', 'sync'])('auto in mode %s', (mode) => {
  test.concurrent.for([
    ['no annotation', null],
    ['a wrong annotation', '.'],
  ])('delivers what is read, and keeps drift for all else, with %s', async ([, paths]) => {
    const { app, fleet, use, push, pushAndSettle, afterPoll, configMap } = await onBase({ mode, paths });
    await pushAndSettle(base(2));
    expect(await app.replicas()).toBe(2);

    // The delivery that adds the base is lost.
    fleet.push(use('base', 'extra'));
    await pushAndSettle(extra('second'));
    await pushAndSettle(extra('third'));
    expect((await configMap('extra')).data.value).toBe('third');

    await pushAndSettle(use('base'));
    await app.scale(5);
    const drifted = { replicas: 5, syncs: await app.syncs() };
    for (const change of [extra('dropped'), app.files({ replicas: 3 }), base(2, '# Two are enough.\n\n')]) {
      await pushAndSettle(change);
      expect(await afterPoll()).toEqual(drifted);
    }
    await push(base(4));
    await app.waitForReplicas(4);
  });

  test.concurrent('is turned on by enroll, and off again, with drift kept', async () => {
    const { app, fleet, pushAndSettle, afterPoll } = await onBase({ mode, paths: null, annotations: {} });
    await app.scale(5);
    const drifted = { replicas: 5, syncs: await app.syncs() };
    expect(await pathgate.enroll(fleet, app.name, '--paths', 'auto')).toMatchObject({ outcome: 'done' });
    await gate.waitForRecord(app, ({ positions }) => positions[0].reads);
    await pushAndSettle({ ...base(1, '# One is enough.\n'), 'docs/notes.md': '1' });
    expect((await pathgate.explain(app.name)).reads[0].groups.at(-1).files).toEqual(['base/web.yaml']);
    await app.annotate({ 'pathgate/paths': null });
    await gate.waitForRecord(app, ({ recipe }) => !recipe);
    await gate.settle(app, fleet);
    expect(await afterPoll()).toEqual(drifted);
  });
});

describe.concurrent('where the annotation leaves a base out', () => {
  test.concurrent('mode refresh has its change rendered, and with the advice of doctor synced', async () => {
    const { app, fleet, pushAndSettle, afterPoll } = await onBase({ paths: '.' });
    expect((await pushAndSettle(base(2))).end.message).toBe('Argo CD says OutOfSync');
    expect((await afterPoll()).replicas).toBe(1);
    expect(await pathgate.doctor(fleet, app.name)).toEqual([['annotation-too-narrow']]);
    await app.annotate({ 'argocd.argoproj.io/manifest-generate-paths': null });
    expect((await afterPoll()).replicas).toBe(2);
  });

  test.concurrent("mode sync is not misled by a person's sync of the old manifests", async () => {
    const { app, fleet, afterPoll } = await onBase({ mode: 'sync', paths: '.' });
    const mend = world.github.intercept(({ api, path }) =>
      api && path.includes(`/${fleet.name}/`) ? { status: 503 } : undefined,
    );
    const revision = fleet.commit(base(2));
    await app.poll();
    await app.sync({ revision });
    await app.idle();
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 2 });
    mend();
    await app.waitForReplicas(2);
  });
});
