import { NotFoundError } from '../../core/errors.js';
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
