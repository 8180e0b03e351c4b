import { beforeAll, describe, expect, test } from 'vitest';
import type { World } from '../../rig/world.js';
import { CHANGE_DEPLOYED, DRIFT_KEPT, DRIFT_REVERTED, type Driver, playStory, STORIES } from '../stories.js';

/**
 * Without pathgate the stories end wrong, which shows that they can fail. "Scale, then an unrelated commit" is not
 * here: its end depends on a race inside Argo CD.
 */
export function alone(world: World) {
  beforeAll(async () => {
    await world.argo.startComponent('application-controller');
    await (await world.createFleet()).createApp();
    await world.argo.webhookWarm();
  });

  const ownWebhook: Driver = {
    deliver: (payload) => world.argo.deliver(payload),
    settle: () => world.argo.webhookIdle(),
  };

  const play = async (story) => (await playStory(world, ownWebhook, story)).outcome;

  describe('with its own webhook', () => {
    test.concurrent.for([STORIES.control, STORIES.changeAndRevert])('keeps drift: $name', async (story) => {
      expect(await play(story)).toEqual(DRIFT_KEPT);
    });

    test.concurrent('syncs a relevant push once', async () => {
      expect(await play(STORIES.relevantPush)).toEqual(CHANGE_DEPLOYED);
    });

    test.concurrent.for([STORIES.commitThenScale, STORIES.lostDelivery, STORIES.readme])(
      'reverts drift: $name',
      async (story) => {
        expect(await play(story)).toEqual(DRIFT_REVERTED);
      },
    );

    test.concurrent('keeps a change that a force-push removed, and shows Synced at the new commit', async () => {
      const { outcome, app, fleet } = await playStory(world, ownWebhook, STORIES.forcePush);
      expect(outcome).toEqual(CHANGE_DEPLOYED);
      expect((await app.get()).status.sync.revision).toBe(fleet.head());
    });
  });

  // Apart from the others, whose ends depend on what Argo CD has cached.
  describe('with its own webhook and an emptied cache', () => {
    test.for([STORIES.commitFlushScale, STORIES.scaleFlushCommit])('reverts drift: $name', async (story) => {
      expect(await play(story)).toEqual(DRIFT_REVERTED);
    });
  });
}
