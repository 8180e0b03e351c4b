import type { AppRecord } from '../../core/record/schema.js';
import type { Rollout } from '../../core/rollout/rollout.js';
import { fillStages } from '../../core/rollout/stages.js';
import type { Impact } from './impact.js';

export type Placement = Required<Pick<Impact, 'rollout' | 'stage' | 'stageNumber'>>;

/** By UID, the stage of each of these records whose target is part of a rollout. */
export function placements(rollouts: Rollout[], records: AppRecord[]): Map<string, Placement> {
  const placed = new Map<string, Placement>();
  const byName = records.toSorted((a, b) => (a.app < b.app ? -1 : 1));
  for (const { name, spec } of rollouts) {
    if (!spec) continue;
    const taking = byName.flatMap((record) => {
      const { staging } = record.target;
      const takesPart = staging && !record.held && record.rollouts.some(({ rollout }) => rollout === name);
      return takesPart ? { record, staging } : [];
    });
    for (const [index, { stage, members }] of fillStages(name, spec, taking).entries()) {
      const placement = { rollout: name, stage: stage.name, stageNumber: index + 1 };
      for (const { record } of members) placed.set(record.uid, placement);
    }
  }
  return placed;
}
