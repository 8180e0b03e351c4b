// The link `repositories`: each can be read, with a token that is made for the occasion.

import pMap from 'p-map';
import { z } from 'zod';
import { memoize } from '../../common/collections.js';
import { messageOf, NotFoundError } from '../../common/errors.js';
import { firstFew, plural } from '../../common/text.js';
import type { GitHubOptions } from '../../git/github/client.js';
import { githubHost } from '../../git/github/host.js';
import { ownerAndRepo, RefusedError, type Requests, requestsWith } from '../../git/github/requests.js';
import { ask, type Installation, installationOn, mintToken, NotInstalledError } from '../../git/github/tokens.js';
import { type App, failedWith, type SignedIn, tokensPage } from './github-access.js';
import { holds, type Proof } from './link.js';

const link = 'repositories';
export const AT_ONCE = 8;
const SHOWN = 3;
/** Reading it takes the permission for contents, and hardly any branch matches. */
const BRANCHES = 'heads/pathgate-check';

const repositorySchema = z.object({
  private: z.boolean(),
  owner: z.object({ type: z.string() }),
  permissions: z.object({ push: z.boolean() }).optional(),
});

/** A repository that is the user's own, so that it can have a webhook, statuses and comments. */
export interface OwnRepository {
  repo: string;
  /** With its token. */
  requests: Requests;
  isOfOrganisation: boolean;
  installation?: Installation;
}

interface Tried {
  own?: OwnRepository;
  fault?: Proof;
}

const broken = (message: string, fix: string): Proof => ({ link, outcome: 'broken', message, fix });

/** `total` is how many are served, of which `repos` are tried. */
export async function proveRepositories(
  github: GitHubOptions,
  signedIn: SignedIn,
  repos: string[],
  total: number,
): Promise<{ proofs: Proof[]; own: OwnRepository[] }> {
  const { app, requests } = signedIn;
  if (app?.installations_count === 0) {
    return { proofs: [broken('the App is installed nowhere', `install it at ${installPage(app)}`)], own: [] };
  }
  const tokens = new Map<number, Promise<string>>();
  const tryOne = (repo: string): Promise<Tried> =>
    (app ? asApp(github, requests, app, repo, tokens) : withToken(github, signedIn, repo)).catch((error: unknown) => {
      const fault = failedWith(link, error, 'run "pathgate check" again, and see if GitHub reports an outage');
      return { fault: { ...fault, message: `cannot read ${repo}: ${fault.message}` } };
    });
  const tried = await pMap(repos, tryOne, { concurrency: AT_ONCE });
  const own = tried.flatMap((one) => one.own ?? []);
  const faults = tried.flatMap((one) => one.fault ?? []);
  if (faults[0]) return { proofs: faults, own };
  if (!repos[0]) return { proofs: [{ link, outcome: 'unknown', message: 'none is served, so none was read' }], own };
  const others = repos.filter((_, at) => !tried[at]?.own);
  const said = [
    `it reads ${firstFew(repos, SHOWN)}`,
    others[0] &&
      `${firstFew(others, SHOWN)} only as the public does, so no webhook or right to post is looked for there`,
    total > repos.length && `${plural(total - repos.length, 'other')} not tried this time`,
  ];
  return { proofs: [holds(link, said.filter(Boolean).join('; '))], own };
}

function installPage({ html_url }: App): string {
  return `${html_url}/installations/new`;
}

async function asApp(
  github: GitHubOptions,
  requests: Requests,
  app: App,
  repo: string,
  tokens: Map<number, Promise<string>>,
): Promise<Tried> {
  const installation = await installationOn(requests, repo);
  if (!installation) {
    if (!repo.startsWith(`${app.owner.login?.toLowerCase()}/`) && (await isPublic(github, repo))) return {};
    const fix = `give it access to ${repo} at ${installPage(app)}, or correct repoURL`;
    return { fault: broken(`the App is not installed on ${repo}`, fix) };
  }
  const { id, html_url: page = installPage(app), suspended_at, target_type } = installation;
  if (suspended_at) return { fault: broken(`the App is suspended on ${repo}`, `unsuspend it at ${page}`) };
  const token = await memoize(tokens, id, () => mintToken(requests, id));
  const own = {
    repo,
    installation,
    requests: requestsWith(github.apiUrl, token),
    isOfOrganisation: target_type !== 'User',
  };
  const cure = `give the App "Contents: read" at ${app.page}/permissions, and accept that at ${page}`;
  return { own, fault: await whyUnread(own.requests, repo, cure) };
}

/** Through Git's own protocol, which spends nothing of the few calls that the public has. */
async function isPublic(github: GitHubOptions, repo: string): Promise<boolean> {
  const auth = (): Promise<never> => Promise.reject(new NotInstalledError());
  try {
    await githubHost({ ...github, auth }).refs(repo, `refs/${BRANCHES}`);
    return true;
  } catch (error) {
    if (error instanceof NotFoundError) return false;
    throw error;
  }
}

async function withToken(
  { serverUrl }: GitHubOptions,
  { requests, isAnonymous }: SignedIn,
  repo: string,
): Promise<Tried> {
  const cure = isAnonymous
    ? 'set GITHUB_TOKEN, or correct repoURL'
    : `give the token access to ${repo} with "Contents: read" at ${tokensPage(serverUrl)}, and authorise it for any SSO; or correct repoURL`;
  const fault = await whyUnread(requests, repo, cure);
  if (fault) return { fault };
  const found = await ask(requests, repositorySchema, 'GET /repos/{owner}/{repo}', ownerAndRepo(repo));
  const isOwn = found?.private || found?.permissions?.push;
  return isOwn ? { own: { repo, requests, isOfOrganisation: found?.owner.type !== 'User' } } : {};
}

async function whyUnread(requests: Requests, repo: string, cure: string): Promise<Proof | undefined> {
  try {
    const reply = await requests(`GET /repos/{owner}/{repo}/git/matching-refs/${BRANCHES}`, ownerAndRepo(repo));
    return reply ? undefined : broken(`the repository ${repo} is missing, or hidden from pathgate's credentials`, cure);
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    if (error.status === 409) return broken(`the repository ${repo} is empty`, 'push to it, or correct repoURL');
    return broken(`cannot read ${repo}: ${messageOf(error)}`, cure);
  }
}
