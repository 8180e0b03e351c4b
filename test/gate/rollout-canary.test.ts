import { describe, expect, it } from 'vitest';
import { summarise } from '../../lib/gate/rollout/summary.js';
import { canaryRollout, REPO, startPipeline, watching } from './harness.js';

// A canary's verdict must not be lost, or got round, by what plan and the sweep make of faults and edits.

const PATHS = 'argocd.argoproj.io/manifest-generate-paths';
const IMAGE = { spec: { source: { kustomize: { images: ['web:good'] } } } };

async function start() {
  const member = (stage, targetRevision) => ({ ...watching('.;/base'), labels: { stage }, targetRevision });
  const apps = { canary: member('canary', 'HEAD'), production: member('production', 'main') };
  const pipeline = await startPipeline(apps, { configMaps: [canaryRollout()] });
  // Time enough for the requeues, and not for a stage's time-out.
  const sweep = () => pipeline.sweep(30);
  return {
    ...pipeline,
    sweep,
    rollout: async () => summarise((await pipeline.overview()).rollouts[0], pipeline.clock.now()),
    /** The canary has been synced to a commit to the base, and has this health. */
    async arrived(health: string) {
      await pipeline.pushed({ 'base/cm.yaml': 'bad' }, 5);
      await pipeline.sync('canary');
      await pipeline.edit('canary', { status: { health: { status: health } } });
      await sweep();
      pipeline.forgetCalls();
    },
  };
}

describe('a rollout', () => {
  it('does not skip a canary whose repository answers 404 once, and says what production waits for', async () => {
    const { github, push, sweep, permitted, explain, rollout } = await start();
    push({ 'base/cm.yaml': 'bad' });
    const mend = github.intercept(({ path }) => (path.endsWith(`/repos/${REPO}`) ? { status: 404 } : undefined));
    await sweep();
    expect(permitted()).toEqual([]);
    expect((await explain('production')).waitingFor).toMatch(/argocd.canary cannot be read/);
    expect(await rollout()).toMatchObject({ state: 'held', problem: { code: 'rollout-in-doubt' } });
    mend();
    await sweep();
    expect([permitted(), (await rollout()).state]).toEqual([['canary'], 'moving']);
  });

  it.each([
    ['its image is overridden', IMAGE],
    ['it is pointed at an older branch', { spec: { source: { targetRevision: 'good' } } }],
    ['its paths are edited', { metadata: { annotations: { [PATHS]: '/' } } }],
    ['its mode is mistyped', { metadata: { annotations: { 'pathgate/mode': 'Guard' } } }],
  ])('stays halted by a failed canary when %s', async (_, patch) => {
    const { repository, first, arrived, edit, sweep, permitted, rollout } = await start();
    repository.branch('good', first);
    await arrived('Degraded');
    await edit('canary', patch);
    await sweep();
    await sweep();
    expect(permitted()).not.toContain('production');
    expect(await rollout()).toMatchObject({ state: 'halted', detail: expect.stringMatching(/canary: Degraded$/) });
  });

  it.each([
    ['a fix lands as the paths are edited', 'base/cm.yaml', { [PATHS]: '.;/base;/unused' }],
    ['a fix lands as files are first ignored', 'base/cm.yaml', { 'pathgate/ignore': '*.md' }],
    ['wider paths take in another commit', 'docs/notes.md', { [PATHS]: '/' }],
  ])('tries the failed canary again when %s', async (_, file, annotations) => {
    const { arrived, push, edit, sweep, permitted, rollout } = await start();
    await arrived('Degraded');
    push({ [file]: 'new' });
    await edit('canary', { metadata: { annotations } });
    await sweep();
    expect([permitted(), (await rollout()).state]).toEqual([['canary'], 'moving']);
  });

  it('is moved on by the sweep if its message is lost', async () => {
    const { faults, pushed, sweep, permitted } = await start();
    faults.queue.send = (messages) =>
      messages.some(({ body }) => body.includes('"advance"')) ? Promise.resolve() : undefined;
    await pushed({ 'base/cm.yaml': 'new' }, 90);
    expect(permitted()).toEqual([]);
    delete faults.queue.send;
    await sweep();
    expect(permitted()).toEqual(['canary']);
  });

  it('halts when the canary is edited before it has passed', async () => {
    const { arrived, edit, sync, sweep, rollout } = await start();
    await arrived('Progressing');
    await edit('canary', IMAGE);
    await sync('canary');
    await sweep();
    expect((await rollout()).problem.message).toContain('edited before it had passed');
  });

  it('is not halted by an edit that came before the change', async () => {
    const { pushed, edit, sync, sweep, permitted, rollout } = await start();
    await edit('canary', IMAGE);
    await sync('canary');
    await pushed({ 'base/cm.yaml': 'new' }, 30);
    await sweep();
    expect([permitted(), (await rollout()).state]).toEqual([['canary'], 'moving']);
  });
});
