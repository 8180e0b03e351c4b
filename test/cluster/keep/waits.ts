import { expect, test } from 'vitest';
import { holdOn } from '../guard/scene.js';
import { type KeepRig, running } from './scene.js';
import { SECRET_MARK } from './shop.js';
import { mutateDeployments } from './webhook.js';

const NEW_IMAGE = { image: 'web:2' };
const SCALED = { replicas: 5 };

/** Changes that cannot go out without the loss of an edit, and some that only look so. */
export function waits({ world, gate, api, shops, succeeds, json }: KeepRig) {
  const step = JSON.stringify([{ op: 'replace', path: '/spec/steps/0/weight', value: 0 }]);
  const UNKEEPABLE = [
    {
      what: 'a deleted resource',
      edit: ['delete', 'configmap/settings'],
      edited: { colour: undefined, size: undefined },
      why: /ConfigMap\/settings cannot be kept, as a sync creates a deleted resource again/,
    },
    {
      what: "a custom resource's list that Git changes too",
      edit: ['patch', 'widget/web', '--type=json', '--patch', step],
      edited: { weight: 0 },
      change: { pause: 30 },
      why: /Widget\/web spec.steps\[canary\].weight cannot be kept, as Git changes spec.steps too/,
    },
  ];

  test.concurrent.for(UNKEEPABLE)('waits for $what, and keeps the other edits after unhold', async (wanted) => {
    const { shop, push, events } = await shops();
    await shop.kubectl(wanted.edit);
    await shop.scale(5);
    // One from before the wait is no consent to a loss that nobody had been told of.
    await succeeds('hold', shop.name, '--reason', 'test');
    await succeeds('unhold', shop.name);
    await push(shop.change({ ...NEW_IMAGE, ...wanted.change }));
    expect(await shop.blockedBy('drift')).toMatch(wanted.why);
    await gate.sweep();
    await shop.poll();
    expect(JSON.stringify(await json('explain', shop.name))).toMatch(wanted.why);
    expect(await events('WaitingForDrift')).toHaveLength(1);
    expect([await shop.syncs(), await shop.live()]).toEqual([1, running(SCALED, wanted.edited)]);

    await succeeds('unhold', shop.name);
    await shop.expectKept(SCALED, NEW_IMAGE, wanted.change);
    expect(await shop.lastDecision()).toMatchObject({ kept: { count: 1 }, overwritten: { count: 1 } });
  });

  test.concurrent('waits for an edit under Replace=true, until unhold gives it up', async () => {
    const { shop, push } = await shops({ syncOptions: ['Replace=true'] });
    await shop.scale(5);
    await push(shop.change(NEW_IMAGE));
    expect(await shop.blockedBy('drift')).toMatch(/spec.replicas cannot be kept, as .*Replace=true/);
    await shop.poll();
    expect([await shop.syncs(), await shop.live()]).toEqual([1, running(SCALED)]);
    await succeeds('unhold', shop.name);
    await shop.rested();
    expect(await shop.live()).toEqual(running(NEW_IMAGE));
    expect((await shop.lastDecision()).overwritten.resources).toEqual(['Deployment/web spec.replicas']);
  });

  test.concurrent.for([
    ['away', /cannot be reached/],
    ['stale token', /does not accept pathgate's token/],
  ] as const)('lets only a change without drift go while the API cannot tell: %s', async ([fault, why]) => {
    const { shops: both, push } = await shops({}, {});
    const [edited, clean] = both;
    for (const shop of both) api.fail(shop, fault);
    await edited.scale(5);
    const files = { ...edited.change(NEW_IMAGE), ...clean.change(NEW_IMAGE) };
    await push(files);
    await clean.rested();
    expect(await clean.live()).toEqual(running(NEW_IMAGE));
    expect(await edited.blockedBy('drift')).toMatch(why);
    expect([await edited.syncs(), await edited.live()]).toEqual([1, running(SCALED)]);
    api.mend(edited);
    await edited.expectKept(SCALED, NEW_IMAGE);
  });

  test.concurrent('delivers a change that Argo CD saw first while the API is away, if a dry run finds no drift', async () => {
    const { shop, fleet } = await shops();
    api.fail(shop, 'away');
    await world.kubernetes.create(holdOn(shop));
    await gate.sweep();
    fleet.commit(shop.change(NEW_IMAGE));
    await shop.poll();
    await shop.blockedBy('hold');
    // Not by unhold, which would be consent to overwrite drift.
    await world.kubernetes.delete('ConfigMap', shop.name);
    await shop.rested();
    expect(await shop.live()).toEqual(running(NEW_IMAGE));
    expect((await shop.lastDecision()).writes.map(({ kind }) => kind)).toContain('check');
  });

  test.concurrent.for([{}, { syncOptions: ['Replace=true'] }])(
    "does not wait for an autoscaler's replicas, with %j",
    async (options) => {
      const { shop, push, events } = await shops(options);
      const scale = ['--subresource=scale', '--type=merge', '--patch={"spec":{"replicas":7}}'];
      await shop.edit('patch', 'deployment/web', '--field-manager=kube-controller-manager', ...scale);
      await push(shop.change(NEW_IMAGE));
      await shop.rested();
      expect(await shop.live()).toEqual(running(NEW_IMAGE, options.syncOptions ? {} : { replicas: 7 }));
      expect([await events('WaitingForDrift'), await events('DriftOverwritten')]).toEqual([[], []]);
    },
  );

  test.concurrent("does not wait for a mutating webhook's work, or take it for an edit", async ({ onTestFinished }) => {
    const { shop, push } = await shops();
    const stop = await mutateDeployments(world, shop.name, ({ spec }) =>
      spec.template.spec.containers.map(({ image }, at) => ({
        ...{ op: 'replace', path: `/spec/template/spec/containers/${at}/image` },
        value: image.replace(/^(mirror\/)?/, 'mirror/'),
      })),
    );
    onTestFinished(stop);
    const dryRun = ['annotate', 'deployment/web', 'try=1', '--dry-run=server', '--output=yaml'];
    await expect.poll(() => shop.kubectl(dryRun)).toContain('mirror/web:1');
    await push(shop.change(NEW_IMAGE));
    await shop.expectKept({ image: 'mirror/web:2' });
    await shop.scale(5);
    await push(shop.change({ image: 'web:3' }));
    await shop.expectKept(SCALED, { image: 'mirror/web:3' });
    const { kept, overwritten } = await shop.lastDecision();
    expect([kept.resources, overwritten]).toEqual([['Deployment/web spec.replicas'], undefined]);
  });

  test.concurrent("keeps a Secret's edited value, and waits when Git may have changed it too", async () => {
    const { shop, push } = await shops();
    const edited = { password: `${SECRET_MARK}-by-hand` };
    await shop.edit('patch', 'secret/login', '--patch', JSON.stringify({ stringData: edited }));
    await push(shop.change(NEW_IMAGE));
    await shop.expectKept(edited, NEW_IMAGE);
    const rotated = { password: `${SECRET_MARK}-rotated` };
    await push(shop.change(rotated));
    expect(await shop.blockedBy('drift')).toMatch(/Secret\/login data.password cannot be kept/);
    await succeeds('unhold', shop.name);
    await shop.rested();
    expect(await shop.live()).toEqual(running(NEW_IMAGE, rotated));
  });

  test.concurrent('settles a change that renders nothing new while the Application is held', async () => {
    const { shop, push } = await shops();
    await shop.scale(5);
    await succeeds('hold', shop.name, '--reason', 'test');
    await push(shop.change({ edition: 2 }));
    await shop.expectKept(SCALED);
    expect([(await shop.lastDecision()).end.outcome, await shop.syncs()]).toEqual(['nothing to sync', 1]);
    expect((await json('explain', shop.name)).hold).toBeDefined();
  });
}
