import { Webhooks } from '@octokit/webhooks';
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { requestsAsApp, requestsWith } from '../../lib/git/github/requests.js';
import { mintToken } from '../../lib/git/github/tokens.js';
import { range, scriptedServer } from '../hosts/support.js';
import { type GitHub, startGitHub } from './github.js';
import { createRepository } from './repository.js';

// These hold the stand-in to what GitHub documents of Apps, tokens, webhooks and limits.

let github: GitHub;

beforeEach(async () => {
  const repository = createRepository();
  repository.commit({ a: '1' });
  onTestFinished(repository.remove);
  github = await startGitHub({ repositories: { 'acme/fleet': repository } });
  github.setPrivate('acme/fleet');
});
afterEach(() => github.close());

const REF = '/repos/acme/fleet/git/ref/heads/main';
const call = (token, path = REF, headers = {}, method = 'GET') =>
  fetch(github.apiUrl + path, { method, headers: { authorization: `Bearer ${token}`, ...headers } });
const signIn = ({ id, privateKey }) => requestsAsApp({ apiUrl: github.apiUrl, appId: `${id}`, privateKey });
const submit = (url, form) => fetch(url, { method: 'POST', body: new URLSearchParams(form), redirect: 'manual' });

test("a token keeps the permissions that it was made with, and an App's new ones wait to be accepted", async () => {
  const app = github.addApp({ permissions: {} });
  const installation = app.install();
  const mint = () => mintToken(signIn(app), installation.id);
  app.permissions.contents = 'read';
  const early = await mint();
  installation.accept();
  const [refused, late] = [await call(early), await mint()];
  expect([refused.status, refused.headers.get('x-accepted-github-permissions')]).toEqual([403, 'contents=read']);
  expect((await call(late)).status).toBe(200);
  installation.repositories = [];
  expect((await call(late)).status).toBe(404);
  installation.remove();
  expect((await call(late)).status).toBe(401);
});

describe('the manifest flow', () => {
  const MANIFEST = {
    ...{ name: 'Gate <b>', url: 'https://example.com', redirect_url: 'http://127.0.0.1/back' },
    ...{ default_permissions: { contents: 'read' }, default_events: ['push'] },
    hook_attributes: { url: 'https://example.com/hook' },
  };
  const confirm = (change = {}) => {
    const manifest = { ...MANIFEST, ...change };
    const form = { manifest: JSON.stringify(manifest), name: manifest.name };
    return submit(`${github.url}/organizations/acme/settings/apps/new?state=s`, form);
  };

  test('gives a code that works once, for an App that can be installed', async () => {
    const { code, state } = Object.fromEntries(new URL((await confirm()).headers.get('location')).searchParams);
    const convert = () => requestsWith(github.apiUrl)('POST /app-manifests/{code}/conversions', { code });
    const { data } = await convert();
    expect([state, await convert()]).toEqual(['s', undefined]);
    await submit(`${data.html_url}/installations/new`, { repositories: 'acme/fleet' });
    expect((await signIn({ id: data.id, privateKey: data.pem })('GET /app/installations')).data).toMatchObject([
      { repository_selection: 'selected', permissions: { contents: 'read', metadata: 'read' }, events: ['push'] },
    ]);
    expect(await (await confirm()).text()).toContain('already taken');
  });

  test.each([
    [{ default_permissions: { contents: 'read', content: 'read' } }, 'content'],
    [{ default_events: ['pull_request'] }, 'not supported by permissions'],
    [{ name: 'a'.repeat(35) }, 'longer than 34'],
  ])('refuses %j', async (change, cause) => {
    const response = await confirm(change);
    expect([response.status, await response.text(), github.apps]).toEqual([422, expect.stringContaining(cause), []]);
  });
});

test('a redelivery keeps its GUID, and is signed with the secret of the moment', async () => {
  const { url, requests } = await scriptedServer(() => [202]);
  const asApp = signIn(github.addApp({ hook: { url, secret: 'old' } }));
  await github.delivered();
  await asApp('PATCH /app/hook/config', { secret: 'new' });
  const [{ id, guid }] = (await asApp('GET /app/hook/deliveries')).data;
  await asApp('POST /app/hook/deliveries/{delivery_id}/attempts', { delivery_id: `${id}` });
  await github.delivered();
  const { headers, body } = requests[1];
  expect([id > Number.MAX_SAFE_INTEGER, headers['x-github-delivery']]).toEqual([true, guid]);
  expect(await new Webhooks({ secret: 'new' }).verify(`${body}`, headers['x-hub-signature-256'])).toBe(true);
});

describe('limits', () => {
  test("a user's tokens share an hourly one, of which a 304 costs nothing", async () => {
    github.limits.callsAnHour = 2;
    const [one, other] = range(2).map(() => github.addToken({ contents: 'read' }).token);
    const etag = (await call(one)).headers.get('etag');
    const answers = [await call(one, REF, { 'if-none-match': etag }), await call(other), await call(one)];
    const seen = answers.map(({ status, headers }) => `${status} ${headers.get('x-ratelimit-remaining')}`);
    expect(seen).toEqual(['304 1', '200 0', '403 0']);
  });

  test('a write costs five points of the minute', async () => {
    github.limits.pointsAMinute = 6;
    const { token } = github.addToken({ contents: 'read' });
    await call(token, '/repos/acme/fleet/pulls', {}, 'POST');
    const [last, refused] = [await call(token), await call(token)];
    expect([last.status, refused.status, refused.headers.has('retry-after')]).toEqual([200, 403, true]);
  });

  test('only so many calls may be under way', async () => {
    github.limits.atOnce = 2;
    const { token } = github.addToken({ contents: 'read' });
    const gate = {};
    const held = new Promise((release) => Object.assign(gate, { release }));
    github.intercept(() => held);
    const calls = range(3).map(() => call(token));
    expect((await Promise.race(calls)).status).toBe(403);
    gate.release();
    expect((await Promise.all(calls)).map(({ status }) => status).sort()).toEqual([200, 200, 403]);
  });
});

test('an unknown version of the API is refused', async () => {
  expect((await call('any', REF, { 'x-github-api-version': '2020-01-01' })).status).toBe(400);
});
