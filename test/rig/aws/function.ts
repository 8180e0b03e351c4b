// One Lambda function: a process for each invocation under way, kept warm afterwards, and killed at the time-out.

import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { offlineAws } from '../lambda-template.js';
import { arn, Fault } from './protocol.js';

const RUNTIME = fileURLToPath(new URL('runtime.mjs', import.meta.url));
export const TIMED_OUT = 'Sandbox.Timedout';

/** An invocation that threw, crashed or was killed. `payload` is what Lambda's Invoke answers. */
export class FunctionError extends Error {
  constructor(readonly payload: { errorType: string; errorMessage: string; trace?: string[] }) {
    super(payload.trace?.join('\n') ?? payload.errorMessage);
  }
}

/** As Lambda's Node.js runtime divides a function's memory. */
function heapFlags(megabytes: number): string[] {
  const young = Math.floor(megabytes / 10);
  return [`--max-semi-space-size=${Math.floor(young / 2)}`, `--max-old-space-size=${megabytes - young}`];
}

/** What Lambda calls an execution environment. */
function startEnvironment(name: string, definition, endpoint: string, log: (line: string) => void) {
  const { FunctionName, Handler, MemorySize, Environment, folder } = definition;
  const [file, exportName] = Handler.split('.');
  const child = fork(RUNTIME, [join(folder, `${file}.mjs`), exportName], {
    cwd: folder,
    execArgv: heapFlags(MemorySize),
    silent: true,
    env: {
      ...offlineAws(folder, endpoint),
      AWS_ACCESS_KEY_ID: name,
      AWS_LAMBDA_FUNCTION_NAME: FunctionName,
      // Lambda runs Node 24, where the SDK has nothing to warn of.
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      ...Environment?.Variables,
    },
  });
  let [errors, settle] = ['', (_outcome: object) => {}];
  createInterface(child.stdout).on('line', (line) =>
    /^END \{.*\}$/s.test(line) ? settle(JSON.parse(line.slice(4))) : log(line),
  );
  createInterface(child.stderr).on('line', (line) => {
    errors += `\n${line}`;
    log(line);
  });
  const exited = once(child, 'exit');
  const crash = () => ({ error: { errorType: 'Runtime.ExitError', errorMessage: `${name} crashed:${errors}` } });
  const closed = once(child, 'close').then(() => settle(crash()));
  const isAlive = () => !child.killed && child.exitCode === null && child.signalCode === null;
  const nextOutcome = () =>
    new Promise((resolve) => {
      settle = resolve;
      if (!isAlive()) closed.then(() => resolve(crash()));
    });
  const loaded = nextOutcome();

  async function kill(errorMessage = 'Task timed out'): Promise<void> {
    settle({ error: { errorType: TIMED_OUT, errorMessage } });
    child.kill('SIGKILL');
    await exited;
  }

  /** As on Lambda, loading the bundle does not count towards the time-out. */
  async function run(message) {
    await loaded;
    const outcome = nextOutcome();
    const timer = setTimeout(() => {
      const errorMessage = `RequestId: ${message.context.awsRequestId} Error: Task timed out after ${(message.timeoutMs / 1000).toFixed(2)} seconds`;
      kill(errorMessage);
    }, message.timeoutMs / message.speed);
    child.send(message, () => {});
    return outcome.finally(() => clearTimeout(timer));
  }

  return { pid: child.pid, definition, isBusy: false, isAlive, loaded, run, kill };
}

/**
 * Runs a function of a template from the code in `definition.folder`, with its own variables alone.
 * Its access key is its short name, so that each of its AWS calls can be held against its role.
 */
export function lambdaFunction(name: string, definition, endpoint: string) {
  let environments: ReturnType<typeof startEnvironment>[] = [];
  let output = '';

  function idleEnvironment() {
    environments = environments.filter(({ isAlive }) => isAlive());
    const idle = environments.find((each) => !each.isBusy && each.definition === fn.definition);
    if (idle) return idle;
    fn.coldStarts++;
    const started = startEnvironment(name, fn.definition, endpoint, (line) => {
      output += `${line}\n`;
    });
    environments.push(started);
    return started;
  }

  const retireOutdated = () =>
    Promise.all(
      environments.filter((each) => !each.isBusy && each.definition !== fn.definition).map(({ kill }) => kill()),
    );

  const fn = {
    definition,
    /** In place of the template's time-out. The function is told of it. */
    timeoutSeconds: undefined as number | undefined,
    /** Its time runs out this many times sooner than it is told. */
    speed: 1,
    /** Added to its `Date.now()`. */
    clockAheadMs: 0,
    coldStarts: 0,
    running: 0,
    mostAtOnce: 0,
    /** Of each invocation that threw, crashed or was killed. */
    errors: [] as FunctionError['payload'][],
    hasRoom: () => fn.running < (fn.definition.ReservedConcurrentExecutions ?? Number.POSITIVE_INFINITY),
    /** Of its oldest process. */
    get pid() {
      return environments.find(({ isAlive }) => isAlive())?.pid;
    },
    /** Spares the next invocation a cold start. */
    warm: () => idleEnvironment().loaded,

    async invoke(event: unknown) {
      if (!fn.hasRoom()) throw new Fault('TooManyRequestsException', 'Rate Exceeded.', 429);
      const { FunctionName, MemorySize, Timeout } = fn.definition;
      const context = {
        awsRequestId: randomUUID(),
        functionName: FunctionName,
        functionVersion: '$LATEST',
        memoryLimitInMB: String(MemorySize),
        invokedFunctionArn: arn('lambda', `function:${FunctionName}`),
      };
      const environment = idleEnvironment();
      environment.isBusy = true;
      fn.mostAtOnce = Math.max(fn.mostAtOnce, ++fn.running);
      const timeoutMs = (fn.timeoutSeconds ?? Timeout) * 1000;
      const { result, error } = await environment.run({
        event,
        context,
        timeoutMs,
        speed: fn.speed,
        clockAheadMs: fn.clockAheadMs,
      });
      environment.isBusy = false;
      fn.running--;
      await retireOutdated();
      if (!error) return result;
      fn.errors.push(error);
      throw new FunctionError(error);
    },

    /** A function that does not change stays warm, and an invocation under way ends as it began. */
    async update(next) {
      if (!isDeepStrictEqual(next, fn.definition)) fn.definition = next;
      await retireOutdated();
    },
    /** Its log lines and metric records. Throws if it wrote anything that is not JSON. */
    records: () =>
      output
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    output: () => output,
    /** Ends its processes, and a busy one as its time-out would. The next invocation is a cold start. */
    kill: async () => void (await Promise.all(environments.map(({ kill }) => kill()))),
  };
  return fn;
}
