// A function's side of `pathgate check` and of the sweep's requests for proofs.

import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type { Queue, QueueName, Queues } from '../../common/ports.js';
import { parseJson } from '../../common/values.js';
import { holds, type Proof, tryLink } from '../../gate/links/link.js';
import type { Asked, Prover, Schedule } from '../../gate/links/repeat.js';
import { asLinkRequest, type CheckAnswer, type LinkRequest } from '../../gate/links/requests.js';
import { acknowledge, type BatchSource } from './worker.js';

type Handle<Event, Result> = (event: Event, context: Context) => Promise<Result>;
type Prove = (request: LinkRequest) => Promise<Proof[]>;

/**
 * `sendsTo` are the queues to which its role may send. `more` should make its connections afresh, so that a secret that
 * has just been stored counts.
 */
export function lambdaProver(
  name: string,
  queues: Queues,
  sendsTo: QueueName[],
  more: (asked: Asked) => Promise<Proof[]>[],
): Prover {
  return {
    name,
    prove: async (asked) => (await Promise.all([proveQueues(queues, sendsTo, asked.deadline), ...more(asked)])).flat(),
  };
}

/**
 * Only Lambda's Invoke, which IAM guards, can give an event its own top-level fields. A function URL and API Gateway
 * put all that a caller sends under `headers`, `body` and their like.
 */
export function answeringChecks<Event, Result>(
  prove: Prove,
  handle: Handle<Event, Result>,
): Handle<Event, Result | CheckAnswer> {
  return async (event, context) => {
    const request = asLinkRequest(event);
    return request?.kind === 'check' ? { v: 1, proofs: await prove(request) } : handle(event, context);
  };
}

/** For a function behind a queue. The proofs run once for a batch, beside its other messages. */
export function answeringRequests(
  prove: Prove,
  source: BatchSource,
  handle: Handle<SQSEvent, SQSBatchResponse>,
): Handle<SQSEvent, SQSBatchResponse | CheckAnswer> {
  return answeringChecks(prove, async ({ Records: records }, context) => {
    const requests = records.map(requestIn);
    const request = requests.findLast((one) => one?.kind === 'prove');
    const others = records.filter((_, at) => !requests[at]);
    const proving = request && prove(request);
    try {
      const response = await handle({ Records: others }, context);
      // A proof may hang for half a minute, and SQS holds back a batch's groups until Lambda has the answer.
      if (proving) await acknowledge(source, others, response);
      return response;
    } finally {
      await proving;
    }
  });
}

/** The preview function may send to `waits`, and must not choose what apply proves or stores. */
function requestIn({ body, eventSourceARN }: SQSRecord): LinkRequest | undefined {
  const request = asLinkRequest(parseJson(body));
  return request && !eventSourceARN.endsWith('.fifo') ? { v: 1, kind: 'noop' } : request;
}

/** For the sweep: each other function that stores proofs, and how it is asked. */
export function askersOf({ pushes, decisions, previews }: Queues): NonNullable<Schedule['others']> {
  const queues = Object.entries({ plan: pushes, apply: decisions, ...(previews && { preview: previews }) });
  return Object.fromEntries(queues.map(([name, queue]) => [name, (request) => sendRequest(queue, request)]));
}

function sendRequest(queue: Queue, request: LinkRequest): Promise<void> {
  return queue.send([{ body: JSON.stringify(request), group: request.kind }]);
}

/** `names` are those to which the function's role may send. */
export function proveQueues(queues: Partial<Queues>, names: QueueName[], deadline: number): Promise<Proof[]> {
  return tryLink('queues', deadline, async () => {
    const sent = names.flatMap((name) => queues[name] ?? []).map((queue) => sendRequest(queue, { v: 1, kind: 'noop' }));
    const failed = (await Promise.allSettled(sent)).find(({ status }) => status === 'rejected');
    if (failed?.status === 'rejected') throw failed.reason;
    return holds('queues', 'each takes a message');
  });
}
