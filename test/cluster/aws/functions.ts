import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { addPullRequests } from '../../rig/github/pull-requests.js';
import { kubeClient } from '../../rig/kubernetes/client.js';
import { type Deployment, deploy } from '../../rig/lambda.js';
import { offlineAws, ROOT, resourcesOf, run } from '../../rig/lambda-template.js';
import type { Fleet, World } from '../../rig/world.js';
import { asAdmin, forbiddenCalls } from '../guard/scene.js';

/** The functions of the synthesised template, with a kubeconfig and a GitHub App. Each test goes on from the last. */
export function withKubeconfig(world: World) {
  let githubApp: ReturnType<typeof world.github.addApp>;
  let forbiddenBefore: number;
  let stack: Deployment;
  let fleet: Fleet;
  let app: Awaited<ReturnType<Fleet['createApp']>>;

  const pathgate = (...args: string[]) =>
    run(process.execPath, [join(ROOT, 'dist/bin/pathgate.js'), ...args], {
      env: { ...offlineAws(fleet.dir, stack.aws.endpoint), KUBECONFIG: world.kubernetes.adminKubeconfig },
    });
  const recordsOf = () => Object.values(stack.functions).flatMap(({ records }) => records());

  beforeAll(async () => {
    const permissions = { contents: 'read', statuses: 'write', pull_requests: 'write' };
    githubApp = world.github.addApp({ id: 42, permissions, events: ['push', 'pull_request'] });
    githubApp.install('acme');
    forbiddenBefore = forbiddenCalls(world).length;
    stack = await deploy({
      githubServerUrl: world.github.url,
      githubAppId: 42,
      commitStatus: true,
      pullRequests: true,
      selector: 'via=kubeconfig',
    });
    stack.aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/default/github', githubApp.privateKey);
    fleet = await world.createFleet();
    app = await fleet.createApp({ paths: null, labels: { via: 'kubeconfig' } });
    await app.synced();
  });
  afterAll(() => stack?.stop());

  test('say what is wrong with the kubeconfig, and recover as soon as it is right', async () => {
    await expect(stack.sweep()).rejects.toThrow('The secret pathgate/default/kubeconfig is missing');
    const kubeconfig = JSON.parse(readFileSync(world.kubernetes.kubeconfig, 'utf8'));
    const users = [{ ...kubeconfig.users[0], user: { exec: { command: 'true' } } }];
    stack.aws.putSecret('pathgate/default/kubeconfig', JSON.stringify({ ...kubeconfig, users }));
    await expect(stack.sweep()).rejects.toThrow('Give its token and certificates inline');
    const { stdout } = await pathgate('status', '--table', 'pathgate-default', '--json').catch((exit) => exit);
    expect(JSON.parse(stdout).notices.filter(({ code }) => code.startsWith('sweep-'))).toEqual([
      { code: 'sweep-failed', message: expect.stringContaining('Give its token and certificates inline') },
    ]);

    stack.aws.putSecret('pathgate/default/kubeconfig', JSON.stringify(kubeconfig));
    await stack.sweep();
    await stack.drain();
    expect((await world.kubernetes.get('Guard', 'default')).spec.repositories).toEqual([fleet.url]);
  });

  test('refuse a wrong signature, and queue nothing', async () => {
    expect(await stack.deliver(fleet.payload({}), { secret: 'wrong' })).toMatchObject({ status: 401 });
    expect(await stack.depth('pathgate-default-pushes.fifo')).toBe(0);
  });

  test('turn a signed push into one sync, and log its delivery id from receive to apply', async () => {
    const push = fleet.push(app.files({ replicas: 2 }));
    const { id } = await stack.deliver(push, { form: true });
    await stack.drain();
    await app.synced(push.after);
    expect([await app.replicas(), await app.syncs()]).toEqual([2, 2]);
    for (const name of ['receive', 'plan', 'apply']) {
      expect(stack.functions[name].records()).toContainEqual(
        expect.objectContaining({ delivery: id, installation: 'default', function_request_id: expect.any(String) }),
      );
    }
  });

  test('find a push whose delivery was lost', async () => {
    fleet.push(app.files({ replicas: 3 }));
    await stack.sweep();
    await stack.drain();
    await app.waitForReplicas(3);
  });

  test('leave the name of their table in the Guard, so that `explain` finds the decision log', async () => {
    // It exits with 1, since nobody is subscribed to the alarms here and previews have no kubeconfig yet.
    const { decisions } = JSON.parse((await pathgate('explain', app.name, '--json').catch((exit) => exit)).stdout);
    expect(decisions.map(({ commit }) => commit)).toEqual([fleet.head(), fleet.head('main^')]);
  });

  test('stop writing on `pathgate pause`, and catch up on `pathgate resume`', async () => {
    await pathgate('pause', '--reason', 'test');
    const before = world.kubernetes.writes(app.key).length;
    const push = fleet.push(app.files({ replicas: 4 }));
    await stack.deliver(push);
    await stack.sweep();
    await stack.drain({ except: 'pathgate-default-waits' });
    expect(world.kubernetes.writes(app.key)).toHaveLength(before);

    await pathgate('resume');
    await stack.sweep();
    await stack.drain();
    await app.synced(push.after);
    expect(await app.replicas()).toBe(4);
  });

  test('give previews an identity that can read, and can change nothing', async () => {
    const { kubernetes } = world;
    const name = 'pathgate-default.preview';
    expect(await asAdmin(world, 'install', '--service-account')).toMatchObject({ status: 0 });
    // No controller runs here to fill the token's Secret.
    const { status } = await kubernetes.request('POST', `/api/v1/namespaces/argocd/serviceaccounts/${name}/token`, {});
    const kubeconfig = JSON.parse(readFileSync(kubernetes.kubeconfig, 'utf8'));
    kubeconfig.users[0].user = { token: status.token };
    stack.aws.putSecret('pathgate/default/preview-kubeconfig', JSON.stringify(kubeconfig));

    const ca = atob(kubeconfig.clusters[0].cluster['certificate-authority-data']);
    const preview = kubeClient(kubernetes.url, ca, status.token);
    onTestFinished(preview.disconnect);
    await expect.poll(() => preview.get('Application', app.name)).toMatchObject({ metadata: { name: app.name } });
    for (const [kind, object] of [
      ['Application', app.name],
      ['Guard', 'default'],
    ]) {
      await expect(preview.patch(kind, object, { metadata: { labels: { a: 'b' } } })).rejects.toThrow('is forbidden');
    }
    // On EKS it has a group of that name.
    const groupMay = async (verb: string) => {
      const resourceAttributes = { namespace: 'argocd', verb, group: 'argoproj.io', resource: 'applications' };
      const review = { spec: { groups: [name], resourceAttributes } };
      const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
      return (await kubernetes.request('POST', path, review)).status.allowed;
    };
    expect([await groupMay('list'), await groupMay('patch')]).toEqual([true, false]);
    // Without --yes, it only lists what it would remove.
    const { stdout } = await asAdmin(world, 'uninstall');
    for (const kind of ['ServiceAccount', 'Secret', 'Role']) expect(stdout).toContain(`${kind} argocd/${name}`);
  });

  test('keep one preview as the App, and try again after a fault of GitHub', async () => {
    const { open, overrides } = addPullRequests(world.github, fleet.name, fleet);
    const pull = open(app.files({ replicas: 8 }));
    const [push, before] = [pull.push({ 'README.md': 'more\n' }), world.kubernetes.writes().length];
    overrides.push(({ method, path }) =>
      method === 'POST' && path.endsWith('/comments') ? { status: 502 } : undefined,
    );
    for (const payload of [push, pull.opened]) await stack.deliver(payload, { event: 'pull_request' });
    await stack.runUntil('a preview to fail', () => stack.functions.preview.output().includes('502'));
    overrides.pop();
    await stack.runUntil('a comment', () => pull.bodies().length);
    expect(pull.bodies()).toEqual([expect.stringMatching(`to \`${push.after.slice(0, 7)}[^]*${app.key}`)]);
    expect(world.github.calls.findLast(({ path }) => path.endsWith('/comments')).token).toMatch(/^ghs_/);
    expect(world.kubernetes.writes()).toHaveLength(before);
  });

  test('accept the old and the new webhook secret during a rotation', async () => {
    stack.aws.putSecret('pathgate/default/webhook', 'rotated-webhook-secret');
    const statusWith = async (secret: string) => (await stack.deliver({ zen: '' }, { event: 'ping', secret })).status;
    await expect.poll(() => statusWith('rotated-webhook-secret')).toBe(200);
    expect(await statusWith(WEBHOOK_SECRET)).toBe(200);
  });

  test('deliver a change after an outage of the cluster', async () => {
    await world.kubernetes.away();
    onTestFinished(world.kubernetes.back);
    const seen = stack.functions.apply.records().length;
    const push = fleet.push(app.files({ replicas: 5 }));
    await stack.deliver(push);
    await stack.runUntil('apply to fail', () =>
      JSON.stringify(stack.functions.apply.records().slice(seen)).includes('Cannot reach the cluster'),
    );
    await world.kubernetes.back();
    await stack.sweep();
    await stack.drain();
    await app.synced(push.after);
    expect(await app.replicas()).toBe(5);
  });

  test('bring a failed message back long before its visibility time-out', async () => {
    const push = fleet.push(app.files({ replicas: 6 }));
    await stack.deliver(push);
    // With nowhere to send its work or to set it aside, plan must hand the message back.
    stack.aws.outages.add('sqs:SendMessage');
    onTestFinished(() => stack.aws.outages.clear());
    await stack.runUntil('plan to hand a message back', () =>
      stack.functions.plan.output().includes('could not set a message aside'),
    );
    expect(await stack.deliver(push)).toMatchObject({ status: 503 });
    stack.aws.outages.clear();
    await stack.drain();
    await stack.sweep();
    await stack.drain();
    await app.synced(push.after);
    expect(await app.replicas()).toBe(6);
  });

  test.each(['pushes.fifo', 'decisions.fifo', 'waits'])('bury a message in %s that they cannot read', async (name) => {
    const fifo = name.endsWith('.fifo') && { MessageGroupId: 'a', MessageDeduplicationId: 'a' };
    const dead = `pathgate-default-${name.replace(/^\w+/, '$&-dead')}`;
    expect(await stack.depth(dead)).toBe(0);
    await stack.aws.sqs.client.send(
      new SendMessageCommand({ QueueUrl: stack.queueUrls.get(`pathgate-default-${name}`), MessageBody: '{', ...fifo }),
    );
    await stack.drain();
    expect(await stack.depth(dead)).toBe(1);
  });

  test('forget an Application that is deleted', async () => {
    await app.delete();
    await stack.sweep();
    await stack.drain();
    await stack.sweep();
    expect(stack.functions.sweep.records().findLast((record) => 'Applications' in record).Applications).toBe(0);
  });

  test('made no AWS call that their own policies do not allow', () => {
    const calls = stack.aws.calls.filter(({ caller }) => caller in stack.functions);
    expect(calls.filter(({ allowed }) => !allowed)).toEqual([]);
    const services = (name: string) =>
      [...new Set(calls.filter(({ caller }) => caller === name).map(({ action }) => action.split(':')[0]))].sort();
    expect(services('receive')).toEqual(['secretsmanager', 'sqs']);
    expect(services('sweep')).toEqual(['dynamodb', 'secretsmanager', 'sns', 'sqs']);
    for (const name of ['plan', 'apply', 'preview'])
      expect(services(name)).toEqual(['dynamodb', 'secretsmanager', 'sqs']);
    expect(forbiddenCalls(world).slice(forbiddenBefore)).toEqual([]);
  });

  test('read the repository only as the App', () => {
    const reads = world.github.calls.filter(({ path }) => path.startsWith(`/repos/${fleet.name}/git/`));
    expect(new Set(reads.map(({ token }) => githubApp.issued.has(token)))).toEqual(new Set([true]));
  });

  test("left the operator's commands within the rights that the manual lists", () => {
    const page = readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8').split('### Operators')[1];
    const actions = stack.aws.calls.filter(({ caller }) => caller === 'test').map(({ action }) => action);
    expect(actions).toContain('dynamodb:Query');
    expect(actions.filter((action) => !page?.includes(action))).toEqual([]);
  });

  test('published metrics under the names and dimensions that the alarms watch', () => {
    const published = recordsOf().flatMap((record) =>
      (record._aws?.CloudWatchMetrics ?? []).flatMap(({ Namespace, Dimensions, Metrics }) =>
        Metrics.map(({ Name }) => ({
          Namespace,
          MetricName: Name,
          Dimensions: Dimensions[0].toSorted().map((key) => ({ Name: key, Value: record[key] })),
        })),
      ),
    );
    // No change fails in this story, so that metric has no value.
    const alarms = resourcesOf(stack.template, 'AWS::CloudWatch::Alarm').filter(
      ({ MetricName }) => MetricName && MetricName !== 'Failures',
    );
    expect(alarms).toHaveLength(10);
    for (const { Namespace, MetricName, Dimensions } of alarms)
      expect(published).toContainEqual({ Namespace, MetricName, Dimensions });
  });

  test('put no secret into a log or a queue', () => {
    const { token } = JSON.parse(readFileSync(world.kubernetes.kubeconfig, 'utf8')).users[0].user;
    const secrets = [
      WEBHOOK_SECRET,
      'rotated-webhook-secret',
      token,
      githubApp.privateKey.split('\n')[3],
      ...githubApp.issued.keys(),
    ];
    const written = JSON.stringify([recordsOf(), stack.bodies]);
    expect(secrets.filter((secret) => written.includes(secret))).toEqual([]);
  });
}

/** A second installation, with EKS and a token. */
export function withEks(world: World) {
  test('write nothing in a dry run, and sync the same change once the dry run is over', async () => {
    expect(await asAdmin(world, 'install', '--installation', 'eks')).toMatchObject({ status: 0 });
    onTestFinished(() => asAdmin(world, 'uninstall', '--installation', 'eks', '--yes').then(() => {}));
    const fleet = await world.createFleet();
    const app = await fleet.createApp({ paths: null, labels: { via: 'eks' } });
    await app.synced();
    const settings = {
      installation: 'eks',
      eksCluster: 'main',
      githubServerUrl: world.github.url,
      selector: 'via=eks',
    };
    const stack = await deploy({ ...settings, dryRun: true });
    onTestFinished(stack.stop);
    const eks = await stack.addCluster('main', world.kubernetes);
    stack.aws.putSecret('pathgate/eks/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/eks/github', 'ghp_test');
    await stack.sweep();
    await stack.drain();

    const push = fleet.push(app.files({ replicas: 2 }));
    const { id } = await stack.deliver(push);
    await stack.drain();
    expect(world.kubernetes.writes(app.key)).toEqual([]);
    expect([...stack.functions.plan.records(), ...stack.functions.apply.records()]).toContainEqual(
      expect.objectContaining({ delivery: id, app: app.key }),
    );

    await stack.update(settings);
    await stack.sweep();
    await stack.drain();
    await app.synced(push.after);
    expect(await app.replicas()).toBe(2);
    expect(world.kubernetes.writes(app.key)).not.toEqual([]);
    // The first installation's guard is there too, and must not answer for this one.
    expect(stack.functions.sweep.records().findLast((record) => 'GuardMissing' in record).GuardMissing).toBe(0);
    expect([...eks.signers].sort()).toEqual(['apply', 'sweep']);
    expect(stack.aws.calls.filter(({ allowed }) => !allowed)).toEqual([]);

    stack.accessEntries.delete(stack.functions.sweep.definition.Role);
    await expect(stack.sweep()).rejects.toThrow('401');
  });
}
