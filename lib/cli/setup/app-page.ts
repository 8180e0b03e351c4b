// The page with which a person has GitHub create the App. GitHub takes a manifest only as a form from a browser.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError, messageOf } from '../../common/errors.js';

export interface AppManifest {
  name: string;
  url: string;
  description: string;
  public: false;
  default_permissions: Record<string, string>;
  default_events: string[];
  hook_attributes?: { url: string };
}

export interface AppForm {
  /** GitHub's page for a new App of this owner. */
  action: string;
  owner: string;
  manifest: AppManifest;
}

const STYLE = `:root { color-scheme: light dark; font: 1.05rem/1.5 system-ui, sans-serif }
body { max-width: 36rem; margin: 4rem auto; padding: 0 1rem; overflow-wrap: anywhere }
dt { font-weight: 600 } dd { margin: 0 0 .75rem } button { font: inherit; padding: .5rem 1.25rem }`;

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function send(response: ServerResponse, status: number, title: string, body: string): void {
  response.writeHead(status, {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    'cache-control': 'no-store',
  });
  response.end(`<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>${title}</title><style>${STYLE}</style>
<h1>${title}</h1>
${body}`);
}

function formOf({ action, owner, manifest }: AppForm, redirect: string, state: string): string {
  const { default_permissions: permissions, default_events: events, hook_attributes: hook } = manifest;
  const facts = {
    Owner: owner,
    Permissions: Object.entries(permissions)
      .map(([name, access]) => `${name.replace('_', ' ')}: ${access}`)
      .join(', '),
    Webhook: hook ? `${events.join(' and ')} events, to ${hook.url}` : 'none',
  };
  const rows = Object.entries(facts).map(([name, value]) => `<dt>${name}<dd>${escaped(value)}`);
  return `<dl>${rows.join('')}</dl>
<p>GitHub asks you to confirm the App's name, and then to choose its repositories. Choose all that Argo CD deploys from.
The App's key goes straight to AWS Secrets Manager.</p>
<form method="post" action="${escaped(`${action}?state=${state}`)}">
<input type="hidden" name="manifest" value="${escaped(JSON.stringify({ ...manifest, redirect_url: redirect }))}">
<button autofocus>Continue to GitHub</button></form>`;
}

/**
 * Serves the form on loopback until GitHub sends the browser back with a code. `redeem` is given that, and says where
 * the browser goes next. `show` is given the page's address.
 */
export async function serveAppForm(
  form: AppForm,
  port: number,
  show: (url: string) => void,
  redeem: (code: string) => Promise<string>,
): Promise<void> {
  // Any site that the person has open can call this port, and must not be able to hand over an App of its own.
  const state = randomUUID();
  const server = createServer();
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw new InputError(`Cannot listen on port ${port}: ${messageOf(error)}. Choose another --port.`);
  });
  const page = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;

  const returned = new Promise<[string, ServerResponse]>((resolve) => {
    server.on('request', ({ url = '' }, response) => {
      const query = new URLSearchParams(url.replace(/^[^?]*/, ''));
      const code = query.get('code');
      if (query.get('state') !== state) {
        send(response, 404, 'Not this address', '<p>Open the whole address that <code>pathgate setup</code> shows.');
      } else if (code) resolve([code, response]);
      else send(response, 200, "Create pathgate's GitHub App", formOf(form, page, state));
    });
  });
  show(`${page}?state=${state}`);
  const [code, response] = await returned;
  response.once('close', () => server.close().closeAllConnections());
  try {
    response.writeHead(303, { location: await redeem(code) }).end();
  } catch (error) {
    send(response, 500, 'The App is not set up', `<p>${escaped(messageOf(error))}`);
    throw error;
  }
}
