import pMap from 'p-map';
import type { SetRecord } from '../../core/application-set/record.js';
import { fieldsOf, mapsOf } from '../../core/inputs/fields.js';
import { applyMessageFor, type Hint, type Message, rolloutMessages, startChain } from '../../core/messages.js';
import type { ApplicationChange } from '../../core/ports.js';
import type { AppRecord } from '../../core/record/schema.js';
import { withEntries } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { listHolds } from '../holds.js';
import { valuesOf } from '../store/collection.js';
import { listRollouts } from '../sweep/indexes.js';
import { newPass, takeIn } from '../sweep/take-in.js';
import { splitName } from './live.js';

const AT_ONCE = 16;

/**
 * Does for the Applications that a set has touched since the version `from` what a sweep does for all.
 * Says whether the set was seen to create, edit or delete one.
 */
export async function takeInGenerated(
  context: SweepContext,
  set: SetRecord,
  from: string,
  delivery: string,
): Promise<boolean> {
  const { cluster, store, report } = context;
  const [namespace] = splitName(set.set);
  const changes = await changesOf(context, set, from);
  const names = new Map(changes.map(({ metadata }) => [String(metadata.uid), String(metadata.name)]));
  if (names.size === 0) return false;

  // The records are read before the Applications, so that a sweep's later sighting is not overwritten.
  const before = await store.records.getMany([...names.keys()]);
  const [rollouts, holds] = await Promise.all([listRollouts(context), listHolds(context)]);
  const pass = newPass(context, new Map(before.map((stored) => [stored.id, stored])), rollouts, holds);
  const errors: unknown[] = [];
  const takeOne = async ([uid, name]: [string, string]): Promise<void> => {
    const raw = await cluster.getApplication(namespace, name);
    if (fieldsOf(fieldsOf(raw).metadata).uid === uid) await takeIn(pass, raw);
  };
  await pMap(names, (entry) => takeOne(entry).catch((error: unknown) => errors.push(error)), { concurrency: AT_ONCE });

  const records = valuesOf([...pass.swept.records.values()]);
  await announce(context, records, [...valuesOf(before), ...records], pass.swept.unfinished, delivery);
  const edited = before.filter(({ id, value }) => value?.key !== pass.swept.records.get(id)?.value?.key);
  if (edited.length > 0) await report({ event: 'set taken in', delivery, set: set.set, applications: edited.length });
  if (errors.length > 0) throw errors[0];
  return edited.length > 0 || changes.some(({ type, metadata }) => type !== 'MODIFIED' || metadata.deletionTimestamp);
}

async function changesOf(
  { cluster, settings }: SweepContext,
  set: SetRecord,
  from: string,
): Promise<ApplicationChange[]> {
  const [namespace] = splitName(set.set);
  const isOwned = ({ metadata }: ApplicationChange): boolean =>
    mapsOf(metadata.ownerReferences).some(({ uid }) => uid === set.uid);
  const watched = await cluster.watchApplications(namespace, from, settings.selector);
  if (watched) return watched.filter(isOwned);
  // The server no longer remembers that far back, as after its restart.
  const listed: ApplicationChange[] = [];
  for await (const page of cluster.listApplications(namespace, settings.selector)) {
    const changes = page.map(
      (raw): ApplicationChange => ({ type: 'MODIFIED', metadata: fieldsOf(fieldsOf(raw).metadata) }),
    );
    listed.push(...changes.filter(isOwned));
  }
  return listed;
}

/** Enters the records in their rollouts and indexes, and has plan and apply look at them. */
async function announce(
  { store, outbox, clock }: SweepContext,
  records: AppRecord[],
  everFollowing: AppRecord[],
  unfinished: ReadonlySet<string>,
  delivery: string,
): Promise<void> {
  // A chain of its own, since the wait for the controller may have used up most of the set's hops.
  const chain = startChain(delivery);
  for (const { name } of rolloutMessages(records, chain)) {
    const joining = records.filter(({ rollouts }) => rollouts.some(({ rollout }) => rollout === name));
    // One that no sweep has stored yet would lack its other members.
    await store.rollouts.update(name, (rollout) => {
      const members = [...new Set([...(rollout?.members ?? []), ...joining.map(({ uid }) => uid)])].sort();
      return rollout && members.length > rollout.members.length ? { ...rollout, members } : rollout;
    });
  }
  const sourcesOf = (all: AppRecord[]): { repo: string; ref: string }[] =>
    all.flatMap(({ sources }) => sources.flatMap((source) => source ?? []));
  for (const repo of new Set(sourcesOf(everFollowing).map((source) => source.repo))) {
    await store.indexes.update(repo, (index) => withEntries(index, repo, records, clock.now()));
  }
  const hints = new Map(
    sourcesOf(records).map(({ repo, ref }): [string, Hint] => [
      `${repo} ${ref}`,
      { ...chain, kind: 'hint', repo, tracked: ref },
    ]),
  );
  const looks = records.flatMap((record): Message[] =>
    unfinished.has(record.uid) ? [applyMessageFor(record, chain)] : [],
  );
  await outbox.send([...hints.values(), ...looks]);
}
