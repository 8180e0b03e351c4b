import { expect, test } from 'vitest';
import { checkAuthorization } from '../../../lib/gate/links/requests.js';
import { runPathgate } from '../../rig/cli.js';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { GITHUB_TOKEN, startServe } from '../../rig/serve.js';
import type { World } from '../../rig/world.js';
import { followInstall, textOf } from './scene.js';

export function inServe(world: World) {
  test('serve proves the same links in its process', async ({ onTestFinished }) => {
    const { kubernetes, github, argo } = world;
    const fleet = await world.createFleet();
    await fleet.createApp({ paths: null, labels: { via: 'serve' } });
    const args = ['--installation', 'local', '--selector', 'via=serve'];
    const env = { ...argo.apiEnv, ARGOCD_AUTH_TOKEN: 'MARKER-refused-token' };
    const serve = await startServe({ kubeconfig: kubernetes.kubeconfig, github, args, env, waitForHealth: false });
    onTestFinished(serve.stop);
    await github.addHook(fleet.name, { url: `${serve.url}/webhook`, secret: WEBHOOK_SECRET });

    const printed: string[] = [];
    async function pathgate(words: string[], variables: object) {
      const { status, stdout, stderr } = await runPathgate(words, { env: variables });
      printed.push(stdout, stderr);
      return { status, stdout };
    }
    async function check(secret = WEBHOOK_SECRET) {
      const { status, stdout } = await pathgate(['check', '--url', serve.url, '--json'], {
        GITHUB_WEBHOOK_SECRET: secret,
      });
      return { status, broken: JSON.parse(stdout).links.filter(({ outcome }) => outcome === 'broken') };
    }
    const status = (...flags: string[]) => pathgate(['status', ...flags], { KUBECONFIG: kubernetes.adminKubeconfig });

    // With nobody asking, the log and `status` have the exact cure.
    const install =
      'pathgate install --installation local --argocd-namespace argocd --namespace argocd --user pathgate';
    const { cause } = await serve.waitForLog(
      ({ message, link }) => message === 'a link is broken' && link === 'cluster',
    );
    expect(cause).toContain(`"${install}"`);
    expect(await status('--state', serve.state)).toEqual({ status: 1, stdout: expect.stringContaining(install) });
    const found = await check();
    expect(found).toMatchObject({ status: 1, broken: [{ link: 'cluster', message: cause }, { link: 'argocd' }] });

    await followInstall(world, textOf(found.broken[0]));
    await serve.waitForLog(({ message }) => message === 'ready');
    expect(await check()).toMatchObject({ status: 1, broken: [{ link: 'argocd' }] });
    expect(serve.logs()).toContainEqual(expect.objectContaining({ message: 'a link holds again', link: 'cluster' }));
    // A kubeconfig is enough, since the Guard has them.
    expect(await status('--installation', 'local')).toEqual({
      status: 1,
      stdout: expect.stringMatching(/The link argocd is broken in serve\. .* does not accept pathgate's token/),
    });

    // Nobody else may ask.
    expect(await check('another-secret')).toMatchObject({
      status: 1,
      broken: [{ link: 'serve', message: "it refuses the request's signature" }],
    });
    const old = checkAuthorization(WEBHOOK_SECRET, Math.floor(Date.now() / 1000) - 600);
    for (const headers of [{}, { authorization: old }])
      expect((await fetch(`${serve.url}/check`, { method: 'POST', headers })).status).toBe(401);

    await serve.restart({ env: argo.apiEnv, args: [...args, '--port', new URL(serve.url).port] });
    expect(await check()).toEqual({ status: 0, broken: [] });
    expect((await status('--installation', 'local')).stdout).not.toContain('is broken');

    const written = JSON.stringify([printed, serve.output(), await kubernetes.get('Guard', 'local')]);
    const secrets = ['MARKER', WEBHOOK_SECRET, GITHUB_TOKEN, argo.apiEnv.ARGOCD_AUTH_TOKEN];
    expect(secrets.filter((secret) => written.includes(secret))).toEqual([]);
  });
}
