// The three-way rule on a real Argo CD. PATHGATE_TEST_SEED, PATHGATE_TEST_CASES and PATHGATE_TEST_ARGO choose another
// sample, its size and Argo CD's version.
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { deploy } from '../drift/three-way-argo.js';
import { afterOperations, cases, editedByHand, firstVersion, manifestOf } from '../drift/three-way-cases.js';
import { describeRound, faultsIn, waits } from '../drift/three-way-oracle.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { useWorld } from './set-up.js';

const { PATHGATE_TEST_SEED: seed = '1', PATHGATE_TEST_CASES: size = '60', PATHGATE_TEST_ARGO: version } = process.env;
const SAMPLE = fc.sample(cases, { seed: Number(seed), numRuns: Number(size) });

const world = useWorld({ server: true, validated: [], version });

function definition(kind: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind, plural },
      versions,
      preserveUnknownFields: false,
    },
  };
}

beforeAll(async () => {
  await world.kubernetes.create(definition('Widget'));
});

describe.concurrent.each([
  { apply: 'client-side', syncOptions: [] },
  { apply: 'server-side', syncOptions: ['ServerSideApply=true'] },
])('with $apply apply', ({ apply, syncOptions }) => {
  test('generated cases hold the rule through two syncs', { timeout: 3_000_000 }, async () => {
    const all = SAMPLE.map((one, at) => ({ one, name: `case-${at}`, deployed: firstVersion(one), isOver: false }));
    const own = all.filter(({ one }) => one.isServerSide === (apply === 'server-side'));
    const manifests = () => own.map(({ one, name, deployed }) => manifestOf(one, name, deployed));
    const app = await deploy(world, `${apply}-cases`, manifests(), syncOptions);
    expect(await app.edits()).toEqual([]);

    const faults: string[] = [];
    const fates: string[] = [];
    for (const round of [0, 1]) {
      const changes = await Promise.all(
        own.map(async (state) => {
          const { one, name, deployed } = state;
          const { manager, inGit } = one.rounds[round];
          const found = await app.get(manifestOf(one, name, deployed));
          const live = await app.save(editedByHand(one, found, one.rounds[round]), manager);
          return { state, deployed, live, target: afterOperations(one, deployed, inGit, 'git') };
        }),
      );
      const judged = await app.edits(
        app.commit(changes.map(({ state, target }) => manifestOf(state.one, state.name, target))),
      );
      // A change that waits would hold up all the others, so it is left out of the commit that is synced.
      const editsOf = (name: string) => judged.filter(({ resource }) => resource.name === name);
      for (const { state, target } of changes) if (!waits(editsOf(state.name))) state.deployed = target;
      const revision = app.commit(manifests());
      const failures = await app.sync(revision, await app.edits(revision));

      for (const { state, ...versions } of changes.filter(({ state }) => !state.isOver)) {
        const edits = editsOf(state.name);
        const played = { ...versions, edits, synced: waits(edits) ? undefined : await app.get(versions.live) };
        const found = failures.has(state.name) ? [failures.get(state.name)] : faultsIn(state.one, played);
        fates.push(...edits.map(({ fate }) => fate));
        state.isOver = found.length > 0;
        if (state.isOver)
          faults.push(
            [`${JSON.stringify(state.one)}, round ${round}`, ...found, ...describeRound(state.one, played)].join(
              '\n  ',
            ),
          );
      }
    }
    await app.delete();
    expect(faults.length, faults.join('\n')).toBe(0);
    expect(fates).toEqual(expect.arrayContaining(['kept', 'overwritten', 'lost']));
  });
});
