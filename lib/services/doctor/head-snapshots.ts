import { NotFoundError } from '../../core/errors.js';
import type { Snapshot, Snapshots } from '../../core/inputs/snapshot.js';
import type { GitHost } from '../../core/ports.js';
import { memoize } from '../../core/util/memoize.js';
import { headsOf, type Resolution } from '../../pipeline/git/heads.js';

/** Each source at the head of the ref that it follows. */
export function headSnapshots(host: GitHost, filesAt: (repo: string, commit: string) => Promise<Snapshot>): Snapshots {
  const heads = new Map<string, Promise<Resolution>>();
  return async (_url, served) => {
    if (!served) return { why: 'no-access' };
    const { repo, ref } = served;
    const resolved = await memoize(heads, `${repo} ${ref}`, () => headsOf(host, repo).resolve(ref));
    if ('problem' in resolved) throw new NotFoundError(`${resolved.problem.message}.`);
    return filesAt(repo, resolved.head.commit);
  };
}
