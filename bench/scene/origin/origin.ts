// The repository and the stand-in for GitHub, for `inOwnProcess`.
import { startGitHub } from '../../../test/rig/github.js';
import { createRepository } from '../../../test/rig/repository.js';
import { inOwnProcess, type Remote } from '../../support/own-process.js';
import { REPOSITORY } from '../layout.js';
import { type Pusher, pusherTo } from './pusher.js';
import { type Traffic, trafficOf } from './traffic.js';

export interface Addresses {
  url: string;
  apiUrl: string;
  repoUrl: string;
}

export interface Origin extends Pusher, Traffic {
  addresses(): Addresses;
  /** Whether the repository is too large for one recursive listing. It takes a call. */
  cutsTree(): Promise<boolean>;
  stop(): Promise<void>;
}

export const startOrigin = (): Promise<Remote<Origin>> => inOwnProcess<Origin>(new URL(import.meta.url));

export async function start(): Promise<Origin> {
  const repository = createRepository();
  const github = await startGitHub({ repositories: { [REPOSITORY]: repository } });
  return {
    ...pusherTo(repository, github.url),
    ...trafficOf(github),
    addresses: () => ({ url: github.url, apiUrl: github.apiUrl, repoUrl: github.repoUrl(REPOSITORY) }),
    async cutsTree() {
      const listing = await fetch(`${github.apiUrl}/repos/${REPOSITORY}/git/trees/${repository.head()}?recursive=1`);
      return ((await listing.json()) as { truncated: boolean }).truncated;
    },
    stop: () => github.close().finally(repository.remove),
  };
}
