import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { ForbiddenError, InputError, UnavailableError } from '../../lib/common/errors.js';
import { argoServerUrl } from '../../lib/common/http.js';
import { LIMITS } from '../../lib/common/limits.js';
import { argoApi, argoFromEnvironment } from '../../lib/hosts/argocd.js';
import { lambdaArgo } from '../../lib/hosts/lambda/argocd.js';
import { startAws } from '../rig/aws/endpoint.js';
import { childEnvironment } from '../rig/environment.js';
import { failureOf, scratch, scriptedServer } from './support.js';

const run = promisify(execFile);
const token = 'eyJhbGciOiJIUzI1NiJ9.hunter2.c2ln';
const source = { repoURL: 'https://github.com/acme/fleet' };
const app = { metadata: { namespace: 'team', name: 'cart' }, spec: { source } };
const multi = { ...app, spec: { sources: [source, source, source] } };
const map = { kind: 'ConfigMap', data: { a: 'b' } };
const RENDER = { manifests: [JSON.stringify(map)] };
const PATH = '/api/v1/applications/cart';

async function argoAt(answer, root = '') {
  const { url, requests } = await scriptedServer(answer);
  return { argo: argoApi({ server: url + root, token }), requests, urls: () => requests.map(({ url }) => url) };
}

const ofVersion = (version: () => string) =>
  argoAt(({ url }) => [200, url === '/api/version' ? { Version: version() } : RENDER]);

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

describe('the variables', () => {
  it('give no connection if both are unset or blank', () => {
    expect(argoFromEnvironment({ ARGOCD_SERVER: ' ' })).toBeUndefined();
  });

  it('are trimmed, and lead to no call until one is asked for', async () => {
    const { url, requests } = await scriptedServer(() => [200, {}]);
    const argo = argoFromEnvironment({ ARGOCD_SERVER: ` ${url} `, ARGOCD_AUTH_TOKEN: `${token}\n` });
    expect(await argo.managedResources(app)).toEqual([]);
    expect(requests).toMatchObject([{ method: 'GET', headers: { authorization: `Bearer ${token}` } }]);
  });

  it.each([
    ['argocd.example.com', 'https://argocd.example.com'],
    ['argocd.example.com:8443/cd/', 'https://argocd.example.com:8443/cd'],
    ['localhost:8080', 'https://localhost:8080'],
    ['[::1]:8080', 'https://[::1]:8080'],
    ['http://localhost:8080', 'http://localhost:8080'],
  ])('take %s for %s', (server, url) => {
    expect(argoServerUrl(server)).toBe(url);
    expect(argoFromEnvironment({ ARGOCD_SERVER: server, ARGOCD_AUTH_TOKEN: token })).toBeDefined();
  });

  it.each([
    ['localhost', undefined, 'ARGOCD_AUTH_TOKEN is not'],
    [undefined, token, 'ARGOCD_SERVER is not'],
    ['http://argocd.example.com', token, 'plain http is only for loopback'],
    ['grpc://localhost', token, 'starts with https://'],
    ['admin:hunter2@localhost', token, 'no user, password'],
    ['localhost?token=hunter2', token, 'no user, password, query'],
    ['localhost:hunter2', token, 'must be a host'],
    ['https:/localhost', token, 'must be a host'],
    ['/argocd', token, 'must be a host'],
    [token.replace('.c', 'x'.repeat(64)), token, 'must be a host'],
    ['localhost', `Bearer ${token}`, 'must be the token alone'],
    ['localhost', `{"token":"${token}"}`, 'must be the token alone'],
  ])('refuse %s with %s, and repeat no secret', (ARGOCD_SERVER, ARGOCD_AUTH_TOKEN, message) => {
    const connect = () => argoFromEnvironment({ ARGOCD_SERVER, ARGOCD_AUTH_TOKEN });
    expect(connect).toThrow(InputError);
    expect(connect).toThrow(message);
    expect(connect).not.toThrow('hunter2');
  });
});

describe('a render', () => {
  it("is asked for under the root path, at a revision or at the spec's", async () => {
    const { argo, urls } = await argoAt(() => [200, RENDER], '/cd/');
    expect(await argo.manifests(app, ['v1+a&b'])).toEqual([map]);
    await argo.manifests(app, ['']);
    expect(urls()).toEqual([
      `/cd${PATH}/manifests?appNamespace=team&revision=v1%2Ba%26b`,
      `/cd${PATH}/manifests?appNamespace=team`,
    ]);
  });

  it('may be empty', async () => {
    const { argo } = await argoAt(() => [200, {}]);
    expect(await argo.manifests(app, ['abc'])).toEqual([]);
  });

  it.each(['v2.14.6+fe2a6e9', 'v2.14.10', 'v3.4.3'])(
    'of several sources names their positions on %s',
    async (version) => {
      const { argo, urls } = await ofVersion(() => version);
      expect(await argo.manifests(multi, ['abc', '', 'def'])).toEqual([map]);
      expect(urls()[1]).toBe(
        `${PATH}/manifests?appNamespace=team&revisions=abc&sourcePositions=1&revisions=def&sourcePositions=3`,
      );
    },
  );

  it.each(['v2.12.3+6b9cd82', 'v2.14.5', 'v2.9.22', 'latest'])(
    'of several sources is refused on %s',
    async (version) => {
      const { argo, urls } = await ofVersion(() => version);
      const error = await failureOf(argo.manifests(multi, ['abc', '', '']));
      expect(error).toBeInstanceOf(UnavailableError);
      expect(error.message).toContain('Upgrade it to 2.14.6');
      expect(urls()).toEqual(['/api/version']);
    },
  );

  it('notices an upgrade after five minutes', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    let version = 'v2.12.3';
    const { argo } = await ofVersion(() => version);
    const render = () => argo.manifests(multi, ['abc', '', '']);
    await expect(render()).rejects.toThrow('Argo CD 2.12.3');
    version = 'v3.4.3';
    await expect(render()).rejects.toThrow('Argo CD 2.12.3');
    vi.advanceTimersByTime(300_000);
    expect(await render()).toEqual([map]);
  });

  it('that fails names the revisions, and the command that shows why', async () => {
    const { argo } = await argoAt(({ url }) =>
      url === '/api/version' ? [200, { Version: 'v3.4.3' }] : [500, { code: 2 }],
    );
    await expect(argo.manifests(app, ['abc'])).rejects.toThrow(
      'Argo CD cannot render team/cart at abc. See why with "argocd app manifests team/cart --revision abc".',
    );
    await expect(argo.manifests(multi, ['', 'def', ''])).rejects.toThrow('--revisions def --source-positions 2"');
  });
});

it('a comparison has the states that exist, and empty text for what Argo CD leaves out', async () => {
  const state = JSON.stringify(map);
  const cart = { group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'cart' };
  const items = [
    { ...cart, liveState: state, targetState: 'null', normalizedLiveState: '{}', predictedLiveState: state },
    { kind: 'Namespace', name: 'shop', liveState: 'null', targetState: state },
  ];
  const { argo, urls } = await argoAt(() => [200, { items }]);
  expect(await argo.managedResources(app)).toStrictEqual([
    { ...cart, live: map, normalizedLive: {} },
    { group: '', kind: 'Namespace', namespace: '', name: 'shop', target: map },
  ]);
  expect(urls()).toEqual([`${PATH}/managed-resources?appNamespace=team`]);
});

describe('a fault', () => {
  const said = { code: 2, message: 'password: hunter2' };

  it.each([
    [401, said, ForbiddenError, "does not accept pathgate's token"],
    [403, said, ForbiddenError, 'read team/cart, or does not have it'],
    [400, said, UnavailableError, 'See why with "argocd app'],
    [500, said, UnavailableError, 'See why with "argocd app'],
    [500, 'hunter2', UnavailableError, 'away or busy (500)'],
    [503, said, UnavailableError, 'away or busy (503)'],
    [404, 'hunter2', UnavailableError, 'its root path'],
    [307, 'hunter2', UnavailableError, 'a redirect'],
    [200, '<html>hunter2', UnavailableError, 'no login page'],
    [200, { manifests: ['hunter2'], items: [{ kind: 'A', liveState: 'hunter2' }] }, UnavailableError, 'cannot read'],
  ])("%i with %j is told without Argo CD's text or the token", async (status, body, kind, message) => {
    const { argo, requests } = await argoAt(() => [status, body, { location: '/elsewhere' }]);
    for (const error of await Promise.all([argo.manifests(app, ['abc']), argo.managedResources(app)].map(failureOf))) {
      expect(error.constructor).toBe(kind);
      expect(error.message).toContain(message);
      expect(inspect(error, { depth: null })).not.toContain('hunter2');
    }
    expect(requests).toHaveLength(2);
  });

  it('passes on how long to wait', async () => {
    const { argo } = await argoAt(() => [429, '', { 'retry-after': '7' }]);
    expect(await failureOf(argo.managedResources(app))).toMatchObject({ retryAfterSeconds: 7 });
  });

  it('is an answer that is cut short', async () => {
    const { argo } = await argoAt(({ socket }, _count, response) => void response.write('{}', () => socket.destroy()));
    await expect(argo.managedResources(app)).rejects.toThrow('cannot be reached (ECONNRESET)');
  });

  it('is an answer past the limit', async () => {
    const { argo } = await argoAt(() => [200, Buffer.alloc(LIMITS.argoAnswerBytes + 1, ' ')]);
    await expect(argo.managedResources(app)).rejects.toThrow("over pathgate's limit of 64 MiB");
  });

  it.each([
    ['never starts', (_response, done) => done()],
    ['never ends', (response, done) => response.write('{', done)],
  ])('is an answer that %s', async (_, begin) => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const { argo } = await argoAt(
      (_request, _count, response) => void begin(response, () => setImmediate(() => vi.advanceTimersByTime(20_000))),
    );
    await expect(argo.managedResources(app)).rejects.toThrow('gave no answer in 20 s');
  });
});

/** A loopback server whose certificate comes from an authority of its own. */
async function privateServer(name = 'IP:127.0.0.1') {
  const dir = scratch();
  const openssl = (command: string) => run('openssl', command.split(' '), { cwd: dir });
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
  await openssl(`${request} -subj /CN=ca -keyout ca.key -out ca.pem`);
  await openssl(
    `${request} -subj /CN=argo -keyout key -out cert -CA ca.pem -CAkey ca.key -addext subjectAltName=${name}`,
  );
  const [key, cert, ca] = ['key', 'cert', 'ca.pem'].map((file) => readFileSync(join(dir, file), 'utf8'));
  const tokens = [];
  const listener = createServer({ key, cert }, ({ headers }, response) => {
    tokens.push(headers.authorization.replace('Bearer ', ''));
    response.end(JSON.stringify(RENDER));
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  return { server: `127.0.0.1:${listener.address().port}`, ca, caFile: join(dir, 'ca.pem'), tokens };
}

describe('a private authority', () => {
  it('is trusted only when it is given, even if Node is told to trust all', async () => {
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    const { server, ca, tokens } = await privateServer();
    await expect(argoApi({ server, token }).manifests(app, [''])).rejects.toThrow('NODE_EXTRA_CA_CERTS');
    expect(tokens).toEqual([]);
    expect(await argoApi({ server, token, ca }).manifests(app, [''])).toEqual([map]);
  });

  it('does not excuse a certificate for another name', async () => {
    const { server, ca } = await privateServer('DNS:argocd-server');
    await expect(argoApi({ server, token, ca }).manifests(app, [''])).rejects.toThrow('for another name');
  });

  it('can be given in NODE_EXTRA_CA_CERTS', async () => {
    const { server, caFile } = await privateServer();
    const module = JSON.stringify(new URL('../../lib/hosts/argocd.ts', import.meta.url).href);
    const code = `const argo = (await import(${module})).argoFromEnvironment(process.env);
      console.log(JSON.stringify(await argo.manifests(${JSON.stringify(app)}, [''])));`;
    const env = childEnvironment({ ARGOCD_SERVER: server, ARGOCD_AUTH_TOKEN: token, NODE_EXTRA_CA_CERTS: caFile });
    const { stdout } = await run(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', code], { env });
    expect(JSON.parse(stdout)).toEqual([map]);
  });
});

describe('a function', () => {
  const id = 'pathgate/default/argocd';

  async function connected(mayRead = true) {
    const [aws, { server, ca, tokens }] = await Promise.all([startAws(() => mayRead), privateServer()]);
    onTestFinished(() => aws.stop());
    vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
    vi.stubEnv('ARGOCD_SERVER', server);
    vi.stubEnv('PATHGATE_ARGOCD_SECRET_ID', id);
    vi.stubEnv('PATHGATE_ARGOCD_CA', ca);
    return { aws, tokens, argo: lambdaArgo() };
  }

  it('has no connection unless the stack gives it one', () => {
    vi.stubEnv('ARGOCD_SERVER', undefined);
    expect(lambdaArgo()).toBeUndefined();
  });

  it('reads the token at its first call, and a new one after five minutes', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { aws, argo, tokens } = await connected();
    aws.putSecret(id, 'one\n');
    expect(await argo.manifests(app, [''])).toEqual([map]);
    aws.putSecret(id, 'two');
    await argo.managedResources(app);
    vi.advanceTimersByTime(300_000);
    await argo.managedResources(app);
    expect(tokens).toEqual(['one', 'one', 'two']);
    expect(aws.calls).toHaveLength(2);
  });

  it.each([
    ['missing', undefined, true, `the secret ${id} holds no token`],
    ['more than a token', '{"token":"hunter2"}', true, 'store it there alone'],
    ['refused', token, false, 'cannot be read (AccessDenied'],
  ])('says what to do if the secret is %s', async (_, value, mayRead, message) => {
    const { aws, argo } = await connected(mayRead);
    if (value) aws.putSecret(id, value);
    const error = await failureOf(argo.manifests(app, ['']));
    expect(error).toBeInstanceOf(UnavailableError);
    expect(error.message).toContain(message);
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });
});
