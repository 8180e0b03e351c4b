import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, vi } from 'vitest';
import { PATHGATE, runPathgate } from '../../rig/cli.js';
import { childEnvironment } from '../../rig/environment.js';
import { deploy } from '../../rig/lambda.js';
import { offlineAws } from '../../rig/lambda-template.js';
import { undoOnFailure } from '../../rig/processes.js';
import type { World } from '../../rig/world.js';

export type Scene = Awaited<ReturnType<typeof startScene>>;

export const ON_CALL = 'on-call@example.com';

/** The command in quotes that starts with these words. */
export function commandIn(text: string, start: string): string {
  const command = new RegExp(`"(${start}[^"]*)"`).exec(text)?.[1];
  if (!command) throw new Error(`No command "${start} …" in: ${text}`);
  return command;
}

/** Runs the `pathgate install` that a cure names, as printed, through a shell and as the administrator. */
export async function followInstall({ kubernetes }: World, cure: string): Promise<void> {
  const script = `pathgate() { "$NODE" "$PATHGATE" "$@"; }; ${commandIn(cure, 'pathgate install --')}`;
  const env = childEnvironment({
    KUBECONFIG: kubernetes.adminKubeconfig,
    NODE: process.execPath,
    PATHGATE: PATHGATE[0],
  });
  await promisify(execFile)('sh', ['-c', script], { env });
}

/** A link's cause and cure. */
export const textOf = ({ message, fix = '' }): string => `${message} ${fix}`;

/**
 * The stack on EKS, as a dry run with previews, a GitHub App and Argo CD's API, just after its first deployment:
 * `install` has not been run, and neither has a sweep. It serves only the Applications of its own fleet.
 */
export async function startScene(world: World, installation: string, own = {}) {
  const { github, kubernetes, argo } = world;
  const fleet = await world.createFleet();
  const settings = {
    installation,
    eksCluster: 'main',
    githubServerUrl: github.url,
    argocdServer: argo.apiEnv.ARGOCD_SERVER,
    selector: `via=${installation}`,
    alarmEmail: ON_CALL,
    pullRequests: true,
    dryRun: true,
    ...own,
  };
  const stack = await deploy(settings);
  const eks = await undoOnFailure(stack.stop, () => stack.addCluster('main', kubernetes));
  const secret = (name: string) => `pathgate/${installation}/${name}`;
  const hook = { url: stack.outputs.WebhookUrl, secret: stack.aws.secrets.get(secret('webhook')).AWSCURRENT };
  const githubApp = github.addApp({
    permissions: { contents: 'read', metadata: 'read', pull_requests: 'write' },
    events: ['push', 'pull_request'],
    hook,
  });
  const githubInstallation = githubApp.install('acme');
  stack.aws.putSecret(
    secret('github'),
    JSON.stringify({ v: 1, appId: `${githubApp.id}`, privateKey: githubApp.privateKey }),
  );
  stack.aws.putSecret(secret('argocd'), argo.apiEnv.ARGOCD_AUTH_TOKEN);
  stack.sns.confirm(ON_CALL);
  stack.poll();

  /** All that the commands have printed. */
  const printed: string[] = [];
  async function pathgate(...args: string[]) {
    const env = { ...offlineAws(fleet.dir, stack.aws.endpoint), KUBECONFIG: kubernetes.adminKubeconfig };
    const result = await runPathgate([...args, '--installation', installation], { env });
    printed.push(result.stdout, result.stderr);
    return result;
  }

  async function check() {
    const { status, stdout, stderr } = await pathgate('check', '--json');
    expect(stderr).toBe('');
    const { passed, links } = JSON.parse(stdout);
    expect(status).toBe(passed ? 0 : 1);
    return { links, broken: links.filter(({ outcome }) => outcome === 'broken') };
  }

  /** The exit status, and the notices and problems as one text. */
  async function status() {
    const { status, stdout } = await pathgate('status', '--json');
    const { notices, applications } = JSON.parse(stdout);
    const said = [...notices, ...applications.flatMap(({ problems }) => problems)];
    return { status, notices: said.map(({ message }) => message).join('\n') };
  }

  /** A sweep that may fail, and all that it causes. */
  async function sweep(): Promise<void> {
    await stack.sweep().catch(() => {});
    await stack.drain({ except: `pathgate-${installation}-waits` });
  }

  /** The proofs are due after a cold start of the sweep, as they are after a quarter of an hour. */
  async function repeatProofs(): Promise<void> {
    await stack.functions.sweep.kill();
    await sweep();
    await sweep();
  }

  /** With nobody asking, `status` and the alarm tell of a mistake. Then `check` names it. Gives its broken links. */
  async function expectFound(link: string, says: string | RegExp, alarm = 'links-broken') {
    await repeatProofs();
    const [told, fires] = [await status(), await stack.alarmFires(alarm)];
    expect({ ...told, fires }).toEqual({ status: 1, notices: expect.stringMatching(says), fires: true });
    const { broken } = await check();
    expect(broken.filter((one) => one.link === link).map(textOf)).toContainEqual(expect.stringMatching(says));
    return broken;
  }

  /** `check` passes, `status` has no broken link from then on, and the next sweep ends the alarm. */
  async function expectCured(alarm = 'links-broken'): Promise<void> {
    // The API server takes a moment to see new rights.
    await vi.waitFor(async () => expect((await check()).broken).toEqual([]), { timeout: 120_000 });
    expect((await status()).notices).not.toContain('is broken in');
    await sweep();
    const [told, fires] = [await status(), await stack.alarmFires(alarm)];
    expect({ status: told.status, fires }, told.notices).toEqual({ status: 0, fires: false });
  }

  return {
    ...{ world, stack, eks, fleet, githubApp, githubInstallation, secret, printed },
    ...{ pathgate, check, status, sweep, repeatProofs, expectFound, expectCured },
    roleOf: (name: string): string => stack.functions[name].definition.Role,
    createApp: () => fleet.createApp({ paths: null, labels: { via: installation } }),
    install: () => followInstall(world, `"${stack.outputs.InstallCommand}"`),
    /** Deploys with these settings in place of the first ones. */
    redeploy: (changes = {}) => stack.update({ ...settings, ...changes }),
    stop: stack.stop,
  };
}
