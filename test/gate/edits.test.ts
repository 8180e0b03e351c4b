import { describe, expect, it } from 'vitest';
import { sweep } from '../../lib/gate/sweep.js';
import { type Harness, startPipeline } from './harness.js';

const PATHS = 'argocd.argoproj.io/manifest-generate-paths';

const annotate = (pipeline: Harness, name: string, annotations: object) =>
  pipeline.edit(name, { metadata: { annotations } });

describe('an edited Application', () => {
  it('does not move because the files of its revision are briefly not found', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    const { first, github, repository } = pipeline;
    await pipeline.deliver(pipeline.push({ 'docs/notes.md': 'new' }));
    await pipeline.drain();
    await annotate(pipeline, 'cart', { [PATHS]: '.;/base' });
    pipeline.coldStart();
    const mend = github.intercept(({ path }) =>
      path.includes('/trees/') && !path.includes(repository.head()) ? { status: 404 } : undefined,
    );
    await pipeline.sweep();
    expect((await pipeline.store.cursors.all())[0].value.problem.message).toContain(first);
    mend();
    await pipeline.sweep();
    const [position] = (await pipeline.record('cart')).positions;
    expect([pipeline.patched(), position]).toMatchObject([[], { revision: first, fingerprint: expect.any(String) }]);
  });

  it('gets a change that its old paths had left out, although the ref has not moved', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    await pipeline.deliver(pipeline.push({ 'base/cm.yaml': 'new' }));
    await pipeline.drain();
    expect(pipeline.patched()).toEqual([]);
    await annotate(pipeline, 'cart', { [PATHS]: '.;/base' });
    await pipeline.sweep();
    expect((await pipeline.record('cart')).target).toMatchObject({
      files: ['base/cm.yaml'],
      commit: pipeline.repository.head(),
    });
    expect(pipeline.patched()).toEqual(['cart']);
  });

  it('is not written when its new paths or ignore patterns cover nothing that changed', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' }, mail: { mode: 'sync' } });
    pipeline.push({ 'docs/notes.md': 'new' });
    for (const name of ['cart', 'mail'])
      await annotate(pipeline, name, { [PATHS]: '.;/base;/docs', 'pathgate/ignore': '*.md' });
    await pipeline.sweep();
    expect((await pipeline.record('cart')).sources[0].paths).toEqual(['apps/cart', 'base', 'docs']);
    expect(pipeline.patched()).toEqual([]);
  });

  it('is not written once it is off, also before a sweep has seen that', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    await annotate(pipeline, 'cart', { 'pathgate/mode': 'off' });
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain();
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual([]);
    expect(await pipeline.record('cart')).toBeUndefined();
    const [entry] = await pipeline.store.decisionLog.recent('argocd/cart', 1, 0);
    expect(entry).toMatchObject({ files: ['apps/cart/cm.yaml'], end: { outcome: 'superseded' } });

    await annotate(pipeline, 'cart', { 'pathgate/mode': 'pin' });
    await pipeline.sweep();
    expect((await pipeline.application('cart')).spec.source.targetRevision).toBe(pipeline.repository.head());
  });

  it('is not written in the name of an Application of the same name that was deleted', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    const old = await pipeline.application('cart');
    pipeline.cluster.put({ ...old, metadata: { ...old.metadata, uid: 'another' } });
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
    await pipeline.drain();
    expect(pipeline.patched()).toEqual([]);
  });

  it('is pinned again when a person gives it back its ref, but not when that keeps happening', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    for (let undoings = 0; undoings < 6; undoings++) {
      await pipeline.edit('cart', { spec: { source: { targetRevision: 'main' } } });
      await pipeline.sweep();
    }
    expect(pipeline.patched()).toEqual(['cart', 'cart']);
    expect((await pipeline.record('cart')).target.end).toMatchObject({
      outcome: 'refused',
      message: 'something keeps undoing the pin',
    });
  });

  it('is not pinned behind what Argo CD has already taken from the branch', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    await pipeline.edit('cart', { spec: { source: { targetRevision: 'main' } } });
    const { before, after } = pipeline.push({ 'apps/cart/cm.yaml': 'new' });
    await pipeline.compare('cart');
    const catchUp = pipeline.github.staleHead('acme/fleet', 'refs/heads/main', before, 100);
    await pipeline.sweep();
    expect((await pipeline.application('cart')).spec.source.targetRevision).toBe('main');
    catchUp();
    await pipeline.sweep();
    expect((await pipeline.application('cart')).spec.source.targetRevision).toBe(after);
  });
});

describe('a new Application in mode pin', () => {
  it('is pinned only once Argo CD has had time to start its first sync', async () => {
    const pipeline = await startPipeline({ cart: {} }, { files: { 'apps/new/cm.yaml': 'new' } });
    const app = pipeline.deployed('new', { mode: 'pin' });
    const creationTimestamp = new Date(pipeline.context.clock.now()).toISOString();
    pipeline.cluster.put({ ...app, metadata: { ...app.metadata, creationTimestamp }, status: undefined });
    await sweep(pipeline.context);
    await pipeline.drain(8);
    expect(pipeline.patched()).toEqual([]);
    await pipeline.drain(10);
    expect(pipeline.patched()).toEqual(['new']);
  });
});

describe('an Application that is older than its branch', () => {
  it('is refreshed when the branch is pushed', async () => {
    const pipeline = await startPipeline({ cart: {} });
    const status = { sync: { status: 'Unknown' }, conditions: [{ type: 'ComparisonError', message: 'no such ref' }] };
    pipeline.cluster.put({ ...pipeline.deployed('early', { targetRevision: 'next' }), status });
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual([]);
    pipeline.repository.branch('next');
    await pipeline.deliver(pipeline.payload({ ref: 'next' }));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual(['early']);
  });
});

describe('an Argo CD in another namespace than the settings say', () => {
  it('is reported, and its projects are still found', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'sync' } });
    await pipeline.edit('cart', { status: { controllerNamespace: 'gitops' } });
    pipeline.push({ 'apps/cart/cm.yaml': 'new' });
    await pipeline.sweep();
    expect(pipeline.logs).toContainEqual(
      expect.objectContaining({ level: 'warn', found: 'gitops', expected: 'argocd' }),
    );
    expect(pipeline.calls.cluster).toContainEqual(['getProject', 'gitops', 'default']);
  });
});

describe('a commit that deletes every file', () => {
  it('is a change like any other, once Git confirms that its tree is empty', async () => {
    const pipeline = await startPipeline({ cart: {} });
    await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': null, 'base/cm.yaml': null, 'docs/notes.md': null }));
    await pipeline.drain(0);
    expect((await pipeline.record('cart')).target.files).toEqual(['apps/cart/cm.yaml']);
  });
});

describe('paths that match no file', () => {
  it('watch the whole repository until they match one', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin', paths: '/env/cart' } });
    const pushes = [{ 'docs/notes.md': '1' }, { 'env/cart/values.yaml': '1' }, { 'docs/notes.md': '2' }];
    const moved = [];
    for (const files of pushes) {
      await pipeline.deliver(pipeline.push(files));
      await pipeline.drain(0);
      moved.push((await pipeline.application('cart')).spec.source.targetRevision === pipeline.repository.head());
    }
    expect(moved).toEqual([true, true, false]);
  });
});

describe('an Application that is taken over again, after a mistyped mode', () => {
  async function takenOver(mode, meanwhile = {}) {
    const pipeline = await startPipeline({ cart: { mode } });
    for (const [value, patch] of [
      ['typo', meanwhile],
      [mode, {}],
    ]) {
      await pipeline.edit('cart', { ...patch, metadata: { annotations: { 'pathgate/mode': value } } });
      await pipeline.sweep();
    }
    return pipeline;
  }

  it('gets its pin back when that is undone', async () => {
    const { edit, sweep, application, first } = await takenOver('pin');
    await edit('cart', { spec: { source: { targetRevision: 'main' } } });
    await sweep();
    expect((await application('cart')).spec.source.targetRevision).toBe(first);
  });

  it('is freed of a sync that retries a commit which the branch has dropped', async () => {
    const operation = { sync: { revision: 'a'.repeat(40) }, initiatedBy: { automated: true, username: 'pathgate' } };
    const operationState = { phase: 'Running', operation, finishedAt: '2026-01-01T00:00:00Z' };
    const { application } = await takenOver('sync', { operation, status: { operationState } });
    expect((await application('cart')).status.operationState.phase).toBe('Terminating');
  });
});
