import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { childEnvironment } from '../rig/environment.js';
import { startProcess } from '../rig/processes.js';
import { ARGO_VERSIONS, CLUSTER_TOOL, ensureTool } from '../rig/tools.js';
import { asAdmin } from './guard/scene.js';
import { useWorld } from './set-up.js';
import { EMAIL, firstDay, TOKENS } from './setup/scene.js';

// On the oldest Argo CD, which must accept the token that setup signs too.
const world = useWorld({ auth: true, hasRights: false, version: ARGO_VERSIONS[1] });
afterEach(async () => {
  await asAdmin(world, 'uninstall', '--yes');
  await world.deleteApplications();
  world.github.apps.length = 0;
});

/** It fills in a ServiceAccount's token. */
async function startTokenController() {
  const { dir, adminKubeconfig } = world.kubernetes;
  const { stop } = await startProcess({
    command: join(await ensureTool(CLUSTER_TOOL), 'kube-controller-manager'),
    args: [
      ...[`--kubeconfig=${adminKubeconfig}`, `--service-account-private-key-file=${join(dir, 'accounts.key')}`],
      ...['--controllers=serviceaccount-token', '--leader-elect=false', '--secure-port=0'],
    ],
    env: childEnvironment(),
    logFile: join(dir, 'kube-controller-manager.log'),
    ready: async () => true,
  });
  onTestFinished(() => void stop());
}

const passes = { status: 0, output: expect.stringMatching(/All \d+ links hold/) };
const fails = (pattern: RegExp) => ({ status: 1, output: expect.stringMatching(pattern) });

test('setup serves a cluster with no access entries, in a region with no function URLs, and mends what breaks later', {
  timeout: 900_000,
}, async () => {
  const { account, eks, app, printed, start, pathgate, createApp, push, settings, secret } = await firstDay(world);
  await Promise.all([startTokenController(), account.bootstrap()]);
  eks.description.accessConfig.authenticationMode = 'CONFIG_MAP';
  account.limits.missingTypes.add('AWS::Lambda::Url');
  account.limits.concurrency = 10;

  // The person leaves between creating the App and installing it.
  const first = start('setup', '--yes', '--alarm-email', EMAIL, '--pull-requests', '--commit-status');
  const page = await createApp(first);
  await first.shown(/(Install the App)/);
  first.interrupt();
  expect((await first.ended).output).toMatch(/10 invocations at once.*mode is CONFIG_MAP/s);
  await page.install();
  account.sns.confirm(EMAIL);
  expect(await pathgate('setup', '--yes')).toMatchObject(passes);
  expect(settings()).toMatchObject({ webhookEndpoint: 'api-gateway', pullRequests: true, dryRun: true });
  expect(settings()).not.toHaveProperty('eksCluster');
  expect(world.github.apps).toMatchObject([{ events: ['push', 'pull_request'] }]);
  const [githubApp] = world.github.apps;
  expect(githubApp.permissions).toEqual({
    contents: 'read',
    metadata: 'read',
    statuses: 'write',
    pull_requests: 'write',
  });

  expect(await pathgate('setup', '--live', '--yes')).toMatchObject(fails(/Nothing was changed.*service-quotas/s));
  account.limits.concurrency = 1000;

  Object.assign(githubApp.hook, { secret: 'another', url: 'http://127.0.0.1:1/' });
  await world.kubernetes.patch('Secret', 'argocd-secret', { data: { [TOKENS]: null } });
  await asAdmin(world, 'uninstall', '--yes');
  const before = ['argocd', 'kubeconfig', 'preview-kubeconfig'].map(secret);
  expect(await pathgate('check')).toMatchObject(fails(/Broken: .*webhook/));
  expect(await pathgate('setup', '--live', '--yes')).toMatchObject(passes);
  expect(before).not.toContain(secret('argocd'));

  await account.sweep();
  await push(app.files({ replicas: 2 }));
  await app.waitForReplicas(2);
  const tokens = [secret('kubeconfig'), secret('preview-kubeconfig')].map(
    (text) => JSON.parse(text).users[0].user.token,
  );
  expect(new Set(tokens).size).toBe(2);
  expect(tokens.filter((token) => printed.join().includes(token))).toEqual([]);
});

test('setup puts the functions beside a private endpoint, and does not go live past a broken link', {
  timeout: 900_000,
}, async () => {
  const { account, eks, checkout, start, pathgate, createApp, settings } = await firstDay(world);
  await account.bootstrap();
  const network = Object.assign(eks.description.resourcesVpcConfig, {
    endpointPublicAccess: false,
    endpointPrivateAccess: true,
  });
  const flags = ['setup', '--yes', '--live', '--alarm-email', EMAIL, '--webhook-endpoint', 'none'];
  expect(await pathgate(...flags)).toMatchObject(fails(/endpoint is private.*--subnet-ids/s));

  const command = start(...flags, '--subnet-ids', ...network.subnetIds);
  await (await createApp(command)).install();
  expect(await command.ended).toMatchObject(fails(/Broken: alarms\.\n/));
  expect(settings()).toMatchObject({ dryRun: true, vpcId: network.vpcId, subnetIds: network.subnetIds });
  expect(account.resources('AWS::EC2::SecurityGroupIngress')).toMatchObject([
    { GroupId: network.clusterSecurityGroupId, FromPort: 443 },
  ]);
  expect(world.github.apps).toMatchObject([{ events: [], hook: { active: false } }]);

  // As a live deployment that failed leaves it.
  const file = join(checkout, 'cdk.json');
  writeFileSync(file, readFileSync(file, 'utf8').replace('"pathgate:dryRun": true', '"pathgate:dryRun": false'));
  const deployedAsDryRun = () => account.functions.apply.definition.Environment.Variables.PATHGATE_DRY_RUN === 'true';
  expect(settings().dryRun).toBe(false);
  expect(await pathgate('setup', '--yes', '--live')).toMatchObject(fails(/Broken: alarms\.\n/));
  expect([settings().dryRun, deployedAsDryRun()]).toEqual([true, true]);

  // A colleague's checkout must not deploy over these settings, or turn a live stack back.
  const beforeLive = readFileSync(file);
  account.sns.confirm(EMAIL);
  expect([(await pathgate('setup', '--yes', '--live')).status, deployedAsDryRun()]).toEqual([0, false]);
  writeFileSync(file, beforeLive);
  expect(await pathgate('setup', '--yes')).toMatchObject(fails(/is live, but pathgate:dryRun is true/));
  writeFileSync(file, '{ "context": {} }');
  expect(await pathgate('setup', '--yes')).toMatchObject(fails(/exists, but this cdk.json has none of its settings/));
});
