import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parseApplication } from '../../lib/argocd/application.js';
import { deployedOn } from '../../lib/argocd/deployed.js';
import { notesOn, refusalOn } from '../../lib/argocd/notes.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { asCached } from '../../lib/gate/compare.js';
import { decide } from '../../lib/gate/decide.js';
import { asGuard } from '../../lib/gate/guard/settings.js';
import { parseMessage } from '../../lib/gate/messages.js';
import { progressSchema } from '../../lib/gate/rollout/progress.js';
import { cacheFor } from '../../lib/gate/table/cache.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { cursorsIn } from '../../lib/gate/table/cursor.js';
import { sceneOf } from './scene.js';

// The Applications are as real Argo CD left them. If a change breaks this test, mend the change or add a migration.
const stored = JSON.parse(readFileSync(new URL('v1-guard.json', import.meta.url), 'utf8'));
const { now, items, messages, guard, progress, bookmark } = stored;
const apps = stored.applications.map((raw) => parseApplication(raw).application);
const [drifted, settled, rolledBack, permitted] = apps;
const { store } = await sceneOf({ ...stored, commits: [] });
const bodiesIn = (partition: string) =>
  items.filter((item) => item.partition === partition).map(({ body }) => JSON.parse(body));
const cacheOf = async (app) => (await store.caches.get(app.metadata.uid)).value;

describe('what the guard stored in format 1', () => {
  it('opens whole in the table and the queues', async () => {
    const collections = { cache: store.caches, sweep: store.heartbeat, cursor: store.cursors };
    for (const [partition, collection] of Object.entries(collections))
      expect(valuesOf(await collection.all()), partition).toEqual(bodiesIn(partition));
    const indexed = valuesOf(await store.indexes.all()).flatMap((index) => index.apps.map(({ uid }) => uid));
    expect(indexed.sort()).toEqual(bodiesIn('cache').map(({ uid }) => uid));
    expect(valuesOf(await store.bookmarks.all())).toEqual([bookmark]);
    expect(await store.decisionLog.recent('argocd/app-1-3', 9, 0)).toEqual(bodiesIn('log#argocd/app-1-3'));
    expect(messages.map(parseMessage)).toEqual(messages.map((body) => JSON.parse(body)));
  });

  it('opens whole in the cluster', () => {
    expect([asGuard(guard), progressSchema.parse(progress.spec)]).toEqual([guard, progress.spec]);
    const startingWith = (short: string) => [expect.stringMatching(`^${short}`)];
    expect(refusalOn(drifted)?.finding).toMatchObject({ kind: 'edited', revisions: startingWith('07da038') });
    expect(notesOn(settled).held).toBe('held by root (incident 42)');
    expect(deployedOn(settled)?.revisions).toEqual(startingWith('ba4dd6c'));
    expect(deployedOn(rolledBack)?.rolledBack?.from).toEqual(startingWith('9179b22'));
    expect(notesOn(permitted).permit).toMatch(/^d452564\w+,d452564\w+$/);
    expect(deployedOn(permitted)?.sources).toEqual(permitted.spec.sources);
  });

  it('has digests that this release computes alike, so no file is read again', async () => {
    const settings = { ...DEFAULT_SETTINGS, githubServerUrl: guard.spec.githubServerUrl };
    for (const app of apps) {
      const cache = await cacheOf(app);
      expect(cacheFor(cache, app, guardedConfig(app, settings), now)).toEqual(cache);
    }
  });

  it('leads to the same decisions: only the change that waited gets a permit once its hold has ended', async () => {
    const cursorOf = cursorsIn(await store.cursors.all());
    async function decided(app) {
      const cache = await cacheOf(app);
      const controls = { isGuarded: true, dryRun: false, paused: false, consentAt: 0 };
      const { state, write } = decide({
        app,
        cache,
        now,
        onDrift: 'revert',
        ...controls,
        ...asCached(cache, cursorOf),
      });
      return [state, write?.kind];
    }
    expect(await Promise.all(apps.map(decided))).toEqual([
      ['drifted', undefined],
      ['up to date', 'note'],
      ['waiting', 'permit'],
      ['waiting', undefined],
    ]);
  });
});
