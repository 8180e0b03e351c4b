import { describe, expect, it } from 'vitest';
import { ForbiddenError } from '../../../lib/common/errors.js';
import { setPaused } from '../../../lib/gate/guard/settings.js';
import { sweep } from '../../../lib/gate/sweep.js';
import { canaryRollout, fleetOf, REPO, startPipeline, watching } from '../harness.js';
import { FOLDERS, PARAMETERS, setScene } from './scene.js';

const BOTH = { folders: FOLDERS, parameters: PARAMETERS };
const NEW_FOLDER = { 'apps/new/cm.yaml': 'new' };
const named = (calls, name: string) => calls.filter(([call]) => call === name);
const refuse = () => Promise.reject(new ForbiddenError('Run "pathgate install --application-sets".'));

describe('a push', () => {
  it('refreshes the sets whose generators would give something else, and no other', async () => {
    const scene = await setScene(BOTH);
    expect(scene.atFirstSight).toEqual(['folders', 'parameters']);
    const link = { content: '../shared/prod.json', mode: '120000' };
    for (const [files, expected] of [
      [{ 'docs/notes.md': 'more' }, []],
      [{ 'apps/first/cm.yaml': 'edited', 'apps/first/sub/cm.yaml': 'deeper', 'apps/notes.md': 'a file' }, []],
      [{ 'apps/old-shop/cm.yaml': 'excluded', 'envs/notes.md': 'no parameters' }, []],
      [NEW_FOLDER, ['folders']],
      [{ 'apps/new': null }, ['folders']],
      [{ 'envs/dev.json': '{"a":1}' }, ['parameters']],
      [{ 'envs/prod.json': link, 'shared/prod.json': '{}' }, ['parameters']],
      [{ 'shared/prod.json': '{"behind":"a symlink"}' }, ['parameters']],
      [{ 'shared/other.json': '{}' }, []],
      [
        { 'envs/dev.json': null, 'apps/module': { content: 'a'.repeat(40), mode: '160000' } },
        ['folders', 'parameters'],
      ],
    ]) {
      expect((await scene.pushed(files)).sort(), Object.keys(files).join()).toEqual(expected);
      await scene.serveAll();
    }
  });

  it('that is unrelated makes no call to the cluster, and writes nothing about a set', async () => {
    const { pushed, calls } = await setScene(BOTH, { apps: fleetOf(3) });
    await pushed({ 'docs/notes.md': 'more' });
    expect(calls.cluster).toEqual([]);
    expect(named(calls.table, 'put').filter(([, { partition }]) => partition === 'set')).toEqual([]);
    expect(calls.github.filter(({ path }) => path.includes('/trees/'))).toHaveLength(1);
  });

  it('to another branch refreshes nothing', async () => {
    const { repository, deliver, payload, drain, refreshed } = await setScene(BOTH);
    await deliver(payload({ ref: 'other', after: repository.commit(NEW_FOLDER, { branch: 'other' }) }));
    await drain();
    expect(refreshed()).toEqual([]);
  });

  it('is waited for while GitHub shows the head from before it', async () => {
    const { github, repository, pushed, drain, refreshed } = await setScene(BOTH);
    github.staleHead(REPO, 'refs/heads/main', repository.head(), 2);
    expect(await pushed(NEW_FOLDER)).toEqual([]);
    await drain(5);
    expect(refreshed()).toEqual(['folders']);
  });

  it('is found by the sweep if its delivery is lost', async () => {
    const scene = await setScene(BOTH);
    await scene.sweep(0);
    expect(scene.refreshed()).toEqual([]);
    scene.push(NEW_FOLDER);
    await scene.sweep(0);
    expect(scene.refreshed()).toEqual(['folders']);
  });

  it('reaches no set without the option', async () => {
    const { deliver, push, sweep, calls } = await startPipeline(fleetOf(1), { applicationSets: [] });
    await deliver(push(NEW_FOLDER));
    await sweep();
    expect([...calls.cluster, ...calls.table].filter((call) => /set/i.test(`${call[0]} ${call[1]}`))).toEqual([]);
  });
});

describe('what a refresh generates', () => {
  it('is taken in with no sweep, no list, and no read of the other Applications', async () => {
    const scene = await setScene(BOTH, { apps: fleetOf(50) });
    await scene.pushed(NEW_FOLDER);
    scene.serve('folders', { new: {} });
    await scene.drain(2);
    expect(await scene.planned()).toEqual(['argocd/new']);
    expect(named(scene.calls.cluster, 'listApplications')).toEqual([]);
    expect(new Set(named(scene.calls.cluster, 'getApplication').map(([, , name]) => name))).toEqual(new Set(['new']));
    await scene.drain();
    expect(scene.refreshed()).toEqual(['folders']);

    await scene.sync('new');
    await scene.pushed({ 'apps/new/cm.yaml': 'edited' });
    expect(await scene.permit('new')).toBe(scene.repository.head());
  });

  it('is found by a list where the server has forgotten', async () => {
    const scene = await setScene(BOTH);
    scene.faults.cluster.watchApplications = async () => undefined;
    await scene.pushed(NEW_FOLDER);
    scene.serve('folders', { new: {} });
    await scene.drain(2);
    expect(await scene.planned()).toEqual(['argocd/new']);
  });

  it("is found in the set's status where something else had it generated first", async () => {
    const scene = await setScene(BOTH, { apps: fleetOf(3) });
    const push = scene.push(NEW_FOLDER);
    scene.serve('folders', { new: {} });
    await scene.deliver(push);
    await scene.drain(0);
    scene.serve('folders');
    await scene.drain(2);
    expect([await scene.planned(), named(scene.calls.cluster, 'listApplications')]).toEqual([['argocd/new'], []]);
  });

  it('waits for its stage of a rollout', async () => {
    const apps = { old: { ...watching('/base'), labels: { stage: 'canary' } } };
    const scene = await setScene(BOTH, { configMaps: [canaryRollout()], apps });
    await scene.pushed(NEW_FOLDER);
    scene.serve('folders', { new: watching('/base') });
    await scene.drain(2);
    await scene.sync('new');
    await scene.pushed({ 'base/cm.yaml': 'edited' });
    expect([scene.permitted(), (await scene.explain('new')).blocker]).toEqual([['old'], 'stage']);
  });

  it('stays in the index when a sweep that began earlier ends', async () => {
    const scene = await setScene(BOTH, { apps: fleetOf(1) });
    await scene.pushed(NEW_FOLDER);
    scene.faults.cluster.listApplicationSets = async function* () {
      scene.serve('folders', { new: {} });
      await scene.drain(1);
      yield scene.sets;
    };
    await sweep(scene.context);
    expect((await scene.store.indexes.get(REPO)).value.apps.map(({ app }) => app)).toContain('argocd/new');
  });
});

describe('a refresh', () => {
  it('that a run of the controller swallowed is repeated', async () => {
    const scene = await setScene(BOTH);
    await scene.pushed(NEW_FOLDER);
    scene.serve('folders');
    await scene.drain(1);
    expect([scene.refreshed().length, scene.annotation('folders')]).toEqual([2, 'true']);
    scene.serve('folders', { new: {} });
    await scene.drain(2);
    expect(await scene.planned()).toEqual(['argocd/new']);
  });

  it('that has no effect ends after three writes', async () => {
    const scene = await setScene(BOTH);
    await scene.pushed({ 'envs/dev.json': '{ }' });
    await scene.serveAll();
    await scene.sweep();
    expect(scene.refreshed()).toHaveLength(3);
  });

  it('that is under way does not count for a later push', async () => {
    const scene = await setScene(BOTH);
    await scene.pushed(NEW_FOLDER);
    await scene.pushed({ 'apps/later/cm.yaml': 'later' });
    expect(scene.annotation('folders')).toMatch(/^\d+$/);
    scene.serve('folders', { new: {} });
    await scene.drain(1);
    expect(scene.annotation('folders')).toBe('true');
  });

  it("that is not served is reported with the controller's words, until it is", async () => {
    const scene = await setScene(BOTH);
    scene.set('parameters').status = { conditions: [{ type: 'ErrorOccurred', status: 'True', message: 'bad file' }] };
    await scene.pushed({ 'envs/dev.json': '{' });
    await scene.sweep();
    await scene.sweep();
    expect(await scene.notices()).toMatchObject([
      { code: 'set-unserved', message: expect.stringContaining('bad file') },
    ]);
    expect(scene.metrics.ApplicationsUnserved).toBe(1);
    expect(scene.logs.filter(({ level }) => level === 'warn')).toMatchObject([{ set: 'argocd/parameters' }]);

    scene.serve('parameters', { dev: {} });
    await scene.sweep(2);
    await scene.serveAll();
    await scene.sweep(0);
    expect(await scene.notices()).toEqual([]);
  });

  it('waits out a pause', async () => {
    const scene = await setScene(BOTH);
    await setPaused(scene.context, { paused: true });
    await scene.pushed(NEW_FOLDER);
    await scene.sweep();
    expect(scene.refreshed()).toEqual([]);
    await setPaused(scene.context, { paused: false });
    await scene.sweep(0);
    expect(scene.refreshed()).toEqual(['folders']);
  });

  it('is only logged in a dry run, and is made afterwards', async () => {
    const scene = await setScene({ folders: FOLDERS }, { settings: { dryRun: true } });
    await scene.pushed(NEW_FOLDER);
    await scene.sweep();
    expect([scene.atFirstSight, scene.refreshed()]).toEqual([[], []]);
    expect(scene.logs).toContainEqual(
      expect.objectContaining({ set: 'argocd/folders', commit: scene.repository.head() }),
    );
    scene.context.settings.dryRun = false;
    await scene.sweep(0);
    expect(scene.refreshed()).toEqual(['folders']);
  });
});

describe('a set in trouble', () => {
  it('whose ref is missing is named, and holds up no other', async () => {
    const scene = await setScene({ ...BOTH, lost: { ...FOLDERS, revision: 'gone' } });
    expect(await scene.pushed(NEW_FOLDER)).toEqual(['folders']);
    await scene.sweep(0);
    expect(await scene.notices()).toMatchObject([
      { message: expect.stringMatching(/argocd\/lost.*refs\/heads\/gone/) },
    ]);
    await scene.serveAll();
    scene.sets.pop();
    await scene.sweep(0);
    expect(await scene.notices()).toEqual([]);
  });

  it('with a revision that pathgate cannot fill in is named, and raises no alarm', async () => {
    const scene = await setScene({ vague: { ...FOLDERS, revision: '{{branch}}' } }, { apps: { cart: {} } });
    await scene.sweep();
    expect(await scene.notices()).toMatchObject([{ code: 'set-unwatched' }]);
    expect([scene.metrics.ApplicationsUnserved, scene.logs]).toEqual([0, []]);
  });

  it.each(['listApplicationSets', 'patchApplicationSet'])('by a refused %s stops no deployment', async (call) => {
    const scene = await setScene(BOTH, { apps: fleetOf(1) });
    scene.faults.cluster[call] = call.startsWith('list')
      ? () => ({ [Symbol.asyncIterator]: () => ({ next: refuse }) })
      : refuse;
    await scene.sweep();
    await scene.pushed({ ...NEW_FOLDER, 'apps/app-0/cm.yaml': 'edited' });
    expect([scene.patched(), scene.refreshed()]).toEqual([['app-0'], ['folders']]);
    await scene.sweep(0);
    expect(await scene.notices()).toMatchObject([
      { code: 'set-unserved', message: expect.stringContaining('install --application-sets') },
    ]);
  });
});
