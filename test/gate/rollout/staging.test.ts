import { describe, expect, test } from 'vitest';
import { phaseOf } from '../../../lib/gate/rollout/stages.js';

const moving = { change: 'c1', stage: 'canary', admittedAt: 1 };
const STAGINGS = {
  waiting: { change: 'c1' },
  moving,
  passed: { ...moving, passedAt: 2 },
  promoted: { ...moving, promoted: true },
  failed: { ...moving, passedAt: 2, failure: 'Degraded' },
  retired: { ...moving, passedAt: 2, retired: true },
};
const PHASES = Object.keys(STAGINGS);

/** The phase after each event, from each of PHASES. A dot is no change, and `none` is out of the rollout's change. */
const TABLE = [
  [{ kind: 'admitted', stage: 'canary', at: 5 }, 'moving . . . . .'],
  [{ kind: 'passed', at: 5 }, 'passed passed . . . .'],
  [{ kind: 'failed', cause: 'rolled back' }, 'failed failed failed . . .'],
  [{ kind: 'timed out' }, '. failed . . . .'],
  [{ kind: 'edited', arrived: false }, '. . . . . none'],
  [{ kind: 'edited', arrived: true }, '. failed . . . none'],
  [{ kind: 'refused', cause: 'a typo' }, 'none failed . . . none'],
  [{ kind: 'superseded', change: 'c2', byEdit: false }, 'waiting waiting waiting waiting waiting waiting'],
  [{ kind: 'superseded', change: 'c2', byEdit: true }, 'waiting waiting waiting waiting failed waiting'],
  [{ kind: 'resumed' }, '. . . . moving .'],
  [{ kind: 'promoted' }, '. promoted promoted . promoted .'],
  [{ kind: 'retired', left: false }, 'retired retired retired retired . .'],
  [{ kind: 'retired', left: true }, 'retired retired retired retired retired .'],
];

describe.each(TABLE)('%j', (event, row) => {
  test(`leads to: ${row}`, () => {
    const outcomes = PHASES.map((phase) => {
      const after = transition(STAGINGS[phase], event);
      return after === STAGINGS[phase] ? '.' : after ? phaseOf(after) : 'none';
    });
    expect(outcomes.join(' ')).toBe(row);
  });

  test('brings an Application into a rollout only if it is a new change', () => {
    expect(transition(undefined, event)).toEqual(event.kind === 'superseded' ? { change: 'c2' } : undefined);
  });
});

test('a member that was on its way keeps its slot through any number of newer commits', () => {
  const superseded = (staging, change) => transition(staging, { kind: 'superseded', change, byEdit: false });
  expect(superseded(superseded(moving, 'c2'), 'c3')).toEqual({ change: 'c3', moving: true });
  expect(superseded(STAGINGS.passed, 'c2')).toEqual({ change: 'c2' });
});

test('promoting a failed member that awaits its stage does not take it past the earlier ones', () => {
  const failed = { change: 'c2', failure: 'Degraded' };
  expect(transition(failed, { kind: 'promoted', awaitsItsStage: true })).toEqual({ change: 'c2' });
});

test('a failed member that an edit points at other files is admitted again, and stays failed', () => {
  const pointed = transition(STAGINGS.failed, { kind: 'superseded', change: 'c0', byEdit: true });
  expect(transition(pointed, { kind: 'admitted', stage: 'canary', at: 5 })).toEqual({
    change: 'c0',
    stage: 'canary',
    admittedAt: 5,
    failure: 'Degraded',
  });
});

test('a member that is refused while an older change is on its way has failed', () => {
  const refused = transition({ change: 'c2', moving: true }, { kind: 'refused', cause: 'a typo' });
  expect(refused).toMatchObject({ change: 'c2', failure: 'it cannot be served: a typo' });
});

test('a target with no admission waits for one only in a phase in which it can get one', () => {
  for (const { admittedAt: _, ...staging } of PHASES.map((phase) => STAGINGS[phase])) {
    const isAdmissible = transition(staging, { kind: 'admitted', stage: 'canary', at: 5 }) !== staging;
    expect(awaitsItsStage({ target: { staging }, rollouts: [{}] }), phaseOf(staging)).toBe(isAdmissible);
  }
});
