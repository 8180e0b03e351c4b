import { describe, expect, it, vi } from 'vitest';
import { deployedOn, isEdited } from '../../lib/argocd/deployed.js';
import { notesOn } from '../../lib/argocd/notes.js';
import { mergePatch } from '../../lib/common/merge-patch.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { configOf } from '../../lib/gate/config.js';
import { setPaused } from '../../lib/gate/guard/settings.js';
import { asMigrated, awaitsItsPin, carriedFrom, migrationPatch } from '../../lib/gate/migrate/application.js';
import { editsForOwner } from '../../lib/gate/migrate/modes.js';
import { readProgress } from '../../lib/gate/rollout/progress.js';
import { resumeRollout, steerRollout } from '../../lib/gate/rollout/steer.js';
import { sample, sceneOf } from './scene.js';

const V1 = sample('v1');
const [OLD, HEAD] = ['686780cab026a3d61fc1ba4c33dd7a1ff49274e7', '0f98b1f7eda33a4e9cfaab09506aa8094044085f'];
const GIT = { repoURL: 'https://github.com/acme/fleet.git', path: 'apps/cart' };
const CHART = { repoURL: 'https://charts.example.com', chart: 'db', targetRevision: '2.0.0' };
const BY_HAND = { username: 'admin' };
const BY_PATHGATE = { automated: true, username: 'pathgate' };

/** The status after these syncs. Each has `revision` and `source`, or their plurals. */
function statusAfter(...syncs: object[]) {
  const { initiatedBy, ...last } = syncs.at(-1);
  return {
    sync: { status: 'Synced', revision: last.revision, revisions: last.revisions },
    history: syncs.map((sync, id) => ({ id, ...sync })),
    operationState: { phase: 'Succeeded', operation: { sync: last, initiatedBy }, syncResult: last },
  };
}

function application(annotations: object, spec: object, status: object) {
  return { metadata: { namespace: 'argocd', name: 'cart', uid: 'uid-cart', annotations }, spec, status };
}

describe('a pinned Application', () => {
  const at = (targetRevision: string, revision = targetRevision) => ({ revision, source: { ...GIT, targetRevision } });
  function pinned({ pin = HEAD, track = 'main', syncs = [at(OLD), at(pin)], more = {} } = {}) {
    const annotations = {
      'pathgate/mode': 'pin',
      'pathgate/track': track,
      'pathgate/pinned': `{"v":1,"revisions":["${HEAD}"]}`,
      ...more,
    };
    return application(annotations, { source: at(pin).source, syncPolicy: { automated: {} } }, statusAfter(...syncs));
  }

  it("gets its ref back, also in Argo CD's records, so that the guard sees no edit", () => {
    const app = asMigrated(pinned());
    expect([app.metadata.annotations, app.spec.source]).toEqual([{ 'pathgate/mode': 'pin' }, at('main').source]);
    expect(app.status.history).toMatchObject([at('main', OLD), at('main', HEAD)]);
    expect([deployedOn(app).revisions, isEdited(app, deployedOn(app)), notesOn(app)]).toEqual([[HEAD], false, {}]);
    expect(migrationPatch(app, undefined, 0)).toBeUndefined();
  });

  it('with several sources gets back only the refs that were pinned', () => {
    const fixed = { ...GIT, path: 'fixed', targetRevision: OLD };
    const sources = [CHART, at(HEAD).source, fixed];
    const annotations = {
      'pathgate/track': '[null,"v1.*",null]',
      'pathgate/pinned': `{"v":1,"revisions":[null,"${HEAD}",null]}`,
    };
    const before = application(annotations, { sources }, statusAfter({ revisions: ['2.0.0', HEAD, OLD], sources }));
    const app = asMigrated(before);
    expect([configOf(before, DEFAULT_SETTINGS).problem, app.spec.sources]).toEqual([
      undefined,
      [CHART, at('v1.*').source, fixed],
    ]);
    expect([isEdited(app, deployedOn(app)), notesOn(app)]).toEqual([false, {}]);
  });

  it.each([OLD, OLD.slice(0, 7)])('that a person has taken back to %s stays rolled back', (pin) => {
    const app = asMigrated(pinned({ pin, syncs: [at(OLD), at(HEAD), at(pin, OLD)] }));
    expect([app.spec.source.targetRevision, isEdited(app, deployedOn(app))]).toEqual(['main', false]);
    expect(deployedOn(app)).toMatchObject({ revisions: [OLD], rolledBack: { from: [HEAD] } });
  });

  it("waits until auto-sync has taken up its pin, which may be a person's rollback", () => {
    expect([pinned({ pin: OLD, syncs: [at(HEAD)] }), pinned()].map(awaitsItsPin)).toEqual([true, false]);
  });

  it('whose pin rendered nothing new has that commit noted as settled', () => {
    const app = pinned({ syncs: [at(OLD)] });
    const record = { mode: 'pin', positions: [{ revision: HEAD }], target: { end: { outcome: 'nothing to sync' } } };
    expect(deployedOn(asMigrated(app, carriedFrom(app, record))).revisions).toEqual([HEAD]);
  });

  it.each([
    ['a track that cannot be read', { track: '["main"' }],
    ['an empty track', { track: ' ' }],
    ['a commit for a track', { track: OLD }],
    ['mode refresh', { more: { 'pathgate/mode': 'refresh' } }],
  ])('with %s is left as it is, and is a problem that alarms', async (_, options) => {
    const {
      sweep,
      application: read,
      guard,
      metrics,
    } = await sceneOf({ ...V1, items: [], applications: [pinned(options)] });
    for (const _ of [1, 2]) await sweep();
    expect(await read('cart')).toMatchObject(pinned(options));
    expect([(await guard()).lastSweep.findings.problems, metrics.ApplicationsUnserved]).toMatchObject([
      [{ code: 'still-pinned' }],
      1,
    ]);
  });
});

describe('an Application that was in mode sync', () => {
  const source = { ...GIT, targetRevision: 'main' };
  const by = (initiatedBy: object, revision: string) => ({ revision, source, initiatedBy });
  const synced = (...syncs: object[]) => application({ 'pathgate/mode': 'sync' }, { source }, statusAfter(...syncs));
  const record = {
    mode: 'sync',
    positions: [{ revision: HEAD }],
    target: { progress: { first: { historyId: 0 } }, end: {} },
  };
  const migrated = (app, known) => deployedOn(asMigrated(app, carriedFrom(app, known)));

  it('needs no patch if it runs what pathgate synced', () => {
    const app = synced(by(BY_PATHGATE, OLD), by(BY_PATHGATE, HEAD));
    expect(migrationPatch(app, carriedFrom(app, record), 0)).toBeUndefined();
  });

  it('keeps a change that needed no sync as settled', () => {
    const inSync = { revisions: [HEAD], historyId: 0 };
    expect(migrated(synced(by(BY_PATHGATE, OLD)), { ...record, inSync }).revisions).toEqual([HEAD]);
  });

  it.each([record, undefined])("keeps a person's rollback, with or without its record", (known) => {
    const app = synced(by(BY_PATHGATE, OLD), by(BY_PATHGATE, HEAD), by(BY_HAND, OLD));
    expect(migrated(app, known)).toMatchObject({ revisions: [OLD], rolledBack: { from: [HEAD] } });
  });

  it('has the edit for its owner, with what its annotations said of pruning', () => {
    const app = mergePatch(synced(by(BY_PATHGATE, OLD)), { metadata: { annotations: { 'pathgate/prune': 'true' } } });
    expect(editsForOwner(app)).toMatchObject([
      { code: 'auto-sync-off', fix: expect.stringContaining('{prune: true, allowEmpty: false}') },
    ]);
    expect(editsForOwner(mergePatch(app, { spec: { syncPolicy: { automated: {} } } }))).toEqual([]);
  });
});

describe('the paused installation of v1.json', () => {
  const edited = (sort: string, partition: string, changes: object) => {
    const item = V1.items.find((one) => one.partition === partition && one.sort === sort);
    return { ...item, body: JSON.stringify(mergePatch(JSON.parse(item.body), changes)) };
  };
  /** Its canary, `cart`, has taken up its pin and gone Degraded. */
  const HALTED = [
    ...V1.items,
    edited('uid-cart', 'app', { target: { staging: { failure: 'Degraded' } } }),
    edited('web', 'rollout-state', { paused: false, halted: 'argocd/cart: Degraded' }),
  ];

  async function upgraded(items = V1.items, settings = {}) {
    const [cart, ...others] = V1.applications;
    const status = { ...statusAfter({ revision: HEAD, source: cart.spec.source }), health: { status: 'Healthy' } };
    const applications = [{ ...cart, status }, ...others];
    const scene = await sceneOf({ ...V1, applications, items }, { defaultPaths: 'annotation', ...settings });
    const patches = vi.spyOn(scene.cluster, 'patchApplication');
    return {
      ...scene,
      patched: () => patches.mock.calls.map(([, name]) => name),
      progress: async () => (await readProgress(scene.access, 'web')).spec,
      refOfCart: async () => (await scene.application('cart')).spec.source.targetRevision,
      async sweeps(): Promise<void> {
        for (const _ of [1, 2]) await scene.sweep();
      },
    };
  }
  const UNPAUSED = V1.items.filter(({ partition }) => partition !== 'control');

  it('writes nothing while paused, also for its old messages before the first sweep, and goes on at resume', async () => {
    const scene = await upgraded();
    for (const { queue, body } of V1.messages) await scene.broker.queues[queue].send([{ body }]);
    await scene.drain(0);
    await scene.sweeps();
    expect([scene.patched(), scene.faults()]).toEqual([[], []]);
    expect((await scene.guard()).pause).toMatchObject({ paused: true, by: 'on-call', reason: 'an incident' });
    await setPaused(scene.access, { paused: false });
    await scene.sweeps();
    expect([await scene.refOfCart(), scene.faults()]).toEqual(['main', []]);
  });

  it('stays paused if its pause cannot be read', async () => {
    const scene = await upgraded([
      ...UNPAUSED,
      { partition: 'control', sort: 'pause', version: 1, body: '{"v":1,"pau' },
    ]);
    await scene.sweeps();
    expect([scene.patched(), (await scene.guard()).pause.paused]).toEqual([[], true]);
  });

  it.each([
    ['the guard is not installed', {}, ({ cluster }) => vi.spyOn(cluster, 'getOwn').mockResolvedValue(undefined)],
    ['it is a dry run', { dryRun: true }, () => {}],
  ])('keeps its pin and its old items while %s', async (_, settings, prepare) => {
    const scene = await upgraded(UNPAUSED, settings);
    prepare(scene);
    await scene.sweeps();
    expect([scene.patched().includes('cart'), (await scene.table.query('app')).length]).toEqual([false, 5]);
  });

  it('keeps its pin until the API server is seen to enforce the guard', async () => {
    const scene = await upgraded(UNPAUSED);
    const probe = vi.spyOn(scene.cluster, 'tryPatchApplication').mockResolvedValue(undefined);
    await scene.sweeps();
    expect([scene.patched().includes('cart'), scene.metrics.GuardMissing]).toEqual([false, 1]);
    probe.mockRestore();
    await scene.sweep();
    expect(await scene.refOfCart()).toBe('main');
  });

  it('keeps its decisions and its fingerprints, names what needs a person, and drops its old items', async () => {
    const { sweeps, cache, guard, table } = await upgraded(HALTED);
    await sweeps();
    const { decision, heads } = await cache('mail');
    expect(decision).toMatchObject({ number: 1, createdAt: V1.now, commit: HEAD, files: ['env/mail.yaml'] });
    expect(heads[1].fingerprint).toBe('a296a8d09cb490c668ca23a0a5025a54');
    const problems = (await guard()).lastSweep.findings.problems.map(({ code, apps }) => `${code} ${apps}`);
    expect(problems).toEqual(
      expect.arrayContaining(['auto-sync-off argocd/mail', 'unknown-mode argocd/typo', 'ref-missing argocd/gone']),
    );
    for (const partition of ['app', 'control', 'rollout', 'rollout-state'])
      expect(await table.query(partition)).toEqual([]);
  });

  it('drops the notes of refused Events', async () => {
    const refusals = sample('v1-holds').items.filter(({ partition }) => partition === 'event-refusal');
    const { sweeps, table } = await upgraded([...V1.items, ...refusals]);
    expect(await table.query('event-refusal')).toHaveLength(1);
    await sweeps();
    expect(await table.query('event-refusal')).toEqual([]);
  });

  it("keeps its rollout's pause and its canary's admission", async () => {
    const { sweeps, progress } = await upgraded([...V1.items, edited('web', 'rollout-state', { paused: true })]);
    await sweeps();
    const staging = { change: HEAD, stage: 'canary', admittedAt: V1.now };
    expect(await progress()).toMatchObject({
      paused: true,
      members: [{ app: 'argocd/cart', revisions: [HEAD], staging }],
    });
  });

  it('keeps a halt although the canary has recovered, and a restored table brings neither halt nor pause back', async () => {
    const scene = await upgraded(HALTED);
    await scene.sweeps();
    await setPaused(scene.access, { paused: false });
    await scene.sweeps();
    expect([await scene.refOfCart(), (await scene.progress()).halted]).toEqual(['main', 'argocd/cart: Degraded']);
    await steerRollout(scene.access, 'web', resumeRollout);
    await scene.sweeps();
    await scene.restore();
    await scene.sweeps();
    expect([(await scene.progress()).halted, (await scene.guard()).pause.paused]).toEqual([undefined, false]);
  });

  it('writes no notes from a restored table', async () => {
    const scene = await upgraded([
      ...UNPAUSED,
      edited('uid-mail', 'app', { target: { end: { outcome: 'synced', at: 0, message: '' } } }),
    ]);
    await scene.sweeps();
    // Its owner has turned auto-sync on, and someone has since synced a later commit by hand.
    const { metadata, spec, status } = await scene.application('mail');
    const later = { revisions: ['1.0.0', 'f'.repeat(40)], sources: spec.sources, initiatedBy: BY_HAND };
    scene.cluster.put({
      metadata,
      spec: { ...spec, syncPolicy: { automated: {} } },
      status: statusAfter(...status.history, later),
    });
    for (const item of await scene.table.query('cache')) await scene.table.delete(item);
    await scene.restore();
    await scene.sweeps();
    expect(notesOn(await scene.application('mail')).rolledBackFrom).toBeUndefined();
  });
});
