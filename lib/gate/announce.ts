// A delivery's word. Reading GitHub takes longer than all else before a patch, and the commonest push needs none of it:
// one commit on top of the planned head, which edits a file that an Application is known to read. So plan opens that
// decision at once, and reads Git afterwards. A wrong word deploys nothing, since a permit counts only if Argo CD itself
// finds the ref at that commit.

import type { Stored } from '../common/ports.js';
import type { Push } from '../git/events.js';
import { fileSummary } from '../watch/changes.js';
import type { ReadList } from '../watch/inputs/fallback.js';
import { pathMatches } from '../watch/paths.js';
import type { PlanContext } from './context.js';
import { continueChain } from './messages.js';
import { readInferred } from './planning/inferred.js';
import type { TrackedRef } from './planning/refs.js';
import { type AppCache, fingerprintIn, newDecision, openDecision, reconcileMessage } from './table/cache.js';
import type { Cursor, CursorOf } from './table/cursor.js';
import type { Decision } from './table/decisions.js';
import { readListId } from './table/store.js';

/** With more, their patches take longer than the read of Git. */
const MOST_APPLICATIONS = 10;
/** By then plan has stopped waiting for GitHub to show the commit. */
const WORD_COUNTS_MS = 30_000;

/** It only saves time: the plan that follows queues the same Applications again, or their decisions wait for the sweep. */
export async function announce(context: PlanContext, { stored, hints }: TrackedRef): Promise<void> {
  const [cursor, [hint, ...others]] = [stored.value, hints];
  const push = hint?.tracked === undefined && others.length === 0 ? hint?.push : undefined;
  if (!cursor || !hint || !push?.edited || !followsOn(cursor, push)) return;
  const { apps, watchers } = await readInferred(context, cursor);
  const watching = new Set(push.edited.flatMap((file) => watchers().of(file)));
  // One that watches the whole repository, as when its folder is gone, must not slow every push of the others.
  const uids = [...watching].filter((uid) => !apps.get(uid)?.paths.includes(''));
  if (uids.length === 0 || uids.length > MOST_APPLICATIONS) return;
  const caches = await context.store.caches.getMany(uids);
  const opened = await Promise.all(caches.map((one) => open(context, one, push, hint.delivery)));
  await context.outbox.send(opened.flatMap((cache) => (cache ? reconcileMessage(cache, continueChain(hint)) : [])));
}

function followsOn({ head, settled, problem, recent }: Cursor, { ref, before, after, forced }: Push): boolean {
  return settled && !problem && !forced && head?.name === ref && head.commit === before && !recent.includes(after);
}

async function open(
  { store, clock, report }: PlanContext,
  stored: Stored<AppCache>,
  push: Push,
  delivery: string,
): Promise<AppCache | undefined> {
  const cache = stored.value;
  const source = cache && onlySourceAtRest(cache);
  if (!cache || source === undefined) return undefined;
  const { value: reads } = await store.readLists.get(readListId(cache.uid, source));
  const found = reads && decisionOn(cache, source, reads, push, clock.now());
  const opened = found && (await store.caches.replace(stored, { ...cache, decision: { ...found, delivery } }));
  if (!opened) return undefined;
  const { app, uid, number, commit, files, fileCount } = found;
  await report({ event: 'decided', delivery, app, uid, mode: 'guard', number, commit, files, fileCount });
  return opened.value;
}

/** The position of its one served source, if that has been read and nothing else is going on. */
function onlySourceAtRest(cache: AppCache): number | undefined {
  const { mode, standing, hold, rollout, problem, slow, sources, heads } = cache;
  if (mode ?? standing ?? hold ?? rollout ?? problem ?? slow ?? openDecision(cache)) return undefined;
  const at = sources.findIndex(Boolean);
  return at === sources.findLastIndex(Boolean) && heads[at]?.reads !== undefined ? at : undefined;
}

function decisionOn(cache: AppCache, source: number, reads: ReadList, push: Push, now: number): Decision | undefined {
  const { repo, paths = [] } = cache.sources[source] ?? {};
  const files = push.edited?.filter((file) => reads.groups.some((group) => group.files.includes(file))) ?? [];
  if (files.length === 0) return undefined;
  return {
    ...newDecision(cache, 'changed', now),
    ...{ repo, commit: push.after, since: push.before, sole: true, announced: true, ...fileSummary(files) },
    inAnnotation: files.some((file) => argoSees(paths, file)) || undefined,
    revisions: cache.sources.map((one) => one && push.after),
  };
}

/** Whether Argo CD's own diff of these paths shows an edit of this file. It passes over a name that is not ASCII. */
export function argoSees(paths: string[], file: string): boolean {
  return /^[ -~]+$/.test(file) && paths.some((path) => pathMatches(path, file));
}

/** The heads, with the commit that a delivery has announced in place of the one before it. */
export function withAnnounced(
  heads: string[],
  { decision, sources }: AppCache,
  cursorOf: CursorOf,
  now: number,
): string[] {
  const { announced, commit, since, createdAt = 0 } = decision ?? {};
  if (!announced || !commit || now >= createdAt + WORD_COUNTS_MS) return heads;
  return sources.map((source, at) => {
    const isAhead = source && heads[at] === since && !cursorOf(source)?.recent.includes(commit);
    return isAhead ? commit : (heads[at] ?? '');
  });
}

/** Whether all that is known of the heads' files is a delivery's word that they have changed. */
export function isOnlyAnnounced(cache: AppCache, heads: string[]): boolean {
  const { announced, commit = '' } = openDecision(cache) ?? {};
  const at = heads.indexOf(commit);
  return announced === true && at >= 0 && fingerprintIn(cache, at, commit) === undefined;
}
