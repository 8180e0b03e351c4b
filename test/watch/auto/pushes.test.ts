import { describe, expect, it } from 'vitest';
import { fleetOf, startPipeline, watching } from '../../gate/harness.js';
import { chartFiles } from '../../rig/charts.js';
import { own, startAuto } from './scene.js';

const PATHS = 'argocd.argoproj.io/manifest-generate-paths';

describe('what it watches', () => {
  it('follows a base from the commit that adds it, also if that delivery is lost, until one drops it', async () => {
    const { moves, push, coldStart } = await startAuto({ cart: { paths: '.' }, mail: {} });
    expect(await moves({ 'extra/cm.yaml': 'a' })).toEqual([]);
    push(own('cart', 'base', 'extra'));
    expect(await moves({ 'extra/cm.yaml': 'b' })).toEqual(['cart']);
    coldStart();
    expect(await moves({ 'extra/cm.yaml': 'c' })).toEqual(['cart']);
    expect(await moves({ 'base/cm.yaml': 'a' })).toEqual(['cart', 'mail']);
    expect(await moves(own('cart', 'extra'))).toEqual(['cart']);
    expect(await moves({ 'base/cm.yaml': 'b' })).toEqual(['mail']);
  });

  it('is not lost if plan dies before it has stored the paths, or before the cursor', async () => {
    for (const partition of ['inferred', 'cursor']) {
      const { moves, faults, sweep, movedBy } = await startAuto({ cart: {} });
      faults.table.put = (item) =>
        item.partition === partition && !item.body.includes('"settled":false')
          ? Promise.reject(new Error('killed'))
          : undefined;
      expect(await moves(own('cart', 'extra'))).toEqual(['cart']);
      delete faults.table.put;
      expect(await moves({ 'extra/cm.yaml': 'a' })).toEqual(['cart']);
      expect(await movedBy(sweep)).toEqual([]);
    }
  });

  it('passes over comments one after another, and sees the change behind them', async () => {
    const { moves, cache, repository } = await startAuto({ cart: {} });
    for (const text of ['# a\nbase', '# b\n\nbase']) expect(await moves({ 'base/cm.yaml': text })).toEqual([]);
    expect(await moves({ 'base/cm.yaml': '# b\nother' })).toEqual(['cart']);
    expect((await cache('cart')).decision).toMatchObject({
      commit: repository.head(),
      sole: true,
      files: ['base/cm.yaml'],
    });
  });

  it('takes in a value file of another source, and one that an edit adds', async () => {
    const files = { ...chartFiles('chart'), 'env/a.yaml': 'a: 1\n', 'env/b.yaml': 'b: 1\n' };
    const { moves, edit, sweep, github, sync } = await startAuto({ cart: {} }, { files });
    const source = { repoURL: github.repoUrl('acme/fleet'), targetRevision: 'main' };
    const use = async (...valueFiles) => {
      await edit('cart', {
        spec: {
          source: null,
          sources: [
            { ...source, path: 'chart', helm: { valueFiles } },
            { ...source, ref: 'v' },
          ],
        },
      });
      await sync('cart');
      await sweep();
    };
    await use('$v/env/a.yaml');
    expect([await moves({ 'env/a.yaml': 'a: 2\n' }), await moves({ 'env/b.yaml': 'b: 2\n' })]).toEqual([['cart'], []]);
    await use('$v/env/b.yaml');
    expect([await moves({ 'env/a.yaml': 'a: 3\n' }), await moves({ 'env/b.yaml': 'b: 3\n' })]).toEqual([[], ['cart']]);
  });

  it('is everything once Argo CD says that it found a plugin, also while that fails', async () => {
    const pipeline = await startAuto({ cart: {} });
    const { moves, edit, sweep } = pipeline;
    for (const [sourceType, moved] of [
      ['Plugin', ['cart']],
      [null, ['cart']],
      ['Kustomize', []],
    ]) {
      await edit('cart', { status: { sourceType } });
      await sweep();
      const codes = (await pipeline.explain('cart')).problems.map(({ code }) => code);
      expect(codes).toEqual(moved.map(() => 'inputs-unknown'));
      expect(await moves({ 'docs/notes.md': `${sourceType}` })).toEqual(moved);
    }
  });

  it('is what explain lists, with why each file counts', async () => {
    const pipeline = await startAuto({ cart: {} });
    await pipeline.moves({ 'base/cm.yaml': 'a' });
    const { answer, reads } = await pipeline.explain('cart');
    expect(answer[0]).toContain(
      'changed base/cm.yaml, through apps/cart/kustomization.yaml and then base/kustomization.yaml,',
    );
    expect(reads[0].count).toBe(4);
    expect(reads[0].groups.at(-1)).toEqual({
      through: ['apps/cart/kustomization.yaml', 'base/kustomization.yaml'],
      files: ['base/cm.yaml'],
    });
  });
});

describe.each(['guard', 'refresh'])('switching it in mode %s', (mode) => {
  const choose = async ({ edit, sweep }, paths) => {
    await edit('cart', { metadata: { annotations: { 'pathgate/paths': paths } } });
    await sweep();
  };

  it('off leaves nothing behind, and has the annotation count', async () => {
    const pipeline = await startAuto({ cart: { mode } });
    const { moves, movedBy, table, cache } = pipeline;
    expect(await movedBy(() => choose(pipeline, 'annotation'))).toEqual([]);
    expect([await table.query('inferred'), await table.query('reads'), (await cache('cart')).renderSpec]).toEqual([
      [],
      [],
      undefined,
    ]);
    expect(await moves({ 'docs/notes.md': '2' })).toEqual(['cart']);
  });

  it('off loses no change that comes at the same time', async () => {
    const pipeline = await startAuto({ cart: { mode } });
    pipeline.push({ 'base/cm.yaml': 'lost' });
    expect(await pipeline.movedBy(() => choose(pipeline, 'annotation'))).toEqual(['cart']);
  });

  it('on moves only what a narrow annotation has missed', async () => {
    const pipeline = await startAuto({ cart: { mode, ...watching('.') } });
    const { moves, movedBy } = pipeline;
    await moves({ 'base/cm.yaml': '# why\nbase', 'docs/notes.md': '2' });
    expect(await movedBy(() => choose(pipeline, 'auto'))).toEqual([]);
    await choose(pipeline, 'annotation');
    expect(await moves({ 'base/cm.yaml': 'missed' })).toEqual([]);
    expect(await movedBy(() => choose(pipeline, 'auto'))).toEqual(['cart']);
  });
});

it('is the default, and a wrong value is reported', async () => {
  const apps = {
    cart: {},
    mail: watching('.'),
    shop: { annotations: { 'pathgate/paths': 'Auto' } },
  };
  const pipeline = await startAuto(apps);
  expect(await pipeline.moves({ 'base/cm.yaml': 'a' })).toEqual(['cart', 'shop']);
  expect((await pipeline.explain('shop')).problems).toMatchObject([
    { code: 'unknown-paths', fix: expect.stringContaining(PATHS) },
  ]);
});

describe('its cost', () => {
  it('for an unrelated push is that of annotations, and one more item after a cold start', async () => {
    const costs = [];
    for (const pipeline of [await startPipeline(fleetOf(20, watching('.'))), await startAuto(fleetOf(20))]) {
      for (const prepare of [() => {}, pipeline.coldStart]) {
        prepare();
        pipeline.forgetCalls();
        await pipeline.deliver(
          pipeline.push({ 'docs/notes.md': `${costs.length}`, 'extra/cm.yaml': `${costs.length}` }),
        );
        await pipeline.drain();
        costs.push(Object.values(pipeline.calls).map(({ length }) => length));
      }
    }
    const [warm, [cluster, table, github]] = costs;
    expect(costs.slice(2)).toEqual([warm, [cluster, table + 1, github]]);
  });

  it('in blobs is one for each kustomization, and then only what changes, also after a cold start', async () => {
    const { moves, sweep, coldStart, blobsRead } = await startAuto(fleetOf(20), { unswept: true });
    await sweep();
    const counts = [blobsRead()];
    for (const change of [{ 'base/README.md': '1' }, { 'base/cm.yaml': '# a\nbase' }, { 'base/cm.yaml': 'b' }]) {
      coldStart();
      await moves(change);
      counts.push(blobsRead());
    }
    expect(counts).toEqual([21, 0, 2, 1]);
  });

  it("opens no value file and no template that cannot name a chart's file", async () => {
    const files = { ...chartFiles('chart'), 'env/a.yaml': 'a: 1\n' };
    const { edit, sync, sweep, blobsRead, moves } = await startAuto({ cart: {} }, { files });
    await edit('cart', { spec: { source: { path: 'chart', helm: { valueFiles: ['/env/a.yaml'] } } } });
    await sync('cart');
    await sweep();
    expect(blobsRead()).toBe(1);
    expect([await moves({ 'chart/README.md': '1' }), blobsRead()]).toEqual([[], 1]);
  });
});

it('stores no value of a source or a file', async () => {
  const files = {
    ...chartFiles('chart'),
    'chart/README.md': '1',
    'chart/templates/b.yaml': 'password: hunter2 {{ tpl .Values.b . }}',
    'chart/values.yaml': 'password: hunter2\n',
    'chart/.argocd-source.yaml': 'helm: {parameters: [{name: password, value: hunter2}]}\n',
    'base/kustomization.yaml': `
resources: ["https://me:hunter2@example.com/x?token=hunter2&ref=v1"]
secretGenerator: [{literals: [password=hunter2]}]
patches: [{patch: "stringData: {password: hunter2}"}]
helmCharts: [{name: x, repo: "https://me:hunter2@example.com", valuesInline: {password: hunter2}}]
generators: ["{apiVersion: builtin, kind: SecretGenerator, literals: [password=hunter2]}"]`,
  };
  const { edit, sweep, table, calls, store, logs, github } = await startAuto(
    { cart: {}, mail: {} },
    { files, unswept: true },
  );
  const helm = {
    values: 'password: hunter2',
    valuesObject: { password: 'hunter2' },
    valueFiles: ['https://me:hunter2@example.com/a.yaml'],
  };
  await edit('cart', {
    spec: { source: { repoURL: github.repoUrl('acme/fleet').replace('//', '//me:hunter2@'), path: 'chart', helm } },
  });
  await sweep();
  expect((await table.query('parsed')).length).toBeGreaterThan(3);
  expect(JSON.stringify([calls.table, await store.inferred.all(), logs])).not.toContain('hunter2');
});

it('forgets the files of an Application that is switched off', async () => {
  const { edit, sweep, table } = await startAuto({ cart: {} });
  expect([(await table.query('inferred')).length, (await table.query('reads')).length]).toEqual([1, 1]);
  await edit('cart', { metadata: { annotations: { 'pathgate/mode': 'off' } } });
  await sweep();
  expect([await table.query('inferred'), await table.query('reads')]).toEqual([[], []]);
});
