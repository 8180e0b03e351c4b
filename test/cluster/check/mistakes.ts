import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { LambdaClient, UpdateEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { SNSClient, SubscribeCommand } from '@aws-sdk/client-sns';
import { expect, test } from 'vitest';
import { localAws } from '../../rig/aws.js';
import { commandIn, followInstall, ON_CALL, type Scene, textOf } from './scene.js';

const flagOf = (command: string, flag: string) => new RegExp(`--${flag} (\\S+)`).exec(command)?.[1];
const placesOf = (links) => links.map(({ link, where }) => `${link}: ${where}`);

/** From the first deployment to a stack that works. The other subjects start from there. */
export function firstMinutes(scene: Scene) {
  test('with no RBAC, the cure is the exact install command; after it, check passes with no Application', async () => {
    const { stack } = scene;
    const broken = await scene.expectFound(
      'cluster',
      `may not list applications.* Run "${stack.outputs.InstallCommand}"`,
    );
    expect(placesOf(broken)).toEqual(['cluster: sweep,apply,preview']);
    await followInstall(scene.world, textOf(broken[0]));

    // No sweep has ever been whole.
    const { status, stdout } = await scene.pathgate('check');
    expect({ status, stdout }).toEqual({
      status: 0,
      stdout: expect.stringMatching(/Not proved: .*guard, applications/),
    });
    expect(stdout).toMatch(/^unknown +guard +sweep, apply: it is installed, but there is no Application/m);
  });

  test('with an Application, each link holds and takes one line, and nothing was written', async () => {
    await scene.createApp();
    const { status, stdout } = await scene.pathgate('check');
    const held = stdout.match(/(?<=^ok +)\w+/gm);
    const own = 'functions queues secret table cluster patch rights guard applications alarms triggers argocd';
    expect({ status, held }).toEqual({ status: 0, held: expect.arrayContaining(own.split(' ')) });
    expect(new Set(held).size).toBe(held.length);
    expect(stdout).not.toMatch(/^(?:unknown|broken)/m);
    await scene.expectCured();
    expect(scene.world.kubernetes.writes()).toEqual([]);
  });
}

export function mistakes(scene: Scene) {
  test('no right to patch, in a dry run', async () => {
    const { kubernetes } = scene.world;
    const { rules } = await kubernetes.get('Role', 'pathgate-default');
    const lessened = rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'patch') }));
    await kubernetes.patch('Role', 'pathgate-default', { rules: lessened });
    const broken = await scene.expectFound('patch', 'may not patch applications.argoproj.io in namespace argocd');
    expect(placesOf(broken)).toEqual(['patch: sweep,apply']);
    await followInstall(scene.world, textOf(broken[0]));
    await scene.expectCured();
  });

  test('a missing guard, in a dry run', async () => {
    await scene.world.kubernetes.delete('ValidatingAdmissionPolicyBinding', 'pathgate-default');
    await expect.poll(async () => (await scene.check()).broken).not.toEqual([]);
    const broken = await scene.expectFound('guard', 'guard is not in force.*the API server let it through');
    await followInstall(scene.world, textOf(broken[0]));
    await scene.expectCured();
  });

  test("apply's role is not mapped, while nothing is pushed", async () => {
    const { accessEntries } = scene.stack;
    accessEntries.delete(scene.roleOf('apply'));
    const broken = await scene.expectFound('cluster', 'The role has no access entry');
    expect(placesOf(broken)).toEqual(['cluster: apply']);

    const create = commandIn(textOf(broken[0]), 'aws eks create-access-entry');
    const ClusterName = flagOf(create, 'cluster-name');
    accessEntries.set(flagOf(create, 'principal-arn'), { ClusterName, KubernetesGroups: ['mistyped'] });
    const [{ message }] = (await scene.check()).broken;
    expect(message).toContain('The role is mapped, but not to the group pathgate-default.');
    const update = commandIn(message, 'aws eks update-access-entry');
    accessEntries.set(flagOf(update, 'principal-arn'), {
      ClusterName,
      KubernetesGroups: [flagOf(update, 'kubernetes-groups')],
    });
    await scene.expectCured();
  });

  test('in CONFIG_MAP mode, the cure is an entry of aws-auth for each role', async () => {
    const { description, awsAuth } = scene.eks;
    description.accessConfig.authenticationMode = 'CONFIG_MAP';
    const { broken } = await scene.check();
    expect(placesOf(broken)).toEqual(['cluster: sweep', 'cluster: apply', 'cluster: preview']);
    const entries = broken.map(({ message }) =>
      JSON.parse(/mode is CONFIG_MAP.*aws-auth needs the entry (.*)\.$/.exec(message)[1]),
    );
    expect(entries).toMatchObject(
      JSON.parse(scene.stack.outputs.ClusterRoles).map(({ rolearn, groups }) => ({ rolearn, groups })),
    );
    for (const { rolearn, groups } of entries) awsAuth.set(rolearn, groups);
    expect((await scene.check()).broken).toEqual([]);
  });

  test('a token that Argo CD refuses, and one that may not get the Applications', async () => {
    const { stack, world } = scene;
    stack.aws.putSecret(scene.secret('argocd'), 'MARKER-refused-token');
    const broken = await scene.expectFound('argocd', "does not accept pathgate's token");
    expect(placesOf(broken)).toEqual(['argocd: apply,preview']);
    stack.aws.putSecret(scene.secret('argocd'), world.argo.apiEnv.ARGOCD_AUTH_TOKEN);

    const { data } = await world.kubernetes.get('ConfigMap', 'argocd-rbac-cm');
    await world.kubernetes.patch('ConfigMap', 'argocd-rbac-cm', { data: null });
    await expect
      .poll(async () => (await scene.check()).broken.map(textOf))
      .toEqual([expect.stringContaining('does not let pathgate read argocd/app-')]);
    await world.kubernetes.patch('ConfigMap', 'argocd-rbac-cm', { data });
    await scene.expectCured();
  });

  test('Enterprise URLs without githubServerUrl, and a topic of your own with no subscriber', async () => {
    const { stack, world } = scene;
    const alarmTopicArn = 'arn:aws:sns:us-east-1:123456789012:operations';
    stack.sns.added.set(alarmTopicArn, []);
    const own = { alarmEmail: undefined, alarmTopicArn };
    // Left out, it would be github.com, which no test may call. Another name of the stand-in is as foreign to repoURL.
    const githubServerUrl = world.github.url.replace('127.0.0.1', 'localhost');
    await scene.redeploy({ ...own, githubServerUrl, githubApiUrl: world.github.apiUrl });
    const broken = await scene.expectFound('alarms', 'their topic has no subscriber');
    expect(placesOf(broken)).toEqual(['applications: sweep', 'alarms: sweep']);
    await scene.sweep();
    expect(await stack.alarmFires('applications-unserved')).toBe(true);
    expect((await scene.status()).notices).toContain(broken[0].message);

    // The stand-in has plain http and a port, which a repoURL's host does not tell.
    expect(broken[0].fix).toContain(
      `set githubServerUrl (GITHUB_SERVER_URL) to https://${new URL(world.github.url).hostname}`,
    );
    await scene.redeploy(own);
    const subscribe = commandIn(broken[1].fix, 'aws sns subscribe');
    const subscription = {
      TopicArn: flagOf(subscribe, 'topic-arn'),
      Protocol: flagOf(subscribe, 'protocol'),
      Endpoint: 'MARKER@example.com',
    };
    await new SNSClient(localAws(stack.aws.endpoint)).send(new SubscribeCommand(subscription));
    expect((await scene.check()).broken.map(textOf)).toEqual([expect.stringContaining('is not confirmed yet')]);
    stack.sns.confirm(subscription.Endpoint);
    await scene.expectCured();
    expect(await stack.alarmFires('applications-unserved')).toBe(false);
  });

  test('a function that is deaf to its queue is named by check at once, and by the alarm in ten minutes', async () => {
    const { stack } = scene;
    const queue = 'pathgate-default-previews.fifo';
    stack.disabledQueues.add(queue);
    await stack.functions.sweep.kill();
    await stack.sweep();
    stack.functions.sweep.clockAheadMs = 11 * 60_000;
    await stack.sweep();
    stack.functions.sweep.clockAheadMs = 0;
    expect(await stack.alarmFires('links-broken')).toBe(true);
    // What it has noted of the future must go.
    await stack.functions.sweep.kill();
    await stack.sweep();

    const [{ message, fix }] = (await scene.check()).broken;
    expect(message).toBe(`the trigger of the queue ${queue} is off`);
    const UUID = flagOf(commandIn(fix, 'aws lambda update-event-source-mapping'), 'uuid');
    await new LambdaClient(localAws(stack.aws.endpoint)).send(
      new UpdateEventSourceMappingCommand({ UUID, Enabled: true }),
    );
    await scene.expectCured();
  });

  test('a sweep that is no longer started', async () => {
    const { sweep } = scene.stack.functions;
    await scene.sweep();
    sweep.clockAheadMs = 7 * 60_000;
    const { broken } = await scene.check();
    sweep.clockAheadMs = 0;
    await sweep.kill();
    expect(broken).toMatchObject([{ link: 'schedule', fix: expect.stringContaining('--name pathgate-default-sweep') }]);
    await scene.expectCured();
  });

  test('the public URL gives no proofs', async () => {
    const { stack } = scene;
    const request = { v: 1, kind: 'check' };
    const before = stack.aws.calls.length;
    const secret = stack.aws.secrets.get(scene.secret('webhook')).AWSCURRENT;
    const unsigned = await fetch(`${stack.outputs.WebhookUrl}?v=1&kind=check`, {
      method: 'POST',
      body: JSON.stringify(request),
    });
    expect(unsigned.status).toBe(401);
    expect(await stack.deliver(request, { secret, event: 'check' })).toMatchObject({
      status: 200,
      body: expect.not.stringContaining('proofs'),
    });
    expect(stack.aws.calls.slice(before).filter(({ action }) => action === 'sqs:SendMessage')).toEqual([]);
  });
}

/** It looks back at all that the other subjects have done. */
export function inTheEnd(scene: Scene) {
  test('no secret has reached the output, the table, a log or a queue, and no role was refused a call', async () => {
    const { stack, world, githubApp } = scene;
    stack.aws.putSecret(scene.secret('argocd'), 'MARKER "not a token"');
    stack.aws.putSecret(scene.secret('github'), '{"v":1,"appId":"1","privateKey":"MARKER');
    expect((await scene.check()).broken.map(({ link }) => link)).toContain('argocd');
    await scene.status();
    const { Items } = await stack.aws.dynamo.client.send(new ScanCommand({ TableName: 'pathgate-default' }));
    expect(JSON.stringify(Items)).toContain('holds no token');

    const logs = Object.values(stack.functions).map(({ output }) => output());
    const written = JSON.stringify([scene.printed, Items, logs, stack.bodies]);
    const secrets = [
      'MARKER',
      ON_CALL,
      'k8s-aws-v1.',
      'ghs_',
      world.argo.apiEnv.ARGOCD_AUTH_TOKEN,
      githubApp.hook.secret,
      githubApp.privateKey.split('\n')[3],
    ];
    expect(secrets.filter((secret) => written.includes(secret))).toEqual([]);
    expect(stack.aws.calls.filter(({ allowed }) => !allowed)).toEqual([]);
  });
}
