import { deployedOn, syncMarker } from '../argocd/deployed.js';
import { memoize } from '../common/collections.js';
import { OVER_LIMIT, unlessUnreadable } from '../git/host.js';
import { type Watches, watchesIn } from '../watch/watches.js';
import type { PlanContext } from './context.js';
import type { Facts } from './deciding/facts.js';
import { type AppCache, fingerprintIn, openDecision } from './table/cache.js';
import type { CursorOf } from './table/cursor.js';

// Whether a source has the same files at some revision as at its head: from the table alone, or with Git.

/** For a commit that Git no longer has, or that is over a limit. It is like no head. */
export const UNREADABLE = 'unreadable';

/** The heads that plan has read. Undefined if it has not, or if a ref has a problem. */
export function headsOf({ sources }: AppCache, cursorOf: CursorOf): string[] | undefined {
  const heads = sources.map((source) => {
    const cursor = source && cursorOf(source);
    return source ? !cursor?.problem && cursor?.head?.commit : '';
  });
  return heads.every((head) => typeof head === 'string') ? heads : undefined;
}

/** Plan leaves the cache alone while a source's files stay the same, so its last fingerprint is that of the head. */
export function asCached(cache: AppCache, cursorOf: CursorOf): Pick<Facts, 'heads' | 'isLikeHead'> {
  const isRead = cache.sources.every((source, at) => !source || cache.heads[at]);
  const heads = isRead && cache.problem?.code !== OVER_LIMIT ? headsOf(cache, cursorOf) : undefined;
  return {
    heads,
    isLikeHead(source, revision) {
      const fingerprint = fingerprintIn(cache, source, revision);
      return fingerprint === undefined ? undefined : fingerprint === cache.heads[source]?.fingerprint;
    },
  };
}

/** For one run, in which Applications share the work. */
export function sharedWatches(context: PlanContext): (repo: string) => Watches {
  const byRepo = new Map<string, Watches>();
  return (repo) => memoize(byRepo, repo, () => watchesIn(context, repo));
}

/**
 * Whether to open the changed YAML files, to see if only comments differ. A needless permit for a Synced Application
 * costs one comparison, so a change that plan has announced since its last sync is taken at its word.
 */
export function isAtStake({ app, cache, hold, stage }: Pick<Facts, 'app' | 'cache' | 'hold' | 'stage'>): boolean {
  return (
    !openDecision(cache) ||
    cache.seenSync !== syncMarker(app) ||
    app.status?.sync?.status !== 'Synced' ||
    Boolean(hold ?? stage ?? deployedOn(app)?.rolledBack)
  );
}

export interface GitReader {
  /** Calls `ask` again with each answer that it lacked, so that Git is read only for what a pure function asks. */
  answer<T>(ask: (isLikeHead: Facts['isLikeHead']) => T): Promise<T>;
  /** The fingerprints that were used, for the cache. */
  used: AppCache['fingerprints'];
}

/** With `isExact`, edits that cannot change the render do not count. */
export function gitReader(
  watches: (repo: string) => Watches,
  cache: AppCache,
  heads: string[],
  isExact: boolean,
): GitReader {
  const answers = new Map<string, boolean>();
  const used: GitReader['used'] = [];

  async function read(source: number, revision: string): Promise<boolean> {
    const watch = watches(cache.sources[source]?.repo ?? '')(cache, source);
    const head = heads[source] ?? '';
    // Many Applications may ask about one commit. With `auto`, each would otherwise list its own directories.
    const isAuto = cache.sources[source]?.auto === true;
    const atHead = fingerprintIn(cache, source, head) ?? (await watch.at(head, isAuto)).digest;
    const own =
      fingerprintIn(cache, source, revision) ??
      (await unlessUnreadable(watch.at(revision, isAuto)))?.digest ??
      UNREADABLE;
    const planned = cache.heads[source];
    const isKnownToDiffer = own === UNREADABLE || (planned?.fingerprint === atHead && planned.unlike === own);
    const rendersAlike = async (): Promise<boolean> => {
      await Promise.all([revision, head].map((commit) => watch.at(commit, true)));
      return watch.rendersAlike(revision, head);
    };
    const isAlike =
      own === atHead || (isExact && isAuto && !isKnownToDiffer && (await unlessUnreadable(rendersAlike())) === true);
    used.push(
      { source, revision: head, fingerprint: atHead },
      { source, revision, fingerprint: isAlike ? atHead : own },
    );
    return isAlike;
  }

  return {
    used,
    async answer(ask) {
      for (;;) {
        const lacking: [source: number, revision: string][] = [];
        const result = ask((source, revision) => {
          const known = answers.get(`${source} ${revision}`);
          if (known === undefined) lacking.push([source, revision]);
          return known;
        });
        const [first] = lacking;
        if (!first) return result;
        answers.set(first.join(' '), await read(...first));
      }
    },
  };
}
