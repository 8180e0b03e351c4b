import type { GitHubOptions } from '../../adapters/github/client.js';
import { githubForPreviews } from '../../adapters/github/previews.js';
import type { BatchHandler } from '../../core/ports.js';
import { previewContext } from '../../services/preview/context.js';
import { handlePreviews } from '../../services/preview/previews.js';

type Wiring = Omit<Parameters<typeof previewContext>[0], 'git' | 'pullRequests'>;

/** Apart from `serve`, since it brings all of doctor with it. */
export function previewHandler(wiring: Wiring, github: GitHubOptions): BatchHandler {
  const context = previewContext({ ...wiring, ...githubForPreviews(github) });
  return (batch) => handlePreviews(context, batch);
}
