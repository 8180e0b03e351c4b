import { expect, test } from 'vitest';
import { filesOf } from '../../rig/applications.js';
import { playStory, STORIES } from '../stories.js';
import { createApps, type GuardRig, noteOn, OWNERS, parentOf, refusalOn } from './scene.js';

const EVERY_SHAPE = OWNERS.flatMap((owner) => [{ owner }, { owner, several: true }]);

export function stories({ world, gate, settle }: GuardRig, shapes = EVERY_SHAPE) {
  test.concurrent.for(Object.values(STORIES))('ends right for each owner and shape: $name', async (story) => {
    let specs = [];
    const specsOf = (apps) => Promise.all(apps.map(async (app) => (await app.get()).spec));
    async function create(fleet) {
      const apps = await createApps(world, fleet, shapes);
      specs = await specsOf(apps);
      return apps;
    }
    const { outcomes, apps, fleet } = await playStory(
      world,
      { createApps: create, deliver: gate.deliver, settle },
      story,
    );
    expect(outcomes).toEqual(shapes.map(() => story.right));
    expect(await specsOf(apps)).toEqual(specs);
    expect(await parentOf(world, fleet).syncs()).toBe(1);

    const writes = apps.flatMap(({ key }) => world.kubernetes.writes(key));
    if (story.right.syncs === 0) expect(writes).toEqual([]);
    else expect(writes.filter(({ body }) => body?.spec)).toEqual([]);
  });

  // Alone, since the stories empty Redis, after which any comparison finds the new head as a poll would.
  test('shows no error for a deployment whose delivery comes before the poll', async () => {
    const fleet = await world.createFleet();
    const apps = await createApps(world, fleet, shapes);
    await Promise.all(apps.map((app) => settle(app, fleet)));
    await parentOf(world, fleet).synced();
    await gate.sweep();
    await Promise.all(apps.map((app) => app.poll()));
    await gate.deliver(fleet.push(filesOf(apps, 2)));
    for (const app of apps) {
      await app.waitForReplicas(2);
      expect(refusalOn(await app.synced(fleet.head()))).toBeUndefined();
      expect(noteOn(world.kubernetes.writes(app.key)[0].body, 'permit')).toContain(fleet.head());
    }
    const refusals = world.argo
      .log('application-controller')
      .split('\n')
      .filter((line) => line.includes('denied request'));
    expect(refusals.filter((line) => apps.some(({ name }) => line.includes(`explain ${name}\\`)))).toEqual([]);
  });
}
