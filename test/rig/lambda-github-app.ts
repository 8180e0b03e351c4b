import type { GitHub } from './github.js';

/** An App that may read, post statuses and comment, installed on all repositories of these owners. */
export function addGitHubApp(github: GitHub, appId: string, installations: Record<string, number>) {
  const permissions = { contents: 'read', statuses: 'write', pull_requests: 'write' };
  const app = github.addApp({ id: Number(appId), permissions, events: ['push', 'pull_request'] });
  for (const [owner, id] of Object.entries(installations)) app.install(owner).id = id;
  /** Whether the token is one of the installation that covers the repository. */
  const accepts = (token: string, repository: string): boolean =>
    app.issued.has(token) && app.issued.get(token) === installations[repository.split('/')[0] as string];
  return Object.assign(app, { accepts });
}
