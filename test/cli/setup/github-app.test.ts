import { expect, it, onTestFinished } from 'vitest';
import { createApp, pageOf, pointWebhook } from '../../../lib/cli/setup/github-app.js';
import { DEFAULT_SETTINGS } from '../../../lib/common/settings.js';
import { requestsAsApp } from '../../../lib/git/github/requests.js';
import { startGitHub } from '../../rig/github.js';
import { createRepository } from '../../rig/repository.js';
import { waitUntil } from '../../rig/wait.js';

const unescaped = (text: string) => text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

/** The flow as a browser would follow it. */
async function begin({ owner = 'acme', installation = 'default', store = async (_credentials) => {} } = {}) {
  const [github, repository] = [await startGitHub(), createRepository()];
  onTestFinished(() => github.close().then(repository.remove));
  github.users.add('bob');
  github.addRepository('bob/fleet', repository);
  const settings = { ...DEFAULT_SETTINGS, installation, githubServerUrl: github.url };
  let address = '';
  const app = { settings, apiUrl: github.apiUrl, owner, webhookUrl: 'https://hook.test/' };
  const ended = createApp(app, 0, (url) => (address = url), store).catch((error) => error);
  const html = await (await fetch(await waitUntil('the page', () => address))).text();
  const [action, manifest] = [/action="(.*?)"/, /value="(.*?)"/].map((part) => unescaped(part.exec(html)[1]));

  async function confirm() {
    const body = new URLSearchParams({ manifest, name: JSON.parse(manifest).name });
    const created = await fetch(action, { method: 'POST', body, redirect: 'manual' });
    return fetch(created.headers.get('location'), { redirect: 'manual' });
  }
  return { github, address, html, action, ended, confirm };
}

it("makes a person's App in their own settings, under a name that GitHub takes", async () => {
  const stored = [];
  const store = async (credentials) => void stored.push(credentials);
  const { github, action, confirm, ended } = await begin({ owner: 'bob', installation: 'a'.repeat(40), store });
  expect(new URL(action).pathname).toBe('/settings/apps/new');
  expect((await confirm()).headers.get('location')).toMatch(/\/apps\/pathgate-bob-a+\/installations\/new$/);
  await ended;
  expect(stored).toEqual([{ appId: `${github.apps[0].id}`, privateKey: github.apps[0].privateKey }]);
});

it('takes no code from a site that does not know the state, and goes on waiting', async () => {
  const { github, address, confirm, ended } = await begin();
  for (const path of ['/', '/?code=theirs', '/?code=theirs&state=guess', '//']) {
    const response = await fetch(new URL(address).origin + path);
    expect([response.status, await response.text()]).toEqual([404, expect.not.stringContaining('state=')]);
  }
  expect(github.calls.filter(({ method }) => method === 'POST')).toEqual([]);
  expect([(await confirm()).status, await ended]).toEqual([303, undefined]);
});

it('says in both places that an App is lost, if its key cannot be stored, and keeps text as text', async () => {
  const { github, confirm, ended } = await begin({ store: () => Promise.reject(new Error('<b>Expired</b>.')) });
  const page = await (await confirm()).text();
  const { message } = await ended;
  expect(message).toMatch(/its key is not stored. <b>Expired<\/b>. Delete the App/);
  expect([page.includes('<b>'), unescaped(page).includes(message)]).toEqual([false, true]);
  expect(page + message).not.toContain(github.apps[0].privateKey.split('\n')[1]);
});

it('names the cure for an App whose webhook is off, or whose key has been deleted', async () => {
  const github = await startGitHub();
  onTestFinished(github.close);
  const app = github.addApp();
  const asApp = requestsAsApp({ apiUrl: github.apiUrl, appId: `${app.id}`, privateKey: app.privateKey });
  await expect(pointWebhook(asApp, 'https://hook.test/', 'secret')).rejects.toThrow('tick "Active"');
  app.hook.active = true;
  await pointWebhook(asApp, 'https://hook.test/', 'secret');
  expect(app.hook).toMatchObject({ url: 'https://hook.test/', secret: 'secret' });
  app.revokeKeys();
  await expect(pageOf(asApp, 'its-secret')).rejects.toThrow("refuses the App's key in its-secret");
});
