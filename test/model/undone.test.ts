import { expect, it, vi } from 'vitest';
import { playHistory } from './history.js';

// Each of the rollout's rules is put back to a plausible wrong one, to show that the model notices.

// The rarest of these shows in about one rollout of 30, and the search ends at the first.
const SEEDS = 600;

const undone = vi.hoisted(() => ({ rule: '' }));

vi.mock('../../lib/gate/rollout/stages.js', async (original) => {
  const real = await original();
  const transition = (staging, event) =>
    undone.rule === 'edit' && event.kind === 'edited' && staging?.failure
      ? { ...staging, failure: undefined, passedAt: undefined }
      : real.transition(staging, event);
  return { ...real, transition };
});

vi.mock('../../lib/gate/rollout/member.js', async (original) => {
  const real = await original();
  const lastVerdictOn = (situation, soaked) =>
    undone.rule === 'last look' && configKey(situation.app, situation.config) !== situation.record.key
      ? 'healthy'
      : real.lastVerdictOn(situation, soaked);
  return { ...real, lastVerdictOn };
});

vi.mock('../../lib/core/rollout/readiness.js', async (original) => {
  const real = await original();
  const doubtsAfter = (name, earlier, records, cursorOf) =>
    real.doubtsAfter(name, earlier, records, undone.rule === 'unread ref' ? () => undefined : cursorOf);
  return { ...real, doubtsAfter };
});

it.each([
  ['an edit clears a failure', 'edit'],
  ['an edited canary is taken for a healthy one', 'last look'],
  ['a canary whose ref cannot be read is skipped', 'unread ref'],
])('production gets what no canary vouches for when %s', { timeout: 600_000 }, async (_, rule) => {
  undone.rule = rule;
  let broken = '';
  // The odd seeds have a rollout.
  for (let seed = 1; seed < SEEDS && !broken; seed += 2) {
    broken = await playHistory(seed).then(
      () => '',
      (error) => error.message,
    );
  }
  expect(broken).toMatch(/^stages/);
});
