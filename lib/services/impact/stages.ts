import type { AppRecord, Staging } from '../../core/record/schema.js';
import type { Rollout } from '../../core/rollout/rollout.js';
import { fillStages } from '../../core/rollout/stages.js';
import type { Impact } from './impact.js';

export type Placement = Required<Pick<Impact, 'rollout' | 'stage' | 'stageNumber'>>;

/** An Application that a change moves, as far as its stage depends on it. */
export interface StagedApp {
  record: Pick<AppRecord, 'uid' | 'app' | 'rollouts' | 'held'>;
  staging: Staging;
}

/** By UID, the stage of each of these records whose target is part of a rollout. */
export function placements(rollouts: Rollout[], records: AppRecord[]): Map<string, Placement> {
  const staged = records.flatMap((record) => (record.target.staging ? { record, staging: record.target.staging } : []));
  return placeMembers(rollouts, staged);
}

/** By UID, the stage of each that a rollout selects and does not hold. */
export function placeMembers(rollouts: Rollout[], staged: StagedApp[]): Map<string, Placement> {
  const placed = new Map<string, Placement>();
  const byName = staged.toSorted((a, b) => (a.record.app < b.record.app ? -1 : 1));
  for (const { name, spec } of rollouts) {
    if (!spec) continue;
    const taking = byName.filter(
      ({ record }) => !record.held && record.rollouts.some(({ rollout }) => rollout === name),
    );
    for (const [index, { stage, members }] of fillStages(name, spec, taking).entries()) {
      const placement = { rollout: name, stage: stage.name, stageNumber: index + 1 };
      for (const { record } of members) placed.set(record.uid, placement);
    }
  }
  return placed;
}
