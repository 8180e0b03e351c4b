import { z } from 'zod';
import type { Push } from '../messages.js';
import { isZeroSha } from './push-event.js';

// What a push's payload says of the files that it changed. The pipeline never relies on this; only replay does,
// when it has no repository to read.

const MOST_COMMITS = 2048;
const MOST_FILES = 3000;

const paths = z.array(z.string()).nullish();
const commitsSchema = z.array(z.object({ added: paths, removed: paths, modified: paths }));

/** The files, or why the lists may leave some out. */
export function listedFiles(push: Push, payload: Record<string, unknown>): { files: string[] } | { doubt: string } {
  if (isZeroSha(push.before)) return { doubt: 'the ref is new' };
  if (payload.forced === true) return { doubt: 'the push was forced, and a payload does not list what that undid' };
  const commits = commitsSchema.safeParse(payload.commits).data ?? [];
  const lists = commits.map(({ added, removed, modified }) => [added, removed, modified].flatMap((list) => list ?? []));
  const files = [...new Set(lists.flat())].filter(Boolean);
  if (files.length === 0) return { doubt: 'the payload lists no files' };
  if (commits.length >= MOST_COMMITS) return { doubt: `GitHub cuts a payload off at ${MOST_COMMITS} commits` };
  if (files.length >= MOST_FILES) return { doubt: `GitHub cuts a payload's lists off at ${MOST_FILES} files` };
  return { files };
}
