import { LIMITS } from '../limits.js';
import type { Push } from '../messages.js';
import { isPlainObject } from '../util/plain-object.js';
import { isCommitSha } from './objects.js';

// Checked by hand, since a schema library would add to the start-up time of the function that GitHub waits for.

const SAMPLED_FILES = 10;
const LONGEST_SAMPLED_FILE = 300;

type Fields = Record<string, unknown>;

function fieldsOf(value: unknown): Fields | undefined {
  return isPlainObject(value) ? value : undefined;
}

/** The JSON of a delivery. A hook sends it bare, or by default as the form field `payload`. */
export function parsePayload(body: string): { payload: unknown } | { error: string } {
  // The signature covers the body but not the content type, so the body itself says which it is.
  const json = body.trimStart().startsWith('{') ? body.trimStart() : new URLSearchParams(body).get('payload');
  if (json === null) return { error: 'the body is neither a JSON object nor a form with the field "payload"' };
  try {
    return { payload: JSON.parse(json) };
  } catch {
    return { error: 'the payload is not valid JSON' };
  }
}

export function parsePush(payload: unknown): { repo: string; push: Push } | { error: string } {
  const { ref, before, after, forced, repository, commits } = fieldsOf(payload) ?? {};
  const { full_name: name, default_branch: defaultBranch } = fieldsOf(repository) ?? {};
  const longestRef = 'refs/heads/'.length + LIMITS.refLength;
  const isSha = (value: unknown): value is string => typeof value === 'string' && isCommitSha(value);

  if (typeof ref !== 'string' || !ref.startsWith('refs/'))
    return notPush('"ref" must be a name such as refs/heads/main');
  if (ref.length > longestRef) return notPush(`"ref" is over the limit of ${LIMITS.refLength} characters`);
  if (!isSha(before)) return notPush('"before" must be a full SHA');
  if (!isSha(after)) return notPush('"after" must be a full SHA');
  if (!isRepositoryName(name)) {
    return notPush('"repository.full_name" must be owner/name');
  }
  const named = typeof defaultBranch === 'string' && defaultBranch.length <= LIMITS.refLength;
  return {
    repo: name.toLowerCase(),
    // A payload that does not say must not pass for a fast-forward.
    push: { ref, before, after, forced: forced !== false, ...(named && { defaultBranch }), ...sampleOf(commits) },
  };
}

export function isRepositoryName(name: unknown): name is string {
  return typeof name === 'string' && /^[\w.-]{1,100}\/[\w.-]{1,100}$/.test(name);
}

/** A few of the files that the payload lists, newest commit first. */
function sampleOf(commits: unknown): Pick<Push, 'files'> {
  const listed = (Array.isArray(commits) ? commits.slice(-SAMPLED_FILES).reverse() : []).flatMap((commit) => {
    const { modified, added, removed } = fieldsOf(commit) ?? {};
    return [modified, added, removed].flatMap((files) => (Array.isArray(files) ? files.slice(0, SAMPLED_FILES) : []));
  });
  const files = listed.filter((file) => typeof file === 'string' && file.length <= LONGEST_SAMPLED_FILE);
  return files.length > 0 ? { files: files.slice(0, SAMPLED_FILES) } : {};
}

function notPush(cause: string): { error: string } {
  return { error: `the payload is not a push: ${cause}` };
}

/** GitHub's `before` for a new ref, and its `after` for a deleted one. */
export function isZeroSha(sha: string): boolean {
  return /^0+$/.test(sha);
}
