import { ForbiddenError, messageOf, NotFoundError, RejectedError, UnavailableError } from '../../core/errors.js';
import type { FollowUp } from '../../core/follow-up.js';
import type { Message, PreviewMessage } from '../../core/messages.js';
import type { PullRequest, ReceivedMessage } from '../../core/ports.js';
import { dispatch } from '../../pipeline/dispatch.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { keepComment } from './comment.js';
import type { PreviewContext } from './context.js';
import { failureText, type Preview, previewOf } from './text.js';

const FIRST_RETRY_SECONDS = 5;

/** The entry point of the preview function. Returns the ids of the messages that must come again. */
export function handlePreviews(context: PreviewContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isPreview = (message: Message): message is PreviewMessage => message.kind === 'preview';
  return dispatch(context, batch, isPreview, async (message, group) => {
    try {
      return await preview(context, message, group);
    } catch (error) {
      const { delivery, repo, number, looks = 0 } = message;
      await context.report({ event: 'preview failed', delivery, repo, number, cause: messageOf(error) });
      if (error instanceof ForbiddenError || error instanceof NotFoundError || error instanceof RejectedError)
        return [];
      if (!(error instanceof UnavailableError)) throw error;
      // No sweep takes over, so the tries are spread over about an hour.
      const notBeforeSeconds = Math.max(FIRST_RETRY_SECONDS * 2 ** looks, error.retryAfterSeconds ?? 0);
      return [{ again: message, notBeforeSeconds }];
    }
  });
}

/** A delivery only names the pull request. Its head is read from GitHub, so the deliveries' order does not matter. */
async function preview(context: PreviewContext, message: PreviewMessage, group: PreviewMessage[]): Promise<FollowUp[]> {
  const { repo, number, delivery } = message;
  const refs = await followedRefs(context, repo);
  if (refs.length === 0) return [];
  const pullRequest = await context.pullRequests.get(repo, number);
  if (!pullRequest.isOpen || pullRequest.isFork) return [];
  // GitHub may still show the head from before a push.
  const early = group.filter(({ replaces }) => replaces === pullRequest.head);
  const followUps = early.slice(-1).map((again) => ({ again }));
  if (early.length === group.length) return followUps;

  const made = await previewOrExcuse(context, message, pullRequest, refs);
  const outcome = await keepComment(context, message, made);
  await context.report({ event: 'previewed', delivery, repo, number, commit: pullRequest.head, comment: outcome });
  return followUps;
}

/** With no comment, or with an old one, a failure would read as "nothing moves". */
async function previewOrExcuse(
  context: PreviewContext,
  message: PreviewMessage,
  pullRequest: PullRequest,
  refs: string[],
): Promise<Preview> {
  try {
    return await previewOf(context, message.repo, pullRequest, refs);
  } catch (error) {
    await keepComment(context, message, failureText(context.settings.installation, pullRequest.head));
    throw error;
  }
}

/** From the table, since a webhook may deliver for a whole organisation, and listing the fleet is dear. */
async function followedRefs({ store, settings }: PreviewContext, repo: string): Promise<string[]> {
  const { value: index } = await store.indexes.get(repo);
  const sets = settings.applicationSets ? valuesOf(await store.sets.all(`${repo}#`)) : [];
  const following = [
    ...(index?.apps ?? []).flatMap(({ sources }) => sources),
    ...sets.flatMap((set) => set.generators),
  ];
  return [...new Set(following.map(({ ref }) => ref))];
}
