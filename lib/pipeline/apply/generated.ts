import pMap from 'p-map';
import type { SetRecord } from '../../core/application-set/record.js';
import { parseApplication } from '../../core/argocd/application.js';
import { fieldsOf, mapsOf, metadataOf } from '../../core/inputs/fields.js';
import { applyMessageFor, type Hint, type Message, rolloutMessages, startChain } from '../../core/messages.js';
import type { ApplicationChange } from '../../core/ports.js';
import type { AppRecord } from '../../core/record/schema.js';
import { type Served, withEntries } from '../../core/watch/repository-index.js';
import { asIndexed } from '../../gate/cache.js';
import type { SweepContext } from '../context.js';
import { listHolds } from '../holds.js';
import { isServed, splitName } from '../live.js';
import { type Stored, valuesOf } from '../store/collection.js';
import { gatePass } from '../sweep/gate-pass.js';
import { listRollouts } from '../sweep/rollouts.js';
import { newPass, type Sighting, takeInLive } from '../sweep/take-in.js';

const AT_ONCE = 16;
const MOST_MEMBERS = 250;
/** A push has caused these looks, so they are not left to the sweep's lane. */
const GENERATED_LANE = 'generated';

// Doing for some of a set's Applications what a sweep does for all.

/** Those that have changed since the version `from`. Says whether the set was seen to create, edit or delete one. */
export async function takeInChanged(
  context: SweepContext,
  set: SetRecord,
  from: string,
  delivery: string,
): Promise<boolean> {
  const changes = await changesOf(context, set, from);
  const edited = await takeInAll(
    context,
    set,
    changes.map(({ metadata }) => metadata),
    delivery,
  );
  return edited > 0 || changes.some(({ type, metadata }) => type !== 'MODIFIED' || metadata.deletionTimestamp);
}

/** Those that the `live` set names in its status. Of a large set, first those that are not in the index. */
export async function takeInMembers(
  context: SweepContext,
  set: SetRecord,
  live: unknown,
  delivery: string,
): Promise<void> {
  const { cluster, store, settings } = context;
  const [namespace] = splitName(set.set);
  const indexed = new Set((await store.indexes.get(set.repo)).value?.apps.map(({ app }) => app));
  const isKnown = (name: string): number => Number(indexed.has(`${namespace}/${name}`));
  const names = mapsOf(fieldsOf(fieldsOf(live).status).resources).map(({ name }) => String(name));
  const chosen = names.sort((a, b) => isKnown(a) - isKnown(b)).slice(0, MOST_MEMBERS);
  const read = await pMap(chosen, (name) => cluster.getApplication(namespace, name), { concurrency: AT_ONCE });
  const served = read.map(parseApplication).flatMap((parsed) => ('application' in parsed ? parsed.application : []));
  const members = served.filter((app) => isServed(app, settings)).map(({ metadata }) => metadata);
  await takeInAll(context, set, members, delivery);
}

/** Gives how many were new or edited. */
async function takeInAll(
  context: SweepContext,
  set: SetRecord,
  found: { uid?: unknown; name?: unknown }[],
  delivery: string,
): Promise<number> {
  const { store, report } = context;
  const [namespace] = splitName(set.set);
  const names = new Map(found.map(({ uid, name }) => [String(uid), String(name)]));
  if (names.size === 0) return 0;

  // The records are read before the Applications, so that a sweep's later sighting is not overwritten.
  const before = await store.records.getMany([...names.keys()]);
  const caches = new Map(valuesOf(await store.appCaches.getMany([...names.keys()])).map((cache) => [cache.uid, cache]));
  const [rollouts, holds] = await Promise.all([listRollouts(context), listHolds(context)]);
  const options = { isInUse: caches.size > 0, keepsGuard: false, rollouts, cursorOf: () => undefined };
  const pass = newPass(context, rollouts, holds, gatePass(context, options));
  const errors: unknown[] = [];
  const takeOne = async (stored: Stored<AppRecord>): Promise<Sighting> =>
    (await takeInLive(pass, `${namespace}/${names.get(stored.id)}`, stored).catch(
      (error: unknown) => void errors.push(error),
    )) ?? { stored };
  const sightings = await pMap(before, takeOne, { concurrency: AT_ONCE });

  await announce(context, sightings, [...valuesOf(before), ...caches.values()], delivery);
  const edited = before.filter(({ id, value }, index) => {
    const after = sightings[index];
    return (value ?? caches.get(id))?.key !== (after?.stored.value ?? after?.guarded?.cache)?.key;
  });
  if (edited.length > 0) await report({ event: 'set taken in', delivery, set: set.set, applications: edited.length });
  if (errors.length > 0) throw errors[0];
  return edited.length;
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
    const changes = page.map((raw): ApplicationChange => ({ type: 'MODIFIED', metadata: metadataOf(raw) }));
    listed.push(...changes.filter(isOwned));
  }
  return listed;
}

/** Enters the records in their rollouts and indexes, and has plan and apply look at them. */
async function announce(
  { store, outbox, clock }: SweepContext,
  sightings: Sighting[],
  before: Served[],
  delivery: string,
): Promise<void> {
  const records = valuesOf(sightings.map(({ stored }) => stored));
  const served = [...records, ...sightings.flatMap(({ guarded }) => (guarded ? asIndexed(guarded.cache) : []))];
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
  const sourcesOf = (all: Served[]): { repo: string; ref: string }[] =>
    all.flatMap(({ sources }) => sources.flatMap((source) => source ?? []));
  for (const repo of new Set(sourcesOf([...before, ...served]).map((source) => source.repo))) {
    await store.indexes.update(repo, (index) => withEntries(index, repo, served, clock.now()));
  }
  const hints = new Map(
    sourcesOf(served).map(({ repo, ref }): [string, Hint] => [
      `${repo} ${ref}`,
      { ...chain, kind: 'hint', repo, lane: GENERATED_LANE, tracked: ref },
    ]),
  );
  const looks = sightings.flatMap(({ unfinished, stored: { value } }): Message[] =>
    unfinished && value ? [applyMessageFor(value, chain)] : [],
  );
  await outbox.send([...hints.values(), ...looks]);
}
