import { readdirSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { asApplication } from '../../lib/argocd/application.js';
import { deployedOn } from '../../lib/argocd/deployed.js';
import { notesOn, refusalOn } from '../../lib/argocd/notes.js';
import { driftCheckFor } from '../../lib/argocd/status.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { digest } from '../../lib/common/values.js';
import { asCached } from '../../lib/gate/compare.js';
import { configOf } from '../../lib/gate/config.js';
import { decide } from '../../lib/gate/decide.js';
import { asGuard } from '../../lib/gate/guard/settings.js';
import { readHolds } from '../../lib/gate/hold/holds.js';
import { groupOf, parseMessage } from '../../lib/gate/messages.js';
import { decisionIn } from '../../lib/gate/migrate/table.js';
import { progressSchema } from '../../lib/gate/rollout/progress.js';
import { markOf, startFrom } from '../../lib/gate/sweeping/checkpoint.js';
import { cacheFor } from '../../lib/gate/table/cache.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { cursorsIn } from '../../lib/gate/table/cursor.js';
import { cutTrees } from '../../lib/git/github/host.js';
import { ledgerOf } from '../../lib/git/github/ledger.js';
import { takeFormerMessages } from '../../lib/hosts/serve/queues.js';
import { generatorFingerprint } from '../../lib/watch/generators/fingerprint.js';
import { testContext } from '../rig/context.js';
import { memoryGit } from '../rig/memory-git.js';
import { sample, sceneOf } from './scene.js';

const SAMPLES = readdirSync(new URL('.', import.meta.url)).flatMap((file) => /^(v1.*)\.json$/.exec(file)?.[1] ?? []);

/** Gives the value that this release reads from an item, by its partition. */
function readersOf({ former, decisionLog, ...store }) {
  const collections = {
    ...{
      app: former.records,
      control: former.control,
      'event-refusal': former.eventRefusals,
      rollout: former.rollouts,
      'rollout-state': former.rolloutStates,
    },
    ...{ cache: store.caches, index: store.indexes, cursor: store.cursors, inferred: store.inferred, set: store.sets },
    ...{ reads: store.readLists, parsed: store.parsedBlobs, report: store.reports, reserve: store.reserves },
    ...{ 'report-subjects': store.reportSubjects, 'status-hold': store.statusHolds, preview: store.previewComments },
    ...{ links: store.links, 'preview-links': store.previewLinks, sweep: store.sweeps, bookmark: store.checkpoints },
    ...{ delivery: store.deliveries, 'sweep-failure': store.sweepFailures },
  };
  return async ({ partition, sort, body }) =>
    partition.startsWith('log#')
      ? (await decisionLog.find([JSON.parse(body)]))[0]
      : (await collections[partition].get(sort)).value;
}

describe.each(SAMPLES.filter((name) => sample(name).items))('%s.json', (name) => {
  const { items, messages = [] } = sample(name);

  it('has items and messages that open whole', async () => {
    const read = readersOf((await sceneOf({ items })).store);
    // Parts are read with their value. Queues and checkpoints have tests of their own.
    for (const item of items.filter(({ partition }) => !/^(?:part#|queue#|dead#|bookmark)/.test(partition))) {
      const body = JSON.parse(item.body);
      expect(await read(item), `${item.partition}/${item.sort}`).toEqual(
        body.gzip || body.parts ? expect.any(Object) : body,
      );
    }
    for (const queued of messages) {
      const { body = queued, group } = queued;
      const { kind, ...fields } = JSON.parse(body);
      expect(parseMessage(body)).toEqual({
        ...fields,
        kind: { decision: 'reconcile', rollout: 'advance' }[kind] ?? kind,
      });
      // A claim on a ref holds only while its messages stay in the same group.
      if (group) expect(groupOf(parseMessage(body))).toBe(group);
    }
  });
});

describe('of releases 22ff50d and 0d87c60', () => {
  it('values in parts open whole', async () => {
    const { items, digests } = sample('v1-parts');
    const { store } = await sceneOf({ items });
    const { apps } = (await store.indexes.get('acme/fleet')).value;
    const { members } = (await store.former.rollouts.get('web')).value;
    expect({ apps: digest(apps), members: digest(members) }).toEqual(digests);
  });

  it("each record's last decision goes on under its number", async () => {
    const items = SAMPLES.flatMap((name) => sample(name).items ?? []).filter(({ partition }) => partition === 'app');
    for (const item of items) {
      const { value } = await (await sceneOf({ items: [item] })).store.former.records.get(item.sort);
      const { number, cause, createdAt, commit, files, writes, end } = value.target;
      const decision = decisionIn(value);
      expect([decision.commit, decision.end], value.app).toEqual([commit, end]);
      expect(decision).toMatchObject({ app: value.app, number, cause, createdAt, files, writes });
    }
    expect(items.length).toBeGreaterThan(20);
  });

  it('holds keep their ids, so none is reported again, and a dry run is still known as ours', () => {
    const { now, items, configMaps, operations } = sample('v1-holds');
    const holds = readHolds(configMaps, now);
    const held = items.map(({ body }) => JSON.parse(body)).filter(({ hold }) => hold);
    expect(held.map(({ app }) => holds.on(app))).toEqual(held.map(({ hold: { seenAt: _, ...hold } }) => hold));
    expect([held.length, holds.on('argocd/mail'), holds.consentAt('argocd/mail') <= now]).toEqual([2, undefined, true]);
    expect(driftCheckFor(operations[0])).toBe('7667d1e1bcf35093');
  });

  it('what serve had queued is queued again, once, and its dead letters are not', async () => {
    const { table, broker, sent } = await sceneOf(sample('v1-serve-faults'));
    for (const _ of [1, 2]) await takeFormerMessages(table, broker.queues);
    expect(sent).toMatchObject([{ queue: 'pushes', group: 'acme/huge' }]);
    expect(parseMessage(sent[0].body)).toMatchObject({ kind: 'hint', repo: 'acme/huge' });
  });

  it.each(['v1-bookmark', 'v1-guard'])('the unfinished sweep of %s starts afresh', async (name) => {
    const { items } = sample(name);
    const bookmark = sample(name).bookmark ?? sample(name).values[0];
    const { sweep, table, guard } = await sceneOf({ now: bookmark.stoppedAt, items });
    await sweep();
    expect([(await guard()).lastSweep.at, await table.query('bookmark')]).toEqual([bookmark.stoppedAt + 1000, []]);
  });

  it('the fingerprints and parsed files of auto stay good, so nothing is deployed and little is read', async () => {
    const { context, sweep, store, logs, faults } = await sceneOf(sample('v1-auto'), { defaultMode: 'refresh' });
    const fingerprints = valuesOf(await store.former.records.all()).flatMap(({ uid, positions: [{ fingerprint }] }) =>
      fingerprint ? [[uid, fingerprint]] : [],
    );
    const read = vi.spyOn(context.git, 'blob');
    for (const _ of [1, 2]) await sweep();
    const caches = valuesOf(await store.caches.getMany(fingerprints.map(([uid]) => uid)));
    expect(
      caches.map(({ uid, heads, fingerprints: known }) => [uid, [...heads, ...known].map((one) => one.fingerprint)]),
    ).toEqual(fingerprints.map(([uid, fingerprint]) => [uid, expect.arrayContaining([fingerprint])]));
    expect([logs.filter(({ message }) => message === 'decided'), faults()]).toEqual([[], []]);
    // Four of these are read again because the sample has them from parsers whose results could be wrong.
    expect(new Set(read.mock.calls.map(String)).size).toBe(6);
  });

  it("the fingerprints of ApplicationSets' generators stay good, so none is refreshed", async () => {
    const { files, items } = sample('v1-sets');
    const git = memoryGit();
    const { store } = await sceneOf({ items });
    const [{ context }, head] = [testContext({ git: git.host }), git.commit(files)];
    const read = valuesOf(await store.sets.all())
      .flatMap(({ generators }) => generators)
      .filter((one) => one.fingerprint);
    const again = read.map((generator) => generatorFingerprint(context, 'acme/fleet', head, generator));
    expect([read.length, ...(await Promise.all(again))]).toEqual([2, ...read.map(({ fingerprint }) => fingerprint)]);
  });

  it('the note that GitHub cuts a tree opens, until it expires', async () => {
    const { cut } = sample('v1-lanes');
    const trees = cutTrees((await sceneOf({ items: [cut] })).table);
    const now = vi.spyOn(Date, 'now');
    for (const left of [1, 0]) {
      now.mockReturnValue(cut.expiresAt * 1000 - left);
      expect(await trees.has('acme/fleet')).toBe(left > 0);
    }
    now.mockRestore();
  });
});

it('a report of the points spent at GitHub counts for its minute', async () => {
  const { report } = sample('v1-pacer');
  const ledger = ledgerOf('installation:acme', (await sceneOf({ items: [report] })).table);
  const now = vi.spyOn(Date, 'now').mockReturnValue(report.expiresAt * 1000 - 1);
  await ledger.report();
  const within = ledger.total();
  now.mockReturnValue(report.expiresAt * 1000);
  const after = ledger.total();
  now.mockRestore();
  expect([within, after]).toEqual([11, 0]);
});

describe('of the guard', () => {
  it.each(['v1-guard', 'v1-cache'])('the Guard and the RolloutState of %s open whole', (name) => {
    const { guard, progress } = sample(name);
    expect([asGuard(guard), progressSchema.parse(progress.spec)]).toEqual([guard, progress.spec]);
  });

  it('a Guard with a census, deliveries and a failed sweep opens whole', () => {
    const { guard } = sample('v1-deliveries');
    expect(asGuard(guard)).toEqual(guard);
  });

  // These Applications are as real Argo CD left them.
  const { now, applications, items } = sample('v1-guard');
  const apps = applications.map(asApplication);

  it('the notes and the refusals on Applications open', () => {
    const [drifted, settled, rolledBack, permitted] = apps;
    const startingWith = (short: string) => [expect.stringMatching(`^${short}`)];
    expect(refusalOn(drifted)?.finding).toMatchObject({ kind: 'edited', revisions: startingWith('07da038') });
    expect(notesOn(settled).held).toBe('held by root (incident 42)');
    expect(deployedOn(settled)?.revisions).toEqual(startingWith('ba4dd6c'));
    expect(deployedOn(rolledBack)?.rolledBack?.from).toEqual(startingWith('9179b22'));
    expect(notesOn(permitted).permit).toMatch(/^d452564\w+,d452564\w+$/);
    expect(deployedOn(permitted)?.sources).toEqual(permitted.spec.sources);
  });

  it('they lead to the same decisions: only the change that waited gets a permit once its hold has ended', async () => {
    const { store } = await sceneOf({ items });
    const cursorOf = cursorsIn(await store.cursors.all());
    async function decided(app) {
      const cache = (await store.caches.get(app.metadata.uid)).value;
      const controls = { isGuarded: true, dryRun: false, paused: false, onDrift: 'revert' };
      const { state, write } = decide({ app, cache, now, ...controls, ...asCached(cache, cursorOf) });
      return [state, write?.kind];
    }
    expect(await Promise.all(apps.map(decided))).toEqual([
      ['drifted', undefined],
      ['up to date', 'note'],
      ['waiting', 'permit'],
      ['waiting', undefined],
    ]);
  });

  it('a cache with a `recipe` has its files read again, and keeps its decision', async () => {
    const { store } = await sceneOf({ items });
    const settings = { ...DEFAULT_SETTINGS, githubServerUrl: sample('v1-guard').guard.spec.githubServerUrl };
    const { value: cache } = await store.caches.get(apps[0].metadata.uid);
    const { decision, remembered, recipe } = cache;
    expect(cacheFor(cache, apps[0], configOf(apps[0], settings), now)).toMatchObject({
      heads: [null],
      renderSpec: recipe,
      decision,
      remembered,
    });
  });

  it('a cache with a `renderSpec` has the key that this release computes, so no file is read again', async () => {
    const stored = sample('v1-cache');
    const { cache } = await sceneOf(stored);
    for (const app of stored.applications.map(asApplication)) {
      const known = await cache(app.metadata.name);
      expect(cacheFor(known, app, configOf(app, DEFAULT_SETTINGS), stored.now)).toEqual(known);
    }
  });

  it('a checkpoint opens whole, and its sweep goes on with the same marks', async () => {
    const { checkpoint, settings, ...stored } = sample('v1-cache');
    const { value } = await (await sceneOf(stored)).store.checkpoints.get('sweep');
    expect(startFrom(value, settings, undefined, stored.now)).toEqual(checkpoint);
    expect(stored.applications.map(({ metadata }) => markOf(value, metadata.uid)).sort()).toEqual(
      checkpoint.marks.toSorted(),
    );
  });
});
