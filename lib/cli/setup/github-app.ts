// pathgate's GitHub App: creating it from a manifest, and pointing its webhook at the stack.

import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { InputError, messageOf, UnavailableError } from '../../common/errors.js';
import { baseName } from '../../common/names.js';
import type { Settings } from '../../common/settings.js';
import type { AppCredentials } from '../../git/github/credentials.js';
import { githubNeeds } from '../../git/github/needs.js';
import { RefusedError, type Requests, requestsWith, unlessRefused } from '../../git/github/requests.js';
import { ask } from '../../git/github/tokens.js';
import { type AppForm, serveAppForm } from './app-page.js';

const LONGEST_NAME = 34;
const INSTALL_PATIENCE_MS = 15 * 60_000;
const POLL_MS = 2000;

const appSchema = z.object({ id: z.number(), html_url: z.url() });

export interface NewApp {
  settings: Settings;
  apiUrl: string;
  /** The organisation or the user that will own it. */
  owner: string;
  /** Absent where the sweep alone finds pushes. */
  webhookUrl?: string;
}

function appFormOf({ settings, owner, webhookUrl }: NewApp, isUser: boolean): AppForm {
  const { githubServerUrl, installation } = settings;
  const { permissions, events } = githubNeeds(settings);
  const home = `${githubServerUrl}/${encodeURIComponent(owner)}`;
  return {
    action: `${githubServerUrl}${isUser ? '' : `/organizations/${encodeURIComponent(owner)}`}/settings/apps/new`,
    owner,
    manifest: {
      // A name must be unique on all of GitHub.
      name: `${baseName(owner)}-${installation}`.replace(/-default$/, '').slice(0, LONGEST_NAME),
      url: home,
      description: 'Tells Argo CD which Applications a push has changed.',
      public: false,
      default_permissions: permissions,
      default_events: webhookUrl ? events : [],
      ...(webhookUrl && { hook_attributes: { url: webhookUrl } }),
    },
  };
}

/** GitHub hands out the key only once, so `store` is given it before anything else is done. */
export async function createApp(
  app: NewApp,
  port: number,
  show: (url: string) => void,
  store: (credentials: AppCredentials) => Promise<void>,
): Promise<void> {
  const anonymous = requestsWith(app.apiUrl);
  // An Enterprise Server may tell nothing to someone who has not signed in. The owner is then taken for an organisation.
  const owner = await unlessRefused(
    ask(anonymous, z.object({ type: z.string() }), 'GET /users/{owner}', { owner: app.owner }),
  );
  await serveAppForm(appFormOf(app, owner?.type === 'User'), port, show, async (code) => {
    const route = 'POST /app-manifests/{code}/conversions';
    try {
      const made = await ask(anonymous, appSchema.extend({ pem: z.string() }), route, { code });
      if (!made) throw new UnavailableError('GitHub does not know the code, which lasts an hour.');
      await store({ appId: String(made.id), privateKey: made.pem });
      return `${made.html_url}/installations/new`;
    } catch (error) {
      throw new UnavailableError(
        `GitHub has created the App, but its key is not stored. ${messageOf(error)} Delete the App in ${app.owner}'s settings, under "GitHub Apps".`,
      );
    }
  });
}

/** The App's page on GitHub. `secretId` holds its key. */
export async function pageOf(asApp: Requests, secretId: string): Promise<string> {
  const app = await ask(asApp, appSchema, 'GET /app').catch((error: unknown) =>
    error instanceof RefusedError && error.status === 401 ? undefined : Promise.reject(error),
  );
  if (app) return app.html_url;
  throw new InputError(
    `GitHub refuses the App's key in ${secretId}. If the App exists, store a new key as docs/runbook.md says. If it has been deleted, have a new one made by running: aws secretsmanager delete-secret --secret-id ${secretId} --force-delete-without-recovery`,
  );
}

/** The App takes the stack's secret, and not the other way round, so that this can be repeated after any mishap. */
export async function pointWebhook(asApp: Requests, url: string, secret: string): Promise<void> {
  // As a parameter of its own, Octokit would take `url` for the request's.
  const data = { url, secret, content_type: 'json', insecure_ssl: '0' };
  if (await asApp('PATCH /app/hook/config', { data })) return;
  throw new InputError(
    `The App has no active webhook, and only a person can turn it on. In the App's settings on GitHub, tick "Active" under "Webhook", and enter the URL ${url}`,
  );
}

export async function awaitInstallation(asApp: Requests, waiting: () => void): Promise<void> {
  const isInstalled = async (): Promise<boolean> =>
    Boolean((await ask(asApp, z.array(z.unknown()), 'GET /app/installations', { per_page: 1 }))?.length);
  if (await isInstalled()) return;
  waiting();
  for (const until = Date.now() + INSTALL_PATIENCE_MS; Date.now() < until; ) {
    await sleep(POLL_MS);
    if (await isInstalled()) return;
  }
  throw new UnavailableError('The App is not installed yet. An owner of the organisation may have to approve it.');
}
