// Keeps one comment on each pull request up to date with its preview.

import {
  ForbiddenError,
  LimitError,
  messageOf,
  NotFoundError,
  RejectedError,
  UnavailableError,
} from '../../common/errors.js';
import type { ReceivedMessage } from '../../common/ports.js';
import { type PlanContext, planContext } from '../../gate/context.js';
import { dispatch } from '../../gate/dispatch.js';
import type { Message, PreviewMessage, Requeue } from '../../gate/messages.js';
import type { CommentOutcome } from '../../gate/reporting/events.js';
import { valuesOf } from '../../gate/table/collection.js';
import { markerOf } from '../../gate/table/store.js';
import type { PullRequest, PullRequests } from '../../git/host.js';
import { failureText, type Preview, type PreviewContext, previewOf } from './preview.js';

const FIRST_RETRY_SECONDS = 5;
/** Another try would end in the same way. */
const LASTING_ERRORS = [ForbiddenError, LimitError, NotFoundError, RejectedError];
const PAST_LIMIT = 'It went past a limit, such as the time or the memory for one preview, and is not tried again.';

/** What keeps the comments. It reads nothing that a pull request holds: `previewOf` does. */
export interface CommentContext extends PlanContext {
  pullRequests: PullRequests;
  /** `refs` are those that anything follows in the repository. */
  previewOf(repo: string, pullRequest: PullRequest, refs: string[]): Promise<Preview>;
}

/** The entry point of the preview function. Returns the ids of the messages that must come again. */
export function handlePreviews(context: CommentContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isPreview = (message: Message): message is PreviewMessage => message.kind === 'preview';
  return dispatch(context, batch, isPreview, async (message, group) => {
    try {
      return await preview(context, message, group);
    } catch (error) {
      const { delivery, repo, number, looks = 0 } = message;
      await context.report({ event: 'preview failed', delivery, repo, number, cause: messageOf(error) });
      if (LASTING_ERRORS.some((kind) => error instanceof kind)) return [];
      if (!(error instanceof UnavailableError)) throw error;
      // The sweep does not repeat previews, so the retries are spread over about an hour.
      const notBeforeSeconds = Math.max(FIRST_RETRY_SECONDS * 2 ** looks, error.retryAfterSeconds ?? 0);
      return [{ requeue: message, notBeforeSeconds }];
    }
  });
}

/** A delivery only names the pull request. Its head is read from GitHub, so the deliveries' order does not matter. */
async function preview(context: CommentContext, message: PreviewMessage, group: PreviewMessage[]): Promise<Requeue[]> {
  const { repo, number, delivery } = message;
  const refs = await followedRefs(context, repo);
  if (refs.length === 0) return [];
  const pullRequest = await context.pullRequests.get(repo, number);
  if (!pullRequest.isOpen || pullRequest.isFork) return [];
  // GitHub may still show the head from before a push.
  const early = group.filter(({ replaces }) => replaces === pullRequest.head);
  const requeues = early.slice(-1).map((requeue) => ({ requeue }));
  if (early.length === group.length) return requeues;

  const made = await previewOrReportFailure(context, message, pullRequest, refs);
  const outcome = await keepComment(context, message, made);
  await context.report({ event: 'previewed', delivery, repo, number, commit: pullRequest.head, comment: outcome });
  return requeues;
}

/** A failure is written into the comment, since a missing or stale one would read as "nothing moves". */
async function previewOrReportFailure(
  context: CommentContext,
  message: PreviewMessage,
  pullRequest: PullRequest,
  refs: string[],
): Promise<Preview> {
  try {
    return await context.previewOf(message.repo, pullRequest, refs);
  } catch (error) {
    const failure = failureText(context.settings.installation, pullRequest.head);
    const text = error instanceof LimitError ? `${failure.text}\n\n${PAST_LIMIT}` : failure.text;
    await keepComment(context, message, { ...failure, text });
    throw error;
  }
}

/** Read from the table: a webhook may deliver for a whole organisation, and listing the fleet is expensive. */
async function followedRefs({ store, settings }: CommentContext, repo: string): Promise<string[]> {
  const { value: index } = await store.indexes.get(repo);
  const sets = settings.applicationSets ? valuesOf(await store.sets.all(`${repo}#`)) : [];
  const following = [
    ...(index?.apps ?? []).flatMap(({ sources }) => sources),
    ...sets.flatMap((set) => set.generators),
  ];
  return [...new Set(following.map(({ ref }) => ref))];
}

/** Its Git caches are its own, so that a deployment never waits for a preview's reads. */
export function previewContext(
  wiring: Parameters<typeof planContext>[0] & Pick<PreviewContext, 'cluster' | 'pullRequests'>,
): PreviewContext & CommentContext {
  const context: PreviewContext & CommentContext = {
    ...planContext(wiring),
    cluster: wiring.cluster,
    pullRequests: wiring.pullRequests,
    previewOf: (...asked) => previewOf(context, ...asked),
  };
  return context;
}

/** How long a new comment's id is stored. GitHub's list can lag, or not show that a comment is ours. */
const REMEMBERED_SECONDS = 90 * 24 * 60 * 60;

/** Brings the pull request's one comment up to date. Its queue hands out one message of a pull request at a time. */
async function keepComment(
  { pullRequests, store, settings, clock }: CommentContext,
  { repo, number }: PreviewMessage,
  { text, isNews }: Preview,
): Promise<CommentOutcome> {
  const marker = markerOf(settings.installation);
  const body = `${marker}\n${text}`.trimEnd();
  const listed = await pullRequests.findComment(repo, number, marker);
  if (listed?.body.trimEnd() === body) return 'unchanged';
  const stored = await store.previewComments.get(`${repo}#${number}`);
  const known = listed?.id ?? stored.value?.id;
  if (known !== undefined && (await pullRequests.updateComment(repo, known, body))) return 'updated';
  if (!isNews) return 'none';
  const id = await pullRequests.createComment(repo, number, body);
  await store.previewComments.replace(stored, { v: 1, id }, Math.ceil(clock.now() / 1000) + REMEMBERED_SECONDS);
  return 'created';
}
