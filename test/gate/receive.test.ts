import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { LIMITS } from '../../lib/common/limits.js';
import { parseMessage } from '../../lib/gate/messages.js';
import { receive } from '../../lib/gate/receive.js';
import { logSink } from '../../lib/gate/reporting/recorder.js';

const SECRET = 'the-secret';
const PUSH = {
  ref: 'refs/heads/main',
  before: 'a'.repeat(40),
  after: 'b'.repeat(40),
  forced: false,
  repository: { full_name: 'Acme/Fleet', default_branch: 'main' },
  commits: [{ message: 'naïve 🚀 50% & more' }],
};
const JSON_BODY = JSON.stringify(PUSH);
const sign = (body, secret = SECRET) => `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;

async function post(body, { headers = {}, method = 'POST', secrets = async () => [SECRET], send = undefined } = {}) {
  const [queued, logs] = [[], []];
  const log = (message, fields) => logs.push({ message, ...fields });
  const pushes = { send: send ?? (async (messages) => void queued.push(...messages)) };
  const context = { secrets, pushes, report: logSink({ info: log, warn: log, error: log }) };
  const given = { 'x-github-event': 'push', 'x-github-delivery': 'd-1', 'x-hub-signature-256': sign(body), ...headers };
  const { status, body: answer } = await receive(context, { method, headers: given, body: Buffer.from(body) });
  return { status, message: answer.message, queued, logs };
}

describe('receive', () => {
  it.each([
    ['JSON', JSON_BODY],
    ['a form', new URLSearchParams({ payload: JSON_BODY }).toString()],
  ])('queues a small hint for a push sent as %s', async (_, body) => {
    const { status, queued } = await post(body);
    expect(status).toBe(202);
    expect(queued.map(({ group }) => group)).toEqual(['acme/fleet refs/heads/main']);
    const push = { ref: PUSH.ref, before: PUSH.before, after: PUSH.after, forced: false, defaultBranch: 'main' };
    expect(parseMessage(queued[0].body)).toEqual({
      v: 1,
      kind: 'hint',
      delivery: 'd-1',
      hops: 0,
      repo: 'acme/fleet',
      lane: PUSH.ref,
      push,
    });
  });

  it.each([
    ['missing', undefined],
    ['made with another secret', sign(JSON_BODY, 'other')],
    ['of another body', sign('{}')],
    ['cut short', sign(JSON_BODY).slice(0, -2)],
    ['not hex', `sha256=${'é'.repeat(64)}`],
  ])('answers 401 and queues nothing when the signature is %s', async (_, signature) => {
    const result = await post(JSON_BODY, { headers: { 'x-hub-signature-256': signature } });
    expect(result).toMatchObject({ status: 401, queued: [] });
    expect(JSON.stringify(result)).not.toMatch(new RegExp(`${SECRET}|${sign(JSON_BODY).slice(7)}`));
  });

  it('never takes an empty secret for a secret', async () => {
    const headers = { 'x-hub-signature-256': sign(JSON_BODY, '') };
    expect((await post(JSON_BODY, { headers, secrets: async () => [''] })).status).toBe(401);
  });

  it('looks past the cache for a secret that was just rotated', async () => {
    const secrets = async (fresh) => (fresh ? [SECRET, 'old'] : ['old']);
    expect((await post(JSON_BODY, { secrets })).status).toBe(202);
  });

  it.each([
    ['{"ref":', /not valid JSON/],
    ['hello', /neither a JSON object nor a form/],
    ['payload=[]', /"ref"/],
    [JSON.stringify({ ...PUSH, ref: 'main' }), /"ref"/],
    [JSON.stringify({ ...PUSH, ref: `refs/heads/${'x'.repeat(300)}` }), /over the limit/],
    [JSON.stringify({ ...PUSH, after: 'b' }), /"after"/],
    [JSON.stringify({ ...PUSH, repository: { full_name: 'a/b/../c' } }), /full_name/],
  ])('answers 400 with the cause for %.30s', async (body, cause) => {
    expect(await post(body)).toMatchObject({ status: 400, message: expect.stringMatching(cause), queued: [] });
  });

  it.each([
    ['ping', 1],
    ['issues', 0],
  ])('answers 200 to %s, but only if it is signed', async (event, length) => {
    expect(await post('{}', { headers: { 'x-github-event': event } })).toMatchObject({
      status: 200,
      queued: { length },
    });
    expect((await post('{}', { headers: { 'x-github-event': event, 'x-hub-signature-256': sign('') } })).status).toBe(
      401,
    );
  });

  it('refuses other methods, and a body over the limit', async () => {
    expect((await post('', { method: 'GET' })).status).toBe(405);
    expect((await post(Buffer.alloc(LIMITS.bodyBytes + 1))).status).toBe(413);
  });

  it.each(['send', 'secrets'])('answers 503 without the detail when %s fails', async (part) => {
    const { status, message, logs } = await post(JSON_BODY, { [part]: () => Promise.reject(new Error('arn:inner')) });
    expect(status).toBe(503);
    expect(message).not.toContain('arn:inner');
    expect(logs).toContainEqual(expect.objectContaining({ cause: 'arn:inner', delivery: 'd-1' }));
  });

  it('replaces a delivery id that is not plain text, since nothing signs it', async () => {
    const { queued } = await post(JSON_BODY, { headers: { 'x-github-delivery': 'x\u001b[2J' } });
    expect(parseMessage(queued[0].body).delivery).toMatch(/^[0-9a-f-]{36}$/);
  });
});
