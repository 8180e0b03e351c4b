// From "this repository may have changed" to the Applications that must be reconciled.
//
// For each ref that a hint concerns, plan reads where the ref is now, and compares that commit with the one in the
// ref's cursor. So the order of deliveries and their repeats do not matter, and their file lists only save time.
//
// 1. `readRef` finds the head, and the candidates: the Applications whose watched paths the commits touch.
// 2. `claimRef` keeps other runs off the ref.
// 3. `appPlanner` fingerprints each candidate at the head. One whose files have changed gets a reconcile message.
// 4. `conclude` stores the head in the cursor, and requeues the hint if anything is left to do.

import { chunked, memoize } from '../common/collections.js';
import { mapToTheEnd } from '../common/concurrency.js';
import { messageOf } from '../common/errors.js';
import { type Heads, headsOf } from '../git/heads.js';
import { GITHUB_UNAVAILABLE } from '../git/host.js';
import { BRANCHES } from '../git/refs.js';
import { followersOf } from '../watch/repository-index.js';
import { announce } from './announce.js';
import { isOutOfTime, type PlanContext } from './context.js';
import type { Hint, Message, Requeue } from './messages.js';
import { type FirstPass, firstPassOf, noteReserve } from './planning/allowance.js';
import { appPlanner, type PlanRun, type Postponed } from './planning/application.js';
import { claimRef, conclude, type Planned } from './planning/conclude.js';
import { chainOf, concerns } from './planning/hints.js';
import { lookout } from './planning/overtaken.js';
import { type RefRead, readRef, type TrackedRef, tryOverLimit } from './planning/refs.js';
import { planSets, setsFollowing } from './sets/plan.js';
import { openDecision, reconcileMessage } from './table/cache.js';
import { laterRelease } from './table/collection.js';
import { cursorId } from './table/cursor.js';
import { recordDelivery, recordMiss } from './webhook/deliveries.js';

const REFS_AT_ONCE = 8;
/** They are planned side by side, and so share their calls to GitHub. */
const APPS_IN_A_CHUNK = 100;

/** The hints are all of one message group: for one pushed ref, or from the sweep. */
export async function plan(context: PlanContext, repo: string, hints: Hint[]): Promise<Requeue[]> {
  // The cursors are read before any ref, so a claim succeeds only if no other run has seen a later head.
  const readingRefs = trackedRefs(context, repo, hints);
  const readingSets = setsFollowing(context, repo, hints);
  const [refs, sets] = await Promise.all([readingRefs.catch(() => []), readingSets.catch(() => undefined)]);
  const cursors = refs.map(({ ref, stored }) => stored.value ?? { ref });
  const heads = headsOf(context.git, repo, [...cursors, ...(sets?.generators.values() ?? [])]);

  // Applications go before ApplicationSets. An error in either is thrown only once the other has been planned.
  const planningApps = readingRefs.then(() => planRefs(context, heads, repo, refs));
  await Promise.allSettled([planningApps]);
  const requeues = [...(await planSets(context, heads, await readingSets)), ...(await planningApps)];

  const isUnfollowed = refs.length === 0 && !sets?.generators.size;
  for (const { delivery, push } of isUnfollowed ? hints : []) {
    if (push) await context.report({ event: 'ref unfollowed', delivery, repo, ref: push.ref });
  }
  const isFromSweep = hints.some(({ lane, tracked, push }) => !(lane ?? tracked ?? push));
  if (isFromSweep) await noteReserve(context, repo);
  // A hint that plan has sent itself names the ref that it tracks, and is no new delivery.
  const { delivery } = hints.findLast(({ push, tracked }) => push && tracked === undefined) ?? {};
  if (delivery !== undefined)
    await orLogged(context, repo, recordDelivery(context, { delivery, event: 'push', repo }, refs.length > 0));
  // `HEAD` and `main` can ask for the same hint.
  return [...new Map(requeues.map((one) => [hintKey(one), one])).values()];
}

/** Records of deliveries are written last, and their failure must not cost a deployment its requeues. */
async function orLogged({ report }: PlanContext, repo: string, recording: Promise<void>): Promise<void> {
  await recording.catch((error: unknown) => report({ event: 'delivery not recorded', repo, cause: messageOf(error) }));
}

function hintKey(asked: Requeue): string | undefined {
  const message = 'requeue' in asked ? asked.requeue : asked.message;
  return message.kind === 'hint' ? `${message.tracked} ${message.lane}` : undefined;
}

/** The refs that some Application follows and some hint concerns, each with its cursor. */
async function trackedRefs({ store }: PlanContext, repo: string, hints: Hint[]): Promise<TrackedRef[]> {
  const { value: index, newer } = await store.indexes.get(repo);
  if (newer) throw laterRelease(`index/${repo}`);
  if (!index) return [];
  const refs = [...followersOf(index)]
    .map(([ref, followers]) => ({ repo, ref, followers, hints: hints.filter((hint) => concerns(hint, ref)) }))
    .filter((tracked) => tracked.hints.length > 0);
  const cursors = refs.length > 0 ? await store.cursors.getMany(refs.map(cursorId)) : [];
  return refs.map((tracked, at) => ({
    ...tracked,
    group: hints[0]?.lane,
    indexVersion: index.version,
    stored: cursors[at] ?? { id: cursorId(tracked), version: 0 },
  }));
}

async function planRefs(context: PlanContext, heads: Heads, repo: string, refs: TrackedRef[]): Promise<Requeue[]> {
  const read = async (tracked: TrackedRef): Promise<RefRead> => {
    await announce(context, tracked);
    const found = await readRef(context, heads, tracked);
    return tracked.group === undefined ? tryOverLimit(context, found) : found;
  };
  const reads = await mapToTheEnd(refs, read, REFS_AT_ONCE);
  const firstPass = firstPassOf(context, repo);

  async function planTogether(linked: RefRead[]): Promise<Requeue[]> {
    const hasWork = linked.some((found) => candidatesOf(found).size > 0);
    // If this run dies, the claim also shows the next one that some caches may be ahead of the cursor.
    const claimed = hasWork ? await mapToTheEnd(linked, (found) => claimRef(context, found), REFS_AT_ONCE) : linked;
    const planned = await planCandidates(context, runOf(repo, claimed, firstPass), claimed);
    return (await mapToTheEnd(claimed, (found) => conclude(context, found, planned), REFS_AT_ONCE)).flat();
  }
  const requeues = (await mapToTheEnd(linkedRefs(reads), planTogether, REFS_AT_ONCE)).flat();
  if (reads.some(hasMovedUnannounced)) await orLogged(context, repo, recordMiss(context, repo));
  return requeues;
}

/** Only a branch counts: GitHub sends no delivery for tags that are pushed in bulk. */
function hasMovedUnannounced({ cursor, refState, hints }: RefRead): boolean {
  if (refState.kind !== 'believed' || hints.some(({ push }) => push)) return false;
  const { name, commit } = refState.head;
  return name.startsWith(BRANCHES) && name === cursor.head?.name && commit !== cursor.head.commit;
}

/** The reconcile messages of each chunk are sent before the next is read, so the first deployments start at once. */
async function planCandidates(context: PlanContext, run: PlanRun, reads: RefRead[]): Promise<Planned> {
  const planned: Planned = { caches: [], postponed: new Map(), inferred: new Map() };
  const [planOne, { during, isOvertaken }] = [appPlanner(context, run), lookout(context, reads)];
  const planApp: typeof planOne = async (stored) => (isOvertaken() ? { seconds: 0 } : during(() => planOne(stored)));
  let rateLimited: Postponed | undefined;

  for (const uids of candidateChunks(reads)) {
    const stopped = rateLimited ?? (isOutOfTime(context) || isOvertaken() ? { seconds: 0 } : undefined);
    const results = stopped
      ? uids.map(() => stopped)
      : await mapToTheEnd(await context.store.caches.getMany(uids), planApp, APPS_IN_A_CHUNK);
    const messages: Message[] = [];
    for (const [at, result] of results.entries()) {
      if (result && 'seconds' in result) {
        planned.postponed.set(uids[at] ?? '', result);
        if (result.cause?.retryAfterSeconds) rateLimited = result;
      } else if (result) {
        planned.caches.push(result.cache);
        for (const [ref, app] of result.inferred) memoize(planned.inferred, ref, () => []).push(app);
        if (openDecision(result.cache)) messages.push(reconcileMessage(result.cache, run.chain));
      }
    }
    await context.outbox.send(messages);
  }
  return planned;
}

function candidatesOf({ refState }: RefRead): ReadonlySet<string> {
  return refState.kind === 'believed' ? refState.candidates : new Set();
}

/**
 * UIDs. Those of the last push come first, so that it does not wait for what held up an earlier one. Those that are
 * candidates at every push can be slow to read, so they come last.
 */
function candidateChunks(reads: RefRead[]): string[][] {
  const candidates = [...new Set(reads.flatMap((found) => [...candidatesOf(found)]))];
  const latest = new Set(reads.flatMap(({ refState }) => (refState.kind === 'believed' && refState.latest) || []));
  const always = new Set(reads.flatMap(({ cursor }) => cursor.always ?? []));
  const turnOf = (uid: string): number => (latest.has(uid) ? 0 : always.has(uid) ? 2 : 1);
  return [0, 1, 2].flatMap((turn) =>
    chunked(
      candidates.filter((uid) => turnOf(uid) === turn),
      APPS_IN_A_CHUNK,
    ),
  );
}

function runOf(repo: string, reads: RefRead[], firstPass: FirstPass): PlanRun {
  const refs: PlanRun['refs'] = new Map();
  const overLimit = new Set(reads.flatMap(({ cursor }) => cursor.overLimit?.uids ?? []));
  for (const { ref, cursor, refState, hints } of reads) {
    if (refState.kind === 'believed') {
      const { head, withinLimits = [] } = refState;
      const isNew = cursor.problem?.code === 'ref-missing';
      refs.set(ref, { head: head.commit, base: cursor.bases[0], isNew, chain: chainOf(hints, head) });
      for (const uid of withinLimits) overLimit.delete(uid);
    } else if (refState.kind !== 'problem' || refState.problem.code === GITHUB_UNAVAILABLE) {
      refs.set(ref, null);
    }
  }
  const chain = chainOf(reads.flatMap(({ hints }) => hints));
  return { repo, group: reads[0]?.group, refs, overLimit, chain, firstPass };
}

/**
 * Groups the refs that share a candidate, since one permit names a commit for each of its sources.
 * Each group is claimed and concluded by itself, so a ref with much to do keeps no other ref claimed.
 */
function linkedRefs(reads: RefRead[]): RefRead[][] {
  if (reads.length === 1) return [reads];
  const linked = new Map(reads.map((read) => [read.ref, [read]]));
  for (const read of reads) {
    const candidates = candidatesOf(read);
    if (candidates.size === 0) continue;
    for (const { uid, sources } of read.followers.apps) {
      for (const { ref } of candidates.has(uid) ? sources : []) {
        const [own = [], other] = [linked.get(read.ref), linked.get(ref)];
        if (!other || other === own) continue;
        own.push(...other);
        for (const joined of other) linked.set(joined.ref, own);
      }
    }
  }
  return [...new Set(linked.values())];
}
