// The first step of a push: check the webhook's signature, and queue a hint that names the repository and the ref.
// GitHub waits ten seconds at most and never tries again, so nothing here reads Git, the table or the cluster.

import { randomUUID } from 'node:crypto';
import { Webhooks } from '@octokit/webhooks';
import { messageOf } from '../common/errors.js';
import { LIMITS } from '../common/limits.js';
import type { Queue } from '../common/ports.js';
import { parsePayload, parsePullRequest, parsePush, repositoryOfPing } from '../git/events.js';
import { groupOf, type Hint, type Ping, type PreviewMessage, startChain } from './messages.js';
import type { Sink } from './reporting/recorder.js';

export interface ReceiveContext {
  /** Every secret that is valid now. With `fresh` no cache may answer, since one may just have been rotated. */
  secrets: (fresh: boolean) => Promise<string[]>;
  pushes: Queue;
  /** Absent unless previews are on. */
  previews?: Queue;
  report: Sink;
  /** There is no secret, so no delivery is taken. */
  isSweepAlone?: boolean;
}

export interface WebhookRequest {
  method: string;
  /** With lower-case names. */
  headers: Record<string, string | undefined>;
  /** As a function it is called only once the headers have passed, and may give a refusal in place of the body. */
  body: Buffer | (() => Promise<Buffer | WebhookAnswer>);
}

export interface WebhookAnswer {
  status: number;
  body: { message: string };
}

export const TOO_LARGE = answer(413, `the body is over ${LIMITS.bodyBytes} bytes`);
const MISMATCH = answer(401, "the signature does not match; check the webhook's secret");

/** Answers 2xx to a push only once its hint is queued. It never throws. */
export async function receive(context: ReceiveContext, request: WebhookRequest): Promise<WebhookAnswer> {
  const { report } = context;
  // Headers are not signed, and this one goes into logs and queues.
  const given = request.headers['x-github-delivery'] ?? '';
  const delivery = /^[\w.-]{1,100}$/.test(given) ? given : randomUUID();
  try {
    const result = await verifyAndQueue(context, request, delivery);
    const { status, body } = result;
    if (status < 400) await report({ event: 'delivery accepted', delivery });
    else if (status >= 500) await report({ event: 'delivery failed', delivery, cause: body.message });
    else await report({ event: 'delivery refused', delivery, status, cause: body.message });
    return result;
  } catch (error) {
    await report({ event: 'delivery failed', delivery, cause: messageOf(error) });
    if (request.headers['x-github-event'] !== 'push') return answer(503, 'it could not be queued; redeliver it');
    return answer(503, 'the push could not be queued; the next sweep will find it, or you can redeliver it');
  }
}

async function verifyAndQueue(
  context: ReceiveContext,
  request: WebhookRequest,
  delivery: string,
): Promise<WebhookAnswer> {
  if (request.method !== 'POST') return answer(405, 'this address takes POST requests from a GitHub webhook');
  if (context.isSweepAlone) return answer(403, 'pathgate has no GITHUB_WEBHOOK_SECRET, so it takes no deliveries');
  const size = Buffer.isBuffer(request.body) ? request.body.length : Number(request.headers['content-length']);
  if (size > LIMITS.bodyBytes) return TOO_LARGE;

  const signature = request.headers['x-hub-signature-256'];
  if (!signature) return answer(401, 'X-Hub-Signature-256 is missing; give the webhook its secret');
  if (!/^sha256=[0-9a-f]{64}$/.test(signature)) return MISMATCH;
  const bytes = Buffer.isBuffer(request.body) ? request.body : await request.body();
  if (!Buffer.isBuffer(bytes)) return bytes;
  const body = bytes.toString('utf8');
  if (!(await isSigned(context, body, signature))) return MISMATCH;

  const event = request.headers['x-github-event'];
  if (!event) return answer(400, 'X-GitHub-Event is missing');
  if (event === 'pull_request' && context.previews) return queuePreview(context, context.previews, body, delivery);
  if (event === 'ping') return queuePing(context, body, delivery);
  if (event !== 'push') return answer(200, 'ignored: pathgate needs only push events');
  return queuePush(context, body, delivery);
}

/** It goes the way of a push, so that a new webhook is seen to work before anyone has pushed. */
async function queuePing({ pushes }: ReceiveContext, body: string, delivery: string): Promise<WebhookAnswer> {
  const ping: Ping = { ...startChain(delivery), kind: 'ping', repo: repositoryOfPing(body) };
  await pushes.send([{ body: JSON.stringify(ping), group: groupOf(ping) }]);
  return answer(200, 'pong');
}

async function queuePush({ pushes, report }: ReceiveContext, body: string, delivery: string): Promise<WebhookAnswer> {
  const decoded = parsePayload(body);
  const parsed = 'error' in decoded ? decoded : parsePush(decoded.payload);
  if ('error' in parsed) return answer(400, parsed.error);

  const { repo, push } = parsed;
  const hint: Hint = { ...startChain(delivery), kind: 'hint', repo, push, lane: push.ref };
  await pushes.send([{ body: JSON.stringify(hint), group: groupOf(hint) }]);
  await report({ event: 'push queued', delivery, repo, ref: push.ref, after: push.after });
  return answer(202, 'queued');
}

async function queuePreview(
  { report }: ReceiveContext,
  previews: Queue,
  body: string,
  delivery: string,
): Promise<WebhookAnswer> {
  const decoded = parsePayload(body);
  const parsed = 'error' in decoded ? decoded : parsePullRequest(decoded.payload);
  if ('error' in parsed) return answer(400, parsed.error);
  if ('ignored' in parsed) return answer(200, `ignored: ${parsed.ignored}`);
  const { repo, number } = parsed;
  const message: PreviewMessage = { ...startChain(delivery), kind: 'preview', ...parsed };
  await previews.send([{ body: JSON.stringify(message), group: groupOf(message) }]);
  await report({ event: 'preview queued', delivery, repo, number });
  return answer(202, 'queued');
}

async function isSigned({ secrets }: ReceiveContext, body: string, signature: string): Promise<boolean> {
  if (body === '') return false;
  // Anyone can sign with an empty secret, so that one counts as tried.
  const tried = new Set(['']);
  for (const fresh of [false, true]) {
    for (const secret of await secrets(fresh)) {
      if (!tried.has(secret) && (await new Webhooks({ secret }).verify(body, signature))) return true;
      tried.add(secret);
    }
  }
  return false;
}

export function answer(status: number, message: string): WebhookAnswer {
  return { status, body: { message } };
}
