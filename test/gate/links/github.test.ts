import { describe, expect, it } from 'vitest';
import { range, scriptedServer } from '../../hosts/support.js';
import { refusal } from '../../rig/github/http.js';
import { githubScene, REPO, troubles } from './github-scene.js';

const POSTING = { commitStatus: true, pullRequests: true };
const SEES_HOOKS = { repository_hooks: 'read' };
const like = (...patterns: (string | RegExp)[]) => patterns.map((pattern) => expect.stringMatching(pattern));
/** A deadline that leaves a delivery two seconds. */
const soon = (): number => Date.now() + 10_000;

describe('with an App', () => {
  it('every link holds on the first day, when the only delivery is a ping', async () => {
    const scene = await githubScene();
    const app = await scene.useApp();
    const links = (await scene.check()).map(({ link, outcome }) => `${link} ${outcome}`);
    expect(links).toEqual(['github ok', 'repositories ok', 'permissions ok', 'webhook ok', 'delivery ok']);
    expect(app.hook.deliveries[0]).toMatchObject({ event: 'ping', redelivery: true, status_code: 200 });
    expect(scene.github.calls.every(({ path }) => !/statuses|comments|pulls/.test(path))).toBe(true);
  });

  const SETTINGS = '/organizations/acme/settings';
  it.each([
    [
      'a revoked key',
      (app) => app.revokeKeys(),
      /^github broken: the key of App 42 is refused.*appId: `42`.*--secret-id id /,
    ],
    [
      'no installation',
      (app) => app.installation.remove(),
      /^repositories broken: .*nowhere.*apps\/gate-42\/installations\/new$/,
    ],
    [
      'a repository left out',
      ({ installation }) => Object.assign(installation, { repositories: [] }),
      /^repositories broken: the App is not installed on acme\/fleet/,
    ],
    [
      'a suspension',
      ({ installation }) => Object.assign(installation, { isSuspended: true }),
      `^repositories broken: .*suspended.*${SETTINGS}/installations/1$`,
    ],
    [
      'no active webhook',
      ({ hook }) => Object.assign(hook, { active: false }),
      `^webhook broken: the App has no active webhook -> at .*${SETTINGS}/apps/gate-42,`,
    ],
    [
      'another URL',
      ({ hook }) => Object.assign(hook, { url: 'https://example.com/hidden' }),
      /^webhook broken: .*another URL, on example.com -> (?!.*hidden)/,
    ],
    [
      'no push events',
      (app) => app.events.pop(),
      `^webhook broken: .*does not send push events.*${SETTINGS}/apps/gate-42/permissions$`,
    ],
    [
      'events that wait to be accepted',
      (app) => app.installation.events.pop(),
      /^webhook broken: .*has not accepted push events/,
    ],
    [
      'a secret that was changed after the last delivery',
      ({ hook }) => Object.assign(hook, { secret: 'other' }),
      /^webhook broken: .*401: its secret is wrong.*pathgate\/default\/webhook/,
    ],
  ])('names %s, and then so does the repetition', async (_, mistake, expected) => {
    const scene = await githubScene();
    mistake(await scene.useApp());
    expect(troubles(await scene.check())).toEqual(like(expected));
    expect(troubles(await scene.repeat())).toEqual(like(expected));
  });

  it('follows a missing permission from the App to its installation', async () => {
    const scene = await githubScene({ settings: POSTING });
    const app = await scene.useApp({ permissions: { statuses: 'read' }, events: ['push', 'pull_request'] });
    expect(troubles(await scene.repeat())).toEqual(
      like(
        /^repositories broken: .*not accessible by integration/,
        /lacks "Contents: read", "Commit statuses: write", "Pull requests: write"/,
      ),
    );
    Object.assign(app.permissions, { contents: 'write', statuses: 'write', pull_requests: 'write' });
    expect(troubles(await scene.repeat()).at(-1)).toMatch(/has not accepted "Contents: read".*installations\/1$/);
    app.installation.accept();
    expect(troubles(await scene.repeat())).toEqual([]);
  });

  it("reads someone else's public repository, but not a private one, and wants to be installed on the owner's", async () => {
    const scene = await githubScene();
    (await scene.useApp()).installation.repositories = [REPO];
    scene.serve('vendor/open', false);
    scene.serve('vendor/closed');
    scene.serve('acme/open', false);
    scene.github.intercept(({ api, path }) =>
      api || !path.includes('/open') ? undefined : { status: 200, body: '0000' },
    );
    expect(troubles(await scene.check())).toEqual(like('not installed on acme/open', 'not installed on vendor/closed'));
  });

  it("cannot tell of a repository's webhook until it may see that", async () => {
    const scene = await githubScene();
    const app = await scene.useApp({ hook: undefined, events: [] });
    expect(troubles(await scene.check())).toEqual(like(/^webhook broken: the App has no active webhook/));
    await scene.github.addHook(REPO, scene.hook);
    await scene.settle();
    expect(troubles(await scene.check())).toEqual(like(/^webhook unknown: .*"Webhooks: read"/));
    Object.assign(app.installation.permissions, SEES_HOOKS);
    expect(troubles(await scene.check())).toEqual([]);
  });

  it('takes one failed delivery for bad luck, and three for a fault', async () => {
    const scene = await githubScene();
    await scene.useApp();
    scene.github.addresses.set(scene.hook.url, (await scriptedServer(() => [502])).url);
    await scene.push();
    expect(troubles(await scene.repeat())).toEqual([]);
    for (const _ of range(2)) await scene.push();
    expect(troubles(await scene.repeat())).toEqual(like(/^webhook broken: .*failed \(Invalid HTTP Response: 502\)/));
  });

  it('says so and passes when there is no webhook by choice', async () => {
    const scene = await githubScene();
    await scene.useApp({ hook: undefined, events: [] });
    const proofs = await scene.repeat({ redeliver: true, webhookUrl: 'none' });
    expect([troubles(proofs), proofs.at(-1).message]).toEqual([[], expect.stringContaining('the sweep alone')]);
  });

  it('cannot tell during a rate limit, and is broken when GitHub cannot be reached', async () => {
    const scene = await githubScene();
    await scene.useApp();
    scene.github.rateLimit({ seconds: 60 });
    expect(troubles(await scene.check())).toEqual(like(/^github unknown: .*rate limit/));
    await scene.github.away();
    expect(troubles(await scene.check())).toEqual(like(/^github broken: Cannot reach.*NAT gateway/));
  });
});

describe('a redelivery', () => {
  it('mends the verdict once the secret is right', async () => {
    const scene = await githubScene();
    const app = await scene.useApp({ hook: { ...scene.hook, secret: 'wrong' } });
    app.hook.secret = scene.hook.secret;
    expect(troubles(await scene.repeat())).toEqual(like('its secret is wrong'));
    expect([troubles(await scene.check()), troubles(await scene.repeat())]).toEqual([[], []]);
  });

  it('does not pass on the word of the first attempt, which had the same id', async () => {
    const scene = await githubScene();
    await scene.useApp();
    scene.isPlanning = false;
    expect(troubles(await scene.check(soon()))).toEqual(like(/^delivery broken: .*has not reached plan/));
  });

  it('nor on that of a delivery through another webhook', async () => {
    const scene = await githubScene();
    const app = await scene.useApp();
    const other = await scene.github.addHook(REPO, { ...scene.hook, url: `${scene.hook.url}?other` });
    await scene.settle();
    const elsewhere = await scriptedServer(() => other.ping() && [200]);
    scene.github.addresses.set(app.hook.url, elsewhere.url);
    expect(troubles(await scene.check(soon()))).toEqual(like(/^delivery broken: .*has not reached plan/));
  });

  it('is broken if GitHub takes the request and sends nothing', async () => {
    const scene = await githubScene();
    await scene.useApp();
    scene.github.intercept(({ path }) => (path.endsWith('/attempts') ? { status: 202, body: {} } : undefined));
    expect(troubles(await scene.check(soon()))).toEqual(like(/^delivery broken: .*has not done so/));
  });

  it('takes a push once the ping is gone, and cannot tell with neither', async () => {
    const scene = await githubScene();
    const { hook } = await scene.useApp();
    hook.deliveries.length = 0;
    expect(troubles(await scene.check())).toEqual(
      like(/^webhook unknown: .*untried/, /^delivery unknown: .*push to any/),
    );
    await scene.push();
    expect((await scene.check()).at(-1)).toMatchObject({
      outcome: 'ok',
      message: expect.stringMatching(/^a push went/),
    });
  });
});

describe('with a token', () => {
  it('finds the right to post without posting', async () => {
    const scene = await githubScene({ settings: POSTING });
    const { permissions } = scene.useToken({ statuses: 'write', pull_requests: 'read' });
    const repeat = async () => troubles(await scene.repeat({ webhookUrl: 'none' }));
    expect(await repeat()).toEqual(like(/^permissions broken: the token lacks "Pull requests: write" on acme\/fleet/));
    permissions.pull_requests = 'write';
    expect(await repeat()).toEqual([]);
    const posts = scene.github.calls.filter(({ method }) => method !== 'GET');
    expect(new Set(posts.map(({ status }) => status))).toEqual(new Set([403, 422]));
  });

  it('repeats its proofs with few calls, however many repositories there are', async () => {
    const scene = await githubScene({ settings: POSTING });
    for (const at of range(9)) scene.serve(`acme/fleet-${at}`);
    scene.useToken({ ...SEES_HOOKS, organization_hooks: 'read', statuses: 'write', pull_requests: 'write' });
    await scene.github.addHook('acme', { ...scene.hook, events: ['*'] });
    expect([troubles(await scene.repeat()), scene.github.calls.length]).toEqual([[], 9]);
  });

  it('names one that is revoked, and never shows it', async () => {
    const scene = await githubScene();
    const { token } = scene.useToken({});
    scene.github.intercept(() => refusal(401, `Bad credentials ${token}`));
    expect(troubles(await scene.check())).toEqual(
      like(/^github broken: the token is refused(?!.*github_pat).*token.txt"$/),
    );
  });

  it.each([
    ['may not see webhooks', {}, /^webhook unknown: the token may not see the webhooks of acme\/fleet/],
    [
      'sees none',
      SEES_HOOKS,
      /^webhook broken: the repository acme\/fleet has no webhook for pathgate -> add one at .*fleet\/settings\/hooks,/,
    ],
  ])('is not ok if it %s', async (_, permissions, expected) => {
    const scene = await githubScene();
    scene.useToken(permissions);
    expect(troubles(await scene.check())).toEqual(like(expected));
  });

  it.each([
    [REPO, SEES_HOOKS],
    ['acme', { ...SEES_HOOKS, organization_hooks: 'read' }],
  ])('proves the webhook of %s, one fault after another', async (on, permissions) => {
    const scene = await githubScene();
    scene.useToken(permissions);
    const hook = await scene.github.addHook(on, { ...scene.hook, secret: 'wrong' });
    hook.active = false;
    expect(troubles(await scene.check())).toEqual(like(`is not active -> .*${on}/settings/hooks/${hook.id}$`));
    hook.active = true;
    expect(troubles(await scene.check())[0]).toMatch(/^webhook broken: .*its secret is wrong/);
    hook.secret = scene.hook.secret;
    permissions.organization_hooks &&= 'write';
    scene.useToken(permissions);
    expect(troubles(await scene.check())).toEqual([]);
  });
});

describe('serve, which does not know its URL,', () => {
  it("does not take another server's answer for its own", async () => {
    const scene = await githubScene({ isServe: true });
    const argo = await scriptedServer(() => [200]);
    const { hook } = await scene.useApp({ hook: { url: `${argo.url}/api/webhook` } });
    expect(troubles(await scene.check(soon()))).toEqual(
      like(/^webhook unknown: .*does not answer as pathgate/, /^delivery broken/),
    );
    Object.assign(hook, scene.hook);
    expect(troubles(await scene.repeat())).toEqual(like('nothing to its present URL'));
    expect(troubles(await scene.check())).toEqual([]);
    await scene.push();
    expect(troubles(await scene.repeat())).toEqual([]);
  });

  it("finds its own among a repository's webhooks, and pings no other", async () => {
    const scene = await githubScene({ isServe: true });
    const argo = await scriptedServer(() => [200]);
    scene.useToken(SEES_HOOKS);
    await scene.github.addHook(REPO, { url: `${argo.url}/api/webhook` });
    await scene.github.addHook(REPO, scene.hook);
    expect([troubles(await scene.check()), argo.requests.length]).toEqual([[], 1]);
  });
});

it('a large fleet takes a bounded number of calls, and a fault in it stays in sight', async () => {
  const scene = await githubScene();
  const app = await scene.useApp();
  for (const at of range(99)) scene.serve(`acme/fleet-${at}`);
  expect((await scene.check())[1].message).toMatch(/and 27 more; 70 others not tried this time$/);
  scene.github.calls.length = 0;
  await scene.repeat();
  expect(scene.github.calls).toHaveLength(9);

  app.installation.repositories = scene.repos.slice(0, -1);
  const broken = await scene.repeat({ repos: scene.repos.slice(-1) });
  expect(troubles(await scene.repeat({ broken }))).toEqual(like('not installed on acme/fleet-98'));
});
