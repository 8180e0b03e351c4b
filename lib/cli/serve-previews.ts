import { handlePreviews, previewContext } from '../check/preview/previews.js';
import type { BatchHandler } from '../common/ports.js';
import type { GitHubOptions } from '../git/github/client.js';
import { githubForPreviews } from '../git/github/pull-requests.js';

type Wiring = Omit<Parameters<typeof previewContext>[0], 'git' | 'pullRequests'>;

/** It has a file of its own so that `serve` loads `doctor` only with `--pull-requests`. */
export function previewHandler(wiring: Wiring, github: GitHubOptions): BatchHandler {
  const context = previewContext({ ...wiring, ...githubForPreviews(github) });
  return (batch) => handlePreviews(context, batch);
}
