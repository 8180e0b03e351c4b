import { describe, expect, it } from 'vitest';
import { summarise } from '../../lib/gate/rollout/summary.js';
import { readOverview } from '../../lib/gate/status/overview.js';
import { sweep } from '../../lib/gate/sweep.js';
import { REPO, startPipeline } from './harness.js';

const ROLLOUT = {
  metadata: { name: 'web', namespace: 'argocd', labels: { 'pathgate/rollout': 'true' } },
  data: {
    'rollout.yaml': `
selector: {}
stages: [{name: canary, selector: {matchLabels: {stage: canary}}}, {name: production}]`,
  },
};
const PATHS = 'argocd.argoproj.io/manifest-generate-paths';
const IMAGE = { spec: { source: { kustomize: { images: ['web:good'] } } } };

async function start(mode: string) {
  const member = (stage, targetRevision) => ({ mode, paths: '.;/base', labels: { stage }, targetRevision });
  const apps = { canary: member('canary', 'HEAD'), production: member('production', 'main') };
  const pipeline = await startPipeline(apps, { configMaps: [ROLLOUT] });
  const overview = () => readOverview(pipeline.store, pipeline.clock.now());
  return {
    ...pipeline,
    // Time enough to look again, and not for a stage's time-out.
    async sweep() {
      await sweep(pipeline.context);
      await pipeline.drain(90);
    },
    rollout: async () => summarise((await overview()).rollouts[0], pipeline.clock.now()),
    status: async (name) => (await overview()).appStatus(await pipeline.record(name)),
    /** The canary has had a commit to the base, and `event` is what became of that. */
    async arrived(event = undefined) {
      pipeline.push({ 'base/cm.yaml': 'bad' });
      await sweep(pipeline.context);
      await pipeline.drain(90);
      await pipeline.store.records.update('uid-canary', (record) => {
        const end = { outcome: 'synced', at: pipeline.clock.now(), message: 'synced' };
        const ended = { ...record, target: { ...record.target, end } };
        return event ? restaged(ended, event) : ended;
      });
      pipeline.forgetCalls();
    },
  };
}

describe.each(['pin', 'sync'])('a rollout in mode %s', (mode) => {
  it('does not skip a canary whose repository answers 404 once, and says what production waits for', async () => {
    const { github, push, sweep, patched, status, rollout } = await start(mode);
    push({ 'base/cm.yaml': 'bad' });
    const mend = github.intercept(({ path }) => (path.endsWith(`/repos/${REPO}`) ? { status: 404 } : undefined));
    await sweep();
    expect(patched()).toEqual([]);
    expect((await status('production')).waitingFor).toMatch(
      /cannot go on while the ref of argocd.canary cannot be read/,
    );
    expect(await rollout()).toMatchObject({ state: 'held', problem: { code: 'rollout-in-doubt' } });
    mend();
    await sweep();
    expect(new Set(patched())).toEqual(new Set(['canary']));
    expect((await rollout()).state).toBe('moving');
  });

  it.each([
    ['its image is overridden', IMAGE],
    ['it is pointed at an older branch', { spec: { source: { targetRevision: 'good' } } }],
    ['its paths are edited', { metadata: { annotations: { [PATHS]: '/' } } }],
    ['its mode is mistyped', { metadata: { annotations: { 'pathgate/mode': 'Pin' } } }],
    ['its mode is changed', { metadata: { annotations: { 'pathgate/mode': mode === 'pin' ? 'sync' : 'pin' } } }],
    ['its pin is taken away', { spec: { source: { targetRevision: 'HEAD' } } }],
  ])('stays halted by a failed canary when %s', async (_, patch) => {
    const { repository, first, arrived, edit, sweep, patched, rollout } = await start(mode);
    repository.git(['branch', 'good', first]);
    await arrived({ kind: 'failed', cause: 'Degraded' });
    await edit('canary', patch);
    await sweep();
    await sweep();
    expect(patched()).not.toContain('production');
    expect(await rollout()).toMatchObject({ state: 'halted', detail: expect.stringMatching(/canary: Degraded$/) });
  });

  it.each([
    ['goes on with a fix that lands as the paths are edited', 'base/cm.yaml', { [PATHS]: '.;/base;/unused' }, 'moving'],
    [
      'goes on with a fix that lands as files are first ignored',
      'base/cm.yaml',
      { 'pathgate/ignore': '*.md' },
      'moving',
    ],
    ['stays halted when wider paths take in an unrelated commit', 'docs/notes.md', { [PATHS]: '/' }, 'halted'],
  ])('%s', async (_, file, annotations, state) => {
    const { arrived, push, edit, sweep, rollout } = await start(mode);
    await arrived({ kind: 'failed', cause: 'Degraded' });
    push({ [file]: 'new' });
    await edit('canary', { metadata: { annotations } });
    await sweep();
    expect((await rollout()).state).toBe(state);
  });

  it('halts when the canary is edited before it has passed, and warns what resume would count', async () => {
    const { arrived, edit, sweep, rollout } = await start(mode);
    await arrived();
    await edit('canary', IMAGE);
    await sweep();
    expect((await rollout()).problem).toMatchObject({
      message: expect.stringContaining('it was edited before it had passed'),
      fix: expect.stringContaining('with its edit'),
    });
  });

  it('is not halted by an edit that came before the change', async () => {
    const { deliver, push, drain, edit, sweep, patched, rollout } = await start(mode);
    await edit('canary', IMAGE);
    await deliver(push({ 'base/cm.yaml': 'new' }));
    await drain(60);
    await sweep();
    expect(new Set(patched())).toEqual(new Set(['canary']));
    expect((await rollout()).state).toBe('moving');
  });
});
