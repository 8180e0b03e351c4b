import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

/** The comment that was last written on a pull request. GitHub's list may not show it yet. */
export const previewCommentSchema = storedObject({ v: z.literal(1), id: z.number() });

export type PreviewComment = z.infer<typeof previewCommentSchema>;

/** Starts the comment, and is how it is found again. Installations that share a repository have one each. */
export function markerOf(installation: string): string {
  return `<!-- pathgate preview: ${installation} -->`;
}
