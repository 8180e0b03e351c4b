import pMap from 'p-map';
import { messageOf, UnavailableError } from '../../core/errors.js';
import { metadataOf, textOf } from '../../core/inputs/fields.js';
import type { AppRecord } from '../../core/record/schema.js';
import { chunked } from '../../core/util/chunked.js';
import { clipped } from '../../core/util/clipped.js';
import { splitName } from '../live.js';
import type { Leg } from './leg.js';
import { type Read, type RecordReader, recordReader } from './record-reader.js';
import { forget } from './revise.js';
import { type Sighting, takeIn, takeInLive, unseen } from './take-in.js';

// Bringing the table's records in line with the cluster's Applications: list them all, and only then prune.

const AT_ONCE = 16;
const PRUNED_AT_A_TIME = 250;

/** Says whether it got through. Whatever an error concerns keeps its record as it was. */
export async function sweepRecords(leg: Leg, recordsHeld: number): Promise<boolean> {
  const { bookmark } = leg;
  const { store, settings } = leg.start.context;
  if (bookmark.pruned) return true;
  const isFirstLeg = bookmark.namespaces.length === settings.namespaces.length && bookmark.next === undefined;
  const reader = await recordReader(store.records, recordsHeld);

  const errors: unknown[] = [];
  for (let [namespace] = bookmark.namespaces; namespace !== undefined; [namespace] = bookmark.namespaces) {
    if (leg.mustStop) return false;
    const listed = await listNamespace(leg, reader, namespace);
    if (listed === 'in part') return false;
    if (listed !== 'whole') {
      errors.push(listed.error);
      bookmark.unlisted.push({ namespace, cause: clipped(messageOf(listed.error)) });
    }
    bookmark.namespaces.shift();
    bookmark.next = undefined;
    leg.progress();
  }
  // With no namespace at all, it is the cluster that is away or closed to us.
  if (bookmark.unlisted.length === settings.namespaces.length) {
    for (const error of errors) leg.spoil(error);
  }
  return prune(leg, reader, isFirstLeg);
}

async function listNamespace(
  leg: Leg,
  reader: RecordReader,
  namespace: string,
): Promise<'whole' | 'in part' | { error: unknown }> {
  const { bookmark, start } = leg;
  const { cluster, settings } = start.context;
  const from = bookmark.next;
  try {
    for await (const page of cluster.listApplications(namespace, settings.selector, from)) {
      await takeInPage(leg, reader, page, from === undefined);
      bookmark.next = page.next;
      if (page.next !== undefined && leg.mustStop) return 'in part';
    }
    return 'whole';
  } catch (error) {
    // Of hundreds of pages one may well fail. That must not keep the later names from ever being read.
    if (!(error instanceof UnavailableError) || bookmark.next === from) return { error };
    start.tolerate(error);
    return 'in part';
  }
}

/** `isNewList`: it began in this leg. The pages of a list all show the moment at which it began. */
async function takeInPage(leg: Leg, reader: RecordReader, page: unknown[], isNewList: boolean): Promise<void> {
  const byUid = new Map(page.map((raw) => [textOf(metadataOf(raw).uid), raw]));
  const uids = [...byUid.keys()].flatMap((uid) => (uid && !leg.has(uid) ? uid : []));
  // A list that starts over has got nowhere until it is past what it gave before.
  if (uids.length > 0) leg.progress();
  const reads = await reader.get(uids);
  leg.pass.gate.expect(uids);
  const sightings = await sight(leg, reads, ({ stored, isEarly }) =>
    takeIn(leg.pass, byUid.get(stored.id), stored, isEarly && isNewList),
  );
  for (const sighting of sightings) reader.letGo(sighting.stored.id);
}

async function prune(leg: Leg, reader: RecordReader, isFirstLeg: boolean): Promise<boolean> {
  const { bookmark, pass } = leg;
  const { namespaces } = pass.context.settings;
  const isListed = (record?: AppRecord): boolean =>
    bookmark.rollouts !== undefined &&
    bookmark.unlisted.every(({ namespace }) => record && namespace !== splitName(record.app)[0]);

  async function settle({ stored, isEarly }: Read): Promise<Sighting | undefined> {
    const record = stored.value;
    if (stored.newer || !isListed(record)) return unseen(pass, stored);
    // Apply may have made the record after the list had passed its name.
    const mayBeNew = record && !(isEarly && isFirstLeg) && namespaces.includes(splitName(record.app)[0]);
    const found = mayBeNew ? await takeInLive(pass, record.app, stored) : undefined;
    return found ?? ((await forget(pass.context, stored)) ? undefined : unseen(pass, stored));
  }

  for await (const page of reader.pages(bookmark.prunedTo)) {
    const left = page.filter(({ stored }) => !leg.has(stored.id));
    for (const some of chunked(left, PRUNED_AT_A_TIME)) {
      if (leg.mustStop) return false;
      await sight(leg, some, settle);
      bookmark.prunedTo = some.at(-1)?.stored.id;
      leg.progress();
    }
    bookmark.prunedTo = page.at(-1)?.stored.id ?? bookmark.prunedTo;
    leg.progress();
    if (leg.mustStop) return false;
  }
  bookmark.pruned = true;
  return true;
}

/** Gives those that are to have a record. */
async function sight(
  leg: Leg,
  reads: Read[],
  look: (read: Read) => Promise<Sighting | undefined>,
): Promise<Sighting[]> {
  const lookOrKeep = (read: Read): Promise<Sighting | undefined> =>
    look(read).catch((error: unknown) => leg.spoil(error) ?? unseen(leg.pass, read.stored));
  const sightings = (await pMap(reads, lookOrKeep, { concurrency: AT_ONCE })).filter((one) => one !== undefined);
  await leg.count(sightings);
  return sightings;
}
