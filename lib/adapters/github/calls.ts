import { NotFoundError, UnavailableError } from '../../core/errors.js';
import { isCommitSha } from '../../core/git/objects.js';
import type { Call } from './client.js';

// Making a call from users' text, and the errors for an answer that is of no use.

export function callsTo(baseUrl: string): (repo: string, route: string, subject: string) => Call {
  return (repo, route, subject) => {
    if (!/^[\w.-]+\/[\w.-]+$/.test(repo) || climbs(repo)) {
      throw new NotFoundError(`${JSON.stringify(repo)} is not the name of a GitHub repository.`);
    }
    return { repo, url: `${baseUrl}/repos/${repo}${route}`, subject };
  };
}

/** URLs resolve `.` and `..` however they are encoded. Git allows neither in a ref. */
export function climbs(path: string): boolean {
  return path.split('/').some((segment) => segment === '.' || segment === '..');
}

export function objectId(sha: string): string {
  if (isCommitSha(sha)) return sha;
  throw new NotFoundError(`${JSON.stringify(sha)} is not the full id of a Git object.`);
}

export function missing({ repo, subject }: Call): never {
  throw new NotFoundError(`GitHub answered 404 for ${subject} of ${repo}: it is missing, or hidden from the token.`);
}

export function malformed({ repo, subject }: Call): never {
  throw new UnavailableError(`GitHub's answer for ${subject} of ${repo} was malformed or cut short.`);
}
