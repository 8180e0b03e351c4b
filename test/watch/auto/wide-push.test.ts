import { describe, expect, it } from 'vitest';
import { handleDecisions, handlePushes } from '../../../lib/gate/dispatch.js';
import { fleetOf } from '../../gate/harness.js';
import { own, startAuto } from './scene.js';

const SIZES = [20, 40];

const chart = (name: string) => ({
  [`apps/${name}/kustomization.yaml`]: null,
  [`apps/${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
  [`apps/${name}/templates/cm.yaml`]: `# ${name}\n{{ tpl .Values.image . }}`,
  [`apps/${name}/values.yaml`]: `image: ${name}:1\n`,
});
const manifest = { edit: (name: string) => ({ [`apps/${name}/cm.yaml`]: `value: ${name}` }) };
const kustomization = {
  edit: (name: string) => ({
    [`apps/${name}/kustomization.yaml`]: `${Object.values(own(name, 'base'))}images: [{name: web, newTag: v2}]\n`,
  }),
};
const values = { files: chart, edit: (name: string) => ({ [`apps/${name}/values.yaml`]: `image: ${name}:2\n` }) };
const kindOf = (name: string) => [manifest, kustomization, values][Number(name.split('-')[1]) % 3];
const mixed = { files: (name) => kindOf(name).files?.(name), edit: (name) => kindOf(name).edit(name) };
const KINDS = { manifest, kustomization, values, mixed };

/** Enough to have a warm plan follow a push down its directories, and not list them whole. */
const UNUSED = Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`apps/unused/${index}`, 'x']));

/** Gives the calls to GitHub. Each batch of apply starts cold, as if it had a function to itself. */
async function pushToAll(size: number, { files, edit }, { isCold = false, hasDrift = false } = {}) {
  const names = Object.keys(fleetOf(size));
  const ofAll = (filesOf) => Object.assign({}, ...names.map((name) => filesOf?.(name)));
  const pipeline = await startAuto(fleetOf(size), { files: { ...UNUSED, ...ofAll(files) } });
  const { context, broker, coldStart } = pipeline;
  await pipeline.pushed({ 'docs/notes.md': 'since they were deployed' });
  for (const name of names) await pipeline.compare(name);
  for (const name of hasDrift ? names : []) await pipeline.drift(name);
  if (isCold) coldStart();
  pipeline.forgetCalls();

  await pipeline.deliver(pipeline.push(ofAll(edit)));
  await handlePushes(context, broker.take());
  const ofPlan = pipeline.calls.github.length;
  const next = () => broker.take(({ queue }) => queue === 'decisions', 10);
  for (let batch = next(); batch.length > 0; batch = next()) await handleDecisions(coldStart(), batch);
  expect(new Set(pipeline.patched())).toEqual(new Set(names));
  return { plan: ofPlan, apply: pipeline.calls.github.length - ofPlan };
}

describe.for(Object.keys(KINDS))('a push to every Application (%s)', (kind) => {
  it.for([
    ['warm', {}],
    ['cold, and with drift', { isCold: true, hasDrift: true }],
  ])('costs calls that do not grow with them: %s', async ([, options]) => {
    const counts = [];
    for (const size of SIZES) counts.push(await pushToAll(size, KINDS[kind], options));
    expect(counts.at(-1)).toEqual({ plan: counts[0].plan, apply: 0 });
    expect(counts[0].plan).toBeLessThanOrEqual(20);
  });
});

describe('a push to many Applications', () => {
  const toAll = (size: number, edit) => Object.assign({}, ...Object.keys(fleetOf(size)).map(edit));

  it('moves none of them for comments, and each for a file that it has begun to read', async () => {
    const { moves } = await startAuto(fleetOf(40));
    expect(await moves(toAll(40, (name) => ({ [`apps/${name}/cm.yaml`]: `# why\n${name}` })))).toEqual([]);
    expect(await moves(toAll(40, (name) => own(name, 'base', 'extra')))).toHaveLength(40);
    expect(await moves({ 'extra/cm.yaml': 'new' })).toHaveLength(40);
  });

  it('keeps the drift of one whose change is taken back but for a comment', async () => {
    const { pushed, drift, permit, cache } = await startAuto({ cart: {} });
    await drift('cart');
    const changed = await pushed({ 'apps/cart/cm.yaml': 'new' });
    expect([await permit('cart'), (await cache('cart')).heads[0].unlike]).toEqual([changed, expect.any(String)]);
    const back = await pushed({ 'apps/cart/cm.yaml': '# why\ncart' });
    expect(await permit('cart')).not.toBe(back);
  });

  it('costs apply a few listings, and none for each, when the ref has moved on meanwhile', async () => {
    const { context, broker, calls, deliver, push, coldStart, forgetCalls, patched } = await startAuto(fleetOf(30));
    for (const changes of [toAll(30, manifest.edit), { 'docs/notes.md': 'later' }]) {
      await deliver(push(changes));
      await handlePushes(
        context,
        broker.take(({ queue }) => queue === 'pushes'),
      );
    }
    forgetCalls();
    await handleDecisions(coldStart(), broker.take());
    expect([patched().length, calls.github.length]).toEqual([30, 1]);
  });

  it('lists a few directories whole where GitHub cuts the commit', async () => {
    const github = { treeLimits: { entries: 500 } };
    const vendored = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`vendor/${index}`, 'x']));
    const { coldStart, pushed, calls, patched } = await startAuto(fleetOf(60), { github, files: vendored });
    coldStart();
    await pushed(toAll(60, kustomization.edit));
    expect(patched()).toHaveLength(60);
    expect(calls.github.length).toBeLessThanOrEqual(25);
  });

  it('lists their parent whole when a base changes, and only that parent is in memory', async () => {
    const github = { treeLimits: { entries: 500 } };
    const vendored = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`vendor/${index}`, 'x']));
    const { coldStart, moves, calls } = await startAuto(fleetOf(60), { github, files: vendored });
    coldStart();
    expect(await moves(manifest.edit('app-0'))).toEqual(['app-0']);
    expect(await moves({ 'base/cm.yaml': 'new' })).toHaveLength(60);
    expect(calls.github.length).toBeLessThanOrEqual(15);
  });
});
