import type { PreviewMessage } from '../messages.js';
import { isPlainObject } from '../util/plain-object.js';
import { isCommitSha } from './objects.js';
import { isRepositoryName } from './push-event.js';

/** An edit can change the base. It is also how a person asks for today's holds and drift. */
const ACTIONS: unknown[] = ['opened', 'reopened', 'synchronize', 'edited', 'ready_for_review'];

type Subject = Pick<PreviewMessage, 'repo' | 'number' | 'replaces'>;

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
