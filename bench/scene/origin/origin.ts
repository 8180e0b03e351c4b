// The repository and the stand-in for GitHub, for `inOwnProcess`.
import { WEBHOOK_SECRET } from '../../../test/rig/deliveries.js';
import { type GitHubOptions, startGitHub } from '../../../test/rig/github.js';
import { createRepository } from '../../../test/rig/repository.js';
import { inOwnProcess, type Remote } from '../../support/own-process.js';
import { OTHER_REPOSITORY, REPOSITORY } from '../layout.js';
import { type Pusher, pusherTo } from './pusher.js';
import { type Traffic, trafficOf } from './traffic.js';

export interface Addresses {
  url: string;
  apiUrl: string;
  repoUrl: string;
}

export interface Origin extends Pusher, Traffic {
  addresses(): Addresses;
  /** Gives the repository a webhook to this address, and gives a token that may read it, within GitHub's limits. */
  admit(webhookUrl: string): Promise<string>;
  /** To a second repository, which is empty but for what this pushes. */
  pushToOther: Pusher['push'];
  stop(): Promise<void>;
}

export type OriginOptions = Pick<GitHubOptions, 'limits'>;

/** For a part that wants the stand-in to answer as GitHub does, from afar. */
export const GITHUB_DELAY_MS = 100;

export const startOrigin = (options: OriginOptions = {}): Promise<Remote<Origin>> =>
  inOwnProcess<Origin>(new URL(import.meta.url), options);

export async function start(options: OriginOptions): Promise<Origin> {
  const [repository, other] = [createRepository(), createRepository()];
  const github = await startGitHub({
    ...options,
    repositories: { [REPOSITORY]: repository, [OTHER_REPOSITORY]: other },
  });
  return {
    ...pusherTo(repository, github.url),
    ...trafficOf(github),
    pushToOther: pusherTo(other, github.url, OTHER_REPOSITORY).push,
    addresses: () => ({ url: github.url, apiUrl: github.apiUrl, repoUrl: github.repoUrl(REPOSITORY) }),
    async admit(url) {
      await github.addHook(REPOSITORY, { url, secret: WEBHOOK_SECRET });
      return github.addToken({ metadata: 'read', contents: 'read', repository_hooks: 'read' }).token;
    },
    stop: () => github.close().finally(repository.remove).finally(other.remove),
  };
}
