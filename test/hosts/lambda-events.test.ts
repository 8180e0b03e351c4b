import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { lambdaHandler, requestOf } from '../../lib/hosts/lambda/handler.js';
import { sqsBatchHandler } from '../../lib/hosts/lambda/worker.js';

describe('a handler', () => {
  it('does not answer Lambda while its work goes on, however little time is left', async () => {
    const handler = lambdaHandler({ middleware: [] }, () => sleep(50, 'done'));
    expect(await handler({}, { getRemainingTimeInMillis: () => 6 })).toBe('done');
  });
});

describe('a function URL event', () => {
  const event = { requestContext: { http: { method: 'POST' } }, headers: { 'X-GitHub-Event': 'push' } };
  const bytes = Buffer.from('{"ref":"größe"}');

  it.each([
    ['as text', { body: bytes.toString(), isBase64Encoded: false }, bytes],
    ['as base64', { body: bytes.toString('base64'), isBase64Encoded: true }, bytes],
    ['left out', { isBase64Encoded: false }, Buffer.alloc(0)],
  ])('gives the signed bytes of a body %s', (_, given, body) => {
    expect(requestOf({ ...event, ...given })).toEqual({ method: 'POST', headers: { 'x-github-event': 'push' }, body });
  });
});

describe("a REST API's event", () => {
  it.each(['{"ref":"größe 設計"}', 'payload=%7B%22a%22%3A%22b+c%2B%C3%B6%22%7D'])(
    'gives the signed bytes of %s',
    (text) => {
      const body = Buffer.from(text);
      const event = { httpMethod: 'POST', requestContext: {}, headers: { 'X-GitHub-Event': 'push' } };
      expect(requestOf({ ...event, body: body.toString('base64'), isBase64Encoded: true })).toEqual({
        method: 'POST',
        headers: { 'x-github-event': 'push' },
        body,
      });
    },
  );

  it('may have neither headers nor a body', () => {
    expect(requestOf({ httpMethod: 'POST', headers: null, body: null })).toMatchObject({ body: Buffer.alloc(0) });
  });
});

describe('an SQS event', () => {
  const urls = { decisions: 'http://127.0.0.1/1/p-decisions.fifo', waits: 'http://127.0.0.1/1/p-waits' };
  const lambda = { getRemainingTimeInMillis: () => 120_000 };
  const record = (id: string, queue: string, attempts = 1) => ({
    messageId: id,
    receiptHandle: `receipt-${id}`,
    body: `body-${id}`,
    eventSourceARN: `arn:aws:sqs:us-east-1:1:p-${queue}`,
    attributes: { ApproximateReceiveCount: String(attempts) },
  });

  function handlerWith(handle, { sqsFails = false } = {}) {
    const sent: object[] = [];
    const leases: object[] = [];
    const warnings: string[] = [];
    const sqs = {
      async send({ input }) {
        if (sqsFails) throw new Error('away');
        (input.Entries ? leases : sent).push(input);
        return {};
      },
    };
    const handler = sqsBatchHandler({ sqs, urls, log: { warn: (message) => warnings.push(message) } }, handle);
    return { sent, leases, warnings, invoke: (...Records) => handler({ Records }, lambda) };
  }

  it("becomes messages that know their queue, with a deadline well before Lambda's", async () => {
    const seen = [];
    const { invoke, sent } = handlerWith(async (messages, deadline) => {
      seen.push(messages, deadline - Date.now());
      return [];
    });
    expect(await invoke(record('a', 'decisions.fifo'), record('b', 'waits'))).toEqual({ batchItemFailures: [] });
    expect(seen[0]).toEqual([
      { id: 'a', body: 'body-a', queue: 'decisions' },
      { id: 'b', body: 'body-b', queue: 'waits' },
    ]);
    expect(seen[1]).toBeGreaterThan(0);
    expect(seen[1]).toBeLessThanOrEqual(90_000);
    expect(sent).toEqual([]);
  });

  it('is hidden for under a minute at a time, from before the work until its end', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const counts = [];
    const { invoke, leases } = handlerWith(async () => {
      counts.push(leases.length);
      await vi.advanceTimersByTimeAsync(100_000);
      counts.push(leases.length);
      return [];
    });
    await invoke(record('a', 'decisions.fifo'), record('b', 'decisions.fifo'));
    await vi.advanceTimersByTimeAsync(100_000);
    expect([...counts, leases.length]).toEqual([1, 11, 11]);
    expect(leases.at(-1)).toMatchObject({
      QueueUrl: urls.decisions,
      Entries: ['a', 'b'].map((id) => ({ ReceiptHandle: `receipt-${id}`, VisibilityTimeout: 45 })),
    });
  });

  it('asks nothing of SQS when the requests for proofs were all that it held', async () => {
    const { invoke, leases } = handlerWith(async () => []);
    expect([await invoke(), leases]).toEqual([{ batchItemFailures: [] }, []]);
  });

  it('marks the messages that have come before', async () => {
    const seen = [];
    const { invoke } = handlerWith(async (messages) => {
      seen.push(...messages);
      return [];
    });
    await invoke(record('a', 'waits', 2), record('b', 'waits'));
    expect(seen.map(({ isRepeat }) => isRepeat)).toEqual([true, undefined]);
  });

  it('reports only the failed messages, and brings them back later after each attempt', async () => {
    const { invoke, sent } = handlerWith(async () => ['b', 'c', 'd', 'not in the batch']);
    const { batchItemFailures } = await invoke(
      record('a', 'waits'),
      record('b', 'waits'),
      record('c', 'waits', 3),
      record('d', 'waits', 9),
    );
    expect(batchItemFailures.map(({ itemIdentifier }) => itemIdentifier)).toEqual(['b', 'c', 'd']);
    expect(sent).toEqual([
      { QueueUrl: urls.waits, ReceiptHandle: 'receipt-b', VisibilityTimeout: 5 },
      { QueueUrl: urls.waits, ReceiptHandle: 'receipt-c', VisibilityTimeout: 20 },
      { QueueUrl: urls.waits, ReceiptHandle: 'receipt-d', VisibilityTimeout: 300 },
    ]);
  });

  it('still reports a failed message when its visibility cannot be changed', async () => {
    const { invoke, warnings } = handlerWith(async () => ['a'], { sqsFails: true });
    expect(await invoke(record('a', 'waits'))).toEqual({ batchItemFailures: [{ itemIdentifier: 'a' }] });
    expect(warnings).toEqual([expect.stringContaining('lease'), expect.stringContaining('visibility')]);
  });

  it('acknowledges nothing after an unknown error, or from an unknown queue', async () => {
    const { invoke, sent } = handlerWith(() => Promise.reject(new Error('bug')));
    await expect(invoke(record('a', 'waits'), record('b', 'waits'))).rejects.toThrow('bug');
    expect(sent).toHaveLength(2);
    await expect(invoke(record('a', 'waits-dead'))).rejects.toThrow('does not read the queue');
  });
});
