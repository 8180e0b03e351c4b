// The link `github`: the credentials can be read, GitHub answers, and it takes them.

import { z } from 'zod';
import { messageOf, UnavailableError } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import type { Credentials } from '../../git/github/credentials.js';
import { RefusedError, type Requests, requestsAsApp, requestsWith } from '../../git/github/requests.js';
import { ask, type GitHubConnection } from '../../git/github/tokens.js';
import { brokenBy, holds, type Proof } from './link.js';

const link = 'github';

const appSchema = z.object({
  slug: z.string(),
  /** An enterprise has a slug, and no login. */
  owner: z.object({ login: z.string().optional(), slug: z.string().optional(), type: z.string().optional() }),
  html_url: z.string(),
  permissions: z.record(z.string(), z.string()),
  events: z.array(z.string()),
  installations_count: z.number().optional(),
});

export interface App extends z.infer<typeof appSchema> {
  /** Its settings, for a person. */
  page: string;
}

export interface SignedIn {
  /** As the App, with the token, or anonymously. */
  requests: Requests;
  app?: App;
  isAnonymous: boolean;
}

export function tokensPage(serverUrl: string | undefined): string {
  return `${serverUrl}/settings/personal-access-tokens`;
}

/** A rate limit says nothing about the link. */
export function failedWith(failed: string, error: unknown, fix?: string): Proof {
  if (error instanceof UnavailableError && error.retryAfterSeconds !== undefined) {
    return { link: failed, outcome: 'unknown', message: error.message, fix: 'run "pathgate check" again after that' };
  }
  return { ...brokenBy(failed, error), fix };
}

/** `signedIn` is absent if nothing more can be asked of GitHub. */
export async function signIn(
  { githubServerUrl }: Settings,
  github: GitHubConnection,
): Promise<{ proof: Proof; signedIn?: SignedIn }> {
  const { apiUrl } = github;
  let credentials: Credentials;
  try {
    credentials = await github.credentials();
  } catch (error) {
    return { proof: brokenBy(link, error) };
  }
  try {
    if ('appId' in credentials) {
      const requests = requestsAsApp({ apiUrl, ...credentials });
      const app = await ask(requests, appSchema, 'GET /app');
      if (!app) throw new RefusedError(`${apiUrl} knows no App ${credentials.appId}.`, 401);
      const signedIn = { requests, app: { ...app, page: pageOf(githubServerUrl, app) }, isAnonymous: false };
      return { proof: holds(link, `it takes the key of the App ${app.slug}`), signedIn };
    }
    const signedIn = { requests: requestsWith(apiUrl, credentials.token), isAnonymous: !credentials.token };
    if (signedIn.isAnonymous) {
      const message = 'there are no credentials, so only public repositories can be read, with 60 calls an hour';
      return { proof: { link, outcome: 'unknown', message, fix: 'set GITHUB_TOKEN' }, signedIn };
    }
    // This call needs no permission, and costs nothing of the hourly limit.
    await signedIn.requests('GET /rate_limit');
    return { proof: holds(link, 'it takes the token'), signedIn };
  } catch (error) {
    if (!(error instanceof RefusedError && error.status === 401))
      return { proof: failedWith(link, error, route(github)) };
    const what = 'appId' in credentials ? `the key of App ${credentials.appId}` : 'the token';
    const fix = renewal(githubServerUrl, github, credentials);
    return { proof: { link, outcome: 'broken', message: `${what} is refused: ${messageOf(error)}`, fix } };
  }
}

function pageOf(serverUrl: string, { owner, slug }: z.infer<typeof appSchema>): string {
  const account = owner.login ? `/organizations/${owner.login}` : `/enterprises/${owner.slug}`;
  return `${serverUrl}${owner.type === 'User' ? '' : account}/settings/apps/${slug}`;
}

function route({ apiUrl, secretId }: GitHubConnection): string {
  const [setting, way] = secretId
    ? ['githubServerUrl', 'the functions can reach it, which in a VPC takes a NAT gateway']
    : ['GITHUB_SERVER_URL', 'this machine can reach it'];
  return `check that ${apiUrl} is your GitHub's API (${setting}), that ${way}, and that no IP allow list shuts pathgate out`;
}

function renewal(serverUrl: string, { secretId }: GitHubConnection, credentials: Credentials): string {
  const store = `aws secretsmanager put-secret-value --secret-id ${secretId} --secret-string`;
  if (!('appId' in credentials)) {
    const then = secretId
      ? `save it as token.txt, and run "${store} file://token.txt"`
      : 'and restart with it in GITHUB_TOKEN';
    return `make a token at ${tokensPage(serverUrl)}, ${then}`;
  }
  const { appId } = credentials;
  const secret = `{v: 1, appId: \`${appId}\`, privateKey: fs.readFileSync(\`key.pem\`, \`utf8\`)}`;
  const then = secretId
    ? `save it as key.pem, and run "node -p 'JSON.stringify(${secret})' | ${store} file:///dev/stdin"`
    : 'and restart with it in GITHUB_APP_PRIVATE_KEY_FILE';
  return `check that the App's ID is ${appId} under Settings, Developer settings, GitHub Apps of its owner; generate a private key there, ${then}`;
}
