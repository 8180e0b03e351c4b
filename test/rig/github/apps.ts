import { generateKeyPairSync, type KeyObject, randomBytes, verify } from 'node:crypto';
import type { Grant, Permissions } from './access.js';
import { answerHook, type Hook, type HookSettings } from './hooks.js';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './http.js';

export interface AppOptions {
  id?: number;
  name?: string;
  owner?: string;
  /** By default contents and metadata, to read. */
  permissions?: Permissions;
  /** By default `push`. */
  events?: string[];
  /** Without it the App has no webhook. With it, a ping is sent. */
  hook?: HookSettings;
}

/** A test may change it at any time. */
export interface Installation {
  id: number;
  owner: string;
  /** Full names. Undefined for all of the owner's. */
  repositories?: string[];
  permissions: Permissions;
  events: string[];
  isSuspended: boolean;
  /** Takes the permissions and events that the App asks for now, as the owner does on request. */
  accept(): void;
  remove(): void;
}

export interface Site {
  url: string;
  /** Owners who are people. All others are organisations. */
  users: Set<string>;
  grants: Map<string, Grant>;
  createHook(settings: HookSettings): Hook;
}

export type App = ReturnType<ReturnType<typeof githubApps>['add']>;

export const slugOf = (name: string): string => name.toLowerCase().replace(/\W+/g, '-').replace(/^-|-$/g, '');

export function covers({ owner, repositories }: Pick<Installation, 'owner' | 'repositories'>, name: string): boolean {
  const isNamed = (one: string): boolean => one.toLowerCase() === name.toLowerCase();
  return name.toLowerCase().startsWith(`${owner.toLowerCase()}/`) && (repositories?.some(isNamed) ?? true);
}

export function githubApps(site: Site) {
  const apps: App[] = [];
  let lastInstallation = 0;

  const accountOf = (login: string) => ({ login, type: site.users.has(login) ? 'User' : 'Organization' });
  const settingsOf = (owner: string) => `${site.url}${site.users.has(owner) ? '' : `/organizations/${owner}`}/settings`;

  /** A test may change the App's `permissions`, `events` and `hook` at any time, as its owner does. */
  function add({ id = 42 + apps.length, name = `gate ${id}`, owner = 'acme', ...options }: AppOptions = {}) {
    const app = {
      ...{ id, name, owner, slug: slugOf(name), clientId: `Iv23app${id}` },
      permissions: { metadata: 'read', ...(options.permissions ?? { contents: 'read' }) } as Permissions,
      events: options.events ?? ['push'],
      hook: site.createHook(options.hook ? { content_type: 'json', ...options.hook } : { url: '', active: false }),
      installations: [] as Installation[],
      /** Every token that it was given, with its installation's id. */
      issued: new Map<string, number>(),
      keys: [] as KeyObject[],
      /** The newest, in the form in which GitHub hands it out. */
      privateKey: '',
      generateKey(): string {
        const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
        app.keys.push(publicKey);
        app.privateKey = privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
        return app.privateKey;
      },
      /** The tokens that they have bought stay good. */
      revokeKeys: (): void => void app.keys.splice(0),
      revokeTokens(installation?: number): void {
        for (const [token, of] of app.issued) {
          if (of === (installation ?? of)) Object.assign(site.grants.get(token) ?? {}, { isRevoked: true });
        }
      },
      install(on = owner, repositories?: string[]): Installation {
        const installation: Installation = {
          ...{ id: ++lastInstallation, owner: on, repositories, permissions: {}, events: [], isSuspended: false },
          accept: () =>
            void Object.assign(installation, { permissions: { ...app.permissions }, events: [...app.events] }),
          remove() {
            app.installations.splice(app.installations.indexOf(installation), 1);
            app.revokeTokens(installation.id);
          },
        };
        installation.accept();
        app.installations.push(installation);
        void app.hook.send('installation', { action: 'created', installation: { id: installation.id } });
        return installation;
      },
    };
    app.generateKey();
    void app.hook.ping();
    apps.push(app as never);
    return app;
  }

  function describe({ id, slug, name, clientId, owner, permissions, events }: App) {
    const html_url = `${site.url}/apps/${slug}`;
    return { id, slug, name, client_id: clientId, owner: accountOf(owner), html_url, permissions, events };
  }

  function describeInstallation(app: App, { id, owner, repositories, isSuspended, ...accepted }: Installation) {
    return {
      ...{ id, app_id: app.id, app_slug: app.slug, account: accountOf(owner) },
      ...{ permissions: accepted.permissions, events: accepted.events },
      html_url: `${settingsOf(owner)}/installations/${id}`,
      repository_selection: repositories ? 'selected' : 'all',
      suspended_at: isSuspended ? new Date().toISOString() : null,
    };
  }

  /** Checks the JWT as GitHub's documentation describes. */
  function signer(jwt = ''): App | undefined {
    const [header = '', payload = '', signature] = jwt.split('.');
    if (!signature) return undefined;
    const [{ alg }, { iss, iat, exp }] = [header, payload].map((part) =>
      JSON.parse(`${Buffer.from(part, 'base64url')}`),
    );
    const now = Date.now() / 1000;
    if (alg !== 'RS256' || !(iat <= now && exp > now && exp <= now + 600)) return undefined;
    const fits = (key: KeyObject): boolean =>
      verify('sha256', Buffer.from(`${header}.${payload}`), key, Buffer.from(signature, 'base64url'));
    return apps.find(({ id, clientId, keys }) => [`${id}`, clientId].includes(`${iss}`) && keys.some(fits));
  }

  function mint(app: App, installation: Installation): Answer {
    if (installation.isSuspended) return refusal(403, 'This installation has been suspended');
    const token = `ghs_${installation.id}_${randomBytes(16).toString('hex')}`;
    // It gains nothing that the installation is given later, and loses a repository that is taken away.
    const { owner, repositories, permissions } = installation;
    const minted = structuredClone({ owner, repositories, permissions });
    site.grants.set(token, {
      ...{ token, account: `installation ${installation.id}`, permissions: minted.permissions, isRevoked: false },
      covers: (name) => !installation.isSuspended && covers(minted, name) && covers(installation, name),
    });
    app.issued.set(token, installation.id);
    return { status: 201, body: { token, permissions, expires_at: new Date(Date.now() + 3_600_000).toISOString() } };
  }

  /** Undefined unless the route is one for a JWT. */
  function answer(request: GitHubRequest): Answer | undefined {
    const { method, path, token } = request;
    const [, repository] = /^\/repos\/([^/]+\/[^/]+)\/installation$/.exec(path) ?? [];
    if (!repository && !/^\/app(?:\/|$)/.test(path)) return undefined;
    const app = signer(token);
    if (!app) return refusal(401, 'A JSON web token could not be decoded');
    const ok = (body: unknown): Answer => ({ status: 200, body });
    const route = `${method} ${path}`;
    if (route === 'GET /app') return ok({ ...describe(app), installations_count: app.installations.length });
    if (route === 'GET /app/installations') return ok(app.installations.map((one) => describeInstallation(app, one)));
    if (path.startsWith('/app/hook/'))
      return app.hook.active ? answerHook(app.hook, path.slice('/app/hook'.length), request) : NOT_FOUND;
    const installation = app.installations.find((one) =>
      repository ? covers(one, repository) : route === `POST /app/installations/${one.id}/access_tokens`,
    );
    if (!installation) return NOT_FOUND;
    return repository ? ok(describeInstallation(app, installation)) : mint(app, installation);
  }

  return { apps, add, accountOf, settingsOf, describe, signer, answer };
}
