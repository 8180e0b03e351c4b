// Asks the functions of an installation for their proofs, with the credentials of the person who runs `check`.

import { InvokeCommand, LambdaClient, ListEventSourceMappingsCommand } from '@aws-sdk/client-lambda';
import type { z } from 'zod';
import { InputError, messageOf } from '../../common/errors.js';
import { baseName } from '../../common/names.js';
import { clipped } from '../../common/text.js';
import { fieldsOf, parseJson } from '../../common/values.js';
import { holds, type Proof } from '../../gate/links/link.js';
import { answerSchema, descriptionSchema, type LinkRequest } from '../../gate/links/requests.js';
import { sdkCall } from './sdk-call.js';
import { signIn } from './sign-in.js';

/** Together they stay under a minute. */
const PATIENCE_MS = { describe: 10_000, check: 47_000 };
/** For when the sweep cannot say which there are. Every installation has these. */
const ALWAYS = ['sweep', 'plan', 'apply'];
/** How many queues feed each. */
const TRIGGERS: Record<string, number> = { plan: 1, apply: 2, preview: 1 };
const DEPLOY = 'run "pathgate setup" or "cdk deploy" from this release';

interface Target {
  lambda: LambdaClient;
  installation: string;
  region: string;
}

type Fault = Proof & { isMissing?: boolean };

/** Each function's proofs, by its name. One that gives none is a broken link itself. */
export async function checkFunctions(installation: string): Promise<[string, Proof[]][]> {
  const options = await signIn();
  const target = { lambda: new LambdaClient(options), installation, region: options.region };
  const described = await invoke(target, 'sweep', { v: 1, kind: 'describe' }, descriptionSchema);
  const { functions = ALWAYS, webhookUrl } = 'answer' in described ? described.answer : {};

  const results = await Promise.all(
    functions.map(async (name) => {
      const [result, triggers] = await Promise.all([
        name === 'sweep' && 'fault' in described
          ? described
          : invoke(target, name, { v: 1, kind: 'check', webhookUrl }, answerSchema),
        proveTriggers(target, name),
      ]);
      return { name, result, triggers };
    }),
  );
  if (results.every(({ result }) => 'fault' in result && result.fault.isMissing)) {
    throw new InputError(
      `There is no installation "${installation}" in ${target.region} of this account. Check --installation, AWS_REGION and AWS_PROFILE. For "pathgate serve", give --url.`,
    );
  }
  return results.map(({ name, result, triggers }) => [
    name,
    'fault' in result ? [result.fault] : [holds('functions', 'each answers'), ...triggers, ...result.answer.proofs],
  ]);
}

function broken(message: string, fix: string): Proof {
  return { link: 'functions', outcome: 'broken', message, fix };
}

async function invoke<T>(
  target: Target,
  name: string,
  request: LinkRequest,
  schema: z.ZodType<T>,
): Promise<{ answer: T } | { fault: Fault }> {
  const FunctionName = `${baseName(target.installation)}-${name}`;
  const patienceMs = PATIENCE_MS[request.kind === 'describe' ? 'describe' : 'check'];
  const abortSignal = AbortSignal.timeout(patienceMs);
  const log = `its log, /aws/lambda/${FunctionName}`;
  try {
    const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(request) });
    const { FunctionError, Payload } = await target.lambda.send(command, { abortSignal });
    const payload = parseJson(Payload?.transformToString() ?? '');
    const answer = schema.safeParse(payload).data;
    if (answer && !FunctionError) return { answer };
    const { errorType, v } = fieldsOf(payload);
    if (typeof v === 'number' && v > 1)
      return { fault: broken('it is of a later release', "use that release's command") };
    // A release from before `check` takes the request for its usual event: the sweep sweeps, and the others trip over it.
    if (!FunctionError) return { fault: broken('it is of an earlier release, which has no proofs', DEPLOY) };
    if (errorType === 'TypeError') {
      return {
        fault: broken(
          'it fails on the request (TypeError), as an earlier release does',
          `${DEPLOY}; if it is of this one, read ${log}`,
        ),
      };
    }
    // Its message is left to the log, since a crash can quote anything.
    return {
      fault: broken(`it crashed (${clipped(String(errorType ?? FunctionError), 60)})`, `read ${log}, and ${DEPLOY}`),
    };
  } catch (error) {
    if (!abortSignal.aborted) return { fault: refusal(target, error) };
    return {
      fault: broken(`it gave no answer in ${patienceMs / 1000} s`, `check your own route to Lambda, and read ${log}`),
    };
  }
}

function refusal({ installation, region }: Target, error: unknown): Fault {
  const { name, $metadata } = error as Error & { $metadata?: { httpStatusCode?: number } };
  switch (name) {
    case 'ResourceNotFoundException':
      return {
        ...broken(
          `it does not exist in ${region}`,
          'take it out of the stack and put it back, or destroy the stack and deploy it again: CloudFormation does not replace what was deleted by hand',
        ),
        isMissing: true,
      };
    case 'TooManyRequestsException':
      return broken(
        'Lambda throttles it',
        "if its reserved concurrency is 0, remove that; otherwise raise that or the account's quota of concurrent executions",
      );
    case 'AccessDeniedException':
      return broken(
        'you may not invoke it',
        `allow your IAM identity lambda:InvokeFunction on the functions ${baseName(installation)}-* in ${region}`,
      );
    default:
      return $metadata?.httpStatusCode
        ? broken(
            `Lambda does not run it (${name}: ${messageOf(error)})`,
            $metadata.httpStatusCode === 403 ? 'sign in to AWS again' : "see the function's state in Lambda's console",
          )
        : broken(`Lambda cannot be reached (${messageOf(error)})`, 'check your own route to AWS');
  }
}

/** A function that answers `check` can still be deaf to its queue. */
async function proveTriggers({ lambda, installation }: Target, name: string): Promise<Proof[]> {
  const [link, wanted] = ['triggers', TRIGGERS[name]];
  if (wanted === undefined) return [];
  const command = new ListEventSourceMappingsCommand({ FunctionName: `${baseName(installation)}-${name}` });
  try {
    const { EventSourceMappings: found = [] } = await sdkCall('Lambda', (options) => lambda.send(command, options));
    const off = found.filter(({ State = '' }) => /^(?:Disabl|Delet)/.test(State));
    if (found.length - off.length >= wanted) return [holds(link, 'each queue feeds its function')];
    if (!off[0])
      return [
        {
          link,
          outcome: 'broken',
          message: "a queue's trigger is missing",
          fix: "add the SQS trigger again in Lambda's console, as the stack's template has it",
        },
      ];
    return off.map(({ UUID, EventSourceArn = '' }) => ({
      link,
      outcome: 'broken',
      message: `the trigger of the queue ${EventSourceArn.split(':').at(-1)} is off`,
      fix: `run "aws lambda update-event-source-mapping --uuid ${UUID} --enabled"`,
    }));
  } catch (error) {
    const isDenied = ((error as Error).cause as Error | undefined)?.name === 'AccessDeniedException';
    return [
      isDenied
        ? {
            link,
            outcome: 'unknown',
            message: 'you may not list them',
            fix: 'allow your IAM identity lambda:ListEventSourceMappings',
          }
        : { link, outcome: 'unknown', message: messageOf(error), fix: 'run "pathgate check" again' },
    ];
  }
}
