import { memoize } from '../../common/collections.js';
import { NotFoundError } from '../../common/errors.js';
import { headsOf, type Resolution } from '../../git/heads.js';
import type { GitHost } from '../../git/host.js';
import { parseRepositoryUrl } from '../../git/refs.js';
import type { Absence, Snapshot, Snapshots } from '../../watch/inputs/snapshot.js';

/** One checkout for the sources in the repositories of its remotes; with no remote, for every source. */
export function checkoutSnapshots(snapshot: Snapshot, remoteUrls: string[]): Snapshots {
  // Hosts are not compared, since people reach one through SSH aliases and mirrors. A local path names no repository.
  const names = new Set(remoteUrls.filter((url) => /^(?!file:)[^/]+:/.test(url)).map(nameIn));
  const other: Absence = { why: 'other-checkout', of: [...names] };
  return async (url) => (names.size === 0 || names.has(nameIn(url)) ? snapshot : other);
}

function nameIn(url: string): string {
  const path = url.toLowerCase().replace(/^(?:\w+:\/\/[^/]*\/|[^/:]*:)|(?:\.git)?\/*(?:[?#].*)?$/g, '');
  return parseRepositoryUrl(url)?.repository ?? path;
}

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
