import { LimitError, NotFoundError } from '../../core/errors.js';
import type { Commit } from '../../core/git/objects.js';
import type { GitHost } from '../../core/ports.js';

/** What `read` gives, or undefined if Git no longer has what it asks for. */
export async function unlessMissing<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}

/** Whether `ancestor` is found within `steps` commits behind `commit`. False also means "cannot tell cheaply". */
export async function descendsFrom(
  git: GitHost,
  repo: string,
  commit: string,
  ancestor: string,
  steps: number,
): Promise<boolean> {
  const queue = [commit];
  for (const [index, sha] of queue.entries()) {
    if (index === steps) break;
    const found = await unlessMissing(git.commit(repo, sha));
    if (found?.parents.includes(ancestor)) return true;
    const sought = found && (await unlessMissing(git.commit(repo, ancestor)));
    if (!sought || found.committedAt < sought.committedAt) continue;
    queue.push(...found.parents.filter((parent) => !queue.includes(parent)));
  }
  return false;
}

export interface Divergence {
  /** Commits that only the earlier heads lead to, as far as the walk went. */
  lost: Set<string>;
  /** Commits that the head leads to. */
  reached: Set<string>;
  /** The two histories have met, so `lost` is all that was lost. */
  isComplete: boolean;
  /** The head's history has ended, so `reached` is all of it. */
  reachedAll: boolean;
}

/** Walks back from `head` and from the `earlier` heads together, newest commit first, reading about `steps` commits. */
export async function divergence(
  git: GitHost,
  repo: string,
  earlier: string[],
  head: string,
  steps: number,
): Promise<Divergence> {
  const commits = new Map<string, Commit | undefined>();
  const opened = new Set<string>();
  const read = async (sha: string): Promise<void> => {
    if (!commits.has(sha)) commits.set(sha, await unlessMissing(git.commit(repo, sha)));
  };
  const behind = (starts: string[]): Set<string> => {
    const found = new Set(starts);
    for (const sha of found)
      for (const parent of (opened.has(sha) && commits.get(sha)?.parents) || []) found.add(parent);
    return found;
  };
  await Promise.all([head, ...earlier].map(read));
  for (;;) {
    const [reached, old] = [behind([head]), behind(earlier)];
    const edge = [...commits.keys()].filter((sha) => !opened.has(sha));
    const isComplete = edge.every((sha) => reached.has(sha) && old.has(sha));
    const timeOf = (sha: string): number => commits.get(sha)?.committedAt ?? 0;
    // Of commits with one date, the head's go first: a jump forward is the usual case.
    const [next] = edge.sort(
      (a, b) =>
        timeOf(b) - timeOf(a) ||
        Number(old.has(a)) - Number(old.has(b)) ||
        Number(reached.has(a)) - Number(reached.has(b)),
    );
    if (isComplete || next === undefined || commits.size >= steps) {
      const lost = new Set([...old].filter((sha) => !reached.has(sha)));
      // Git removes no commit that a ref leads to, so this 404 will pass. Until then, any commit would seem lost.
      const unread = lost.size > 0 && [...reached].find((sha) => !commits.get(sha));
      if (unread) throw new NotFoundError(`cannot read the commit ${unread} of ${repo}`);
      return { lost, reached, isComplete, reachedAll: !edge.some((sha) => reached.has(sha)) };
    }
    opened.add(next);
    await Promise.all(commits.get(next)?.parents.map(read) ?? []);
  }
}

/** The branch as it stood at `time`, going by commit dates, and no further back than `floor`. */
export async function branchAt(
  git: GitHost,
  repo: string,
  head: string,
  time: number,
  floor: string,
  steps: number,
): Promise<string> {
  let sha: string | undefined = head;
  for (let step = 0; sha !== undefined && sha !== floor && step < steps; step++) {
    const { committedAt, parents }: { committedAt: number; parents: string[] } = await git.commit(repo, sha);
    if (committedAt < time) return sha;
    [sha] = parents;
  }
  return floor;
}

/** As `unlessMissing`, and undefined also for what is past the limits. */
export function unlessUnreadable<T>(reading: Promise<T>): Promise<T | undefined> {
  return unlessMissing(reading).catch((error: unknown) => {
    if (!(error instanceof LimitError)) throw error;
    return undefined;
  });
}
