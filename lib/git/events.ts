// Reads the payloads of GitHub's push and pull_request events.

import { z } from 'zod';
import { LIMITS } from '../common/limits.js';
import { fieldsOf, isPlainObject, storedObject } from '../common/values.js';
import { isCommitSha } from './objects.js';

const SAMPLED_FILES = 10;
const LONGEST_SAMPLED_FILE = 300;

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
  const { ref, before, after, forced, repository, commits } = fieldsOf(payload);
  const { full_name: name, default_branch: defaultBranch } = fieldsOf(repository);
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
    push: {
      ref,
      before,
      after,
      forced: forced !== false,
      ...(named && { defaultBranch }),
      ...sampleOf(commits),
      ...editsOf(commits, after),
    },
  };
}

/** A ping names a repository only if the webhook is that repository's own. */
export function repositoryOfPing(body: string): string | undefined {
  const name = fieldAt(parsePayload(body), 'payload', 'repository', 'full_name');
  return isRepositoryName(name) ? name.toLowerCase() : undefined;
}

function isRepositoryName(name: unknown): name is string {
  return typeof name === 'string' && /^[\w.-]{1,100}\/[\w.-]{1,100}$/.test(name);
}

/** A few of the files that the payload lists, newest commit first. */
function sampleOf(commits: unknown): Pick<Push, 'files'> | undefined {
  const listed = (Array.isArray(commits) ? commits.slice(-SAMPLED_FILES).reverse() : []).flatMap((commit) => {
    const { modified, added, removed } = fieldsOf(commit);
    return [modified, added, removed].flatMap((files) => (Array.isArray(files) ? files.slice(0, SAMPLED_FILES) : []));
  });
  const files = fewOf(listed);
  return files && { files };
}

function editsOf(commits: unknown, after: string): Pick<Push, 'edited'> | undefined {
  const { id, modified } = fieldsOf(Array.isArray(commits) && commits.length === 1 && commits[0]);
  const edited = id === after && Array.isArray(modified) ? fewOf(modified) : undefined;
  return edited && { edited };
}

function fewOf(listed: unknown[]): string[] | undefined {
  const files = listed.filter(
    (file): file is string => typeof file === 'string' && file.length <= LONGEST_SAMPLED_FILE,
  );
  return files.length > 0 ? files.slice(0, SAMPLED_FILES) : undefined;
}

function notPush(cause: string): { error: string } {
  return { error: `the payload is not a push: ${cause}` };
}

/** GitHub's `before` for a new ref, and its `after` for a deleted one. */
export function isZeroSha(sha: string): boolean {
  return /^0+$/.test(sha);
}

/** An edit can change the base. It is also how a person asks for today's holds and drift. */
const ACTIONS: unknown[] = ['opened', 'reopened', 'synchronize', 'edited', 'ready_for_review'];

type Subject = { repo: string; number: number; replaces?: string };

function fieldAt(value: unknown, ...path: string[]): unknown {
  return path.reduce((at, name) => (isPlainObject(at) ? at[name] : undefined), value);
}

export function parsePullRequest(payload: unknown): Subject | { ignored: string } | { error: string } {
  const [name, number] = [fieldAt(payload, 'repository', 'full_name'), fieldAt(payload, 'number')];
  if (!isRepositoryName(name) || typeof number !== 'number' || !Number.isSafeInteger(number) || number < 1) {
    return { error: 'the payload is not a pull request: it needs "repository.full_name" and "number"' };
  }
  if (!ACTIONS.includes(fieldAt(payload, 'action'))) return { ignored: 'this action changes no preview' };
  if (isFork(fieldAt(payload, 'pull_request'))) return { ignored: 'a fork gets no preview' };
  const before = fieldAt(payload, 'before');
  return {
    repo: name.toLowerCase(),
    number,
    ...(typeof before === 'string' && isCommitSha(before) && { replaces: before }),
  };
}

/** A fork that was deleted has no repository. */
export function isFork(pullRequest: unknown): boolean {
  const [head, base] = ['head', 'base'].map((side) => fieldAt(pullRequest, side, 'repo', 'id'));
  return head === undefined || head !== base;
}

/** What a hint keeps of a delivery. */
export const pushSchema = storedObject({
  ref: z.string(),
  before: z.string(),
  after: z.string(),
  forced: z.boolean(),
  defaultBranch: z.string().optional(),
  /** Some of the changed files. They choose how Git is read. */
  files: z.array(z.string()).optional(),
  /** If the push is one commit: some of the files that it has edited. Those of several commits may be put back. */
  edited: z.array(z.string()).optional(),
});

export type Push = z.infer<typeof pushSchema>;
