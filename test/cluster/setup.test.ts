import { expect, test } from 'vitest';
import { DEPLOYMENT_NAME } from '../rig/manifests.js';
import { useWorld } from './set-up.js';
import { EMAIL, firstDay, TOKENS } from './setup/scene.js';

const world = useWorld({ auth: true, hasRights: false });

test('setup goes from nothing to a deployed push that keeps a hand edit', { timeout: 600_000 }, async () => {
  const { account, app, printed, start, pathgate, createApp, push, settings, secret } = await firstDay(world);
  const { github, kubernetes } = world;

  account.denied.add('eks:ListClusters');
  expect((await pathgate('setup')).output).toMatch(/eks:ListClusters.*an administrator's AWS credentials/);
  account.denied.clear();

  // Without a yes, it only shows its plan.
  const plan = await pathgate('setup', '--alarm-email', EMAIL);
  expect(plan).toMatchObject({ status: 1, output: expect.stringMatching(/Plan:\n {2}1\. Bootstrap.*Pass --yes/s) });
  expect(account.aws.calls.filter(({ action }) => !/:(?:Get|List|Describe)/.test(action))).toEqual([]);
  expect(settings()).toEqual({});

  account.failNextDeployment('A policy of the organisation forbids this');
  const failed = await pathgate('setup', '--alarm-email', EMAIL, '--yes');
  expect(failed).toMatchObject({ status: 1, output: expect.stringMatching(/forbids this.*run this command again/s) });

  const second = start('setup', '--yes');
  // The schedule does not wait for the rest, so the functions first meet missing secrets and rights.
  await second.shown(/(Open this page)/);
  await expect(account.sweep()).rejects.toThrow('pathgate install');
  await account.drain();
  const page = await createApp(second);
  expect(page.text).toMatch(/contents: read, metadata: read\s+Webhook\s+push events, to http/);
  await page.install();
  const { status, output } = await second.ended;
  expect(output).not.toContain('Bootstrap the CDK');
  // Nobody has read AWS's email yet.
  expect({ status, output }).toMatchObject({ status: 1, output: expect.stringContaining('Broken: alarms.\n') });
  expect(settings()).toEqual({
    ...{ dryRun: true, eksCluster: 'prod', alarmEmail: EMAIL },
    ...{ argocdNamespace: 'argocd', namespaces: ['argocd'], argocdServer: world.argo.apiEnv.ARGOCD_SERVER },
    githubServerUrl: github.url,
  });
  expect(github.apps).toMatchObject([{ name: 'pathgate-acme', events: ['push'] }]);
  expect(github.apps[0].permissions).toEqual({ contents: 'read', metadata: 'read' });

  await account.sweep();
  await push(app.files({ replicas: 2 }));
  expect(kubernetes.writes()).toEqual([]);

  account.sns.confirm(EMAIL);
  const token = secret('argocd');
  const live = await pathgate('setup', '--live', '--yes');
  expect(live).toMatchObject({ status: 0, output: expect.stringMatching(/All \d+ links hold.*pathgate is live/s) });
  expect([settings().dryRun, github.apps.length, secret('argocd')]).toEqual([false, 1, token]);
  expect(JSON.parse(atob((await kubernetes.get('Secret', 'argocd-secret')).data[TOKENS]))).toHaveLength(1);

  // The first sweep delivers what the dry run left. No sweep follows, so the next push can only come by the webhook.
  await account.sweep();
  await expect.poll(app.replicas).toBe(2);
  await app.synced();
  await app.scale(5);
  await push(app.files({ replicas: 2, image: 'cart:2' }));
  const deployed = async () => (await kubernetes.get('Deployment', `${app.name}/${DEPLOYMENT_NAME}`)).spec;
  await expect.poll(async () => (await deployed()).template.spec.containers[0].image).toBe('cart:2');
  expect((await deployed()).replicas).toBe(5);
  expect(await pathgate('status')).toMatchObject({ status: 0 });

  const secrets = [token, secret('webhook'), github.apps[0].privateKey.split('\n')[3], ...github.apps[0].issued.keys()];
  const logs = Object.values(account.functions).map(({ output }) => output());
  const written = JSON.stringify([printed, settings(), account.template, account.bodies, logs]);
  expect(secrets.filter((one) => written.includes(one))).toEqual([]);
  expect(account.aws.calls.filter(({ allowed, caller }) => !allowed && caller !== 'test')).toEqual([]);
});
