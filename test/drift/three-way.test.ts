// The three-way rule over generated cases, on a model of Argo CD.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Application } from '../../lib/argocd/application.js';
import { groupOf } from '../../lib/drift/edits.js';
import { type JudgedEdit, judgeEdits, rulesFor } from '../../lib/drift/keep.js';
import { applicationManifest } from '../rig/manifests.js';
import { afterOperations, type Case, cases, editedByHand, firstVersion, manifestOf } from './three-way-cases.js';
import { modelCluster } from './three-way-model.js';
import { describeRound, faultsIn, waits } from './three-way-oracle.js';

const { PATHGATE_TEST_SEED: seed = '1', PATHGATE_TEST_CASES: size = '600' } = process.env;
const RUNS = { seed: Number(seed), numRuns: Number(size) };

type Sabotage = (edit: JudgedEdit) => JudgedEdit | [];

/** Plays both rounds, or up to the first that has a fault. */
function play(one: Case, sabotage: Sabotage = (edit) => edit) {
  const syncPolicy = { syncOptions: one.isServerSide ? ['ServerSideApply=true'] : [] };
  const app = applicationManifest('case', 'https://example.com/fleet.git', { syncPolicy }) as Application;
  const cluster = modelCluster(one);
  const fates = new Set<string>();
  let deployed = firstVersion(one);
  cluster.sync(manifestOf(one, 'case', deployed), []);

  for (const round of one.rounds) {
    cluster.save(editedByHand(one, cluster.get(), round), round.manager);
    const [live, target] = [cluster.get(), afterOperations(one, deployed, round.inGit, 'git')];
    const [before, after] = [deployed, target].map((version) => manifestOf(one, 'case', version));
    const resources = [{ group: groupOf(live), kind: one.kind, namespace: 'case', name: 'case', live }];
    const edits = judgeEdits({ app, deployed: [() => before], target: () => after, resources }).flatMap(sabotage);
    if (!waits(edits)) cluster.sync(after, rulesFor(edits));

    const played = { deployed, target, live, edits, synced: waits(edits) ? undefined : cluster.get() };
    const faults = faultsIn(one, played);
    if (faults.length > 0) return { fates, faults: [...faults, ...describeRound(one, played)] };
    for (const { fate } of edits) fates.add(fate);
    fates.add(waits(edits) ? 'waited' : 'synced');
    if (!waits(edits)) deployed = target;
  }
  return { fates, faults: [] };
}

test("Git's changes arrive, other edits stay, and a change waits only where it must", () => {
  const played: Set<string>[] = [];
  const holds = (one: Case): void => {
    const { fates, faults } = play(one);
    expect(faults.join('\n')).toBe('');
    played.push(fates);
  };
  fc.assert(fc.property(cases, holds), RUNS);

  const share = (fate: string): number => played.filter((fates) => fates.has(fate)).length / played.length;
  expect(share('kept')).toBeGreaterThan(0.7);
  expect(share('overwritten')).toBeGreaterThan(0.1);
  expect(share('adopted')).toBeGreaterThan(0.1);
  expect(share('lost')).toBeGreaterThan(0.1);
  expect(share('synced')).toBeGreaterThan(0.75);
});

const when =
  (fate: string, change: (edit: JudgedEdit) => object): Sabotage =>
  (edit) =>
    edit.fate === fate ? { ...edit, ...change(edit) } : edit;

test.each<[string, Sabotage, RegExp]>([
  ['names no field in its rules', when('kept', () => ({ field: undefined })), /lost its edit/],
  ['keeps the map around a field', when('kept', ({ path }) => ({ field: path.slice(0, 2) })), /have Git's value/],
  [
    "keeps an edit against Git's change",
    when('overwritten', ({ path }) => ({ fate: 'kept', field: path })),
    /have Git's value/,
  ],
  ['overwrites in silence', when('overwritten', () => ({ fate: 'adopted' })), /not reported as overwritten/],
  ['waits where it could overwrite', when('overwritten', () => ({ fate: 'lost' })), /waits for no good reason/],
  ['waits where it could keep', when('kept', () => ({ fate: 'lost' })), /waits for no good reason/],
  ['never waits', when('lost', () => ({ fate: 'kept' })), /lost its edit/],
  ["keeps an item whatever Git's order", when('lost', ({ path }) => ({ fate: 'kept', field: path })), /Git's order/],
  ['misses removals', (edit) => (edit.live === undefined ? [] : edit), /is not reported/],
])('the oracle finds out an engine that %s', (_, sabotage, fault) => {
  const sample = fc.sample(cases, { seed: 1, numRuns: 600 });
  expect(sample.some((one) => fault.test(play(one, sabotage).faults.join('\n')))).toBe(true);
});
