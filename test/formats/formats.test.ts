import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parsePinned, parseTrack } from '../../lib/core/config/pin-annotations.js';
import { parseMessage } from '../../lib/core/messages.js';
import { handleDecisions, handlePushes } from '../../lib/pipeline/dispatch.js';
import { valuesOf } from '../../lib/pipeline/store/collection.js';
import { sweep } from '../../lib/pipeline/sweep/sweep.js';
import { sceneOf } from './scene.js';

// v1.json is what a release really stored. If a change breaks this test, mend the change or add a migration.
const stored = JSON.parse(readFileSync(new URL('v1.json', import.meta.url), 'utf8'));
const bodiesIn = (partition: string) =>
  stored.items.filter((item) => item.partition === partition).map(({ body }) => JSON.parse(body));

describe('what format 1 stored', () => {
  it('opens whole', async () => {
    const { decisionLog, ...store } = (await sceneOf(stored)).store;
    for (const [name, collection] of Object.entries(store)) {
      const items = await collection.all();
      expect(items.length, name).toBeGreaterThan(0);
      expect(valuesOf(items), name).toHaveLength(items.length);
    }
    expect(valuesOf(await store.records.all())).toMatchObject(bodiesIn('app'));
    expect(valuesOf(await store.cursors.all())).toMatchObject(bodiesIn('cursor'));
    expect(await decisionLog.recent('argocd/cart', 10, stored.now)).toMatchObject(
      bodiesIn('log#argocd/cart').reverse(),
    );
    for (const { body } of stored.messages) expect(parseMessage(body)).toMatchObject(JSON.parse(body));

    const [cart] = stored.applications;
    expect(parseTrack(cart)).toEqual({ refs: ['main'] });
    expect(parsePinned(cart)?.revisions).toEqual([cart.spec.source.targetRevision]);
  });

  it('has digests and fingerprints that this release computes alike, so an upgrade moves nothing', async () => {
    const { context, table, sent, faults } = await sceneOf(stored);
    const decided = async () =>
      valuesOf(await context.store.records.all()).map(({ key, positions, target }) => [key, positions, target.id]);
    const before = await decided();
    // Without its cursors, plan fingerprints every Application again.
    for (const cursor of await table.query('cursor')) await table.delete(cursor);
    await sweep(context);
    const messages = [...stored.messages, ...sent];
    await handlePushes(
      context,
      messages.filter(({ queue }) => queue === 'pushes'),
    );
    await handleDecisions(
      context,
      messages.filter(({ queue }) => queue !== 'pushes'),
    );
    expect(await table.query('cursor')).not.toEqual([]);
    expect(await decided()).toEqual(before);
    expect(faults()).toEqual([]);
  });
});
