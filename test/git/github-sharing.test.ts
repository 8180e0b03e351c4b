import { describe, expect, it } from 'vitest';
import { githubHost } from '../../lib/git/github/host.js';
import { githubForPreviews } from '../../lib/git/github/pull-requests.js';
import { slots } from '../../lib/git/github/slots.js';
import { NotInstalledError } from '../../lib/git/github/tokens.js';
import { eventually, failureOf, range, scriptedServer } from '../hosts/support.js';

const MAIN = 'refs/heads/main';
const shaOf = (index: number) => `${index}`.padStart(40, '0');
const object = { type: 'commit', sha: shaOf(0) };
const left = (remaining: number) => ({
  'x-ratelimit-limit': '100',
  'x-ratelimit-remaining': `${remaining}`,
  'x-ratelimit-reset': `${2 ** 32}`,
});
const answerWith = (headers = {}) => [200, { ref: MAIN, object, tree: [], truncated: false }, headers];

describe('calls that hang', () => {
  async function hanging(hangs: (url: string) => boolean) {
    const held = [];
    let isOver = false;
    const server = await scriptedServer(({ url }) =>
      hangs(url) && !isOver ? new Promise((resolve) => held.push(resolve)) : answerWith(),
    );
    async function end(calls: Promise<unknown>[]): Promise<void> {
      isOver = true;
      for (const answer of held) answer([404]);
      await Promise.all(calls);
    }
    return { held, end, git: githubHost({ apiUrl: server.url, auth: async () => 'token' }) };
  }

  it('in some repositories do not hold up another, and are bounded', async () => {
    const { git, held, end } = await hanging((url) => url.includes('/slow-'));
    const calls = range(90).map((index) => git.ref(`acme/slow-${index % 3}`, MAIN));
    await eventually(() => expect(held).toHaveLength(32));
    expect(await Promise.all(range(10).map(() => git.ref('acme/quick', MAIN)))).toEqual(range(10).map(() => object));
    expect(held).toHaveLength(32);
    await end(calls);
  });

  it("for files and commit statuses do not hold up the same repository's refs and trees", async () => {
    const { git, held, end } = await hanging((url) => /blobs|statuses/.test(url));
    const status = { context: 'gate', state: 'success', description: '' };
    const calls = range(40)
      .flatMap((index) => [git.blob('acme/a', shaOf(index)), git.post('acme/a', shaOf(index), status)])
      .map((call) => call.catch(() => undefined));
    await eventually(() => expect(held).toHaveLength(32));
    expect(await git.ref('acme/a', MAIN)).toEqual(object);
    expect(await git.tree('acme/a', shaOf(0), false)).toEqual({ entries: [], truncated: false });
    await end(calls);
  });
});

describe('calls that wait for a slot', () => {
  it('fail with those ahead of them when none is answered', async () => {
    const { url, requests } = await scriptedServer(() => undefined);
    const git = githubHost({ apiUrl: url, auth: async () => 'token', timeoutMs: 200 });
    await Promise.allSettled(range(100).map((index) => git.tree('acme/a', shaOf(index), false)));
    expect(requests.length).toBeLessThanOrEqual(16);
  });

  it('do not fail with one that hangs alone', async () => {
    const inSlot = slots();
    const [first, ...others] = range(40).map(() => {
      const call = {};
      call.promise = new Promise((resolve, reject) => Object.assign(call, { resolve, reject }));
      return call;
    });
    const calls = [first, ...others].map(({ promise }) => inSlot('group', () => promise).catch(() => 'failed'));
    others[0].resolve('answer');
    await calls[1];
    first.reject(new Error('no answer'));
    await calls[0];
    for (const { resolve } of others) resolve('answer');
    expect(await Promise.all(calls)).toEqual(['failed', ...others.map(() => 'answer')]);
  });
});

describe('the allowance', () => {
  async function counting(auth) {
    const server = await scriptedServer((_, count) => answerWith(left(100 - count)));
    const git = githubHost({ apiUrl: server.url, auth });
    for (const repo of ['acme/a', 'acme/b', 'other/a', 'acme/public']) await git.ref(repo, MAIN);
    return ['acme/a', 'acme/new', 'other/a', 'acme/public', 'third/a'].map((repo) => git.allowance(repo)?.remaining);
  }

  it("is a token's, also for a repository that was not called yet", async () => {
    expect(await counting(async () => 'token')).toEqual([96, 96, 96, 96, 96]);
  });

  it("is an installation's, except where the App is not installed", async () => {
    const auth = async (repo: string) =>
      repo === 'acme/public' ? Promise.reject(new NotInstalledError('No.')) : `ghs_${repo.length}`;
    expect(await counting(auth)).toEqual([98, 98, 97, 96, undefined]);
  });

  it('counts a call that is under way, and is not raised by its late answer', async () => {
    const held = [];
    const server = await scriptedServer((_, count) =>
      count === 1 ? new Promise((resolve) => held.push(resolve)) : answerWith(left(50)),
    );
    const git = githubHost({ apiUrl: server.url, auth: async () => 'token' });
    const slow = git.ref('acme/a', MAIN);
    await eventually(() => expect(held).toHaveLength(1));
    await git.ref('acme/a', MAIN);
    expect(git.allowance('acme/a').remaining).toBe(49);
    held[0](answerWith(left(99)));
    await slow;
    expect(git.allowance('acme/a').remaining).toBe(50);
  });

  it('is left to deployments by previews of many repositories at once', async () => {
    const server = await scriptedServer((_, count) => answerWith(left(40 - count)));
    const { git } = githubForPreviews({ apiUrl: server.url, auth: async () => 'token' });
    await git.ref('acme/first', MAIN);
    await Promise.allSettled(range(50).map((index) => git.ref(`acme/${index}`, MAIN)));
    expect((await failureOf(git.ref('acme/last', MAIN))).message).toContain('kept for deployments');
    expect(server.requests).toHaveLength(10);
  });
});
