import { handlePreviews, previewContext } from '../../../lib/analysis/preview/comment.js';
import { receive } from '../../../lib/gate/receive.js';
import { githubForPreviews } from '../../../lib/git/github/pull-requests.js';
import { REPO, startPipeline } from '../../gate/harness.js';
import { signedDelivery, WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { addPullRequests } from '../../rig/github/pull-requests.js';

/** The pipeline with previews, from the signed delivery to the comment in the GitHub stand-in. */
export async function previewScene(apps: object, { token = 'ghp_test', appId = undefined, ...options } = {}) {
  const pipeline = await startPipeline(apps, options);
  const { github, repository, context, broker, table } = pipeline;
  const credentials = async () => (appId ? { appId, privateKey: '' } : { token });
  const own = githubForPreviews({ apiUrl: github.apiUrl, auth: async () => token, credentials, table });
  const previews = previewContext({ ...pipeline.wiring, ...own });
  pipeline.handlers.previews = (batch) => handlePreviews(previews, batch);

  function post(payload: unknown, queues = broker.queues) {
    const { headers, body } = signedDelivery(payload, { event: 'pull_request' });
    const secrets = async () => [WEBHOOK_SECRET];
    return receive({ ...context, ...queues, secrets }, { method: 'POST', headers, body: Buffer.from(body) });
  }

  return {
    ...pipeline,
    ...addPullRequests(github, REPO, repository),
    post,
    /** Delivers each, and lets it be handled before the next. */
    async preview(...payloads: unknown[]): Promise<void> {
      for (const payload of payloads) {
        await post(payload);
        await pipeline.drain(0);
      }
    },
    /** The writes to GitHub. */
    written: (): string[] => github.calls.flatMap(({ method }) => (method === 'GET' ? [] : method)),
  };
}
