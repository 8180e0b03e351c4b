import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { childEnvironment } from '../../rig/environment.js';
import { commandIn, type Scene } from './scene.js';

/** Mistakes made in GitHub. Each cure is followed on the page that it names, with the values that it gives. */
export function githubMistakes(scene: Scene) {
  /** What a person finds on the settings page whose URL follows these words. */
  function pageIn(fix: string, words: string) {
    const { world, githubApp: app, githubInstallation: installation } = scene;
    const pages = {
      [`apps/${app.slug}`]: app.hook,
      [`apps/${app.slug}/permissions`]: app,
      [`installations/${installation.id}`]: installation,
    };
    const [, page = ''] =
      new RegExp(`${words} ${world.github.url}/organizations/acme/settings/([\\w/-]+)`).exec(fix) ?? [];
    return pages[page] ?? expect.fail(`No settings page after "${words}" in: ${fix}`);
  }

  function secretIn(fix: string): string {
    const [, id] = /--secret-id (\S+)/.exec(commandIn(fix, 'aws secretsmanager get-secret-value'));
    return scene.stack.aws.secrets.get(id).AWSCURRENT;
  }

  /** Runs the cure's command through a shell, with an `aws` that hands over its arguments and its input. */
  async function storeKey(fix: string, key: string): Promise<void> {
    writeFileSync(join(scene.fleet.dir, 'key.pem'), key);
    const script = `node() { "$NODE" "$@"; }; aws() { echo "$@"; cat; }; ${commandIn(fix, 'node')}`;
    const options = { cwd: scene.fleet.dir, env: childEnvironment({ NODE: process.execPath }) };
    const { stdout } = await promisify(execFile)('sh', ['-c', script], options);
    const [, id, value] = /^secretsmanager put-secret-value --secret-id (\S+) --secret-string file:\S+stdin\n(.*)/.exec(
      stdout,
    );
    scene.stack.aws.putSecret(id, value);
  }

  /** Gives the status with which receive answered GitHub. */
  async function push(): Promise<number | undefined> {
    const { world, fleet, githubApp } = scene;
    await world.github.notify(fleet.name, 'push', fleet.push({ 'README.md': `${fleet.head()}\n` }));
    await scene.stack.drain({ except: 'pathgate-default-waits' });
    return githubApp.hook.deliveries[0]?.status_code;
  }

  /** The cure for the link, once `check` names this cause and `status` exits 1 with it. */
  async function cureFor(link: string, says: string): Promise<string> {
    const named = (await scene.check()).broken.filter((one) => one.link === link);
    expect(named.map(({ message }) => message)).toEqual([expect.stringContaining(says)]);
    expect(await scene.status()).toEqual({ status: 1, notices: expect.stringContaining(says) });
    return named[0].fix;
  }

  test('a wrong webhook secret', async () => {
    scene.githubApp.hook.secret = 'mistyped';
    expect(await push()).toBe(401);
    const [{ fix }] = await scene.expectFound('webhook', 'its secret is wrong');
    pageIn(fix, 'at').secret = secretIn(fix);
    await scene.expectCured();
    expect(await push()).toBe(202);
  });

  test('no webhook, and no right to comment', async () => {
    const { githubApp: app, githubInstallation: installation } = scene;
    Object.assign(app.hook, { active: false, url: '', secret: undefined });
    delete app.permissions.pull_requests;
    installation.accept();
    const broken = await scene.expectFound('webhook', 'App has no active webhook');
    const [permissions, webhook] = broken;
    expect(broken.map(({ message }) => message)).toEqual(['the App lacks "Pull requests: write"', webhook.message]);

    const [, url] = /the URL (\S+),/.exec(webhook.fix);
    Object.assign(pageIn(webhook.fix, 'at'), { active: true, url, secret: secretIn(webhook.fix) });
    pageIn(permissions.fix, 'add that at').permissions.pull_requests = 'write';
    const fix = await cureFor('permissions', 'has not accepted "Pull requests: write"');
    pageIn(fix, 'accept that at').accept();
    await scene.expectCured();
  });

  test('one credential fault after another, and the functions drop the token that was refused', async () => {
    const { world, fleet, githubApp: app, githubInstallation: installation } = scene;
    world.github.setPrivate(fleet.name);
    world.github.calls.length = 0;
    app.revokeKeys();
    app.revokeTokens();
    delete installation.permissions.contents;
    await push();
    await storeKey(await cureFor('github', `key of App ${app.id} is refused`), app.generateKey());

    const fix = await cureFor('permissions', 'has not accepted "Contents: read"');
    expect((await scene.status()).notices).not.toContain('is refused');
    // Plan reads its secret again within five seconds, and then holds a token that will never read the repository.
    const isRefused = ({ path, status }) => path.endsWith('/main') && status === 403;
    await expect.poll(() => push().then(() => world.github.calls.some(isRefused)), { timeout: 30_000 }).toBe(true);

    pageIn(fix, 'accept that at').accept();
    await push();
    expect(world.github.calls).toContainEqual(
      expect.objectContaining({ path: expect.stringContaining(`/git/commits/${fleet.head()}`), status: 200 }),
    );
    await scene.expectCured();
  });
}
