import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { InputError, NotFoundError, UnavailableError } from '../../lib/common/errors.js';
import { credentialsFromEnvironment } from '../../lib/git/github/credentials.js';
import { githubHost } from '../../lib/git/github/host.js';
import { appAuth, fixedConnection } from '../../lib/git/github/tokens.js';
import { changingConnection } from '../../lib/hosts/lambda/github.js';
import { type GitHub, startGitHub } from '../rig/github.js';
import { memoryRepository } from '../rig/memory-git.js';

let github: GitHub;
let app: ReturnType<GitHub['addApp']>;
let now: number;

beforeEach(async () => {
  github = await startGitHub();
  app = github.addApp({ id: 42, permissions: { contents: 'read', statuses: 'write', pull_requests: 'write' } });
  for (const owner of ['acme', 'other']) app.install(owner);
  now = 0;
});
afterEach(() => github.close());

function signIn(change = {}) {
  return appAuth({ apiUrl: github.apiUrl, appId: '42', privateKey: app.privateKey, ...change }, { now: () => now });
}

describe('a GitHub App', () => {
  it("gives each repository its own installation's token, and asks GitHub once", async () => {
    const auth = signIn();
    const repositories = ['acme/fleet', 'acme/fleet', 'acme/charts', 'other/fleet'];
    const tokens = await Promise.all(repositories.map((repo) => auth(repo)));
    expect(tokens.map((token) => app.issued.get(token))).toEqual([1, 1, 1, 2]);
    expect(await auth('acme/fleet')).toBe(tokens[0]);
    expect(github.calls.map(({ method }) => method).sort()).toEqual(['GET', 'GET', 'GET', 'POST', 'POST']);
  });

  it.each([
    [
      'key',
      () => ({
        privateKey: generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
          type: 'pkcs8',
          format: 'pem',
        }),
      }),
    ],
    ['ID', () => ({ appId: '43' })],
  ])('is refused with another %s, and the error holds no JWT', async (_, change) => {
    const error = await signIn(change())('acme/fleet').catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UnavailableError);
    expect(error.message).toContain('Check the App ID and its private key');
    expect(inspect(error, { depth: 9 })).not.toContain(github.calls[0]?.token);
  });

  it('reports a repository with no installation as not found, until the App is installed there', async () => {
    const auth = signIn();
    await expect(auth('third/fleet')).rejects.toThrow(NotFoundError);
    app.install('third');
    await expect(auth('third/fleet')).rejects.toThrow('not installed on third/fleet');
    now += 31_000;
    expect(app.issued.get(await auth('third/fleet'))).toBe(3);
  });

  it('reports a suspended installation as not found', async () => {
    app.installations[0].isSuspended = true;
    await expect(signIn()('acme/fleet')).rejects.toThrow(NotFoundError);
  });

  it('finds the new installation after the App was installed afresh', async () => {
    const auth = signIn();
    await auth('acme/fleet');
    app.installations[0].remove();
    app.install('acme').id = 7;
    now += 10 * 60_000;
    expect(app.issued.get(await auth('acme/fleet'))).toBe(7);
  });

  it('does not remember an outage', async () => {
    const auth = signIn();
    await github.away();
    await expect(auth('acme/fleet')).rejects.toThrow(UnavailableError);
    await github.back();
    expect(app.issued.get(await auth('acme/fleet'))).toBe(1);
  });

  it('waits out a rate limit without calling again', async () => {
    const limited = await startGitHub();
    onTestFinished(() => limited.close());
    limited.intercept(() => ({
      status: 403,
      headers: { 'retry-after': '90' },
      body: { message: 'secondary rate limit' },
    }));
    const auth = signIn({ apiUrl: limited.apiUrl });
    await expect(auth('acme/fleet')).rejects.toMatchObject({ name: 'UnavailableError', retryAfterSeconds: 90 });
    now += 30_000;
    await expect(auth('acme/charts')).rejects.toMatchObject({ retryAfterSeconds: 60 });
    expect(limited.calls).toHaveLength(1);
  });
});

describe('a refused token', () => {
  const MAIN = 'refs/heads/main';
  const STATUS = { context: 'pathgate', state: 'success', description: '' };
  let head: string;
  let git: ReturnType<typeof githubHost>;
  const minted = () => app.issued.size;

  beforeEach(async () => {
    const repository = memoryRepository();
    head = repository.commit({ a: '1' });
    for (const name of ['acme/fleet', 'acme/charts']) {
      github.addRepository(name, repository);
      github.setPrivate(name);
    }
    Object.assign(app.installations[0], { permissions: { contents: 'read' }, repositories: ['acme/fleet'] });
    git = githubHost({ apiUrl: github.apiUrl, auth: signIn() });
    await git.ref('acme/fleet', MAIN);
    now += 1000;
  });

  it('is replaced once for a call, so that a mended permission works at the next', async () => {
    await expect(git.post('acme/fleet', head, STATUS)).rejects.toThrow('Commit statuses: write');
    expect(minted()).toBe(2);
    app.installations[0].accept();
    await git.post('acme/fleet', head, STATUS);
    expect(github.statuses).toHaveLength(1);
  });

  it('is replaced within the call after the App was installed afresh, once for many callers', async () => {
    app.installations[0].remove();
    app.install('acme');
    const heads = await Promise.all([1, 2, 3].map(() => git.ref('acme/fleet', MAIN)));
    expect([heads.map(({ sha }) => sha), minted()]).toEqual([[head, head, head], 2]);
  });

  it('is not waited for when a repository is selected later, nor is a missing ref one', async () => {
    app.installations[0].repositories.push('acme/charts');
    expect(await git.ref('acme/charts', MAIN)).toMatchObject({ sha: head });
    expect([await git.ref('acme/charts', 'refs/heads/gone'), minted()]).toEqual([undefined, 2]);
  });

  it('has the secret read again, as has a refused key', async () => {
    const connectionWith = (credentials) => fixedConnection(github.apiUrl, credentials);
    const revoked = Object.assign(github.addToken({}), { isRevoked: true });
    const oldKey = app.privateKey;
    app.revokeKeys();
    const mended = connectionWith({ appId: '42', privateKey: app.generateKey() });
    for (const kept of [{ token: revoked.token }, { appId: '42', privateKey: oldKey }].map(connectionWith)) {
      const host = githubHost(changingConnection(github.apiUrl, async (fresh) => (fresh ? mended : kept)));
      expect(await host.ref('acme/fleet', MAIN)).toMatchObject({ sha: head });
    }
  });

  it('and every other call names its version of the API', async () => {
    const versions = [];
    github.intercept(({ headers }) => void versions.push(headers['x-github-api-version']));
    app.revokeTokens();
    await git.ref('acme/fleet', MAIN);
    expect(versions).toEqual(Array(4).fill('2022-11-28'));
    github.apiVersions.shift();
    await expect(git.ref('acme/fleet', MAIN)).rejects.toThrow('Upgrade pathgate');
  });
});

describe('credentials from the environment', () => {
  const tokenWith = (env) => fixedConnection(github.apiUrl, credentialsFromEnvironment(env)).auth('acme/fleet');

  it('are a token, or none', async () => {
    expect(await tokenWith({ GITHUB_TOKEN: 'ghp_a\n' })).toBe('ghp_a');
    expect(await tokenWith({ GITHUB_TOKEN: '', GITHUB_APP_ID: '' })).toBeUndefined();
  });

  it('prefer an App, whose key may be in a file or have its line ends written out', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'pathgate-key-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    writeFileSync(join(dir, 'key.pem'), app.privateKey.replaceAll('\n', '\r\n'));
    for (const key of [
      { GITHUB_APP_PRIVATE_KEY_FILE: join(dir, 'key.pem') },
      { GITHUB_APP_PRIVATE_KEY: app.privateKey.replaceAll('\n', '\\n') },
    ]) {
      expect(await tokenWith({ GITHUB_TOKEN: 'ghp_a', GITHUB_APP_ID: '42', ...key })).toMatch(/^ghs_1_/);
    }
  });

  it.each([
    [{ GITHUB_APP_ID: '42' }, 'GITHUB_APP_ID needs a key'],
    [{ GITHUB_APP_PRIVATE_KEY: 'hidden' }, 'Set GITHUB_APP_ID'],
    [{ GITHUB_APP_ID: '42', GITHUB_APP_PRIVATE_KEY: 'hidden' }, 'not an RSA key in PEM form'],
    [{ GITHUB_APP_ID: '42', GITHUB_APP_PRIVATE_KEY: 'hidden', GITHUB_APP_PRIVATE_KEY_FILE: 'a' }, 'both set'],
    [{ GITHUB_APP_ID: '42', GITHUB_APP_PRIVATE_KEY_FILE: 'no-such.pem' }, 'Cannot read GITHUB_APP_PRIVATE_KEY_FILE'],
    [{ GITHUB_APP_ID: '42', GITHUB_APP_PRIVATE_KEY_FILE: 'BEGIN PRIVATE KEY hidden' }, 'a key instead of a path'],
    [{ GITHUB_TOKEN: 'BEGIN PRIVATE KEY hidden' }, "also give the App's ID"],
    [{ GITHUB_TOKEN: 'Bearer hidden' }, 'Give the token alone'],
  ])('refuse %j without repeating a secret', (env, message) => {
    expect(() => tokenWith(env)).toThrow(InputError);
    expect(() => tokenWith(env)).toThrow(message);
    expect(() => tokenWith(env)).not.toThrow('hidden');
  });
});
