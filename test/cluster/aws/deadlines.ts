import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { type Deployment, deploy } from '../../rig/lambda.js';
import { applicationManifest } from '../../rig/manifests.js';
import type { World } from '../../rig/world.js';

const PUSHES = 'pathgate-default-pushes.fifo';

/** One repository with an Application that gets hotfixes, and `count` that Argo CD leaves alone. */
export async function slowFleet(world: World, stack: Deployment, count: number) {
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

  /** Pushes to all the others, and returns once plan is reading their new files, which get no answer until `release`. */
  async function pushAndHang(version = 1) {
    const [push, asked] = [fleet.push(files(version)), new Set<string>()];
    let isOpen = true;
    let answer = () => {};
    const answered = new Promise<void>((resolve) => (answer = resolve));
    const blobs = new Set(
      names.map((name) => fleet.git(['rev-parse', `${push.after}:apps/${name}/kustomization.yaml`])),
    );
    const remove = world.github.intercept(async ({ path }) => {
      const [, sha] = /\/git\/blobs\/(\w+)/.exec(path) ?? [];
      if (!isOpen || !blobs.has(sha)) return undefined;
      asked.add(sha);
      await answered;
    });
    const release = () => {
      isOpen = false;
      remove();
      answer();
    };
    onTestFinished(release);
    await stack.deliver(push);
    await expect.poll(() => asked.size).toBeGreaterThan(0);
    return { release, asked };
  }
  return { fleet, app, names, pushAndHang };
}

export function deadlines(world: World) {
  let stack: Deployment;
  let scene: Awaited<ReturnType<typeof slowFleet>>;
  /** For how long each message of a push was to be hidden, in seconds. */
  const hidden: number[] = [];
  const errorsOfPlan = () => stack.functions.plan.errors.splice(0).map(({ errorType }) => errorType);

  async function deployHotfix(replicas: number): Promise<void> {
    await stack.deliver(scene.fleet.push(scene.app.files({ replicas })));
    await scene.app.waitForReplicas(replicas);
  }

  beforeAll(async () => {
    stack = await deploy({ githubServerUrl: world.github.url });
    stack.aws.putSecret('pathgate/default/webhook', WEBHOOK_SECRET);
    stack.aws.putSecret('pathgate/default/github', 'ghp_test');
    stack.aws.putSecret('pathgate/default/kubeconfig', readFileSync(world.kubernetes.kubeconfig, 'utf8'));
    stack.aws.observers.add(({ action, resource, input }) => {
      if (action !== 'sqs:ChangeMessageVisibility' || !resource.endsWith(PUSHES)) return;
      hidden.push(...(input.Entries ?? [input]).map(({ VisibilityTimeout }) => VisibilityTimeout));
    });
    scene = await slowFleet(world, stack, 2);
    stack.poll();
  });
  afterAll(() => stack?.stop());

  test('end reads that hang before they are killed, and deploy a hotfix meanwhile', async () => {
    // Less than a call to GitHub may take.
    stack.functions.plan.timeoutSeconds = 4;
    onTestFinished(() => {
      stack.functions.plan.timeoutSeconds = undefined;
    });
    await scene.pushAndHang(1);
    await deployHotfix(2);
    expect(errorsOfPlan()).toEqual([]);
    const requeued = stack.bodies.map((body) => JSON.parse(body)).filter(({ kind, looks }) => kind === 'hint' && looks);
    expect(requeued.length).toBeGreaterThan(0);
  });

  test('that are killed have hidden their batch for under a minute, and a hotfix goes ahead of it', async () => {
    stack.shorten('plan', 40);
    hidden.length = 0;
    const { release } = await scene.pushAndHang(2);
    await expect.poll(errorsOfPlan).toContain('Sandbox.Timedout');
    expect(hidden.length).toBeGreaterThan(0);
    expect(Math.max(...hidden)).toBeLessThan(60);
    await deployHotfix(3);
    release();
    expect(stack.functions.plan.output()).toContain('the function that had it was killed');
  });
}
