import { describe, expect, test } from 'vitest';
import type { WorldOptions } from '../../rig/world.js';
import { describeSubjects } from '../set-up.js';
import { changes } from './changes.js';
import { charts } from './charts.js';
import { holds } from './holds.js';
import { outages } from './outages.js';
import { refresh } from './refresh.js';
import { revisions } from './revisions.js';
import { rollbacks } from './rollbacks.js';
import { rollouts } from './rollouts.js';
import { forbiddenCalls, type GuardRig, useGuardedWorld } from './scene.js';
import { stories } from './stories.js';
import { globalProjects, syncs } from './syncs.js';

export const SUBJECTS = { stories, changes, charts, revisions, syncs, refresh, holds, rollbacks, rollouts, outages };

export function describeGuard(
  version: string,
  subjects: Record<string, (rig: GuardRig) => void>,
  options: WorldOptions = {},
): void {
  describe(`the guard on Argo CD ${version}`, () => {
    const rig = useGuardedWorld({ version, config: { globalProjects }, ...options });
    describeSubjects(rig.world, rig, subjects);

    test('needed no right that install did not give', () => {
      expect(forbiddenCalls(rig.world)).toEqual([]);
    });
  });
}
