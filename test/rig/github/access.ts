import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './http.js';

export type Permissions = Record<string, string>;

/** What a token that the stand-in has issued may do. A test may change it at any time. */
export interface Grant {
  token: string;
  /** Whose rate limits it spends. */
  account: string;
  permissions: Permissions;
  covers(repository: string): boolean;
  isRevoked: boolean;
}

/** By what follows `/repos/owner/name`, from GitHub's list of the permissions that endpoints need. */
const NEEDED: [route: RegExp, permission: string, level?: string][] = [
  [/^\/(?:git|compare)\//, 'contents'],
  [/^\/statuses\//, 'statuses'],
  [/^\/(?:pulls|issues)\b/, 'pull_requests'],
  [/^\/hooks\/\d+\/pings$/, 'repository_hooks', 'read'],
  [/^\/hooks\b/, 'repository_hooks'],
];

export function allows(permissions: Permissions, name: string, level: string): boolean {
  return permissions[name] === 'write' || permissions[name] === level;
}

export function notAccessible({ token }: Grant, name: string, level: string): Answer {
  const by = token.startsWith('ghs_') ? 'integration' : 'personal access token';
  return refusal(403, `Resource not accessible by ${by}`, { 'x-accepted-github-permissions': `${name}=${level}` });
}

/** GitHub's refusal of a call on a repository, if it has one. With no grant the call is anonymous. */
export function refusalOn(
  repository: { name: string; isPrivate: boolean },
  route: string,
  { method }: GitHubRequest,
  grant: Grant | undefined,
): Answer | undefined {
  const isCovered = grant?.covers(repository.name) ?? false;
  if (repository.isPrivate && !isCovered) return NOT_FOUND;
  const [, name, level = method === 'GET' ? 'read' : 'write'] = NEEDED.find(([form]) => form.test(route)) ?? [];
  if (!name || (!repository.isPrivate && method === 'GET' && name !== 'repository_hooks')) return undefined;
  if (!grant) return refusal(401, 'Requires authentication');
  return isCovered && allows(grant.permissions, name, level) ? undefined : notAccessible(grant, name, level);
}
