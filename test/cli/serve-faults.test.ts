import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync, truncateSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { LIMITS } from '../../lib/common/limits.js';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import { eventually, range, scratch, scriptedServer, writeKubeconfig } from '../hosts/support.js';
import { PATHGATE, runPathgate } from '../rig/cli.js';
import { deliver, WEBHOOK_SECRET } from '../rig/deliveries.js';
import { childEnvironment } from '../rig/environment.js';
import { startServe } from '../rig/serve.js';

// The built command, across restarts, and when its disk, its callers, its output or its rights fail it.

const push = {
  ref: 'refs/heads/main',
  before: 'a'.repeat(40),
  after: 'b'.repeat(40),
  repository: { full_name: 'acme/fleet' },
};
const EMPTY = [200, { items: [] }];

async function scene(answer = (_request) => EMPTY, answerForGuard = (_request) => [404, {}]) {
  const dir = scratch();
  const { url, requests } = await scriptedServer((request) =>
    request.url.includes('/guards/') ? answerForGuard(request) : answer(request),
  );
  const kubeconfig = writeKubeconfig(dir, url);
  const state = join(dir, 'state');
  const env = {
    KUBECONFIG: kubeconfig,
    GITHUB_WEBHOOK_SECRET: WEBHOOK_SECRET,
    GITHUB_SERVER_URL: url,
    GITHUB_API_URL: url,
  };
  return {
    requests,
    state,
    run: (...args) => runPathgate([...args, '--state', state], { env }),
    async serve(options = {}) {
      const serve = await startServe({
        kubeconfig,
        github: { url, apiUrl: url },
        state,
        ...options,
      });
      onTestFinished(async () => void (await serve.stop()));
      return serve;
    },
    /** With pipes for its output, and a limit on the size of its files in blocks of 512 bytes. */
    spawnServe(blocks: number | string = 'unlimited') {
      const command = [
        process.execPath,
        ...PATHGATE,
        'serve',
        '--port',
        '0',
        '--sweep-interval',
        '0.3',
        '--state',
        state,
      ];
      const child = spawn('/bin/sh', ['-c', `ulimit -S -f ${blocks}; exec "$@"`, 'sh', ...command], {
        env: childEnvironment(env),
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      const logs = [];
      createInterface({ input: child.stdout }).on('line', (line) => logs.push(JSON.parse(line)));
      const ended = Promise.all([once(child, 'exit'), text(child.stderr)]).then(([[status], stderr]) => ({
        status,
        stderr,
      }));
      const ready = async () => {
        await eventually(() => expect(logs.map(({ message }) => message)).toContain('ready'));
        return logs[0].url;
      };
      return { child, logs, ended, ready };
    },
  };
}

const health = async (url: string) => {
  const response = await fetch(`${url}/healthz`);
  return { status: response.status, ...(await response.json()) };
};

describe('the state folder', () => {
  it('when it fills up makes the health check and the webhook fail alike, until there is room', async () => {
    const { spawnServe, state } = await scene();
    const table = openStateFolder(state, expect.unreachable);
    await table.put({ partition: 'filling', sort: '', version: 1, body: 'x'.repeat(300_000) });
    await table.close();
    // The file may not grow, and has no free page.
    const { child, logs, ended } = spawnServe(statSync(join(state, 'table-v1.mdb')).size / 512);
    await eventually(() =>
      expect(logs.map(({ cause }) => cause).join()).toMatch(/cannot be written .* make room there/),
    );
    const { url } = logs[0];
    expect(await health(url)).toEqual({ status: 503, message: expect.stringContaining('full or damaged') });
    const statuses = async () => [(await deliver(`${url}/webhook`, push)).status, (await health(url)).status];
    expect(await statuses()).toEqual([503, 503]);
    if (process.platform === 'linux') {
      execFileSync('prlimit', [`--pid=${child.pid}`, '--fsize=unlimited']);
      await eventually(async () => expect((await health(url)).status).toBe(200));
      expect(await statuses()).toEqual([202, 200]);
    }
    child.kill('SIGTERM');
    expect(await ended).toEqual({ status: 0, stderr: expect.not.stringMatching(/^\s+at /m) });
  });

  it('when it is full stays in trouble although small writes still fit', () => {
    const [module, dir] = [new URL('../../dist/lib/hosts/serve/disk-table.js', import.meta.url), scratch()];
    const source = `
      const table = (await import(${JSON.stringify(module)})).openStateFolder(${JSON.stringify(dir)}, () => {});
      const put = (sort, length) => table.put({ partition: 'p', sort, version: 1, body: 'x'.repeat(length) }).catch(() => false);
      for (let count = 0; await put(String(count), 300_000); count++);
      console.log(await put('small', 1), table.trouble());`;
    const command = [process.execPath, '--input-type=module', '--eval', source];
    const output = execFileSync('/bin/sh', ['-c', 'ulimit -f 2048; exec "$@"', 'sh', ...command], { stdio: 'pipe' });
    expect(`${output}`).toMatch(/^true .* cannot be written/);
  });

  it('when it is full from the start ends serve with the cure, and is no worse for it', async () => {
    const { spawnServe } = await scene();
    expect(await spawnServe(4).ended).toEqual({
      status: 1,
      stderr: expect.stringMatching(/cannot be written .* make room/),
    });
    expect(await health(await spawnServe().ready())).toEqual({ status: 200, message: 'ok' });
  });

  it('when its file is cut short makes serve unhealthy, until a restart sets the file aside', async () => {
    const { serve: start, state, run } = await scene();
    const serve = await start();
    const path = join(state, 'table-v1.mdb');
    truncateSync(path, 8192);
    expect([(await serve.deliver(push)).status, (await health(serve.url)).status]).toEqual([503, 503]);
    await serve.waitForLog(({ cause }) => /cut short while in use/.test(`${cause}`));
    const stderr = expect.stringMatching(/^pathgate: \S+ is damaged: .* Restart "pathgate serve".*\n$/);
    expect(await run('status')).toMatchObject({ status: 1, stderr });

    await serve.restart();
    expect(serve.logs().filter(({ message }) => /set aside/.test(message))).toMatchObject([{ level: 'warn' }]);
    expect(existsSync(`${path}.damaged`)).toBe(true);
    expect(await health(serve.url)).toEqual({ status: 200, message: 'ok' });
  });

  it('gives serve the messages that release 0d87c60 left in it', async () => {
    const { serve: start, state, requests } = await scene(({ url }) => (url.endsWith('/cart') ? [503] : EMPTY));
    const message = { v: 1, kind: 'decision', delivery: 'old', hops: 1, uid: 'u', app: 'argocd/cart', number: 3 };
    const body = JSON.stringify({ v: 1, body: JSON.stringify(message), group: 'u', dueAt: 0, failures: 0 });
    const table = openStateFolder(state, expect.unreachable);
    await table.put({ partition: 'queue#decisions', sort: '1', version: 1, body });
    await table.close();
    await start();
    await eventually(() =>
      expect(requests.map(({ url }) => url)).toContainEqual(expect.stringMatching(/applications\/cart$/)),
    );
  });
});

describe('requests that stay open', () => {
  /** Declares the largest body, and sends this much of it. */
  function open(url: string, headers: object, body: Buffer) {
    const sent = request(`${url}/webhook`, {
      method: 'POST',
      headers: { ...headers, 'content-length': LIMITS.bodyBytes },
    });
    onTestFinished(() => void sent.destroy());
    sent.on('error', () => {}).write(body);
    return new Promise((resolve) => sent.on('response', ({ statusCode }) => resolve(statusCode)));
  }

  it('are refused from their headers if those cannot be right', async () => {
    const { url } = await (await scene()).serve();
    const headers = [{}, { 'x-hub-signature-256': 'sha256=no' }, { 'x-hub-signature': `sha1=${'0'.repeat(40)}` }];
    expect(await Promise.all(headers.map((each) => open(url, each, Buffer.of(0))))).toEqual([401, 401, 401]);
  });

  it('are held only up to a cap for all of them, which keeps no push out', async () => {
    const serve = await (await scene()).serve();
    const nearlyAll = Buffer.alloc(LIMITS.bodyBytes - 1);
    const answers = [];
    for (const _ of range(6)) {
      open(serve.url, { 'x-hub-signature-256': `sha256=${'0'.repeat(64)}` }, nearlyAll).then((status) =>
        answers.push(status),
      );
    }
    await eventually(() => expect(answers).toEqual([503, 503, 503, 503]));
    expect((await serve.deliver(push)).status).toBe(202);
  });
});

describe('serve', () => {
  it("sweeps after a person's command, and not after its own writes to the Guard", async () => {
    let guard = { metadata: { namespace: 'argocd', name: 'default', uid: 'g', resourceVersion: '1' }, spec: { v: 1 } };
    let reads = 0;
    const { serve: start, requests } = await scene(undefined, ({ method, body }) => {
      if (method === 'PUT') guard = JSON.parse(body);
      else reads++;
      return [200, guard];
    });
    await start();
    const lists = () => requests.filter(({ url }) => url.includes('/applications?')).length;
    async function twoPolls() {
      const enough = reads + 2;
      await eventually(() => expect(reads).toBeGreaterThanOrEqual(enough));
    }
    const [first, listed] = [guard.spec.lastSweep.at, lists()];
    await twoPolls();
    expect(lists()).toBe(listed);

    guard.spec.steeredAt = 1;
    await eventually(() => expect(guard.spec.lastSweep.at).toBeGreaterThan(first));
    await twoPolls();
    expect(lists()).toBe(listed + 1);
  });

  it('fails when its standard output is closed', async () => {
    const { child, ended, ready } = (await scene()).spawnServe();
    const url = await ready();
    child.stdout.destroy();
    await deliver(`${url}/webhook`, push).catch(() => undefined);
    expect(await ended).toEqual({ status: 1, stderr: expect.stringContaining('standard output cannot be written') });
  });

  it.each([403, 500])('is healthy, with a notice, when one of two namespaces answers %i', async (status) => {
    let isRefused = true;
    const { serve: start, run } = await scene(({ url }) => (isRefused && url.includes('/team-b/') ? [status] : EMPTY));
    const serve = await start({ args: ['--namespace', 'argocd', '--namespace', 'team-b'], sweepInterval: 0.5 });
    expect(await health(serve.url)).toEqual({ status: 200, message: expect.stringContaining('left out') });
    expect(serve.logs()).toContainEqual(expect.objectContaining({ level: 'warn', namespace: 'team-b' }));
    await serve.waitForLog(({ link, cause }) => link === 'cluster' && cause.includes('namespace team-b'));
    expect(serve.logs().filter(({ level, link }) => level === 'error' && !link)).toEqual([]);
    const result = await run('status', '--json');
    expect(result.status).toBe(1);
    expect(JSON.parse(result.stdout).notices).toContainEqual({
      code: 'sweep-gap',
      message: expect.stringContaining('namespace team-b'),
    });

    isRefused = false;
    await eventually(async () => expect(await health(serve.url)).toEqual({ status: 200, message: 'ok' }));
  });

  it('is not healthy when every namespace answers 403', async () => {
    const { serve: start } = await scene(({ url }) => (url.includes('/applications') ? [403] : EMPTY));
    const serve = await start({ args: ['--namespace', 'argocd', '--namespace', 'team-b'], waitForHealth: false });
    await serve.waitForLog(({ message }) => message === 'the sweep failed; trying again');
    expect((await health(serve.url)).status).toBe(503);
  });
});

describe("Argo CD's API", () => {
  const advice = (serve) => serve.logs().filter(({ fix }) => /ARGOCD_SERVER/.test(fix));

  it('is asked for once if it is not connected', async () => {
    const serve = await (await scene()).serve();
    expect(serve.logs()).toContainEqual(expect.objectContaining({ message: 'listening', argoApi: 'not connected' }));
    expect(advice(serve)).toMatchObject([{ level: 'warn' }]);
  });

  it('does not hold up the start, is logged as a broken link, and its token is not logged', async () => {
    const { url } = await scriptedServer(() => [503]);
    const serve = await (await scene()).serve({ env: { ARGOCD_SERVER: url, ARGOCD_AUTH_TOKEN: 'hunter2' } });
    expect(serve.logs()).toContainEqual(expect.objectContaining({ message: 'listening', argoApi: 'connected' }));
    await serve.waitForLog(({ link, cause }) => link === 'argocd' && cause.includes('is away or busy (503)'));
    expect(advice(serve)).toEqual([]);
    expect(serve.output()).not.toContain('hunter2');
  });

  it('stops the start if it is half given', async () => {
    await expect((await scene()).serve({ env: { ARGOCD_AUTH_TOKEN: 'hunter2' } })).rejects.toThrow(
      'ARGOCD_SERVER is not',
    );
  });
});
