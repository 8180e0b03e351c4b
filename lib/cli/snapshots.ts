import { checkoutSnapshots, openCheckout } from '../analysis/files/checkout.js';
import { githubApiUrl } from '../hosts/environment.js';
import type { Snapshots } from '../watch/inputs/snapshot.js';

export interface OpenSnapshots {
  snapshots: Snapshots;
  close(): Promise<void>;
}

/** Files come from `--repo`, else from GitHub if there is a token, else from nowhere. */
export async function openSnapshots(repo: string | undefined): Promise<OpenSnapshots> {
  if (repo !== undefined) {
    const { snapshot, remoteUrls, close } = await openCheckout(repo);
    return { snapshots: checkoutSnapshots(snapshot, remoteUrls), close };
  }
  const token = process.env.GITHUB_TOKEN?.trim();
  const snapshots: Snapshots = token ? await fromGitHub(token) : async () => ({ why: 'no-access' });
  return { snapshots, close: async () => undefined };
}

async function fromGitHub(token: string): Promise<Snapshots> {
  const { githubHost } = await import('../git/github/host.js');
  const { githubSnapshots, headSnapshots } = await import('../analysis/files/github.js');
  const host = githubHost({ apiUrl: githubApiUrl(process.env), auth: async () => token });
  return headSnapshots(host, githubSnapshots(host));
}
