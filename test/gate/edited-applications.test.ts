import { describe, expect, it } from 'vitest';
import { type Harness, startPipeline, watching } from './harness.js';

const PATHS = 'argocd.argoproj.io/manifest-generate-paths';
const CART = { 'apps/cart/cm.yaml': 'new' };

const annotate = ({ edit }: Harness, annotations: object) => edit('cart', { metadata: { annotations } });

describe('an edited Application', () => {
  it('gets no permit because the files that it has deployed are briefly not found', async () => {
    const pipeline = await startPipeline({ cart: watching('.') });
    const head = await pipeline.pushed({ 'docs/notes.md': 'new' });
    await annotate(pipeline, { [PATHS]: '.;/base' });
    pipeline.coldStart();
    const mend = pipeline.github.intercept(({ path }) =>
      path.includes('/trees/') && !path.includes(head) ? { status: 404 } : undefined,
    );
    await pipeline.sweep();
    expect((await pipeline.explain('cart')).problems[0].message).toContain(pipeline.first);
    mend();
    await pipeline.sweep();
    expect([pipeline.patched(), (await pipeline.explain('cart')).state]).toEqual([[], 'up to date']);
  });

  it('gets a change that its old paths had left out, although the ref has not moved', async () => {
    const pipeline = await startPipeline({ cart: watching('.') });
    const commit = await pipeline.pushed({ 'base/cm.yaml': 'new' });
    expect(pipeline.patched()).toEqual([]);
    await annotate(pipeline, { [PATHS]: '.;/base' });
    await pipeline.sweep();
    expect((await pipeline.cache('cart')).decision).toMatchObject({ files: ['base/cm.yaml'], commit });
    expect(await pipeline.permit('cart')).toBe(commit);
  });

  it.each(['guard', 'refresh'])('in mode %s is not written if its new paths cover no change', async (mode) => {
    const pipeline = await startPipeline({ cart: { ...watching('.'), mode } });
    pipeline.push({ 'docs/notes.md': 'new' });
    await annotate(pipeline, { [PATHS]: '.;/base;/docs', 'pathgate/ignore': '*.md' });
    await pipeline.sweep();
    expect((await pipeline.cache('cart')).sources[0].paths).toEqual(['apps/cart', 'base', 'docs']);
    expect(pipeline.patched()).toEqual([]);
  });

  it('is not written once it is off, also before a sweep has seen that', async () => {
    const pipeline = await startPipeline({ cart: {} });
    await annotate(pipeline, { 'pathgate/mode': 'off' });
    const commit = await pipeline.pushed(CART);
    await pipeline.sweep();
    expect([pipeline.patched(), await pipeline.cache('cart')]).toEqual([[], undefined]);
    const [entry] = await pipeline.store.decisionLog.recent('argocd/cart', 1, 0);
    expect(entry).toMatchObject({ files: ['apps/cart/cm.yaml'], end: { outcome: 'superseded' } });

    await annotate(pipeline, { 'pathgate/mode': null });
    await pipeline.sweep();
    expect(await pipeline.permit('cart')).toBe(commit);
  });

  it('is not written in the name of an Application of the same name that was deleted', async () => {
    const { application, cluster, pushed, patched } = await startPipeline({ cart: {} });
    const old = await application('cart');
    cluster.put({ ...old, metadata: { ...old.metadata, uid: 'another' } });
    await pushed(CART, 3600);
    expect(patched()).toEqual([]);
  });

  it('is freed of an auto-sync that retries a commit which the branch has dropped', async () => {
    const { edit, sweep, application } = await startPipeline({ cart: {} });
    const operation = { sync: { revision: 'a'.repeat(40) }, initiatedBy: { automated: true } };
    const operationState = { phase: 'Running', operation, finishedAt: '2026-01-01T00:00:00Z' };
    await edit('cart', { operation, status: { operationState } });
    await sweep();
    expect((await application('cart')).status.operationState.phase).toBe('Terminating');
  });
});
