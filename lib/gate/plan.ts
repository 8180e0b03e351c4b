import { LimitError, UnreadError } from '../core/errors.js';
import type { PipelineEvent } from '../core/events.js';
import { unserved } from '../core/events.js';
import { fallbackScope } from '../core/inputs/inference.js';
import { readListOf } from '../core/inputs/read-list.js';
import { commitsOf, type LogEntry } from '../core/record/decision-log.js';
import { chainsOf, fileSummary, staysUngated } from '../core/watch/change.js';
import { OVER_LIMIT } from '../core/watch/over-limit.js';
import type { PlanContext } from '../pipeline/context.js';
import { unlessUnreadable } from '../pipeline/git/ancestry.js';
import type { Pace } from '../pipeline/git/blobs.js';
import { gitProblem } from '../pipeline/git/problem.js';
import { isSameValue, type Stored } from '../pipeline/store/collection.js';
import { readListId } from '../pipeline/store/store.js';
import type { SourceWatch } from '../pipeline/watch/source-watch.js';
import { ownDirectory, watchesIn } from '../pipeline/watch/watches.js';
import { type AppCache, fingerprintIn, newDecision, openDecision, withFingerprints } from './cache.js';
import { UNREADABLE } from './compare.js';

// Plan's part for a guarded Application: fingerprint its sources at a new head, and open a decision if they changed.
// Whether that needs a permit is for reconcile to say.

/** In one run, this many have their changed YAML files opened. For the others a comment costs a needless refresh. */
const COMPARED_EXACTLY = 25;
const BEHIND_KEPT = 20;

export interface PlanRun {
  repo: string;
  /** By tracked ref. `base` is the head that was last planned. */
  refs: ReadonlyMap<string, { head: string; base?: string; chain: { delivery: string } } | null>;
  overLimit: ReadonlySet<string>;
  firstPass: { check(): void; pace: Pace };
}

export interface PlannedApp {
  cache: AppCache;
  /** For each source with `auto`: the paths in which a change can concern it. */
  reads: { paths?: string[]; fallback?: { unread?: true } }[];
}

type Head = NonNullable<AppCache['heads'][number]>;

interface Change {
  commit: string;
  delivery: string;
  since?: string;
  sole?: true;
  files: string[];
  chains?: Map<string, string[]>;
}

interface SourceRead {
  head: Head | null;
  paths?: string[];
  learnt: AppCache['fingerprints'];
  change?: Change;
}

/** For one run. It throws what GitHub throws, unless that concerns only this Application. */
export function appPlanner(
  context: PlanContext,
  run: PlanRun,
): (stored: Stored<AppCache>) => Promise<PlannedApp | undefined> {
  const { store, clock } = context;
  const { repo, firstPass } = run;
  const [watches, pacedWatches] = [watchesIn(context, repo), watchesIn(context, repo, firstPass.pace)];
  const parents = new Map<string, Promise<string | undefined>>();
  let exactLeft = COMPARED_EXACTLY;

  type Ref = NonNullable<ReturnType<PlanRun['refs']['get']>>;

  async function read(cache: AppCache, source: number, ref: Ref, watch: SourceWatch): Promise<SourceRead> {
    const { head: commit, base } = ref;
    const before = cache.heads[source];
    const {
      digest: fingerprint,
      ungated,
      fallback,
      reads,
      paths,
    } = await watch.at(commit, !before || before.reads !== undefined);
    const head = { commit, fingerprint, ungated: ungated || undefined, fallback, reads };
    if (reads !== undefined && reads !== before?.reads) {
      const list = readListOf(await watch.chains(commit));
      await store.readLists.update(readListId(cache.uid, source), () => list);
    }
    if (before?.fingerprint === fingerprint) return { head: { ...head, commit: before.commit }, paths, learnt: [] };

    const from = before?.commit ?? cache.baseline[source];
    if (!from) return { head, paths, learnt: [] };
    const digestAt = async (revision: string): Promise<string> =>
      fingerprintIn(cache, source, revision) ??
      (await unlessUnreadable(watch.at(revision, false)))?.digest ??
      UNREADABLE;
    const earlier = await digestAt(from);
    const known = { source, revision: from, fingerprint: earlier };
    // The trees of the last head are at hand, and those of an old commit are not.
    const since =
      earlier === UNREADABLE
        ? undefined
        : before && base && base !== commit && (await digestAt(base)) === earlier
          ? base
          : from;
    if (earlier === fingerprint || (since && exactLeft-- > 0 && (await watch.rendersAlike(since, commit)))) {
      const alike = [known, ...cache.fingerprints].filter(
        (one) => one.source === source && one.fingerprint === earlier,
      );
      return { head, paths, learnt: alike.map((one) => ({ ...one, fingerprint })) };
    }
    // This only explains the decision, so a failure must not hold the change up.
    const story = since && (await storyOf(watch, since, commit, staysUngated(ungated, earlier)).catch(() => undefined));
    return { head, paths, learnt: [known], change: { commit, delivery: ref.chain.delivery, files: [], ...story } };
  }

  async function storyOf(watch: SourceWatch, since: string, commit: string, whole: boolean): Promise<Partial<Change>> {
    const parent =
      parents.get(commit) ??
      context.git.commit(repo, commit).then(
        ({ parents: [first] }) => first,
        () => undefined,
      );
    parents.set(commit, parent);
    const [files, chains, first] = await Promise.all([
      watch.changes(since, commit, whole),
      watch.chains(commit),
      parent,
    ]);
    return { since, sole: first === since || undefined, files, chains };
  }

  /** A source's first read waits for its turn, unless a push changes its own directory. The guard protects it meanwhile. */
  async function readInTurn(cache: AppCache, source: number, ref: Ref): Promise<SourceRead> {
    const isFirst = cache.sources[source]?.auto && !cache.heads[source];
    try {
      if (isFirst) firstPass.check();
      return await read(cache, source, ref, (isFirst ? pacedWatches : watches)(cache, source));
    } catch (error) {
      if (!(error instanceof UnreadError)) throw error;
    }
    const own = ownDirectory(cache, source);
    const unread = { head: null, paths: own.sources[0]?.paths ?? [], learnt: [] };
    if (!isFirst || !ref.base || ref.base === ref.head) return unread;
    const [was, is] = await Promise.all(
      [ref.base, ref.head].map((commit) => unlessUnreadable(watches(own, 0).at(commit, true))),
    );
    if (was?.digest === is?.digest) return unread;
    return read(cache, source, ref, watches(cache, source)).catch((error: unknown) => {
      if (error instanceof UnreadError) return unread;
      throw error;
    });
  }

  return async (stored) => {
    const known = stored.value;
    if (!known) return undefined;
    if (run.overLimit.has(known.uid) && known.problem?.code === OVER_LIMIT) return { cache: known, reads: [] };
    const found: (SourceRead | undefined)[] = [];
    let problem: AppCache['problem'];
    try {
      for (const [at, source] of known.sources.entries()) {
        const ref = source?.repo === repo ? run.refs.get(source.ref) : undefined;
        found.push(ref ? await readInTurn(known, at, ref) : undefined);
      }
    } catch (error) {
      if (!(error instanceof LimitError)) throw error;
      ({ problem } = gitProblem(repo, error));
    }

    let before = known;
    const change = (present: AppCache | undefined): AppCache | undefined => {
      // The sweep has seen an edit, and has this Application planned again.
      if (present?.key !== known.key) return present;
      before = present;
      const after = withReads(present, found, problem, repo, clock.now());
      return isSameValue(after, present) ? present : after;
    };
    const cache = (await store.appCaches.update(stored.id, change, stored)).value;
    if (cache?.key !== known.key) return undefined;
    for (const event of eventsBetween(before, cache, clock.now())) await context.report(event);
    const reads = found.map((one, at) => ({
      paths: cache.sources[at]?.auto && one?.paths,
      fallback: one?.head === null ? { unread: true as const } : undefined,
    }));
    return { cache, reads };
  };
}

function withReads(
  cache: AppCache,
  found: (SourceRead | undefined)[],
  overLimit: AppCache['problem'],
  repo: string,
  now: number,
): AppCache {
  const heads = cache.heads.map((head, at) => (found[at] ? found[at].head : head));
  const problem = overLimit ?? (cache.problem?.code === OVER_LIMIT ? undefined : cache.problem);
  const read = withFingerprints(
    { ...cache, heads, problem },
    found.flatMap((one) => one?.learnt ?? []),
  );
  const changes = found.flatMap((one) => one?.change ?? []);
  const [first] = changes;
  if (!first) return read;
  const { commit, delivery, since, sole } = first;
  const { files, fileCount } = fileSummary(changes.flatMap((one) => one.files));
  const story = {
    repo,
    commit,
    delivery,
    since,
    sole,
    files,
    fileCount,
    through: chainsOf(
      files,
      changes.map(({ chains }) => chains),
    ),
  };
  const open = openDecision(cache);
  // Reconcile can get there first.
  if (open?.commit === commit) return { ...read, decision: { ...open, ...story } };
  const revisions = heads.map((head) => head?.commit ?? null);
  const behind = open?.commit ? [...(cache.behind ?? []), open.commit].slice(-BEHIND_KEPT) : undefined;
  return { ...read, behind, decision: { ...newDecision(cache, 'changed', now), ...story, revisions } };
}

/** The log entry of a decision that another takes the place of, or whose Application has gone. */
export function superseded(open: LogEntry, next: LogEntry | undefined, now: number): PipelineEvent {
  const message = `by ${(next && commitsOf(next)) ?? 'a change to the Application'}`;
  return {
    event: 'closing',
    displaced: true,
    entry: { ...open, overwritten: undefined, end: { outcome: 'superseded', at: now, message } },
  };
}

function eventsBetween(before: AppCache, after: AppCache, now: number): PipelineEvent[] {
  const { app, uid, problem, decision } = after;
  const events = problem && problem.code !== before.problem?.code ? [unserved(app, problem)] : [];
  for (const [at, head] of after.heads.entries()) {
    const { repo, paths } = after.sources[at] ?? {};
    if (head?.ungated && !before.heads[at]?.ungated) events.push({ event: 'ungated', app, repo, paths });
    const fallback = head?.fallback;
    if (!fallback || fallback.cause === before.heads[at]?.fallback?.cause) continue;
    events.push({ event: 'fell back', app, repo, cause: fallback.cause, watches: fallbackScope(fallback) });
  }
  if (!decision || decision.number === before.decision?.number) return events;
  const open = openDecision(before);
  const { delivery, number, commit, files, fileCount } = decision;
  return [
    ...events,
    ...(open ? [superseded(open, decision, now)] : []),
    { event: 'decided', delivery, app, uid, mode: 'guard', number, commit, files, fileCount },
  ];
}
