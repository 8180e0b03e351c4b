import type { Hint } from '../../core/messages.js';
import type { Cursor, Head } from '../../core/watch/cursor.js';
import { type InferredPaths, nextUnread } from '../../core/watch/inferred.js';
import { bothWatchers, type Watchers } from '../../core/watch/watchers.js';
import type { PlanContext } from '../context.js';
import { unlessUnreadable } from '../git/ancestry.js';
import { touchedWatchers } from '../git/walks.js';
import { spareCalls } from './first-pass.js';
import type { Followers } from './followers.js';

// Whom a ref's new head may concern.

export interface Opened {
  repo: string;
  followers: Followers;
  cursor: Cursor;
  inferred: InferredPaths;
  hints: Hint[];
}

export function watchersOf({ followers, inferred }: Opened): Watchers {
  return bothWatchers(followers.watchers(), inferred.watchers());
}

export function everyoneOf({ apps }: Followers): Set<string> {
  return new Set(apps.map(({ uid }) => uid));
}

/** Those whose paths are not known, and those whose turn it is in the first pass, for which a push does not wait. */
function uninferred(context: PlanContext, { repo, followers, cursor, inferred, hints }: Opened): string[] {
  const unknown = [...followers.inferring].filter((uid) => !inferred.apps.has(uid));
  // A run that was cut short may have read some, whose paths are then wider than these say.
  if (!cursor.settled) return [...unknown, ...inferred.unread];
  const now = context.clock.now();
  const goesOn = !hints.some(({ push }) => push) && now >= (cursor.resumeAt ?? 0) && spareCalls(context, repo) > 0;
  return goesOn ? [...unknown, ...nextUnread(inferred.unread, now)] : unknown;
}

export async function candidatesFor(
  context: PlanContext,
  subject: Opened,
  head: Head,
  stepwise: boolean,
): Promise<Set<string>> {
  const { repo, followers, cursor } = subject;
  const bases = cursor.bases.filter((base) => base !== head.commit);
  if (cursor.bases.length === 0 || (bases.length > 0 && !cursor.always)) return everyoneOf(followers);

  const candidates = new Set(bases.length > 0 ? cursor.always : []);
  for (const { uid, since } of followers.apps) if (since > cursor.indexVersion) candidates.add(uid);
  for (const uid of uninferred(context, subject)) candidates.add(uid);
  for (const base of bases) {
    const comparing = touchedWatchers(context.trees(repo), base, head.commit, watchersOf(subject), stepwise);
    // If the old commit is gone, or some directory is past the limits, each Application's own fingerprint decides.
    const touched = await unlessUnreadable(comparing);
    if (!touched) return everyoneOf(followers);
    for (const uid of touched) candidates.add(uid);
  }
  return candidates;
}
