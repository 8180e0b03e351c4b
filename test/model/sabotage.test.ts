// A checker that cannot fail proves nothing. Each of these faults must break the promise that depends on it.

import { describe, expect, it } from 'vitest';
import { play } from './history.js';
import { PROMISES } from './promises.js';
import type { Hooks } from './world.js';

/** The search ends at the first history that shows it. */
const SEARCHED = 2000;

const isPermit = (patch): boolean =>
  patch.status?.operationState?.operation?.info?.some(({ name }) => name === 'pathgate/permit');

const without = (field: string): Hooks => ({ guardSpec: ({ [field]: _, ...spec }) => spec });

const SABOTAGES: [string, Hooks, keyof typeof PROMISES][] = [
  ['the guard serves no repository', without('repositories'), 'drift'],
  ['the guard knows of no hold', without('holds'), 'held'],
  ['the guard knows of no rollout', without('rollouts'), 'staged'],
  [
    'the guard takes pathgate to be alive for ever',
    { guardSpec: (spec) => ({ ...spec, aliveUntil: '2999-01-01' }) },
    'outage',
  ],
  [
    'a permit asks for no hard refresh',
    { patch: (patch) => (isPermit(patch) ? { status: patch.status } : patch) },
    'arrives',
  ],
  ['a patch also edits the spec', { patch: (patch) => ({ ...patch, spec: { project: 'other' } }) }, 'untouched'],
  [
    'it watches the whole repository',
    { application: replacing('"annotations":{', '"annotations":{"pathgate/paths":"annotation",') },
    'unrelated',
  ],
  ['on-drift is not read', { application: replacing('"pathgate/on-drift":"hold"', '"other":""') }, 'waits'],
  ['a rollback is not noticed', { application: replacing(/pathgate.roll|rolled-back/g, 'other') }, 'rollback'],
  ['Degraded is not noticed', { application: replacing(/Degraded/g, 'Progressing') }, 'halts'],
];

function replacing(text: string | RegExp, instead: string) {
  return (app) => JSON.parse(JSON.stringify(app).replace(text, instead));
}

describe('random histories', { timeout: 600_000 }, () => {
  it.for(SABOTAGES)('break a promise when %s', async ([, hooks, promise]) => {
    let failure = '';
    for (let seed = 0; seed < SEARCHED && !failure.endsWith(PROMISES[promise]); seed++) {
      failure = (await play(seed, hooks)).failure ?? '';
    }
    expect(failure).toContain(PROMISES[promise]);
  });

  it('have a sabotage for each promise', () => {
    expect(new Set(SABOTAGES.map(([, , promise]) => promise))).toEqual(new Set(Object.keys(PROMISES)));
  });
});
