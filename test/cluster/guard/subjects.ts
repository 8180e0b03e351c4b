import { describe, expect, test } from 'vitest';
import { changes } from './changes.js';
import { holds } from './holds.js';
import { outages } from './outages.js';
import { rollouts } from './rollouts.js';
import { forbiddenCalls, type GuardRig, useGuardedWorld } from './scene.js';

export const BEYOND_STORIES = { changes, holds, rollouts, outages };

/** The subjects share one cluster, since starting one costs more than most of their tests. */
export function describeGuard(version: string, subjects: Record<string, (rig: GuardRig) => void>): void {
  describe(`the guard on Argo CD ${version}`, () => {
    const rig = useGuardedWorld({ version });
    for (const [name, subject] of Object.entries(subjects)) describe(name, () => subject(rig));

    test('needed no right that install did not give', () => {
      expect(forbiddenCalls(rig.world)).toEqual([]);
    });
  });
}
