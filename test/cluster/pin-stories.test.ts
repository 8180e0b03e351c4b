import { describe, expect, test } from 'vitest';
import { ARGO_VERSIONS } from '../rig/tools.js';
import { useGate, useWorld } from './set-up.js';
import { DRIFT_KEPT, playStory, STORIES } from './stories.js';

describe.for(ARGO_VERSIONS)('mode pin on Argo CD %s', (version) => {
  const world = useWorld({ version });
  const gate = useGate(world);

  test.concurrent.for(Object.values(STORIES))('ends right: $name', async (story) => {
    const { outcome } = await playStory(world, gate.driver({ mode: 'pin' }), story);
    expect(outcome).toEqual(story.right);
  });

  test.concurrent('keeps drift with an empty targetRevision, endless retries and server-side apply', async () => {
    const syncPolicy = { retry: { limit: -1 }, syncOptions: ['ServerSideApply=true'] };
    const driver = gate.driver({ mode: 'pin', targetRevision: '', syncPolicy });
    const { outcome, app } = await playStory(world, driver, STORIES.commitThenScale);
    expect(outcome).toEqual(DRIFT_KEPT);
    expect((await app.get()).metadata.annotations['pathgate/track']).toBe('HEAD');
    expect(await gate.decisions(app)).toMatchObject([{ cause: 'enrolled' }]);
  });
});
