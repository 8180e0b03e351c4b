// An Application as real Argo CD left it during a sync that keeps edits, and after it, with pathgate killed in between.
import { expect, it } from 'vitest';
import { hidesKeptEdits, restorePatch } from '../../lib/argocd/ignore-rules.js';
import { mergePatch } from '../../lib/common/merge-patch.js';
import { cleanPatch } from '../../lib/gate/deciding/patches.js';
import { asGuard, updateGuard } from '../../lib/gate/guard/settings.js';
import { sample, sceneOf } from './scene.js';

const { now, guard, applications, items } = sample('v1-keep');
const [syncing, synced] = applications;
const OWN_RULES = [{ kind: 'ConfigMap', jsonPointers: ['/data/size'] }];

it('the Guard of a connected installation opens whole', () => {
  expect(asGuard(guard)).toEqual(guard);
});

it('the rules stay while their sync runs, and its comparison is known to hide edits', () => {
  expect([restorePatch(syncing), hidesKeptEdits(synced)]).toEqual([undefined, true]);
});

it.for([
  { when: 'with its table', items },
  { when: 'with no table' },
  { when: 'during a pause', items, pause: { paused: true, changedAt: now, note: '' } },
  { when: 'after the Application has opted out', items, annotations: { 'pathgate/mode': 'off' } },
])('one sweep gives the Application its own rules back, $when', async ({ items: stored, pause, annotations = {} }) => {
  const app = mergePatch(synced, { metadata: { annotations } });
  const { githubServerUrl } = guard.spec;
  const scene = await sceneOf({ now, applications: [app], items: stored }, { githubServerUrl });
  await updateGuard(scene.access, async (spec) => ({ ...spec, pause }));
  await scene.sweep();
  const { spec, operation } = await scene.application(synced.metadata.name);
  expect([spec, operation]).toEqual([{ ...synced.spec, ignoreDifferences: OWN_RULES }, undefined]);
});

it('uninstall gives them back too', () => {
  expect(cleanPatch(synced).spec).toEqual({ ignoreDifferences: OWN_RULES });
});
