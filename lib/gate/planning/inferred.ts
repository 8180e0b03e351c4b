import { UnavailableError } from '../../common/errors.js';
import { isSameValue } from '../../common/values.js';
import {
  type Inferred,
  type InferredApp,
  type InferredPaths,
  inferredOf,
  inferredPaths,
  NONE_INFERRED,
} from '../../watch/inferred.js';
import type { PlanContext } from '../context.js';
import type { Requeue } from '../messages.js';
import { type Cursor, cursorId } from '../table/cursor.js';
import { inBackground } from './hints.js';
import type { RefRead } from './refs.js';

// The paths of a ref's `auto` sources, as they were at the commit on which its cursor last settled.

/** None, if a run died between storing them and settling the cursor. Every `auto` source is then a candidate. */
export async function readInferred({ store, inferred }: PlanContext, cursor: Cursor): Promise<InferredPaths> {
  if (cursor.inferred === undefined) return NONE_INFERRED;
  const known = inferred.get(cursor.inferred);
  if (known) return known;
  const { value } = await store.inferred.get(cursorId(cursor));
  return value?.stamp === cursor.inferred ? remembered(inferred, value) : NONE_INFERRED;
}

function remembered(cache: PlanContext['inferred'], { stamp, apps }: Inferred): InferredPaths {
  const paths = inferredPaths(apps);
  cache.set(stamp, paths);
  return paths;
}

/**
 * Stores what the run has found, and gives the stamp for the cursor. `uids` are all that follow the ref with `auto`.
 */
async function storeInferred(
  { store, inferred }: PlanContext,
  cursor: Cursor,
  before: InferredPaths,
  found: InferredApp[],
  uids: ReadonlySet<string>,
): Promise<{ stamp?: string; unread: number }> {
  const news = found.filter((app) => uids.has(app.uid) && !isSameValue(app, before.apps.get(app.uid)));
  const isCurrent = before.apps.size === uids.size && (uids.size > 0 || cursor.inferred === undefined);
  if (news.length === 0 && isCurrent) return { stamp: cursor.inferred, unread: before.unread.length };

  const stored = await store.inferred.get(cursorId(cursor));
  if (uids.size === 0) {
    await store.inferred.remove(stored);
    return { unread: 0 };
  }
  const byUid = new Map([...before.apps, ...news.map((app) => [app.uid, app] as const)]);
  const value = inferredOf([...uids].flatMap((uid) => byUid.get(uid) ?? []));
  if (!(await store.inferred.save(stored, value))) throw new UnavailableError(`another run is planning ${cursor.repo}`);
  return { stamp: value.stamp, unread: remembered(inferred, value).unread.length };
}

interface Concluded {
  /** For the cursor. */
  stamp?: string;
  /** The next run of the first pass. */
  nextRun?: Requeue;
}

/** Stores what a run has found of one ref's `auto` sources, and says how the first pass goes on. */
export async function concludeInferred(
  context: PlanContext,
  found: RefRead,
  candidates: Set<string>,
  read: InferredApp[],
): Promise<Concluded> {
  const { repo, ref, cursor, followers } = found;
  // A candidate that was not read, for a limit or for want of a cache, has no paths until it is planned again.
  const blank = [...candidates].map((uid) => ({ uid, paths: [] }));
  const apps = [...new Map([...blank, ...read].map((app) => [app.uid, app])).values()];
  const { stamp, unread } = await storeInferred(context, cursor, found.inferred, apps, followers.inferring);
  const hasGoneOn = unread !== found.inferred.unread.length;
  if (hasGoneOn) await context.report({ event: 'first pass', repo, ref, left: unread });
  // A first pass that got nowhere is left to the sweep.
  return { stamp, ...(hasGoneOn && unread > 0 && { nextRun: { message: inBackground(found), requeueAfter: 1 } }) };
}
