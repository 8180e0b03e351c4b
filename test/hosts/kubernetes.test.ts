import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { kubeConfigFromText, localKubeConfig } from '../../lib/hosts/kubernetes/config.js';
import { failureOf, range, scratch, scriptedServer } from './support.js';

const app = { metadata: { name: 'cart' } };

const kubeconfig = (server, user = {}) =>
  JSON.stringify({
    'current-context': 'it',
    contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
    clusters: [{ name: 'it', cluster: { server } }],
    users: [{ name: 'it', user }],
  });

async function clusterWith(answer, { user, ...options } = {}) {
  const server = await scriptedServer(answer);
  const cluster = kubernetesCluster(kubeConfigFromText(kubeconfig(`${server.url}/prefix`, user)), options);
  return {
    ...server,
    cluster,
    get: (name = 'cart') => cluster.getApplication('argocd', name),
    patch: (version = '7') =>
      cluster.patchApplication('argocd', 'cart', version, { metadata: { labels: { a: null } } }),
    async list() {
      const items = [];
      for await (const page of cluster.listApplications('argocd')) items.push(...page);
      return items;
    },
  };
}

describe('calls', () => {
  it('share one connection, and encode names', async () => {
    const { get, requests } = await clusterWith(() => [200, app]);
    for (const name of ['a', 'b', 'c?watch=1']) await get(name);
    for (const name of ['', '..', '../x']) expect(await get(name)).toBeUndefined();
    expect(new Set(requests.map(({ socket }) => socket)).size).toBe(1);
    expect(requests.at(-1).url).toBe('/prefix/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/c%3Fwatch%3D1');
  });

  it('never write without a precondition', async () => {
    const { patch, requests } = await clusterWith(() => [200, app]);
    await expect(patch('')).rejects.toThrow(/needs a resourceVersion/);
    await patch();
    expect(requests.map(({ body }) => JSON.parse(body))).toEqual([
      { metadata: { labels: { a: null }, resourceVersion: '7' } },
    ]);
  });

  it('ask a patch for no more than the metadata, and a read for everything', async () => {
    const { get, patch, requests } = await clusterWith(() => [200, app]);
    await get();
    await patch();
    expect(requests.map(({ headers }) => headers.accept.includes('PartialObjectMetadata'))).toEqual([false, true]);
  });

  it('start a list over when it expires, and unpack it', async () => {
    const page = (items, next) => [
      200,
      gzipSync(JSON.stringify({ items, metadata: { continue: next } })),
      { 'content-encoding': 'gzip' },
    ];
    const answers = [page([1], 'old'), [410], page([1], 'new'), page([2], '')];
    const { list, requests } = await clusterWith(() => answers.shift());
    expect(await list()).toEqual([1, 1, 2]);
    expect(requests.map(({ url }) => url.match(/continue=(\w+)/)?.[1])).toEqual([undefined, 'old', undefined, 'new']);
    expect(requests[0].headers['accept-encoding']).toBe('gzip');
  });

  it.each([
    [[410, { metadata: { continue: 'renewed' } }], 'renewed'],
    [[410, {}], undefined],
    [[400, { message: 'invalid continue token' }], undefined],
  ])('take up a list whose token is answered with %j', async (refusal, token) => {
    const answers = [refusal, [200, { items: [1], metadata: { continue: 'more' } }]];
    const { cluster, requests } = await clusterWith(() => answers.shift());
    const { value: page } = await cluster.listApplications('argocd', undefined, 'old').next();
    expect([[...page], page.next]).toEqual([[1], 'more']);
    expect(requests.map(({ url }) => url.match(/continue=(\w+)/)?.[1])).toEqual(['old', token]);
  });

  it.each([
    [200, '{"items":['],
    [200, '{}'],
    [404, '404 page not found'],
    [404, { reason: 'NotFound', message: 'the server could not find the requested resource' }],
    [410, {}],
    [500, {}],
  ])('never take %i %j for nothing being there', async (status, body) => {
    const { list, get, patch } = await clusterWith(() => [status, body]);
    for (const call of [list, get, patch]) await expect(call()).rejects.toThrow(UnavailableError);
  });

  it.each([429, 504])('pass on the Retry-After of %i', async (status) => {
    const { patch } = await clusterWith(() => [status, {}, { 'retry-after': '4' }]);
    expect(await failureOf(patch())).toMatchObject({ name: 'UnavailableError', retryAfterSeconds: 4 });
  });

  it.each([400, 403, 404, 409])("take a webhook's denial with %i for a rejection", async (status) => {
    const { patch } = await clusterWith(() => [
      status,
      { message: 'admission webhook "x" denied the request: frozen' },
    ]);
    expect(await failureOf(patch())).toMatchObject({
      name: 'RejectedError',
      message: expect.stringContaining('frozen'),
    });
  });

  it('survive a kept connection that was closed, but call no write of unknown fate a conflict', async () => {
    const answers = [[200, app], null, [200, app], null, [409]];
    const { get, patch } = await clusterWith(({ socket }) => answers.shift() ?? void socket.destroy());
    await get();
    expect(await get()).toEqual(app);
    await expect(patch()).rejects.toThrow(UnavailableError);
    expect(answers).toEqual([]);
  });

  it('give up on a body that never ends', async () => {
    const { get } = await clusterWith((_request, _count, response) => void response.write('{'), { timeoutMs: 200 });
    await expect(get()).rejects.toThrow(/no answer in 0.2 s/);
  });
});

describe('credentials', () => {
  const echo = ({ headers }) => [200, { metadata: headers.authorization }];

  it('come from a token, a token file, a password or the caller', async () => {
    const tokenFile = join(scratch(), 'token');
    writeFileSync(tokenFile, 'filed\n');
    for (const [options, header] of [
      [{ user: { token: 'plain' } }, 'Bearer plain'],
      [{ user: { tokenFile } }, 'Bearer filed'],
      [{ user: { username: 'a', password: 'b' } }, 'Basic YTpi'],
      [{ user: { token: 'plain' }, token: async () => 'given' }, 'Bearer given'],
    ]) {
      expect((await (await clusterWith(echo, options)).get()).metadata).toBe(header);
    }
  });

  it('come from one run of an exec plugin, until they are refused', async () => {
    const exec = {
      command: process.execPath,
      args: ['-p', 'JSON.stringify({ status: { token: "t" + process.pid } })'],
    };
    const { get } = await clusterWith((request, count) => (count === 6 ? [401] : echo(request)), { user: { exec } });
    const used = new Set((await Promise.all(range(5).map(() => get()))).map(({ metadata }) => metadata));
    expect([...used]).toEqual([expect.stringMatching(/^Bearer t\d+$/)]);
    expect(used).not.toContain((await get()).metadata);
  });

  it('that cannot be had are reported with the cause', async () => {
    const { get } = await clusterWith(echo, { user: { exec: { command: join(scratch(), 'no-plugin') } } });
    await expect(get()).rejects.toThrow(/Cannot get credentials.*no-plugin/);
  });
});

describe('the kubeconfig', () => {
  it('must exist', () => {
    const HOME = scratch();
    expect(() => localKubeConfig({ HOME })).toThrow(/no kubeconfig at .*Set KUBECONFIG/);
    expect(() => localKubeConfig({ KUBECONFIG: join(HOME, 'typo') })).toThrow(/no kubeconfig at .*typo/);
  });

  it("is the service account's in a Pod", () => {
    const config = localKubeConfig({ HOME: scratch(), KUBERNETES_SERVICE_HOST: 'cluster.invalid' });
    expect(config.getCurrentUser().authProvider.config.tokenFile).toMatch(/serviceaccount\/token$/);
  });

  it('is merged as kubectl does: the first file wins, and missing ones are skipped', () => {
    const dir = scratch();
    for (const name of ['one', 'two']) writeFileSync(join(dir, name), kubeconfig(`https://${name}.invalid`));
    const KUBECONFIG = ['missing', 'one', 'two'].map((name) => join(dir, name)).join(delimiter);
    expect(localKubeConfig({ KUBECONFIG }).getCurrentCluster().server).toBe('https://one.invalid');
  });

  it('is explained when it is wrong, without being quoted', () => {
    const broken = () => kubeConfigFromText('users:\n- token: hunter2\n   bad: [');
    expect(broken).toThrow(/cannot be read as a kubeconfig/);
    expect(broken).not.toThrow(/hunter2/);
    expect(() => kubeConfigFromText('')).toThrow(/no current context/);
    expect(() => kubernetesCluster(kubeConfigFromText(kubeconfig('http://cluster.invalid')))).toThrow(
      /only for loopback/,
    );
  });
});
