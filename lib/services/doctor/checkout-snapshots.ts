import { parseRepositoryUrl } from '../../core/git/repository.js';
import type { Absence, Snapshot, Snapshots } from '../../core/inputs/snapshot.js';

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
