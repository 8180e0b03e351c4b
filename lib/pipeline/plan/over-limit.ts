import { LimitError } from '../../core/errors.js';
import { afterTry, isWorthTrying } from '../../core/watch/over-limit.js';
import type { PlanContext } from '../context.js';
import { valuesOf } from '../store/collection.js';
import { type Watching, watchesIn } from '../watch/watches.js';
import type { RefRead } from './read-ref.js';

/** Makes candidates of those that may be within the limits again. It comes before the claim, so no push waits for it. */
export async function tryOverLimit(context: PlanContext, found: RefRead): Promise<RefRead> {
  const { repo, ref, cursor, refState } = found;
  const known = cursor.overLimit;
  if (refState.kind !== 'believed' || !isWorthTrying(known, refState.head.commit, context.clock.now())) return found;
  const { commit } = refState.head;
  const watches = watchesIn(context, repo);

  async function isStillOver(record: Watching): Promise<boolean> {
    try {
      for (const [index, source] of record.sources.entries()) {
        if (source?.repo === repo && source.ref === ref) await watches(record, index).at(commit, false);
      }
      return false;
    } catch (error) {
      // Planning it meets any other error again, and knows what to do.
      return error instanceof LimitError;
    }
  }
  const over = new Set<string>();
  const guarded = known.uids.filter((uid) => found.followers.guarded.has(uid));
  const caches = guarded[0] ? valuesOf(await context.store.appCaches.getMany(guarded)) : [];
  for (const record of [...valuesOf(await context.store.records.getMany(known.uids)), ...caches]) {
    if (await isStillOver(record)) over.add(record.uid);
  }
  const cured = known.uids.filter((uid) => !over.has(uid));
  return {
    ...found,
    cursor: { ...cursor, overLimit: afterTry(known, commit, context.clock.now()) },
    refState: { ...refState, candidates: new Set([...refState.candidates, ...cured]), cured },
  };
}
