import { describe, expect, test } from 'vitest';
import { ARGO_VERSIONS } from '../rig/tools.js';
import { changes } from './guard/changes.js';
import { holds } from './guard/holds.js';
import { outages } from './guard/outages.js';
import { rollouts } from './guard/rollouts.js';
import { forbiddenCalls, useGuardedWorld } from './guard/scene.js';
import { stories } from './guard/stories.js';

// The subjects share one cluster for each version, since starting one costs more than most of their tests.
describe.for(ARGO_VERSIONS)('the guard on Argo CD %s', (version) => {
  const rig = useGuardedWorld({ version });

  describe('stories', () => stories(rig));
  describe('changes', () => changes(rig));
  describe('holds and rollbacks', () => holds(rig));
  describe('rollouts', () => rollouts(rig));
  describe('outages', () => outages(rig));

  test('needed no right that install did not give', () => {
    expect(forbiddenCalls(rig.world)).toEqual([]);
  });
});
