import { inspect } from 'node:util';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { NotFoundError, UnavailableError } from '../../lib/common/errors.js';
import { githubHost } from '../../lib/git/github/host.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { eventually, failureOf, range, scriptedServer } from '../hosts/support.js';

const REPO = 'acme/deploy';
const MAIN = 'refs/heads/main';
const TOKEN = 'ghp_verysecret';
const sha = 'a'.repeat(40);
const object = { type: 'commit', sha };
const ref = (name = MAIN) => ({ ref: name, object });

async function hostWith(answer, options = {}) {
  const server = await scriptedServer(answer);
  const another = (more) => githubHost({ apiUrl: server.url, auth: async () => TOKEN, ...options, ...more });
  return { ...server, git: another({}), another };
}

afterEach(() => vi.useRealTimers());

describe('faults', () => {
  it('tries again after a 5xx and a reset, but not for ever', async () => {
    const { git, requests } = await hostWith(({ socket }, count) => {
      if (count === 2) return void socket.destroy();
      return count === 3 ? [200, ref()] : [502];
    });
    expect(await git.ref(REPO, MAIN)).toEqual(object);
    await expect(git.ref(REPO, MAIN)).rejects.toThrow(UnavailableError);
    expect(requests).toHaveLength(6);
  });

  it.each([404, 409, 422])('takes %i for not found, never for an empty list', async (status) => {
    const { git } = await hostWith(() => [status]);
    await expect(git.refs(REPO, 'refs/tags/')).rejects.toThrow(NotFoundError);
    await expect(git.defaultBranch(REPO)).rejects.toThrow(NotFoundError);
  });

  it('takes a list of longer names for a missing ref', async () => {
    const { git } = await hostWith(() => [200, [ref(`${MAIN}-2`)]]);
    expect(await git.ref(REPO, MAIN)).toBeUndefined();
  });

  it.each([
    [401, /Set a valid GITHUB_TOKEN/],
    [403, /Contents: read/],
  ])('names the cure for %i, and never the token', async (status, cure) => {
    const { git } = await hostWith(({ headers }) => [status, { message: `Refused ${headers.authorization}` }]);
    const error = await failureOf(git.ref(REPO, MAIN));
    expect(error).toMatchObject({ name: 'UnavailableError', message: expect.stringMatching(cure) });
    expect(inspect(error, { depth: null })).not.toContain(TOKEN);
  });

  it('keeps a token that is no valid header out of the error', async () => {
    const { git } = await hostWith(() => [200, ref()], { auth: async () => 'very\nsecret' });
    expect(inspect(await failureOf(git.ref(REPO, MAIN)))).not.toContain('secret');
  });

  it.each(['', '{"tree":[', 'null', '{}', '<html>', '{"tree":[]}', '{"truncated":false,"tree":[{"path":"a"}]}'])(
    'takes the body %j for a fault',
    async (body) => {
      const { git } = await hostWith(() => [200, body]);
      await expect(git.tree(REPO, sha, true)).rejects.toThrow(UnavailableError);
      await expect(git.ref(REPO, MAIN)).rejects.toThrow(UnavailableError);
      await expect(git.refs(REPO, 'refs/tags/')).rejects.toThrow(UnavailableError);
      await expect(git.commit(REPO, sha)).rejects.toThrow(UnavailableError);
    },
  );

  it('passes on that a tree was cut', async () => {
    const { git } = await hostWith(() => [200, { tree: [], truncated: true }]);
    expect((await git.tree(REPO, sha, true)).truncated).toBe(true);
  });

  it('gives up on a body that never ends', async () => {
    const { git } = await hostWith((_request, _count, response) => void response.write('{'), { timeoutMs: 200 });
    await expect(git.tree(REPO, sha, true)).rejects.toThrow(/no answer in 0.2 s/);
  });
});

describe('addresses', () => {
  it('follows a renamed repository', async () => {
    const moved = [301, {}, { location: '/repositories/7/git/ref/heads/main' }];
    const { git, requests } = await hostWith((_request, count) => (count === 1 ? moved : [200, ref()]));
    expect(await git.ref(REPO, MAIN)).toEqual(object);
    expect(requests[1]).toMatchObject({ url: moved[2].location, headers: { authorization: `Bearer ${TOKEN}` } });
  });

  it('follows no redirect or link to another origin, and no loop', async () => {
    const other = await scriptedServer(() => [200, []]);
    for (const answer of [
      [302, {}, { location: other.url }],
      [200, [], { link: `<${other.url}>; rel="next"` }],
      [302, {}, { location: '/again' }],
    ]) {
      const { git } = await hostWith(() => answer);
      await expect(git.refs(REPO, 'refs/tags/')).rejects.toThrow(UnavailableError);
    }
    expect(other.requests).toEqual([]);
  });

  it.each(['../..', 'a/..', 'a/b/c', 'a/b?x', 'a/%2e%2e'])('makes no call for the repository %s', async (repo) => {
    const { git, requests } = await hostWith(() => [200, ref()]);
    await expect(git.ref(repo, MAIN)).rejects.toThrow(NotFoundError);
    expect(requests).toEqual([]);
  });

  it('reads every page of refs', async () => {
    const { git, url } = await hostWith((_request, count) => {
      const link = `<${url}/first>; rel="prev"${count < 3 ? `, <${url}/more?page=${count + 1}>; rel="next"` : ''}`;
      return [200, [ref(`refs/tags/${count}`)], { link }];
    });
    expect((await git.refs(REPO, 'refs/tags/')).map(({ name }) => name.at(-1))).toEqual(['1', '2', '3']);
  });

  it('posts a status whose description fits', async () => {
    const { git, requests } = await hostWith(() => [201]);
    await git.post(REPO, sha, { context: 'pathgate', state: 'success', description: '🚀'.repeat(200) });
    expect(requests[0]).toMatchObject({ method: 'POST', url: `/repos/${REPO}/statuses/${sha}` });
    const description = `${'🚀'.repeat(139)}…`;
    expect(JSON.parse(requests[0].body)).toEqual({ context: 'pathgate', state: 'success', description });
  });
});

describe('rate limits', () => {
  const now = 1_800_000_000;

  it.each([
    [403, { 'retry-after': '30' }, '', 30],
    [403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${now + 500}` }, '', 500],
    [403, { 'x-ratelimit-remaining': '9', 'x-ratelimit-reset': `${now + 500}` }, 'a secondary rate limit', 60],
    [429, {}, '', 60],
  ])('waits after %i %j, in later processes too', async (status, headers, message, seconds) => {
    vi.useFakeTimers({ toFake: ['Date'], now: now * 1000 });
    const answer = (_request, count) => (count === 1 ? [status, { message }, headers] : [200, ref()]);
    const { git, another, requests } = await hostWith(answer, { table: memoryTable() });
    for (const host of [git, git, another({})]) {
      expect((await failureOf(host.ref(REPO, MAIN))).retryAfterSeconds).toBe(seconds);
    }
    expect(requests).toHaveLength(1);
    expect(await another({ auth: async () => 'ghp_other' }).ref(REPO, MAIN)).toEqual(object);
    vi.setSystemTime((now + seconds) * 1000);
    expect(await git.ref(REPO, MAIN)).toEqual(object);
  });

  it("holds back every token of an App's installation", async () => {
    const { another, requests } = await hostWith(() => [429], { table: memoryTable() });
    for (const token of ['ghs_one', 'ghs_two']) await failureOf(another({ auth: async () => token }).ref(REPO, MAIN));
    expect(requests).toHaveLength(1);
  });

  it('makes 16 calls at once, and drops those waiting when the limit comes', async () => {
    const held = [];
    const { git, requests } = await hostWith(() => new Promise((resolve) => held.push(resolve)));
    const calls = Promise.all(range(50).map(() => failureOf(git.ref(REPO, MAIN))));
    await eventually(() => expect(held).toHaveLength(16));
    for (const answer of held) answer([429]);
    await calls;
    expect(requests).toHaveLength(16);
  });
});

describe('caching', () => {
  const tagging = ({ headers }) => (headers['if-none-match'] === '"1"' ? [304, ''] : [200, ref(), { etag: '"1"' }]);

  it('asks with the ETag, in later processes too, and stores it once', async () => {
    const table = memoryTable();
    const put = vi.fn(table.put);
    const { git, another, requests } = await hostWith(tagging, { table: { ...table, put } });
    for (const host of [git, git, another({})]) expect(await host.ref(REPO, MAIN)).toEqual(object);
    expect(requests.map(({ headers }) => headers['if-none-match'])).toEqual([undefined, '"1"', '"1"']);
    expect(put.mock.calls).toEqual([[expect.objectContaining({ expiresAt: expect.any(Number) })]]);
  });

  it.each([
    ['fails', { get: () => Promise.reject(new Error('away')), put: () => Promise.reject(new Error('away')) }],
    ['never ends a write', { ...memoryTable(), put: () => new Promise(() => {}) }],
  ])('works with a table that %s', async (_name, table) => {
    const { git } = await hostWith(tagging, { table });
    expect(await git.ref(REPO, MAIN)).toEqual(object);
  });

  const commit = { tree: { sha }, parents: [], committer: { date: '2024-01-01T00:00:00Z' } };

  it('reads a commit once, also for callers that ask together', async () => {
    const { git, requests } = await hostWith(() => [200, commit]);
    const [first, second] = await Promise.all([git.commit(REPO, sha), git.commit(REPO, sha)]);
    expect([second, await git.commit(REPO, sha)]).toEqual([first, first]);
    expect(requests).toHaveLength(1);
  });

  it('asks again for a commit that it could not read', async () => {
    const answers = [[404], [200, commit]];
    const { git } = await hostWith(() => answers.shift());
    await expect(git.commit(REPO, sha)).rejects.toBeInstanceOf(NotFoundError);
    expect(await git.commit(REPO, sha)).toMatchObject({ tree: sha });
  });

  it('finishes a read that later ones push out of the cache', async () => {
    const { git } = await hostWith(() => [200, commit]);
    const first = git.commit(REPO, sha);
    await Promise.all(range(2500).map((index) => failureOf(git.commit(REPO, `no commit ${index}`))));
    expect(await first).toMatchObject({ tree: sha });
  });
});
