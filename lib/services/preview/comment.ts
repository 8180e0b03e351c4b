import type { CommentOutcome } from '../../core/events.js';
import type { PreviewMessage } from '../../core/messages.js';
import { markerOf } from '../../core/preview/comment.js';
import type { PreviewContext } from './context.js';
import type { Preview } from './text.js';

/** GitHub's list lags by seconds at most. */
const REMEMBERED_SECONDS = 24 * 60 * 60;

/** Brings the pull request's one comment up to date. Its queue hands out one message of a pull request at a time. */
export async function keepComment(
  { pullRequests, store, settings, clock }: PreviewContext,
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
