// A push is only a hint. Plan reads where the ref is now, finds the Applications whose files differ there, and has
// each of them reconciled. So the order of deliveries, their repeats and their file lists do not matter.

import { chunked, mapToTheEnd, memoize } from '../common/collections.js';
import { type Heads, headsOf } from '../git/heads.js';
import { GITHUB_UNAVAILABLE } from '../git/host.js';
import { followersOf } from '../watch/repository-index.js';
import { isOutOfTime, type PlanContext } from './context.js';
import type { Hint, Message, Requeue } from './messages.js';
import { type FirstPass, firstPassOf, noteReserve } from './planning/allowance.js';
import { appPlanner, type PlanRun, type Postponed } from './planning/application.js';
import { claimRef, conclude, type Planned } from './planning/conclude.js';
import { chainOf, concerns } from './planning/hints.js';
import { type RefRead, readRef, type TrackedRef, tryOverLimit } from './planning/refs.js';
import { planSets, setsFollowing } from './sets/plan.js';
import { openDecision, reconcileMessage } from './table/cache.js';
import { laterRelease } from './table/collection.js';
import { cursorId } from './table/cursor.js';

const REFS_AT_ONCE = 8;
const APPS_AT_ONCE = 16;
const CHUNK = 50;

/**
 * Brings one repository's Applications and ApplicationSets up to the present heads of the refs that the hints concern.
 * The hints are all of one message group.
 */
export async function plan(context: PlanContext, repo: string, hints: Hint[]): Promise<Requeue[]> {
  const requeues = await planAll(context, repo, hints);
  if (hints.some(({ lane, tracked, push }) => !(lane ?? tracked ?? push))) await noteReserve(context, repo);
  // `HEAD` and `main` can ask for the same hint.
  return [...new Map(requeues.map((one) => [hintKey(one), one])).values()];
}

function hintKey(asked: Requeue): string | undefined {
  const message = 'requeue' in asked ? asked.requeue : asked.message;
  return message.kind === 'hint' ? `${message.tracked} ${message.lane}` : undefined;
}

async function planAll(context: PlanContext, repo: string, hints: Hint[]): Promise<Requeue[]> {
  // The cursors are read before any ref, so a claim succeeds only if no other group has seen a later head.
  const ofApplications = subjectsOf(context, repo, hints);
  const ofSets = setsFollowing(context, repo, hints);
  const [subjects, sets] = await Promise.all([ofApplications.catch(() => []), ofSets.catch(() => undefined)]);
  const cursors = subjects.map(({ ref, stored }) => stored.value ?? { ref });
  const heads = headsOf(context.git, repo, [...cursors, ...(sets?.generators.values() ?? [])]);

  // The Applications go first, and a fault of theirs does not keep the push from the sets.
  const planned = ofApplications.then(() => planApplications(context, heads, repo, subjects));
  await Promise.allSettled([planned]);
  const requeues = [...(await planSets(context, heads, await ofSets)), ...(await planned)];
  if (subjects.length === 0 && !sets?.generators.size) {
    for (const { delivery, push } of hints) {
      if (push) await context.report({ event: 'ref unfollowed', delivery, repo, ref: push.ref });
    }
  }
  return requeues;
}

async function subjectsOf({ store }: PlanContext, repo: string, hints: Hint[]): Promise<TrackedRef[]> {
  const { value: index, newer } = await store.indexes.get(repo);
  if (newer) throw laterRelease(`index/${repo}`);
  if (!index) return [];
  const subjects = [...followersOf(index)]
    .map(([ref, followers]) => ({ repo, ref, followers, hints: hints.filter((hint) => concerns(hint, ref)) }))
    .filter((subject) => subject.hints.length > 0);
  const cursors = subjects.length > 0 ? await store.cursors.getMany(subjects.map(cursorId)) : [];
  return subjects.map((subject, at) => ({
    ...subject,
    group: hints[0]?.lane,
    indexVersion: index.version,
    stored: cursors[at] ?? { id: cursorId(subject), version: 0 },
  }));
}

async function planApplications(
  context: PlanContext,
  heads: Heads,
  repo: string,
  subjects: TrackedRef[],
): Promise<Requeue[]> {
  const read = async (subject: TrackedRef): Promise<RefRead> => {
    const found = await readRef(context, heads, subject);
    return subject.group === undefined ? tryOverLimit(context, found) : found;
  };
  const reads = await mapToTheEnd(subjects, read, REFS_AT_ONCE);
  const firstPass = firstPassOf(context, repo, reads);
  const planOne = (bundle: RefRead[]): Promise<Requeue[]> => planBundle(context, repo, bundle, firstPass);
  return (await mapToTheEnd(bundlesOf(reads), planOne, REFS_AT_ONCE)).flat();
}

async function planBundle(
  context: PlanContext,
  repo: string,
  reads: RefRead[],
  firstPass: FirstPass,
): Promise<Requeue[]> {
  const hasWork = reads.some((found) => candidatesOf(found).size > 0);
  // The claim keeps other message groups off these refs, and shows the next run that this one had begun if it dies.
  const claimed = hasWork ? await mapToTheEnd(reads, (found) => claimRef(context, found), REFS_AT_ONCE) : reads;
  const planned = await planCandidates(context, { ...runOf(repo, claimed), firstPass }, inTurns(claimed));
  return (await mapToTheEnd(claimed, (found) => conclude(context, found, planned), REFS_AT_ONCE)).flat();
}

/** Fingerprints the candidates a chunk at a time, and has those with a change reconciled before it goes on. */
async function planCandidates(context: PlanContext, run: PlanRun, turns: string[][]): Promise<Planned> {
  const planned: Planned = { caches: [], postponed: new Map(), inferred: new Map(), calls: 0 };
  const planApp = appPlanner(context, run);
  let limited: Postponed | undefined;

  for (const uids of turns.flatMap((candidates) => chunked(candidates, CHUNK))) {
    const stopped = limited ?? (isOutOfTime(context) ? { seconds: 0 } : undefined);
    const results = stopped
      ? uids.map(() => stopped)
      : await mapToTheEnd(await context.store.caches.getMany(uids), planApp, APPS_AT_ONCE);
    const messages: Message[] = [];
    for (const [at, result] of results.entries()) {
      if (result && 'seconds' in result) {
        planned.postponed.set(uids[at] ?? '', result);
        if (result.cause?.retryAfterSeconds) limited = result;
      } else if (result) {
        planned.caches.push(result.cache);
        for (const [ref, app] of result.inferred) memoize(planned.inferred, ref, () => []).push(app);
        if (openDecision(result.cache)) messages.push(reconcileMessage(result.cache, run.chain));
      }
    }
    await context.outbox.send(messages);
  }
  return { ...planned, calls: run.firstPass.spent() };
}

/** Those that any commit may affect are the slow ones, so the others' decisions are sent before they are looked at. */
function inTurns(reads: RefRead[]): string[][] {
  const candidates = [...new Set(reads.flatMap((found) => [...candidatesOf(found)]))];
  const always = new Set(reads.flatMap(({ cursor }) => cursor.always ?? []));
  return [candidates.filter((uid) => !always.has(uid)), candidates.filter((uid) => always.has(uid))];
}

function runOf(repo: string, reads: RefRead[]): Omit<PlanRun, 'firstPass'> {
  const refs: PlanRun['refs'] = new Map();
  const overLimit = new Set(reads.flatMap(({ cursor }) => cursor.overLimit?.uids ?? []));
  for (const { ref, cursor, refState, hints } of reads) {
    if (refState.kind === 'believed') {
      const { head, cured = [] } = refState;
      refs.set(ref, {
        head: head.commit,
        base: cursor.bases[0],
        isNew: cursor.problem?.code === 'ref-missing',
        chain: chainOf(hints, head),
      });
      for (const uid of cured) overLimit.delete(uid);
    } else if (refState.kind !== 'problem' || refState.problem.code === GITHUB_UNAVAILABLE) {
      refs.set(ref, null);
    }
  }
  return { repo, group: reads[0]?.group, refs, overLimit, chain: chainOf(reads.flatMap(({ hints }) => hints)) };
}

function candidatesOf({ refState }: RefRead): ReadonlySet<string> {
  return refState.kind === 'believed' ? refState.candidates : new Set();
}

/**
 * Parts the refs so that each candidate has all its sources in one bundle, since one permit names them all.
 * A bundle is claimed, planned and let go by itself, so a ref with much to do keeps no other claimed.
 */
function bundlesOf(reads: RefRead[]): RefRead[][] {
  if (reads.length === 1) return [reads];
  const bundles = new Map(reads.map((read) => [read.ref, [read]]));
  for (const read of reads) {
    const candidates = candidatesOf(read);
    if (candidates.size === 0) continue;
    for (const { uid, sources } of read.followers.apps) {
      for (const { ref } of candidates.has(uid) ? sources : []) {
        const [own = [], other] = [bundles.get(read.ref), bundles.get(ref)];
        if (!other || other === own) continue;
        own.push(...other);
        for (const joined of other) bundles.set(joined.ref, own);
      }
    }
  }
  return [...new Set(bundles.values())];
}
