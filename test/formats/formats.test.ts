import { readFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { driftCheckFor } from '../../lib/argocd/status.js';
import { digest } from '../../lib/common/values.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { readHolds } from '../../lib/gate/hold/holds.js';
import { groupOf, parseMessage } from '../../lib/gate/messages.js';
import { sweep } from '../../lib/gate/sweep.js';
import { markOf } from '../../lib/gate/sweeping/checkpoint.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { cutTrees } from '../../lib/git/github/host.js';
import { generatorFingerprint } from '../../lib/watch/generators/fingerprint.js';
import { REPO, startPipeline } from '../gate/harness.js';
import { sceneOf } from './scene.js';

// The samples are what a release really stored. If a change breaks this test, mend the change or add a migration.
const sample = (name: string) => JSON.parse(readFileSync(new URL(`${name}.json`, import.meta.url), 'utf8'));
const stored = sample('v1');
const isOfAuto = ({ partition }) => ['inferred', 'reads', 'parsed'].includes(partition);
const bodiesIn = (partition: string) =>
  stored.items.filter((item) => item.partition === partition).map(({ body }) => JSON.parse(body));

describe('what format 1 stored', () => {
  it('opens whole', async () => {
    const refusal = sample('v1-holds').items.at(-1);
    const items = [
      refusal,
      ...sample('v1-auto').items.filter(isOfAuto),
      ...sample('v1-guard').items.filter(({ partition }) => partition === 'cache'),
      ...sample('v1-sets').items.filter(({ partition }) => partition !== 'sweep'),
      ...sample('v1-bookmark').items.filter(({ partition }) => partition === 'bookmark'),
      sample('v1-lanes').items.at(-1),
      ...stored.items,
      ...sample('v1-status-holds').items,
    ];
    const { decisionLog, ...store } = (await sceneOf({ ...stored, items })).store;
    for (const [name, collection] of Object.entries(store)) {
      const items = await collection.all();
      expect(items.length, name).toBeGreaterThan(0);
      expect(valuesOf(items), name).toHaveLength(items.length);
    }
    expect(valuesOf(await store.records.all())).toMatchObject(bodiesIn('app'));
    expect(valuesOf(await store.statusHolds.all())).toEqual([JSON.parse(items.at(-1).body)]);
    expect(valuesOf(await store.cursors.all())).toMatchObject(bodiesIn('cursor'));
    expect(await decisionLog.recent('argocd/cart', 10, stored.now)).toMatchObject(
      bodiesIn('log#argocd/cart').reverse(),
    );
    for (const { body } of stored.messages) expect(parseMessage(body)).toMatchObject(JSON.parse(body));

    const [cart] = stored.applications;
    expect(parseTrack(cart)).toEqual({ refs: ['main'] });
    expect(parsePinned(cart)?.revisions).toEqual([cart.spec.source.targetRevision]);
  });

  it('opens whole where a value is in parts', async () => {
    const { items, digests } = sample('v1-parts');
    const { store } = await sceneOf({ ...stored, items });
    const { apps } = (await store.indexes.get('acme/fleet')).value;
    const { members } = (await store.rollouts.get('web')).value;
    expect([apps.length, members.length]).toEqual([7000, 200]);
    expect({ apps: digest(apps), members: digest(members) }).toEqual(digests);
  });

  it('opens whole with the optional fields for blockers, doubts and failures', async () => {
    const { items, messages } = sample('v1-additions');
    const { store } = await sceneOf({ ...stored, items });
    const opened = valuesOf([
      ...(await store.records.all()),
      ...(await store.rolloutStates.getMany(['web', 'promoted'])),
    ]);
    expect(opened).toEqual(items.map(({ body }) => JSON.parse(body)));
    for (const { body } of messages) expect(parseMessage(body)).toEqual(JSON.parse(body));
  });

  it('opens whole with what a sweep left out, and how often a message was started', async () => {
    const { items } = sample('v1-serve-faults');
    const { store } = await sceneOf({ ...stored, items });
    const [heartbeat, ...messages] = items;
    expect((await store.heartbeat.get('last')).value).toEqual(JSON.parse(heartbeat.body));
    for (const item of messages) expect(fromItem('pushes', item)).toMatchObject(JSON.parse(item.body));
  });

  it('opens whole with prefixed refs, orphaned pins, ranges of commits and caveats', async () => {
    const { items } = sample('v1-revisions');
    const { store } = await sceneOf({ ...stored, items });
    const logs = ['argocd/cart', 'argocd/gone'].map((app) => store.decisionLog.recent(app, 1, 0));
    const opened = [...valuesOf(await store.records.all()), ...(await Promise.all(logs)).flat()];
    expect(opened).toEqual(items.map(({ body }) => JSON.parse(body)));
  });

  it('opens whole with holds, consents and drift', async () => {
    const { now, items, configMaps, operations } = sample('v1-holds');
    const { store } = await sceneOf({ ...stored, items });
    const opened = [
      ...valuesOf(await store.records.all()),
      ...(await store.decisionLog.recent('argocd/search', 9, 0)),
      ...valuesOf([...(await store.heartbeat.all()), ...(await store.eventRefusals.all())]),
    ];
    expect(opened).toEqual(items.map(({ body }) => JSON.parse(body)));

    // With another id, an upgrade would report each hold again.
    const holds = readHolds(configMaps, now);
    const held = opened.filter(({ hold }) => hold);
    expect(held.map(({ app }) => holds.on(app))).toEqual(held.map(({ hold: { seenAt: _, ...hold } }) => hold));
    expect([held.length, holds.on('argocd/mail'), holds.consentAt('argocd/mail') <= now]).toEqual([2, undefined, true]);
    const [operation] = operations;
    const app = { status: { operationState: { phase: 'Succeeded', operation } } };
    expect([driftCheckFor(operation), mayBeHalfApplied(app)]).toEqual(['7667d1e1bcf35093', true]);
  });

  it('opens whole with auto, which goes on from there and reads only what it must', async () => {
    const auto = sample('v1-auto');
    const { store, context, table, drain, logs, faults } = await sceneOf(auto);
    const opened = await Promise.all(
      [store.records, store.cursors, store.readLists, store.parsedBlobs].map((one) => one.all()),
    );
    const plain = auto.items.filter(({ partition }) => !['index', 'inferred'].includes(partition));
    expect([...valuesOf(opened.flat()), ...(await store.decisionLog.recent('argocd/cart', 9, 0))]).toEqual(
      plain.map(({ body }) => JSON.parse(body)),
    );
    expect(valuesOf(await store.inferred.all())).toMatchObject([
      { stamp: opened[1][0].value.inferred, apps: { length: 7 } },
    ]);

    const keys = async () => valuesOf(await store.records.all()).map(({ key }) => key);
    const [before, read] = [await keys(), vi.spyOn(context.git, 'blob')];
    for (const cursor of await table.query('cursor')) await table.delete(cursor);
    await sweep(context);
    await drain();
    expect([await keys(), logs.filter(({ message }) => message === 'decided'), faults()]).toEqual([before, [], []]);
    // The kustomization that the first pass had not reached, and .argocd-source.yaml, which may name the commit.
    expect(new Set(read.mock.calls.map(String)).size).toBe(2);
  });

  it('opens whole with ApplicationSets and previews, and an upgrade refreshes no set', async () => {
    const { files, items, messages } = sample('v1-sets');
    const { store } = await sceneOf({ ...stored, items });
    const sets = valuesOf(await store.sets.all());
    const opened = [...sets, ...valuesOf([...(await store.heartbeat.all()), ...(await store.previewComments.all())])];
    expect(opened).toEqual(items.map(({ body }) => JSON.parse(body)));
    for (const { body, group } of messages) {
      expect([parseMessage(body), groupOf(parseMessage(body))]).toEqual([JSON.parse(body), group]);
    }

    const { context, repository } = await startPipeline({}, { files, unswept: true });
    const read = sets.flatMap(({ generators }) => generators).filter(({ fingerprint }) => fingerprint);
    const again = read.map((generator) => generatorFingerprint(context, REPO, repository.head(), generator));
    expect([read.length, ...(await Promise.all(again))]).toEqual([2, ...read.map(({ fingerprint }) => fingerprint)]);
  });

  it('opens whole with the bookmark of a sweep, which has marked its rollout', async () => {
    const { items, values } = sample('v1-bookmark');
    const { store } = await sceneOf({ ...stored, items });
    const [bookmark, rollout] = valuesOf([...(await store.bookmarks.all()), ...(await store.rollouts.all())]);
    expect([bookmark, rollout]).toEqual(values);
    // With other marks, an upgrade in mid-sweep would count these twice.
    expect(bookmark.rollouts[0].members.map((uid) => markOf(bookmark, uid))).toEqual(bookmark.marks);
  });

  it('opens whole with lanes, claims and back-offs', async () => {
    const { items, messages } = sample('v1-lanes');
    const { store } = await sceneOf({ ...stored, items });
    const opened = valuesOf(
      (await Promise.all([store.records, store.cursors, store.reserves].map((one) => one.all()))).flat(),
    );
    expect(opened).toEqual(expect.arrayContaining(items.map(({ body }) => JSON.parse(body))));
    // A claim holds only while its lane is the same queue group, and the first release knew one for each repository.
    for (const { body, group = 'acme/fleet' } of [
      ...messages,
      ...stored.messages.filter(({ queue }) => queue === 'pushes'),
    ]) {
      expect([parseMessage(body), groupOf(parseMessage(body))]).toEqual([JSON.parse(body), group]);
    }
  });

  it('opens whole with former paths, a recorded pin and the change that a refused member awaited', async () => {
    const { items } = sample('v1-returns');
    const { store } = await sceneOf({ ...stored, items });
    expect(valuesOf(await store.records.all())).toEqual(items.map(({ body }) => JSON.parse(body)));
  });

  it('opens the note that GitHub cuts a tree, until it expires', async () => {
    const { cut } = sample('v1-lanes');
    const trees = cutTrees((await sceneOf({ ...stored, items: [cut] })).table);
    const now = vi.spyOn(Date, 'now');
    for (const left of [1, 0]) {
      now.mockReturnValue(cut.expiresAt * 1000 - left);
      expect(await trees.has('acme/fleet')).toBe(left > 0);
    }
    now.mockRestore();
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
