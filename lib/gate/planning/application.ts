import { LimitError, UnavailableError, UnreadError } from '../../common/errors.js';
import type { Stored } from '../../common/ports.js';
import { isSameValue } from '../../common/values.js';
import { type GitProblem, gitProblem, OVER_LIMIT, unlessUnreadable } from '../../git/host.js';
import { chainsOf, fileSummary, staysUngated } from '../../watch/changes.js';
import type { InferredApp } from '../../watch/inferred.js';
import { fallbackScope, readListOf } from '../../watch/inputs/fallback.js';
import type { SourceWatch } from '../../watch/source-watch.js';
import { matchesAt } from '../../watch/trees/matches.js';
import type { Trees } from '../../watch/trees/trees.js';
import { ownDirectory, watchesIn } from '../../watch/watches.js';
import { argoSees } from '../announce.js';
import { UNREADABLE } from '../compare.js';
import type { PlanContext } from '../context.js';
import type { Chain } from '../messages.js';
import { type GateEvent, unserved } from '../reporting/events.js';
import {
  type AppCache,
  fingerprintIn,
  newDecision,
  openDecision,
  superseded,
  withFingerprints,
} from '../table/cache.js';
import { readListId } from '../table/store.js';
import { type FirstPass, hasSpareCalls, isDownToReserve } from './allowance.js';

// Plan's part for one Application: fingerprint its sources at a new head, and open a decision if they changed.
// Whether that needs a permit is for reconcile to say.

const EARLIER_COMMITS_KEPT = 20;

interface Ref {
  head: string;
  /** The head that was last planned. */
  base?: string;
  /** It did not exist when it was last read. */
  isNew: boolean;
  chain: Chain;
}

export interface PlanRun {
  repo: string;
  /** The message group. Absent for the sweep's. */
  group: string | undefined;
  /** By tracked ref. Null for one that will be read again shortly. */
  refs: Map<string, Ref | null>;
  /** The UIDs that are passed over while their caches say that they are over a limit. */
  overLimit: ReadonlySet<string>;
  chain: Chain;
  firstPass: FirstPass;
}

/** Why an Application was left for a later run. */
export interface Postponed {
  seconds: number;
  cause?: GitProblem;
}

export interface PlannedApp {
  cache: AppCache;
  /** By tracked ref: the paths in which a change can concern its sources with `auto`. */
  inferred: Map<string, InferredApp>;
}

type Head = NonNullable<AppCache['heads'][number]>;

interface Change {
  commit: string;
  delivery: string;
  since?: string;
  sole?: true;
  files: string[];
  chains?: Map<string, string[]>;
  /** Argo CD's own diff of the paths annotation shows it. */
  inAnnotation?: boolean;
}

interface SourceRead {
  /** Null if its files are still to be read. */
  head: Head | null;
  /** With `auto`: the paths in which a change can concern it. */
  paths?: string[];
  /** Fingerprints of other commits, for the cache. */
  learnt: AppCache['fingerprints'];
  change?: Change;
}

/** For one run, in which Applications share the work. */
export function appPlanner(
  context: PlanContext,
  run: PlanRun,
): (stored: Stored<AppCache>) => Promise<PlannedApp | Postponed | undefined> {
  const { store, clock } = context;
  const { repo, firstPass } = run;
  const [watches, pacedWatches] = [watchesIn(context, repo), watchesIn(context, repo, firstPass.pace)];
  const parents = new Map<string, Promise<string | undefined>>();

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
    if (before?.fingerprint === fingerprint)
      return { head: { ...head, commit: before.commit, unlike: before.unlike }, paths, learnt: [] };

    const from = before?.commit ?? cache.baseline[source];
    const change = { commit, delivery: ref.chain.delivery, files: [] };
    // Argo CD has compared no commit. It needs a refresh for that only if the ref was missing.
    if (!from) return { head, paths, learnt: [], ...(ref.isNew && { change }) };
    const digestAt = async (revision: string): Promise<string> =>
      fingerprintIn(cache, source, revision) ??
      (await unlessUnreadable(watch.at(revision, false)))?.digest ??
      UNREADABLE;
    const earlier = await digestAt(from);
    const known = { source, revision: from, fingerprint: earlier };
    // Compare with the ref's last head if that has the same files: its trees are in memory, unlike an old commit's.
    const since =
      earlier === UNREADABLE
        ? undefined
        : before && base && base !== commit && (await digestAt(base)) === earlier
          ? base
          : from;
    const mayCompare = earlier !== fingerprint && since && hasSpareCalls(context, repo);
    const isAlike = mayCompare ? await watch.rendersAlike(since, commit).catch(unknownIfUnavailable) : undefined;
    // Argo CD may have compared the ref's last head, and reconcile will ask about that.
    const learnt = since ? [known, { ...known, revision: since }] : [known];
    if (earlier === fingerprint || isAlike) {
      // Nothing that is rendered has changed, so the commits that were like the earlier one are like this one.
      const alike = [...learnt, ...cache.fingerprints].filter(
        (one) => one.source === source && one.fingerprint === earlier,
      );
      return { head, paths, learnt: alike.map((one) => ({ ...one, fingerprint })) };
    }
    // This only explains the decision, so a failure must not hold the change up.
    const description =
      since &&
      (await describeChange(
        watch,
        since,
        commit,
        staysUngated(ungated, earlier),
        cache.sources[source]?.paths ?? [],
      ).catch(() => undefined));
    const unlike = isAlike === false && reads !== undefined ? earlier : undefined;
    return { head: { ...head, unlike }, paths, learnt, change: { ...change, ...description } };
  }

  /** The list is stored last, since Applications that wait for their own writes no longer ask for files together. */
  async function readAndList(cache: AppCache, source: number, ref: Ref, watch: SourceWatch): Promise<SourceRead> {
    const found = await read(cache, source, ref, watch);
    const { reads } = found.head ?? {};
    if (reads !== undefined && reads !== cache.heads[source]?.reads) {
      const list = readListOf(await watch.chains(ref.head));
      await store.readLists.update(readListId(cache.uid, source), () => list);
    }
    return found;
  }

  async function describeChange(
    watch: SourceWatch,
    since: string,
    commit: string,
    whole: boolean,
    annotated: string[],
  ): Promise<Partial<Change>> {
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
    const inAnnotation = await isInAnnotation(context.trees(repo), commit, files, annotated);
    return { since, sole: first === since || undefined, files, chains, inAnnotation };
  }

  /** Once the first pass has spent its share, a source stays unread unless a push changes its own directory. */
  async function readOrLeave(cache: AppCache, source: number, ref: Ref): Promise<SourceRead> {
    const isFirst = cache.sources[source]?.auto && !cache.heads[source];
    try {
      if (isFirst) firstPass.take();
      return await readAndList(cache, source, ref, (isFirst ? pacedWatches : watches)(cache, source));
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
    return readAndList(cache, source, ref, watches(cache, source)).catch((error: unknown) => {
      if (error instanceof UnreadError) return unread;
      throw error;
    });
  }

  async function planApp(stored: Stored<AppCache>): Promise<PlannedApp | Postponed | undefined> {
    const known = stored.value;
    if (!known) return undefined;
    const isInDoubt = known.sources.some((source) => source?.repo === repo && run.refs.get(source.ref) === null);
    if (isInDoubt || isDownToReserve(context, repo, run.group)) return { seconds: 0 };
    if (run.overLimit.has(known.uid) && known.problem?.code === OVER_LIMIT)
      return { cache: known, inferred: new Map() };
    const found: (SourceRead | undefined)[] = [];
    let problem: AppCache['problem'];
    try {
      for (const [at, source] of known.sources.entries()) {
        const ref = source?.repo === repo ? run.refs.get(source.ref) : undefined;
        found.push(ref ? await readOrLeave(known, at, ref) : undefined);
      }
    } catch (error) {
      if (!(error instanceof LimitError)) throw error;
      ({ problem } = gitProblem(repo, error));
    }

    let before = known;
    const change = (present: AppCache | undefined): AppCache | undefined => {
      // It has been edited meanwhile. The sweep then has it planned again.
      if (present?.key !== known.key) return present;
      before = present;
      const after = withReads(present, found, problem, repo, clock.now());
      return isSameValue(after, present) ? present : after;
    };
    const cache = (await store.caches.update(stored.id, change, stored)).value;
    if (cache?.key !== known.key) return undefined;
    for (const event of eventsBetween(before, cache, clock.now())) await context.report(event);
    return { cache, inferred: inferredBy(cache, found) };
  }

  return (stored) =>
    planApp(stored).catch((error: unknown) => {
      const cause = gitProblem(repo, error);
      return { seconds: cause.retryAfterSeconds ?? 0, cause };
    });
}

/** The comparison only saves a refresh, since reconcile repeats it where something is at stake. No change waits for it. */
function unknownIfUnavailable(error: unknown): undefined {
  if (error instanceof UnavailableError) return undefined;
  throw error;
}

function inferredBy({ uid, sources }: AppCache, found: (SourceRead | undefined)[]): Map<string, InferredApp> {
  const byRef = new Map<string, InferredApp>();
  for (const [at, read] of found.entries()) {
    const source = sources[at];
    if (!source?.auto || !read?.paths) continue;
    const others = byRef.get(source.ref);
    const paths = [...new Set([...(others?.paths ?? []), ...read.paths])];
    byRef.set(source.ref, { uid, paths, unread: others?.unread ?? (read.head === null || undefined) });
  }
  return byRef;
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
  const description = {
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
    inAnnotation: changes.every((one) => one.inAnnotation) || undefined,
  };
  const open = openDecision(cache);
  // The decision for this commit may have been opened already, and on a delivery's word even carried out.
  const same = cache.decision?.announced && cache.decision.end?.outcome === 'synced' ? cache.decision : open;
  if (same?.commit === commit) return { ...read, decision: { ...same, ...description } };
  const revisions = heads.map((head) => head?.commit ?? null);
  const behind = open?.commit ? [...(cache.behind ?? []), open.commit].slice(-EARLIER_COMMITS_KEPT) : undefined;
  return { ...read, behind, decision: { ...newDecision(cache, 'changed', now), ...description, revisions } };
}

/** Argo CD's own diff passes over a file that has moved away, and over a name that is not ASCII. */
async function isInAnnotation(trees: Trees, commit: string, files: string[], paths: string[]): Promise<boolean> {
  const named = files.filter((file) => argoSees(paths, file));
  const stillThere = await matchesAt(trees, commit, named, false);
  return stillThere.some(({ path }) => named.includes(path));
}

function eventsBetween(before: AppCache, after: AppCache, now: number): GateEvent[] {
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
    ...(open ? [{ event: 'closing', entry: superseded(open, decision, now), displaced: true } as const] : []),
    { event: 'decided', delivery, app, uid, mode: after.mode ?? 'guard', number, commit, files, fileCount },
  ];
}
