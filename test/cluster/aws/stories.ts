import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { type Deployment, deploy } from '../../rig/lambda.js';
import type { World } from '../../rig/world.js';
import { createApps, refusalOn } from '../guard/scene.js';
import { UNRELATED } from '../set-up.js';
import { playStory, STORIES } from '../stories.js';

const SHAPES = [{ owner: 'plain' }, { owner: 'generated', several: true }, { owner: 'parent-owned' }];

/** The functions of the synthesised template, with no setting but where GitHub is. */
export function storiesOnLambda(world: World) {
  let stack: Deployment;
  let [running, next] = [Promise.resolve(), undefined];

  /** A sweep that starts after this call, and all that follows from it. Stories that ask at once share one. */
  function sweepAndDrain(): Promise<void> {
    next ??= running.then(async () => {
      [running, next] = [next, undefined];
      await stack.sweep();
      await stack.drain();
    });
    return next;
  }

  beforeAll(async () => {
    stack = await deploy({ githubServerUrl: world.github.url });
    stack.aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/default/github', 'ghp_test');
    stack.aws.putSecret('pathgate/default/kubeconfig', readFileSync(world.kubernetes.kubeconfig, 'utf8'));
  });
  afterAll(() => stack?.stop());

  test.concurrent.for(Object.values(STORIES))('ends right: $name', async (story) => {
    const deliver = (payload) => stack.deliver(payload).then(sweepAndDrain);
    const driver = { createApps: (fleet) => createApps(world, fleet, SHAPES), deliver, settle: sweepAndDrain };
    const { outcomes, apps } = await playStory(world, driver, story);
    expect(outcomes).toEqual(SHAPES.map(() => story.right));
    if (story.right.syncs === 0) expect(apps.flatMap(({ key }) => world.kubernetes.writes(key))).toEqual([]);
  });

  test('deploy on a delivery alone, with no error in Argo CD, and write nothing for an unrelated one', async () => {
    const fleet = await world.createFleet();
    const [app] = await createApps(world, fleet, [{}]);
    await sweepAndDrain();
    const before = world.kubernetes.writes().length;
    await stack.deliver(fleet.push(UNRELATED));
    await stack.drain();
    expect(world.kubernetes.writes()).toHaveLength(before);

    await stack.deliver(fleet.push(app.files({ replicas: 2 })));
    await stack.drain();
    expect([refusalOn(await app.synced(fleet.head())), await app.replicas()]).toEqual([undefined, 2]);
  });

  test('tell the guard to expect them for ten sweeps', async () => {
    await sweepAndDrain();
    const { aliveUntil } = (await world.kubernetes.get('Guard', 'default')).spec;
    expect(Math.round((Date.parse(aliveUntil) - Date.now()) / 60_000)).toBe(10);
  });

  test('alarm when only the sweep finds pushes, until a delivery arrives', async () => {
    const fleet = await world.createFleet();
    world.github.setPrivate(fleet.name);
    await createApps(world, fleet, [{}]);
    await sweepAndDrain();
    // No process may see its clock go back.
    await stack.functions.plan.kill();
    let push: object;
    for (const minutesAgo of [40, 25, 10]) {
      stack.functions.plan.clockAheadMs = -minutesAgo * 60_000;
      push = fleet.push({ 'docs/notes.md': `${minutesAgo}` });
      await stack.deliver(push, { secret: 'wrong' });
      await sweepAndDrain();
    }
    stack.functions.plan.clockAheadMs = 0;
    await sweepAndDrain();
    expect(await stack.alarmFires('webhook-broken')).toBe(true);
    await stack.deliver(push);
    await stack.drain();
    await sweepAndDrain();
    expect(await stack.alarmFires('webhook-broken')).toBe(false);
  });

  test('raise the metric of the alarm when the binding is gone', async () => {
    const metric = () => stack.functions.sweep.records().findLast((record) => 'GuardMissing' in record).GuardMissing;
    expect(metric()).toBe(0);
    await world.kubernetes.delete('ValidatingAdmissionPolicyBinding', 'pathgate-default');
    await expect.poll(() => sweepAndDrain().then(metric)).toBe(1);
    expect(stack.aws.calls.filter(({ allowed }) => !allowed)).toEqual([]);
  });
}
