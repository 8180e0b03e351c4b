import pMap from 'p-map';
import type { FollowUp } from '../../core/follow-up.js';
import { type Hint, rolloutMessages } from '../../core/messages.js';
import { GITHUB_UNAVAILABLE } from '../../core/watch/cursor.js';
import type { PlanContext } from '../context.js';
import { type Heads, headsOf } from '../git/heads.js';
import { laterRelease } from '../store/collection.js';
import { cursorId } from '../store/store.js';
import { claimRef, conclude } from './cursors.js';
import type { Run } from './decide.js';
import { firstPassOf } from './first-pass.js';
import { chainOf, concerns } from './hints.js';
import { followersOf, type RefRead, readRef } from './read-ref.js';
import { planSets } from './sets.js';
import { planTargets } from './targets.js';

const REFS_AT_ONCE = 8;

/** Brings one repository's Applications and ApplicationSets up to the present heads of the refs that the hints concern. */
export async function plan(context: PlanContext, repo: string, hints: Hint[]): Promise<FollowUp[]> {
  const heads = headsOf(context.git, repo);
  // The Applications go first, and a fault of theirs does not keep the push from the sets.
  const ofApplications = planApplications(context, heads, repo, hints);
  await Promise.allSettled([ofApplications]);
  const ofSets = context.settings.applicationSets ? await planSets(context, heads, repo, hints) : undefined;
  const planned = [ofSets, await ofApplications];
  if (!planned.some(Boolean)) {
    for (const { delivery, push } of hints) {
      if (push) await context.report({ event: 'ref unfollowed', delivery, repo, ref: push.ref });
    }
  }
  // `HEAD` and `main` ask for the same look.
  return [...new Map(planned.flatMap((followUps) => followUps ?? []).map((one) => [lookedAt(one), one])).values()];
}

function lookedAt(followUp: FollowUp): string | undefined {
  const message = 'again' in followUp ? followUp.again : followUp.wake;
  return message.kind === 'hint' ? message.tracked : undefined;
}

/** Undefined if none follows these refs. */
async function planApplications(
  context: PlanContext,
  heads: Heads,
  repo: string,
  hints: Hint[],
): Promise<FollowUp[] | undefined> {
  const { store, outbox } = context;
  const { value: index, newer } = await store.indexes.get(repo);
  if (newer) throw laterRelease(`index/${repo}`);
  const subjects = [...(index ? followersOf(index) : [])]
    .map(([ref, followers]) => ({ repo, ref, followers, hints: hints.filter((hint) => concerns(hint, ref)) }))
    .filter((subject) => subject.hints.length > 0);
  if (!index || subjects.length === 0) return undefined;

  const cursors = await store.cursors.getMany(subjects.map(cursorId));
  const reads = await pMap(
    subjects,
    (subject, at) =>
      readRef(context, heads, { ...subject, stored: cursors[at] ?? { id: cursorId(subject), version: 0 } }),
    { concurrency: REFS_AT_ONCE },
  );

  // Claimed before any target is written, so that a run that dies half-way is known to have begun.
  const claimed = await pMap(reads, (found) => claimRef(context, found), { concurrency: REFS_AT_ONCE });
  const candidates = new Set(
    reads.flatMap(({ refState }) => (refState.kind === 'believed' ? [...refState.candidates] : [])),
  );
  const run = { ...runOf(repo, reads, hints), firstPass: firstPassOf(context, repo, reads) };
  const planned = await planTargets(context, run, [...candidates]);

  const followUps = await pMap(claimed, (found) => conclude(context, found, index.version, planned), {
    concurrency: REFS_AT_ONCE,
  });
  await outbox.send(rolloutMessages(planned.records, run.chain));
  return followUps.filter((followUp) => followUp !== undefined);
}

function runOf(repo: string, reads: RefRead[], hints: Hint[]): Omit<Run, 'firstPass'> {
  const refs: Run['refs'] = new Map();
  for (const { ref, cursor, refState, hints: own } of reads) {
    if (refState.kind === 'believed') {
      const { head, forward, isOrphaned } = refState;
      refs.set(ref, { head: head.commit, forward, isOrphaned, base: cursor.bases[0], chain: chainOf(own, head) });
    } else if (refState.kind === 'doubted' || refState.problem.code === GITHUB_UNAVAILABLE) {
      refs.set(ref, null);
    }
  }
  return { repo, refs, chain: chainOf(hints) };
}
