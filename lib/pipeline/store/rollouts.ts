import pMap from 'p-map';
import type { AppRecord } from '../../core/record/schema.js';
import { restaged, type StagingEvent } from '../../core/record/staging.js';
import { assess, type RolloutView } from '../../core/rollout/assess.js';
import { doubtsAfter } from '../../core/rollout/readiness.js';
import type { Rollout } from '../../core/rollout/rollout.js';
import type { Member } from '../../core/rollout/stages.js';
import { valuesOf } from './collection.js';
import { rolloutStateIn, type Store } from './store.js';

// Reading and changing where targets stand in their rollouts.

const AT_ONCE = 8;

export async function viewRollout(store: Store, rollout: Rollout, now: number): Promise<RolloutView> {
  const { rolloutStates, records } = store;
  const state = rolloutStateIn(await rolloutStates.get(rollout.name));
  const members = valuesOf(await records.getMany(rollout.members));
  return {
    rollout,
    state,
    members,
    assessment:
      rollout.spec &&
      assess(rollout.name, rollout.spec, members, state, now, (earlier) =>
        doubtsAfter(rollout.name, earlier, members, () => undefined),
      ),
  };
}

export async function viewRollouts(store: Store, now: number): Promise<RolloutView[]> {
  const rollouts = valuesOf(await store.rollouts.all());
  return pMap(rollouts, (rollout) => viewRollout(store, rollout, now), { concurrency: AT_ONCE });
}

/** Gives the records that were changed. A target that has been replaced is left alone. */
export async function storeEvents(
  store: Store,
  events: { uid: string; target: string; event: StagingEvent }[],
): Promise<AppRecord[]> {
  const storeOne = async ({ uid, target, event }: (typeof events)[number]): Promise<AppRecord[]> => {
    let changed: AppRecord | undefined;
    await store.records.update(uid, (record) => {
      const after = record?.target.id === target ? restaged(record, event) : record;
      changed = after === record ? undefined : after;
      return after;
    });
    return changed ? [changed] : [];
  };
  return (await pMap(events, storeOne, { concurrency: AT_ONCE })).flat();
}

export function restage(store: Store, members: Member[], event: StagingEvent): Promise<AppRecord[]> {
  return storeEvents(
    store,
    members.map(({ record }) => ({ uid: record.uid, target: record.target.id, event })),
  );
}
