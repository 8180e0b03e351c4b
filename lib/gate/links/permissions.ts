// The link `permissions`: the credentials may do all that the settings ask. Nothing is posted to find out.

import pMap from 'p-map';
import type { Settings } from '../../common/settings.js';
import { githubNeeds, type Needs, type Permission } from '../../git/github/needs.js';
import { ownerAndRepo, RefusedError } from '../../git/github/requests.js';
import { type App, type SignedIn, tokensPage } from './github-access.js';
import { holds, type Proof } from './link.js';
import { AT_ONCE, type OwnRepository } from './repositories.js';

const link = 'permissions';

/** As GitHub's pages call them. */
const TITLES: Record<Permission, string> = {
  contents: 'Contents',
  metadata: 'Metadata',
  statuses: 'Commit statuses',
  pull_requests: 'Pull requests',
};

/**
 * GitHub does not tell a personal token its permissions. With an empty body these can create nothing, and GitHub finds
 * fault with the body only if the token may post.
 */
const EMPTY_POSTS: Partial<Record<Permission, string>> = {
  statuses: `POST /repos/{owner}/{repo}/statuses/${'0'.repeat(40)}`,
  pull_requests: 'POST /repos/{owner}/{repo}/pulls',
};

type Wanted = [name: Permission, level: string][];

const titled = (wanted: Wanted): string => wanted.map(([name, level]) => `"${TITLES[name]}: ${level}"`).join(', ');
const wantedBy = ({ permissions }: Needs): Wanted => Object.entries(permissions) as Wanted;

export async function provePermissions(
  settings: Settings,
  { app, isAnonymous }: SignedIn,
  own: OwnRepository[],
): Promise<Proof[]> {
  const wanted = wantedBy(githubNeeds(settings));
  if (app) return appPermissions(app, own, wanted);
  const writes = wanted.filter(([name]) => EMPTY_POSTS[name]);
  if (!writes[0]) return [holds(link, 'these settings only read')];
  const fix = isAnonymous
    ? 'set GITHUB_TOKEN'
    : `give the token that permission at ${tokensPage(settings.githubServerUrl)}, or a classic one the scope "repo"`;
  if (isAnonymous) return [{ link, outcome: 'broken', message: `${titled(writes)} takes credentials`, fix }];
  if (!own[0])
    return [{ link, outcome: 'unknown', message: `there is no repository on which to try ${titled(writes)}` }];
  async function tryOn(repository: OwnRepository): Promise<Proof[]> {
    const allowed = await Promise.all(writes.map(([name]) => mayPost(repository, name)));
    const missing = writes.filter((_, at) => !allowed[at]);
    const message = `the token lacks ${titled(missing)} on ${repository.repo}`;
    return missing[0] ? [{ link, outcome: 'broken', message, fix }] : [];
  }
  const faults = (await pMap(own, tryOn, { concurrency: AT_ONCE })).flat();
  return faults[0] ? faults : [holds(link, `the token has ${titled(writes)}`)];
}

async function mayPost({ requests, repo }: OwnRepository, name: Permission): Promise<boolean> {
  try {
    return (await requests(EMPTY_POSTS[name] ?? '', { ...ownerAndRepo(repo), data: {} })) !== undefined;
  } catch (error) {
    if (error instanceof RefusedError) return error.status === 422;
    throw error;
  }
}

function appPermissions(app: App, own: OwnRepository[], wanted: Wanted): Proof[] {
  const lackedBy = (given: Record<string, string>): Wanted =>
    wanted.filter(([name, level]) => given[name] !== level && given[name] !== 'write');
  const unasked = lackedBy(app.permissions);
  if (unasked[0]) {
    const pages = [...new Set(own.map(({ installation }) => installation?.html_url))].filter(Boolean).join(', ');
    const fix = `add that at ${app.page}/permissions, and accept it at ${pages || 'each installation'}`;
    return [{ link, outcome: 'broken', message: `the App lacks ${titled(unasked)}`, fix }];
  }
  const installations = new Map(own.map((one) => [one.installation?.id, one]));
  const faults = [...installations.values()].flatMap(({ repo, installation }): Proof[] => {
    const missing = lackedBy(installation?.permissions ?? {});
    const message = `the App's installation on ${repo} has not accepted ${titled(missing)}`;
    return missing[0] ? [{ link, outcome: 'broken', message, fix: `accept that at ${installation?.html_url}` }] : [];
  });
  return faults[0] ? faults : [holds(link, `the App has ${titled(wanted)}`)];
}
