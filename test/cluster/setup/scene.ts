import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ARGOCD_ACCOUNT } from '../../../lib/argocd/account.js';
import { openPage } from '../../rig/browser.js';
import { PATHGATE } from '../../rig/cli.js';
import { startAccount } from '../../rig/lambda.js';
import { offlineAws, ROOT } from '../../rig/lambda-template.js';
import { waitUntil } from '../../rig/wait.js';
import type { World } from '../../rig/world.js';

export const EMAIL = 'on-call@example.com';
export const TOKENS = 'accounts.pathgate.tokens';

const without = (keys: string[]) => ({ data: Object.fromEntries(keys.map((key) => [key, null])) });

/** What a newcomer has: a checkout, an empty AWS account with an EKS cluster, and an Argo CD with one Application. */
export async function firstDay(world: World) {
  const { kubernetes, github } = world;
  await kubernetes.patch('ConfigMap', 'argocd-cm', without(Object.keys(ARGOCD_ACCOUNT.config)));
  await kubernetes.patch('ConfigMap', 'argocd-cm', { data: { url: world.argo.apiEnv.ARGOCD_SERVER } });
  await kubernetes.patch('ConfigMap', 'argocd-rbac-cm', without(Object.keys(ARGOCD_ACCOUNT.rbac)));
  await kubernetes.patch('Secret', 'argocd-secret', without([TOKENS]));
  const fleet = await world.createFleet();
  const app = await fleet.createApp({ paths: null });
  await app.synced();
  github.setPrivate(fleet.name);

  const checkout = mkdtempSync(join(tmpdir(), 'pathgate-checkout-'));
  for (const name of ['dist', 'lib', 'node_modules', 'scripts']) symlinkSync(join(ROOT, name), join(checkout, name));
  copyFileSync(join(ROOT, 'cdk.json'), join(checkout, 'cdk.json'));
  const account = await startAccount();
  onTestFinished(async () => {
    await account.stop();
    rmSync(checkout, { recursive: true, force: true });
  });
  const eks = await account.addCluster('prod', kubernetes);
  account.poll();
  /** All that any command has printed. */
  const printed: string[] = [];

  function start(...args: string[]) {
    const env = { ...offlineAws(checkout, account.aws.endpoint), KUBECONFIG: eks.adminKubeconfig };
    const child = spawn(process.execPath, [...PATHGATE, ...args], { cwd: checkout, env });
    onTestFinished(() => void child.kill());
    const at = printed.push('') - 1;
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed[at] += text));
    const ended = once(child, 'close').then(([status]) => ({ status, output: printed[at] }));
    async function shown(pattern: RegExp): Promise<string> {
      await waitUntil(`${pattern}`, () => pattern.test(printed[at]) || child.exitCode !== null);
      const found = pattern.exec(printed[at]);
      if (!found) throw new Error(`The command has ended, and has not shown ${pattern}:\n${printed[at]}`);
      return found[1];
    }
    return { ended, shown, interrupt: () => child.kill('SIGINT') };
  }

  /** Opens the page that the command shows, and clicks through to GitHub's page that installs the App. */
  async function createApp(command: ReturnType<typeof start>) {
    const address = await command.shown(/Open this page in a browser: (\S+)\n/);
    const page = await openPage();
    await page.goto(address);
    const text = await page.locator('body').innerText();
    await page.getByRole('button', { name: 'Continue to GitHub' }).click();
    await page.getByRole('button', { name: 'Create GitHub App for acme' }).click();
    const button = page.getByRole('button', { name: 'Install' });
    await button.waitFor();
    return { text, install: () => button.click() };
  }

  /** Pushes, and lets GitHub tell whoever has a webhook. */
  async function push(files: Record<string, string>): Promise<string> {
    const { before, after } = fleet.push(files);
    await github.notifyPush(fleet.name, { before, after });
    await account.drain({ except: 'pathgate-default-waits' });
    return after;
  }

  function settings() {
    const entries = Object.entries(JSON.parse(readFileSync(join(checkout, 'cdk.json'), 'utf8')).context);
    return Object.fromEntries(
      entries.flatMap(([key, value]) => (key.startsWith('pathgate:') ? [[key.slice(9), value]] : [])),
    );
  }

  return {
    ...{ account, eks, fleet, app, checkout, printed, start, createApp, push, settings },
    pathgate: (...args: string[]) => start(...args).ended,
    secret: (purpose: string) => account.aws.secrets.get(`pathgate/default/${purpose}`)?.AWSCURRENT,
  };
}
