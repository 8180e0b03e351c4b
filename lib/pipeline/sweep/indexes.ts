import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import type { AppRecord } from '../../core/record/schema.js';
import { type Rollout, readRollouts } from '../../core/rollout/rollout.js';
import type { Cursor } from '../../core/watch/cursor.js';
import { type RepositoryIndex, reindex } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { type Stored, valuesOf } from '../store/collection.js';
import { cursorId } from '../store/store.js';
import type { Tolerate } from './tolerate.js';

// What the sweep derives from the records for plan and apply. Nothing is written unless it has changed.
// If another sweep writes first, the next one makes up any difference.

export async function listRollouts({ cluster, settings, store }: SweepContext): Promise<Rollout[]> {
  const configMaps = await cluster.listConfigMaps(settings.argocdNamespace, `${ROLLOUT_LABEL}=true`);
  return readRollouts(configMaps, valuesOf(await store.rollouts.all()));
}

export async function storeRollouts(
  { store, report }: SweepContext,
  rollouts: Rollout[],
  records: Stored<AppRecord>[],
  tolerate: Tolerate,
): Promise<void> {
  const stored = await store.rollouts.all();
  for (const rollout of rollouts) {
    const { name, error } = rollout;
    const known = stored.find(({ id }) => id === name) ?? { id: name, version: 0 };
    // A member whose record cannot be read stays one, or its stage would be skipped.
    const members = records.filter(({ id, value }) =>
      value ? value.rollouts.some((member) => member.rollout === name) : known.value?.members.includes(id),
    );
    const saved = await store.rollouts
      .save(known, { ...rollout, members: members.map(({ id }) => id).sort() })
      .catch(tolerate);
    if (error && saved && saved !== known) await report({ event: 'rollout invalid', rollout: name, ...error });
  }
  for (const known of stored.filter(({ id, newer }) => !newer && !rollouts.some(({ name }) => name === id))) {
    // The rollout goes last, since it is how the next sweep finds the state.
    if (await store.rolloutStates.remove(await store.rolloutStates.get(known.id))) await store.rollouts.remove(known);
  }
}

export async function storeIndexes(
  { store, clock }: SweepContext,
  followers: Map<string, AppRecord[]>,
  read: Stored<RepositoryIndex>[] | undefined,
  tolerate: Tolerate,
): Promise<void> {
  const stored = new Map((read ?? (await store.indexes.all())).map((index) => [index.id, index]));
  for (const [repo, records] of followers) {
    const known = stored.get(repo) ?? { id: repo, version: 0 };
    await store.indexes.save(known, reindex(known.value, repo, records, clock.now())).catch(tolerate);
  }
  for (const [repo, known] of stored) if (!followers.has(repo)) await store.indexes.remove(known).catch(tolerate);
}

/** Drops the cursors of refs that nobody follows any more, and gives all that there were. */
export async function pruneCursors(
  { store }: SweepContext,
  records: AppRecord[],
  tolerate: Tolerate,
): Promise<Stored<Cursor>[]> {
  const refs = new Map(
    records.flatMap(({ sources }) =>
      sources.flatMap((source) => (source ? [[`${source.repo} ${source.ref}`, source] as const] : [])),
    ),
  );
  const followed = new Set([...refs.values()].map(cursorId));
  const stored = await store.cursors.all();
  const drop = async (cursor: Stored<Cursor>): Promise<void> => {
    // The cursor goes last, since it is how the next sweep finds the paths.
    if (await store.inferred.remove(await store.inferred.get(cursor.id))) await store.cursors.remove(cursor);
  };
  for (const cursor of stored) if (!followed.has(cursor.id)) await drop(cursor).catch(tolerate);
  return stored;
}
