import type { FollowUp } from '../../core/follow-up.js';
import { type Hint, rolloutMessages } from '../../core/messages.js';
import { GITHUB_UNAVAILABLE } from '../../core/watch/cursor.js';
import type { PlanContext } from '../context.js';
import { type Heads, headsOf } from '../git/heads.js';
import { mapToTheEnd } from '../map-to-the-end.js';
import { laterRelease } from '../store/collection.js';
import { cursorId } from '../store/store.js';
import { bundlesOf, candidatesOf } from './bundles.js';
import { claimRef, conclude } from './cursors.js';
import type { Run } from './decide.js';
import { type FirstPass, firstPassOf } from './first-pass.js';
import { followersOf } from './followers.js';
import { chainOf, concerns } from './hints.js';
import { tryOverLimit } from './over-limit.js';
import { type RefRead, readRef, type Subject } from './read-ref.js';
import { noteReserve } from './reserve.js';
import { planSets, setsFollowing } from './sets.js';
import { planTargets } from './targets.js';

const REFS_AT_ONCE = 8;

/**
 * Brings one repository's Applications and ApplicationSets up to the present heads of the refs that the hints concern.
 * The hints are all of one lane.
 */
export async function plan(context: PlanContext, repo: string, hints: Hint[]): Promise<FollowUp[]> {
  const followUps = await planAll(context, repo, hints);
  if (hints.some(({ lane, tracked, push }) => !(lane ?? tracked ?? push))) await noteReserve(context, repo);
  // `HEAD` and `main` ask for the same look.
  return [...new Map(followUps.map((one) => [lookedAt(one), one])).values()];
}

function lookedAt(followUp: FollowUp): string | undefined {
  const message = 'again' in followUp ? followUp.again : followUp.wake;
  return message.kind === 'hint' ? `${message.tracked} ${message.lane}` : undefined;
}

async function planAll(context: PlanContext, repo: string, hints: Hint[]): Promise<FollowUp[]> {
  // The cursors are read before any ref, so a claim succeeds only if no other lane has seen a later head.
  const ofApplications = subjectsOf(context, repo, hints);
  const ofSets = setsFollowing(context, repo, hints);
  const [subjects, sets] = await Promise.all([ofApplications.catch(() => []), ofSets.catch(() => undefined)]);
  const cursors = subjects.map(({ ref, stored }) => stored.value ?? { ref });
  const heads = headsOf(context.git, repo, [...cursors, ...(sets?.generators.values() ?? [])]);

  // The Applications go first, and a fault of theirs does not keep the push from the sets.
  const planned = ofApplications.then(() => planApplications(context, heads, repo, subjects));
  await Promise.allSettled([planned]);
  const followUps = [...(await planSets(context, heads, await ofSets)), ...(await planned)];
  if (subjects.length === 0 && !sets?.generators.size) {
    for (const { delivery, push } of hints) {
      if (push) await context.report({ event: 'ref unfollowed', delivery, repo, ref: push.ref });
    }
  }
  return followUps;
}

async function subjectsOf({ store }: PlanContext, repo: string, hints: Hint[]): Promise<Subject[]> {
  const { value: index, newer } = await store.indexes.get(repo);
  if (newer) throw laterRelease(`index/${repo}`);
  if (!index) return [];
  const subjects = [...followersOf(index)]
    .map(([ref, followers]) => ({ repo, ref, followers, hints: hints.filter((hint) => concerns(hint, ref)) }))
    .filter((subject) => subject.hints.length > 0);
  const cursors = subjects.length > 0 ? await store.cursors.getMany(subjects.map(cursorId)) : [];
  return subjects.map((subject, at) => ({
    ...subject,
    lane: hints[0]?.lane,
    indexVersion: index.version,
    stored: cursors[at] ?? { id: cursorId(subject), version: 0 },
  }));
}

async function planApplications(
  context: PlanContext,
  heads: Heads,
  repo: string,
  subjects: Subject[],
): Promise<FollowUp[]> {
  const read = async (subject: Subject): Promise<RefRead> => {
    const found = await readRef(context, heads, subject);
    return subject.lane === undefined ? tryOverLimit(context, found) : found;
  };
  const reads = await mapToTheEnd(subjects, read, REFS_AT_ONCE);
  const firstPass = firstPassOf(context, repo, reads);
  const planOne = (bundle: RefRead[]): Promise<FollowUp[]> => planBundle(context, repo, bundle, firstPass);
  return (await mapToTheEnd(bundlesOf(reads), planOne, REFS_AT_ONCE)).flat();
}

async function planBundle(
  context: PlanContext,
  repo: string,
  reads: RefRead[],
  firstPass: FirstPass,
): Promise<FollowUp[]> {
  const hasWork = reads.some((found) => candidatesOf(found).size > 0);
  // Claimed before any target is written, so that other lanes keep off, and a run that dies is known to have begun.
  const claimed = hasWork ? await mapToTheEnd(reads, (found) => claimRef(context, found), REFS_AT_ONCE) : reads;
  const run = { ...runOf(repo, claimed), firstPass };
  const planned = await planTargets(context, run, inTurns(claimed));

  const followUps = await mapToTheEnd(claimed, (found) => conclude(context, found, planned), REFS_AT_ONCE);
  await context.outbox.send(rolloutMessages(planned.records, run.chain));
  return followUps.flat();
}

/** Those that any commit may affect are the slow ones, so the others' decisions are sent before they are looked at. */
function inTurns(reads: RefRead[]): string[][] {
  const candidates = [...new Set(reads.flatMap((found) => [...candidatesOf(found)]))];
  const always = new Set(reads.flatMap(({ cursor }) => cursor.always ?? []));
  return [candidates.filter((uid) => !always.has(uid)), candidates.filter((uid) => always.has(uid))];
}

function runOf(repo: string, reads: RefRead[]): Omit<Run, 'firstPass'> {
  const refs: Run['refs'] = new Map();
  const overLimit = new Set(reads.flatMap(({ cursor }) => cursor.overLimit?.uids ?? []));
  for (const { ref, cursor, refState, hints } of reads) {
    if (refState.kind === 'believed') {
      const { head, forward, isOrphaned, cured = [] } = refState;
      refs.set(ref, { head: head.commit, forward, isOrphaned, base: cursor.bases[0], chain: chainOf(hints, head) });
      for (const uid of cured) overLimit.delete(uid);
    } else if (refState.kind !== 'problem' || refState.problem.code === GITHUB_UNAVAILABLE) {
      refs.set(ref, null);
    }
  }
  const isGuarded = (uid: string): boolean => reads.some(({ followers }) => followers.guarded.has(uid));
  return {
    repo,
    lane: reads[0]?.lane,
    refs,
    overLimit,
    isGuarded,
    chain: chainOf(reads.flatMap(({ hints }) => hints)),
  };
}
