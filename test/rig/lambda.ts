// A local AWS account that runs pathgate's stack from its template and its bundles.

import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { createAlarms } from './aws/alarms.js';
import { CDK_CALLER } from './aws/bootstrap.js';
import { cloudFormation } from './aws/cloudformation.js';
import { startEksCluster } from './aws/eks.js';
import { startAws } from './aws/endpoint.js';
import { TIMED_OUT } from './aws/function.js';
import { lambdaService } from './aws/lambda-api.js';
import { createPoller } from './aws/poller.js';
import { createProvisioner } from './aws/provision.js';
import { snsService } from './aws/sns.js';
import { createStack } from './aws/stack.js';
import { type DeliveryOptions, deliver } from './deliveries.js';
import type { Kubernetes } from './kubernetes.js';
import { ACCOUNT, allows, ROOT, synthesise } from './lambda-template.js';
import { undoOnFailure } from './processes.js';
import { waitUntil } from './wait.js';

const BOOTSTRAP_TEMPLATE = join(ROOT, 'node_modules/aws-cdk/lib/api/bootstrap/bootstrap-template.yaml');

export type Deployment = Awaited<ReturnType<typeof startAccount>>;

/** An account that has the stack already. */
export async function deploy(settings: Record<string, unknown>): Promise<Deployment> {
  const account = await startAccount();
  await undoOnFailure(account.stop, () => account.update(settings));
  return account;
}

/** An empty account. No queue is polled and no schedule fires until the test says so. */
export async function startAccount() {
  const denied = new Set<string>();
  const aws = await startAws((caller, action, resource, partitions) =>
    caller in stack.functions
      ? allows(stack.statements[caller], action, resource, partitions)
      : caller === CDK_CALLER || !denied.has(action),
  );
  const stack = createStack(aws);
  const { functions, queueUrls, accessEntries } = stack;
  const { sqs } = aws.services;
  const limits = { concurrency: 1000, missingTypes: new Set<string>() };
  const poller = createPoller(aws, stack.mappings);
  const alarms = createAlarms(stack, sqs);
  const sns = snsService(stack);
  const provisioner = createProvisioner(aws, stack, limits);
  const cloudformation = cloudFormation(provisioner, limits);
  Object.assign(aws.services, { ...provisioner.services, cloudformation, sns, lambda: lambdaService(stack, limits) });
  const undo: (() => unknown)[] = [provisioner.stop];

  /** How many messages a queue holds, hidden and delayed ones included. */
  async function depth(name: string): Promise<number> {
    const attributes = await sqs.attributesOf(name);
    return ['', 'NotVisible', 'Delayed'].reduce(
      (sum, kind) => sum + Number(attributes[`ApproximateNumberOfMessages${kind}`] ?? 0),
      0,
    );
  }

  /** Polls the queues meanwhile. It fails if a function throws or crashes, but not if one is killed at its time-out. */
  async function runUntil(what: string, done: () => unknown) {
    const detail = () =>
      Object.values(functions)
        .map(({ output }) => output().slice(-2000))
        .join('\n');
    const [known, stopPolling] = [poller.failures.length, poller.start()];
    const failure = () => poller.failures.slice(known).find(({ payload }) => payload?.errorType !== TIMED_OUT);
    await waitUntil(what, () => failure() ?? done(), { detail }).finally(stopPolling);
    if (failure()) throw failure();
  }

  async function isDrained(except?: string): Promise<boolean> {
    // The queues are not read at one instant, so a message may have moved between them meanwhile.
    const ended = poller.ended;
    const names = stack.mappings().map(({ queue }) => queue.QueueName);
    const depths = await Promise.all(names.filter((name) => name !== except).map(depth));
    return depths.every((count) => count === 0) && !poller.isBusy() && poller.ended === ended;
  }

  /** Fires the schedule. */
  function sweep() {
    alarms.tick();
    const [{ Arn, Input }] = stack.resources('AWS::Events::Rule')[0].Targets;
    const event = { source: 'aws.events', 'detail-type': 'Scheduled Event', account: ACCOUNT, detail: {} };
    return stack.functionAt(Arn).invoke(Input ? JSON.parse(Input) : { ...event, time: new Date().toISOString() });
  }

  return {
    aws,
    sns,
    /** Lambda's quota, and the resource types that the region lacks. */
    limits,
    /** Actions that the operator's credentials lack. */
    denied,
    functions,
    queueUrls,
    accessEntries,
    disabledQueues: stack.disabledQueues,
    resources: stack.resources,
    get template() {
      return stack.template;
    },
    get outputs() {
      return stack.outputs;
    },
    bodies: poller.bodies,
    depth,
    runUntil,
    /** Runs until no queue that feeds a function holds a message. With `except`, that queue may. */
    drain: ({ except = undefined as string | undefined } = {}) =>
      runUntil('the queues to be empty', () => isDrained(except)),
    /** Polls the queues in the background, as AWS does, until what it gives is called. */
    poll: poller.start,
    revealMessages: poller.reveal,
    sweep,
    /** Fires the schedule, once there is one, with this pause after each sweep, until what it gives is called. */
    sweepEvery(pauseMs: number) {
      let sweeping: Promise<unknown> | undefined;
      const timer = setInterval(() => {
        // A sweep that fails is counted among its function's errors, and is not repeated.
        if (stack.name)
          sweeping ??= sweep()
            .catch(() => {})
            .then(() => (sweeping = undefined));
      }, pauseMs);
      undo.push(() => clearInterval(timer));
      return async () => {
        clearInterval(timer);
        await sweeping;
      };
    },
    alarmFires: alarms.fires,
    /** For the alarms, as much time passes as between two sweeps. */
    skipSweep: alarms.tick,
    /** Divides a function's time-out, and the time for which its queues hide a message. The function is not told. */
    shorten(name: string, factor: number) {
      functions[name].speed = factor;
      for (const { fn, queue } of stack.mappings()) if (fn === functions[name]) sqs.speeds.set(queue.QueueName, factor);
    },
    /** Makes a real API server an EKS cluster of this account. */
    async addCluster(name: string, kubernetes: Kubernetes) {
      const cluster = await startEksCluster(name, kubernetes, functions, accessEntries);
      aws.clusters.set(name, cluster.description);
      undo.push(cluster.stop);
      return cluster;
    },
    /** Posts to the stack's webhook address. */
    deliver: (payload: object, options: DeliveryOptions = {}) => deliver(stack.outputs.WebhookUrl, payload, options),
    /** Runs any template. */
    apply: cloudformation.deploy,
    failNextDeployment: cloudformation.failNext,
    /** What `cdk bootstrap` does, without the wait for that command. */
    bootstrap: () => cloudformation.deploy('CDKToolkit', load(readFileSync(BOOTSTRAP_TEMPLATE, 'utf8'))),
    /** Deploys with these settings, without the CDK's command. Every function starts cold; what is stored stays. */
    async update(settings: Record<string, unknown>) {
      const { outdir, template } = await synthesise(settings);
      undo.push(() => rmSync(outdir, { recursive: true, force: true }));
      const folderOf = ({ S3Key }) => join(outdir, `asset.${S3Key.replace(/\.zip$/, '')}`);
      await cloudformation.deploy(`pathgate-${settings.installation ?? 'default'}`, template, folderOf);
    },
    async stop() {
      await poller.halt();
      await Promise.all([stack.stop(), ...undo.splice(0).map((step) => step())]);
      await aws.stop();
    },
  };
}
