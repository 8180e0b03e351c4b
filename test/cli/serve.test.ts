import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../lib/common/limits.js';
import { writeKubeconfig } from '../hosts/support.js';
import { runPathgate } from '../rig/cli.js';
import { WEBHOOK_SECRET } from '../rig/deliveries.js';
import { GITHUB_TOKEN, startServe } from '../rig/serve.js';
import { waitUntil } from '../rig/wait.js';

// The process and its HTTP side, against an empty cluster. test/cluster has what it does with Applications.

const dir = mkdtempSync(join(tmpdir(), 'pathgate-serve-test-'));
let kubeconfig = '';
let clusterIsUp = false;
const cluster = createServer(({ url }, response) => {
  if (!clusterIsUp) response.writeHead(503).end();
  else response.writeHead(url.includes('/guards/') ? 404 : 200).end('{"items":[]}');
});
let serve = null;

const push = {
  ref: 'refs/heads/\u009b2J\u202e',
  before: 'a'.repeat(40),
  after: 'b'.repeat(40),
  repository: { full_name: 'acme/fleet' },
};
const statusOf = async (path, init) => (await fetch(serve.url + path, init)).status;

beforeAll(async () => {
  await once(cluster.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${cluster.address().port}`;
  kubeconfig = writeKubeconfig(dir, url);
  const env = { GITHUB_WEBHOOK_SECRET_PREVIOUS: 'the-old-secret' };
  serve = await startServe({
    kubeconfig,
    github: { url, apiUrl: url },
    sweepInterval: 0.2,
    waitForHealth: false,
    env,
  });
});

afterAll(async () => {
  await serve?.stop();
  cluster.close();
  rmSync(dir, { recursive: true });
});

describe('serve', () => {
  it('takes deliveries while the cluster is away, and is healthy only after its first sweep', async () => {
    await serve.waitForLog(({ message }) => message === 'the sweep failed; trying again');
    expect(await statusOf('/healthz')).toBe(503);
    expect((await serve.deliver(push)).status).toBe(202);
    clusterIsUp = true;
    await waitUntil('health', async () => (await statusOf('/healthz')) === 200);
  });

  it('accepts both secrets of a rotation, as JSON or as a form, and no other', async () => {
    const options = [{ form: true }, { secret: 'the-old-secret' }, { secret: 'another' }, { secret: null }];
    const answers = await Promise.all(options.map((option) => serve.deliver(push, option)));
    expect(answers.map(({ status }) => status)).toEqual([202, 202, 401, 401]);
  });

  it('refuses other routes, other methods and a body over the limit', async () => {
    expect([await statusOf('/'), await statusOf('/webhook')]).toEqual([404, 405]);
    expect(await statusOf('/webhook', { method: 'POST', body: Buffer.alloc(LIMITS.bodyBytes + 1) })).toBe(413);
  });

  it('logs users’ text as text, and no secret', async () => {
    await serve.waitForLog(({ ref }) => ref === push.ref);
    expect(serve.output()).not.toMatch(new RegExp(`[\u009b\u202e]|${WEBHOOK_SECRET}|${GITHUB_TOKEN}|cluster-token`));
  });

  it.each([
    [
      'previews would have no webhook',
      () => ['--pull-requests'],
      { GITHUB_WEBHOOK_SECRET: '', GITHUB_TOKEN: 'x' },
      1,
      /needs a webhook/,
    ],
    ['an option is wrong', () => ['--sweep-interval', 'often'], {}, 2, /Give a number/],
    ['the default mode is pin', () => ['--default-mode', 'pin'], {}, 2, /Leave it out for guard, and see CHANGELOG.md/],
    ['the port is taken', () => ['--port', new URL(serve.url).port], {}, 1, /Choose another --port/],
    [
      'the state folder is in use',
      () => ['--port', '0', '--state', serve.state],
      {},
      1,
      /Another "pathgate serve" is using/,
    ],
  ])('does not start when %s', async (_, args, env, status, message) => {
    const result = await runPathgate(['serve', ...args()], {
      env: { KUBECONFIG: kubeconfig, GITHUB_WEBHOOK_SECRET: 'x', ...env },
    });
    expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
    expect(result.stderr).not.toMatch(/^\s+at /m);
  });

  it('runs on the sweep alone without a secret, says so, and refuses deliveries', async () => {
    await serve.restart({ env: { GITHUB_WEBHOOK_SECRET: '' }, waitForHealth: true });
    await serve.waitForLog(({ message }) => message.includes('the sweep alone finds pushes'));
    expect(await serve.deliver(push)).toMatchObject({
      status: 403,
      body: expect.stringContaining('GITHUB_WEBHOOK_SECRET'),
    });
    const { stdout } = await runPathgate(['status', '--state', serve.state, '--json']);
    expect(JSON.parse(stdout).sweepAlone).toBe(true);
  });

  it('ends with status 0 on SIGTERM', async () => {
    expect(await serve.stop()).toBe(0);
  });
});
