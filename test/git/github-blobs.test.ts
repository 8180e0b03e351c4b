import { describe, expect, it, onTestFinished } from 'vitest';
import { githubHost } from '../../lib/git/github/host.js';
import { NotInstalledError } from '../../lib/git/github/tokens.js';
import { downloadsFrom } from '../../lib/watch/trees/downloads.js';
import { failureOf, range, scriptedServer } from '../hosts/support.js';
import { refusal } from '../rig/github/http.js';
import { startGitHub } from '../rig/github.js';
import { memoryRepository } from '../rig/memory-git.js';

const REPO = 'acme/fleet';
const texts = (count: number) => range(count).map((index) => `file ${index} ü\n`);
const SECONDARY = 'You have exceeded a secondary rate limit.';

async function start(contents: (string | Buffer)[], { auth = async () => 'token', ...options } = {}) {
  const repository = memoryRepository();
  repository.commit(Object.fromEntries(contents.map((content, index) => [`${index}`, { content }])));
  const github = await startGitHub({ ...options, repositories: { [REPO]: repository } });
  onTestFinished(github.close);
  const git = githubHost({ apiUrl: github.apiUrl, auth });
  const nodes = contents.map((content, index) => ({ sha: repository.resolve(`main:${index}`), size: content.length }));
  const downloads = downloadsFrom(git, REPO, (call) => call());
  return {
    ...{ git, github, nodes },
    answerQueries: (answer) => github.intercept(({ path }) => (path === '/graphql' ? answer : undefined)),
    /** Checks every file, and gives how many each call asked for. */
    async readAll(): Promise<number[]> {
      const found = await Promise.all(nodes.map(downloads.get));
      expect(found.map((bytes, index) => bytes.equals(Buffer.from(contents[index])))).not.toContain(false);
      return github.calls.map(({ blobs }) => blobs.length);
    },
  };
}

describe('files that are asked for together', () => {
  it('take a call for each 200, or each 4 MiB', async () => {
    expect(await (await start(texts(450))).readAll()).toEqual([200, 200, 50]);
    expect(await (await start(texts(12).map((text) => text.padEnd(400_000)))).readAll()).toEqual([10, 2]);
  });

  it('take one each if they are few, binary, long or in another encoding', async () => {
    expect(await (await start(texts(3))).readAll()).toEqual([1, 1, 1]);
    const odd = ['a\0b', 'x'.repeat(600_000), Buffer.from('ü', 'latin1')];
    expect(await (await start([...texts(4), '', ...odd])).readAll()).toEqual([8, 1, 1, 1]);
  });

  it('are not believed unless they have their ids', async () => {
    const { nodes, answerQueries, readAll } = await start(texts(4));
    const repository = Object.fromEntries(nodes.map(({ sha }) => [`b${sha}`, { text: texts(1)[0] }]));
    answerQueries({ status: 200, body: { data: { repository } } });
    expect(await readAll()).toEqual([4, 1, 1, 1]);
  });

  it.for([
    ['is refused', refusal(403, 'Resource not accessible by personal access token')],
    ['is not served', refusal(404, 'Not Found')],
    ['times out', refusal(502, "We couldn't respond to your request in time.")],
    ['has spent its own hourly limit', { status: 200, body: { errors: [{ type: 'RATE_LIMITED' }] } }],
  ])('come through REST when GraphQL %s', async ([, answer]) => {
    const { answerQueries, readAll } = await start(texts(4));
    answerQueries(answer);
    expect(await readAll()).toEqual([4, 1, 1, 1, 1]);
  });

  it.for([
    ['without a token', async () => undefined],
    ['where the App is not installed', () => Promise.reject(new NotInstalledError('No.'))],
  ])('come through REST alone %s', async ([, auth]) => {
    expect(await (await start(texts(4), { auth })).readAll()).toEqual([1, 1, 1, 1]);
  });

  it.for([
    [403, refusal(403, SECONDARY, { 'retry-after': '30' })],
    [200, { status: 200, headers: { 'retry-after': '30' }, body: { errors: [{ message: SECONDARY }] } }],
  ])('wait when GraphQL states a secondary limit with status %i', async ([, answer]) => {
    const { answerQueries, readAll, github } = await start(texts(4));
    answerQueries(answer);
    expect([(await failureOf(readAll())).retryAfterSeconds, github.calls.length]).toEqual([30, 1]);
  });

  it("spend one point, and nothing of REST's hourly limit", async () => {
    const { git, nodes } = await start(texts(4), { limits: {} });
    await git.blob(REPO, nodes[0].sha);
    for (const _ of range(3)) await git.blobs(REPO, nodes);
    expect(git.allowance(REPO)).toEqual({ limit: 5000, remaining: 4999, points: 4 });
  });

  it('are asked for beside REST where that has no prefix, as on github.com', async () => {
    const { url, requests } = await scriptedServer(() => [200, {}]);
    await githubHost({ apiUrl: url, auth: async () => 'token' }).blobs(REPO, [{ sha: 'a'.repeat(40) }]);
    expect(requests.map((request) => request.url)).toEqual(['/graphql']);
  });
});
