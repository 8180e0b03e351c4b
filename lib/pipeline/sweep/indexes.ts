import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import type { AppRecord } from '../../core/record/schema.js';
import { type Rollout, readRollouts } from '../../core/rollout/rollout.js';
import type { Cursor } from '../../core/watch/cursor.js';
import { byRepository, reindex } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { isSameValue } from '../store/collection.js';
import { cursorId, stateOf, valuesOf } from '../store/store.js';

// What the sweep derives from the records for plan and apply. Nothing is written unless it has changed.

export async function listRollouts({ cluster, settings, table }: SweepContext): Promise<Rollout[]> {
  const configMaps = await cluster.listConfigMaps(settings.argocdNamespace, `${ROLLOUT_LABEL}=true`);
  return readRollouts(configMaps, valuesOf(await stateOf(table).rollouts.all()));
}

export async function storeRollouts(
  { table, log }: SweepContext,
  rollouts: Rollout[],
  records: AppRecord[],
): Promise<void> {
  const state = stateOf(table);
  const stored = await state.rollouts.all();
  for (const rollout of rollouts) {
    const { name, error } = rollout;
    const members = records.filter((record) => record.rollouts.some((member) => member.rollout === name));
    const listed = { ...rollout, members: members.map(({ uid }) => uid).sort() };
    const known = stored.find(({ id }) => id === name) ?? { id: name, version: 0 };
    if (isSameValue(known.value, listed)) continue;
    await state.rollouts.replace(known, listed);
    if (error) log.error('a rollout is invalid, and holds its Applications', { rollout: name, ...error });
  }
  for (const { id } of stored.filter((known) => !rollouts.some(({ name }) => name === known.id))) {
    await state.rolloutStates.remove(id);
    await state.rollouts.remove(id);
  }
}

/** Gives the repositories that are followed. */
export async function storeIndexes({ table, clock }: SweepContext, records: AppRecord[]): Promise<string[]> {
  const { indexes } = stateOf(table);
  const stored = new Map((await indexes.all()).map((index) => [index.id, index]));
  const groups = byRepository(records);
  for (const [repo, followers] of groups) {
    const known = stored.get(repo) ?? { id: repo, version: 0 };
    const index = reindex(known.value, repo, followers, clock.now());
    // If another sweep wrote first, the next one makes up any difference.
    if (index !== known.value) await indexes.replace(known, index);
  }
  for (const repo of stored.keys()) if (!groups.has(repo)) await indexes.remove(repo);
  return [...groups.keys()];
}

/** Drops the cursors of refs that nobody follows any more, and gives the others by id. */
export async function pruneCursors(
  { table }: SweepContext,
  records: AppRecord[],
): Promise<Map<string, Cursor | undefined>> {
  const { cursors } = stateOf(table);
  const refs = new Map(
    records.flatMap(({ sources }) =>
      sources.flatMap((source) => (source ? [[`${source.repo} ${source.ref}`, source] as const] : [])),
    ),
  );
  const followed = new Set([...refs.values()].map(cursorId));
  const stored = await cursors.all();
  for (const { id } of stored) if (!followed.has(id)) await cursors.remove(id);
  return new Map(stored.map(({ id, value }) => [id, value]));
}
