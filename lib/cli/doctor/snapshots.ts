import { openCheckout } from '../../adapters/git/checkout.js';
import { parseRepositoryUrl } from '../../core/git/repository.js';
import type { Absence, Snapshots } from '../../core/inputs/snapshot.js';

export interface OpenSnapshots {
  snapshots: Snapshots;
  close(): Promise<void>;
}

/** Files come from `--repo`, else from GitHub if there is a token, else from nowhere. */
export async function openSnapshots(repo: string | undefined): Promise<OpenSnapshots> {
  if (repo !== undefined) return fromCheckout(repo);
  const close = async (): Promise<void> => undefined;
  const token = process.env.GITHUB_TOKEN?.trim();
  if (!token) return { snapshots: async () => ({ why: 'no-access' }), close };
  const { fromGitHub } = await import('./from-github.js');
  return { snapshots: fromGitHub(token), close };
}

async function fromCheckout(path: string): Promise<OpenSnapshots> {
  const { snapshot, remoteUrls, close } = await openCheckout(path);
  // Hosts are not compared, since people reach one through SSH aliases and mirrors. A local path names no repository.
  const names = new Set(remoteUrls.filter((url) => /^(?!file:)[^/]+:/.test(url)).map(nameIn));
  const other: Absence = { why: 'other-checkout', of: [...names] };
  return { snapshots: async (url) => (names.size === 0 || names.has(nameIn(url)) ? snapshot : other), close };
}

function nameIn(url: string): string {
  const path = url.toLowerCase().replace(/^(?:\w+:\/\/[^/]*\/|[^/:]*:)|(?:\.git)?\/*(?:[?#].*)?$/g, '');
  return parseRepositoryUrl(url)?.repository ?? path;
}
