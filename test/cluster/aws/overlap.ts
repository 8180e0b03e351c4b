import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { signedDelivery, WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { type Deployment, deploy } from '../../rig/lambda.js';
import type { World } from '../../rig/world.js';
import { createApps } from '../guard/scene.js';

/** Invocations that run at once, or are killed half-way. No sweep follows the pushes, since it would hide a loss. */
export function overlapsAndKills(world: World) {
  let stack: Deployment;

  beforeAll(async () => {
    stack = await deploy({ githubServerUrl: world.github.url, webhookEndpoint: 'api-gateway' });
    stack.aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/default/github', 'ghp_test');
    stack.aws.putSecret('pathgate/default/kubeconfig', readFileSync(world.kubernetes.kubeconfig, 'utf8'));
  });
  afterAll(() => stack?.stop());

  /** A repository with an Application on each of these branches, and a bystander on the first. */
  async function createLanes(branches: string[]) {
    const fleet = await world.createFleet();
    const onBranch = (branch: string) => ({ targetRevision: branch, prepare: () => void fleet.branch(branch) });
    const [bystander, ...apps] = await createApps(world, fleet, [branches[0], ...branches].map(onBranch));
    const push = (app, branch: string) => (replicas: number) => fleet.push(app.files({ replicas }), { branch });
    return { bystander, lanes: apps.map((app, at) => ({ app, push: push(app, branches[at]) })) };
  }

  test("take GitHub's own spelling of the headers, and refuse a wrong signature", async () => {
    const { headers, body } = signedDelivery({ zen: 'Für alle' }, { event: 'ping' });
    const spelt = {
      'X-GitHub-Event': headers['x-github-event'],
      'X-GitHub-Delivery': headers['x-github-delivery'],
      'X-Hub-Signature-256': headers['x-hub-signature-256'],
      'Content-Type': headers['content-type'],
    };
    const post = async (text: string) =>
      (await fetch(stack.outputs.WebhookUrl, { method: 'POST', headers: spelt, body: text })).status;
    expect([await post(body), await post(`${body} `)]).toEqual([200, 401]);
  });

  test('lose none of many pushes at once, to several branches and repositories', async () => {
    const fleets = await Promise.all([createLanes(['main', 'next']), createLanes(['main'])]);
    const lanes = fleets.flatMap((fleet) => fleet.lanes);
    await stack.sweep();
    await stack.drain();

    // GitHub keeps its answers back until every branch has an invocation of its own.
    const { plan } = stack.functions;
    let release = () => {};
    const released = new Promise<undefined>((resolve) => {
      release = resolve;
    });
    onTestFinished(world.github.intercept(({ api }) => (api ? released : undefined)));
    onTestFinished(stack.poll());
    for (const [at, { push }] of lanes.entries()) {
      await stack.deliver(push(2));
      await expect.poll(() => plan.running).toBeGreaterThan(at);
    }
    release();
    for (const replicas of [3, 4]) {
      const answers = await Promise.all(lanes.map(({ push }) => stack.deliver(push(replicas))));
      expect(answers.map(({ status }) => status)).toEqual(lanes.map(() => 202));
    }

    await Promise.all(lanes.map(({ app }) => app.waitForReplicas(4)));
    // plan looks again for half a minute for a push that was overtaken, in case GitHub's answer is stale.
    const { sqs } = stack.aws.services;
    sqs.ignoresDelays = true;
    await stack.drain().finally(() => (sqs.ignoresDelays = false));
    expect(fleets.flatMap(({ bystander }) => world.kubernetes.writes(bystander.key))).toEqual([]);
  });

  test('lose no push when plan and apply are killed after a write, and sync it once', async () => {
    const [{ app, push }] = (await createLanes(['main'])).lanes;
    await stack.sweep();
    await stack.drain();

    const doomed = new Map([
      ['plan', 'sqs:SendMessage'],
      ['apply', 'dynamodb:PutItem'],
    ]);
    function killOnce({ caller, action }) {
      if (doomed.get(caller) !== action) return;
      doomed.delete(caller);
      stack.functions[caller].kill();
    }
    stack.aws.observers.add(killOnce);
    onTestFinished(() => void stack.aws.observers.delete(killOnce));
    const payload = push(2);
    await stack.deliver(payload, { form: true });
    await stack.runUntil('both to be killed', () => doomed.size === 0);
    await stack.revealMessages();
    await stack.drain();
    await app.synced(payload.after);
    expect([await app.replicas(), await app.syncs()]).toEqual([2, 2]);
  });
}
