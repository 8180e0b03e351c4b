import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { type Rollout, readRollouts } from '../../core/rollout/rollout.js';
import type { SweepContext } from '../context.js';
import { isSameValue, type Stored, valuesOf } from '../store/collection.js';
import type { Store } from '../store/store.js';
import type { Tolerate } from './tolerate.js';

// The rollouts that the sweep stores for apply. If someone else writes first, the next sweep makes up any difference.

export async function listRollouts(context: SweepContext): Promise<Rollout[]> {
  return readRollouts(await listRolloutDefinitions(context), valuesOf(await context.store.rollouts.all()));
}

/**
 * As `listRollouts`, and marks the stored ones that differ as changing. While some members are placed by the old
 * definition and some by the new, a stage could seem to have nobody.
 */
export async function openRollouts(context: SweepContext): Promise<Rollout[]> {
  const { store } = context;
  const configMaps = await listRolloutDefinitions(context);
  const known = await store.rollouts.all();
  const listed = readRollouts(configMaps, valuesOf(known));
  for (const stored of known) {
    const { spec } = listed.find(({ name }) => name === stored.id) ?? {};
    const mark = (rollout: Rollout | undefined): Rollout | undefined =>
      !rollout || rollout.changing || isSameValue(rollout.spec, spec) ? rollout : { ...rollout, changing: true };
    await store.rollouts.update(stored.id, mark, stored);
  }
  return listed;
}

export function listRolloutDefinitions({ cluster, settings }: SweepContext): Promise<unknown[]> {
  return cluster.listConfigMaps(settings.argocdNamespace, `${ROLLOUT_LABEL}=true`);
}

export async function storeRollouts(context: SweepContext, rollouts: Rollout[], tolerate: Tolerate): Promise<void> {
  const { store, report } = context;
  const stored = await store.rollouts.all();
  for (const rollout of rollouts) {
    const { name, error } = rollout;
    const known = stored.find(({ id }) => id === name) ?? { id: name, version: 0 };
    const members = [...rollout.members, ...(await otherMembers(store, rollout, known))].sort();
    const saved = await store.rollouts.save(known, { ...rollout, members }).catch(tolerate);
    if (error && saved && saved !== known) await report({ event: 'rollout invalid', rollout: name, ...error });
  }
  for (const known of stored.filter(({ id, newer }) => !newer && !rollouts.some(({ name }) => name === id))) {
    // The rollout goes last, since it is how the next sweep finds the state.
    if (await store.rolloutStates.remove(await store.rolloutStates.get(known.id))) await store.rollouts.remove(known);
  }
}

/** Those that apply has entered meanwhile, and those whose record cannot be read, or their stage would be skipped. */
async function otherMembers(store: Store, { name, members }: Rollout, known: Stored<Rollout>): Promise<string[]> {
  const found = new Set(members);
  const others = known.value?.members.filter((uid) => !found.has(uid)) ?? [];
  return (await store.records.getMany(others))
    .filter(({ value, version }) => (value ? value.rollouts.some(({ rollout }) => rollout === name) : version > 0))
    .map(({ id }) => id);
}
