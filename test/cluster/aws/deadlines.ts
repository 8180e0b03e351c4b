import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { type Deployment, deploy } from '../../rig/lambda.js';
import { applicationManifest } from '../../rig/manifests.js';
import type { World } from '../../rig/world.js';

const PUSHES = 'pathgate-default-pushes.fifo';

/** One repository with an Application that gets hotfixes, and `count` that Argo CD leaves alone. */
async function slowFleet(world: World, stack: Deployment, count: number) {
  const fleet = await world.createFleet();
  const names = Array.from({ length: count }, (_, at) => `idle-${fleet.name.split('-')[1]}-${at}`);
  const files = (version: number) =>
    Object.fromEntries(names.map((name) => [`apps/${name}/kustomization.yaml`, `namePrefix: ${name}-${version}`]));
  fleet.commit(files(0));
  for (const name of names) {
    await world.kubernetes.create(applicationManifest(name, fleet.url, { paths: null, spec: { project: 'none' } }));
  }
  const app = await fleet.createApp({ paths: null, name: `urgent-${fleet.name.split('-')[1]}` });
  await app.synced();
  await stack.sweep();
  await stack.drain({ except: 'pathgate-default-waits' });

  /** Pushes to all the others, and returns once plan is reading their new files, which get no answer in this test. */
  async function pushAndHang(version: number) {
    const [push, asked] = [fleet.push(files(version)), new Set<string>()];
    let answer = () => {};
    const answered = new Promise<void>((resolve) => (answer = resolve));
    const blobs = new Set(
      names.map((name) => fleet.git(['rev-parse', `${push.after}:apps/${name}/kustomization.yaml`])),
    );
    const remove = world.github.intercept(async ({ path }) => {
      const [, sha] = /\/git\/blobs\/(\w+)/.exec(path) ?? [];
      if (!blobs.has(sha)) return undefined;
      asked.add(sha);
      await answered;
    });
    onTestFinished(() => {
      remove();
      answer();
    });
    await stack.deliver(push);
    await expect.poll(() => asked.size).toBeGreaterThan(0);
  }
  return { fleet, app, pushAndHang };
}

/** Each test goes on from the last. The other ways in are tried here too, since a stack takes seconds to synthesise. */
export function deadlines(world: World) {
  let stack: Deployment;
  let stopPolling: () => Promise<void>;
  let scene: Awaited<ReturnType<typeof slowFleet>>;
  /** For how long each message of a push was to be hidden, in seconds. */
  const hidden: number[] = [];
  const errorsOfPlan = () => stack.functions.plan.errors.splice(0).map(({ errorType }) => errorType);

  beforeAll(async () => {
    stack = await deploy({ githubServerUrl: world.github.url, webhookEndpoint: 'api-gateway' });
    stack.aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/default/github', 'ghp_test');
    stack.aws.putSecret('pathgate/default/kubeconfig', readFileSync(world.kubernetes.kubeconfig, 'utf8'));
    stack.aws.observers.add(({ action, resource, input }) => {
      if (action !== 'sqs:ChangeMessageVisibility' || !resource.endsWith(PUSHES)) return;
      hidden.push(...(input.Entries ?? [input]).map(({ VisibilityTimeout }) => VisibilityTimeout));
    });
    scene = await slowFleet(world, stack, 2);
    stopPolling = stack.poll();
  });
  afterAll(async () => {
    await stopPolling?.();
    await stack?.stop();
  });

  test.for([false, true])('take through API Gateway a delivery that is not ASCII, with form %s', async (form) => {
    const push = scene.fleet.push({ [`docs/größe-設計-${form}.md`]: 'a+b' }, { message: 'größe 設計 🎉' });
    expect(await stack.deliver(push, { form })).toMatchObject({ status: 202 });
    expect(await stack.deliver(push, { form, secret: 'wrong' })).toMatchObject({ status: 401 });
    await stack.drain({ except: 'pathgate-default-waits' });
  });

  test('end reads that hang before they are killed, and deploy a hotfix meanwhile', async () => {
    const { plan } = stack.functions;
    const isRequeued = () =>
      stack.bodies.map((body) => JSON.parse(body)).some(({ kind, looks }) => kind === 'hint' && looks);
    stack.bodies.length = 0;
    // Less than a call to GitHub may take.
    plan.timeoutSeconds = 10;
    await scene.pushAndHang(1);
    plan.timeoutSeconds = undefined;
    await stack.deliver(scene.fleet.push(scene.app.files({ replicas: 2 })));
    await expect.poll(() => plan.errors.length > 0 || isRequeued()).toBe(true);
    expect(errorsOfPlan()).toEqual([]);
    await scene.app.waitForReplicas(2);
  });

  test('that are killed have hidden their batch for under a minute, and a hotfix goes ahead of it', async () => {
    await stack.drain({ except: 'pathgate-default-waits' });
    stack.shorten('plan', 30);
    hidden.length = 0;
    await scene.pushAndHang(2);
    await stack.deliver(scene.fleet.push(scene.app.files({ replicas: 3 })));
    await expect.poll(errorsOfPlan).toContain('Sandbox.Timedout');
    stack.shorten('plan', 1);
    expect(hidden.length).toBeGreaterThan(0);
    expect(Math.max(...hidden)).toBeLessThan(60);
    await scene.app.waitForReplicas(3);
    expect(stack.functions.plan.output()).toContain('the function that had it was killed');
  });

  test('deploy a push by the sweep alone, once there is no webhook', async () => {
    await stack.update({ githubServerUrl: world.github.url, webhookEndpoint: 'none' });
    expect(Object.keys(stack.functions).sort()).toEqual(['apply', 'plan', 'sweep']);
    scene.fleet.push(scene.app.files({ replicas: 4 }));
    await stack.sweep();
    await scene.app.waitForReplicas(4);
  });
}
