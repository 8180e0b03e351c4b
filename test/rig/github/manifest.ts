import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type App, type githubApps, slugOf } from './apps.js';
import { type Answer, type GitHubRequest, NOT_FOUND } from './http.js';

const PERMISSIONS = `actions administration checks contents deployments environments issues members metadata
  organization_administration organization_hooks packages pages pull_requests repository_hooks secrets statuses
  workflows`.split(/\s+/);
/** The permission that each event needs. */
const EVENTS: Record<string, string> = {
  ...{ push: 'contents', create: 'contents', delete: 'contents', release: 'contents', repository: 'metadata' },
  ...{ pull_request: 'pull_requests', status: 'statuses', check_run: 'checks', issues: 'issues' },
};
const LONGEST_NAME = 34;
const CODE_LASTS_MS = 3_600_000;

const manifestSchema = z
  .strictObject({
    name: z.string().optional(),
    url: z.url(),
    description: z.string().optional(),
    public: z.boolean().optional(),
    hook_attributes: z.strictObject({ url: z.url(), active: z.boolean().optional() }).optional(),
    redirect_url: z.url(),
    setup_url: z.url().optional(),
    setup_on_update: z.boolean().optional(),
    callback_urls: z.array(z.url()).optional(),
    request_oauth_on_install: z.boolean().optional(),
    default_permissions: z.partialRecord(z.enum(PERMISSIONS), z.enum(['read', 'write'])).default({}),
    default_events: z.array(z.string()).default([]),
  })
  .refine(
    ({ default_events, default_permissions }) =>
      default_events.every((event) => (EVENTS[event] ?? '') in { metadata: 'read', ...default_permissions }),
    'Default events are not supported by permissions',
  )
  .refine(
    ({ default_events, hook_attributes }) => hook_attributes || !default_events.length,
    'Hook url cannot be blank',
  );

const escaped = (text: string): string => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
const field = (name: string, value: string, type = 'hidden'): string =>
  `<input type="${type}" name="${name}" aria-label="${name}" value="${escaped(value)}">`;
const alert = (text?: string): string => (text ? `<p role="alert">${escaped(text)}</p>` : '');
const redirect = (location: string): Answer => ({ status: 302, headers: { location } });

function page(title: string, html: string, status = 200): Answer {
  const body = `<!doctype html><title>${escaped(title)}</title><h1>${escaped(title)}</h1>${html}`;
  return { status, headers: { 'content-type': 'text/html; charset=utf-8' }, body };
}

/** The pages on which a person creates an App from a manifest and installs it, and the conversion of the code. */
export function manifestFlow({ apps, add, describe, settingsOf }: ReturnType<typeof githubApps>, user: string) {
  const codes = new Map<string, { app: App; until: number }>();
  const setupUrls = new Map<App, string | undefined>();

  function nameProblem(name: string): string | undefined {
    if (!slugOf(name)) return "Name can't be blank";
    if (name.length > LONGEST_NAME) return `Name cannot be longer than ${LONGEST_NAME} characters`;
    return apps.some(({ slug }) => slug === slugOf(name)) ? 'Name is already taken' : undefined;
  }

  /** The form has `name` once the person has confirmed. */
  function register(owner: string, form: URLSearchParams, state: string | null): Answer {
    const text = form.get('manifest') ?? '';
    const { data: manifest, error } = manifestSchema.safeParse(parseJson(text));
    if (error) return page('Invalid GitHub App configuration', alert(z.prettifyError(error)), 422);
    const name = form.get('name') ?? manifest.name ?? '';
    const problem = form.has('name') ? nameProblem(name) : undefined;
    if (problem || !form.has('name')) {
      const fields = `${field('manifest', text)}${field('name', name, 'text')}`;
      const html = `${alert(problem)}<form method="post">${fields}<button>Create GitHub App for ${escaped(owner)}</button></form>`;
      return page('Create GitHub App', html, problem ? 422 : 200);
    }
    const hook = manifest.hook_attributes && { ...manifest.hook_attributes, secret: randomBytes(20).toString('hex') };
    const permissions = manifest.default_permissions as Record<string, string>;
    const app = add({ name, owner, hook, permissions, events: manifest.default_events });
    const code = randomBytes(20).toString('hex');
    codes.set(code, { app, until: Date.now() + CODE_LASTS_MS });
    setupUrls.set(app, manifest.setup_url);
    return redirect(withQuery(manifest.redirect_url, { code, ...(state !== null && { state }) }));
  }

  function install(app: App, method: string, form: URLSearchParams): Answer {
    if (method === 'GET') {
      const selection = `<label>Only select repositories ${field('repositories', '', 'text')}</label>`;
      return page(`Install ${app.name}`, `<form method="post">${selection}<button>Install</button></form>`);
    }
    const selected = form.get('repositories')?.match(/[^\s,]+/g) ?? undefined;
    const { id } = Object.assign(app.installations[0] ?? app.install(), { repositories: selected });
    const setupUrl = setupUrls.get(app);
    if (setupUrl) return redirect(withQuery(setupUrl, { installation_id: `${id}`, setup_action: 'install' }));
    return redirect(`${settingsOf(app.owner)}/installations/${id}`);
  }

  function convert(code: string): Answer {
    const { app, until = 0 } = codes.get(code) ?? {};
    codes.delete(code);
    if (!app || Date.now() > until) return NOT_FOUND;
    const secrets = { client_secret: randomBytes(20).toString('hex'), webhook_secret: app.hook.secret ?? null };
    return { status: 201, body: { ...describe(app), ...secrets, pem: app.privateKey } };
  }

  return ({ api, method, path, query, body }: GitHubRequest): Answer | undefined => {
    const route = `${method} ${path}`;
    if (api) {
      const [, code] = /^POST \/app-manifests\/([^/]+)\/conversions$/.exec(route) ?? [];
      return code ? convert(code) : undefined;
    }
    const form = (): URLSearchParams => new URLSearchParams(`${body}`);
    const registration = /^POST (?:\/organizations\/([^/]+))?\/settings\/apps\/new$/.exec(route);
    if (registration) return register(registration[1] ?? user, form(), query.get('state'));
    if (/^GET (?:\/organizations\/[^/]+)?\/settings\/installations\/\d+$/.test(route)) return page('Installed', '');
    const app = apps.find(({ slug }) => path === `/apps/${slug}/installations/new`);
    return app && install(app, method, form());
  };
}

function withQuery(url: string, query: Record<string, string>): string {
  const target = new URL(url);
  for (const [name, value] of Object.entries(query)) target.searchParams.set(name, value);
  return target.href;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
