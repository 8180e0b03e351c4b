import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ACCOUNT, offlineAws, REGION } from './lambda-template.js';
import { waitUntil } from './wait.js';

const HOST = fileURLToPath(new URL('lambda-host.mjs', import.meta.url));

/** As Lambda's Node.js runtime divides a function's memory. */
function heapFlags(megabytes: number): string[] {
  const young = Math.floor(megabytes / 10);
  return [`--max-semi-space-size=${Math.floor(young / 2)}`, `--max-old-space-size=${megabytes - young}`];
}

/**
 * Runs a function of the template in a process of its own, from its asset and with its environment alone.
 * Its access key is its short name, so that each of its AWS calls can be held against its role.
 */
export function startFunction(name: string, definition, outdir: string, endpoint: string) {
  const { FunctionName, Handler, Timeout, MemorySize, Environment, Metadata } = definition;
  const folder = join(outdir, Metadata['aws:asset:path']);
  const [file, exportName] = Handler.split('.');
  const child = fork(HOST, [join(folder, `${file}.mjs`), exportName], {
    cwd: folder,
    execArgv: heapFlags(MemorySize),
    silent: true,
    env: {
      ...offlineAws(folder, endpoint),
      AWS_ACCESS_KEY_ID: name,
      AWS_LAMBDA_FUNCTION_NAME: FunctionName,
      // Lambda runs Node 24, where the SDK has nothing to warn of.
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      ...Environment.Variables,
    },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  const closed = once(child, 'close');

  return {
    pid: child.pid,
    /** One at a time, as in one of Lambda's execution environments. */
    async invoke(event: object) {
      const context = {
        awsRequestId: randomUUID(),
        functionName: FunctionName,
        functionVersion: '$LATEST',
        memoryLimitInMB: String(MemorySize),
        invokedFunctionArn: `arn:aws:lambda:${REGION}:${ACCOUNT}:function:${FunctionName}`,
      };
      child.send({ event, context, timeoutSeconds: Timeout }, () => {});
      const [{ result, error }] = await Promise.race([
        once(child, 'message'),
        closed.then(() => [{ error: `${name} crashed:\n${output}` }]),
      ]);
      if (child.connected)
        await waitUntil(`the output of ${name}`, () => output.includes(`END ${context.awsRequestId}`));
      if (error) throw new Error(error);
      return result;
    },
    /** Its log lines and metric records. Throws if it wrote anything that is not JSON. */
    records: () =>
      output
        .split('\n')
        .filter((line) => line && !line.startsWith('END '))
        .map((line) => JSON.parse(line)),
    output: () => output,
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
