import type { GitHost, PullRequests } from '../../core/ports.js';
import type { GitHubOptions } from './client.js';
import { githubHost } from './host.js';
import { githubPullRequests } from './pull-requests.js';

/** GitHub for previews, with connections and waits of its own, and only a part of the allowance. */
export function githubForPreviews(options: GitHubOptions): { git: GitHost; pullRequests: PullRequests } {
  return {
    // GitHub allows 900 reads a minute, and on AWS two previews run at once.
    git: githubHost({ ...options, share: { name: 'previews', reserve: 0.3, callsAMinute: 250 } }),
    // It goes on a little longer, so that the comment can say that there is no preview.
    pullRequests: githubPullRequests({ ...options, share: { name: 'comments', reserve: 0.25, callsAMinute: 100 } }),
  };
}
