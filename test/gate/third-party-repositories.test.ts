import { describe, expect, it, onTestFinished } from 'vitest';
import { githubHost } from '../../lib/git/github/host.js';
import { appAuth } from '../../lib/git/github/tokens.js';
import { cachedTrees } from '../../lib/watch/trees/trees.js';
import { range } from '../hosts/support.js';
import { NOT_FOUND, refusal } from '../rig/github/http.js';
import { createRepository } from '../rig/repository.js';
import { REPO, startPipeline } from './harness.js';

// With a GitHub App, an Application has one source in a repository on which the App is not installed.

const THEIRS = 'vendor/charts';

async function start({ ref = 'main', allowance = 60 } = {}) {
  const pipeline = await startPipeline({ mail: {} }, { files: { 'apps/cart/cm.yaml': 'cart' } });
  const { github, cluster } = pipeline;
  const theirs = createRepository();
  onTestFinished(theirs.remove);
  const theirFirst = theirs.commit({ 'chart/cm.yaml': 'chart' });
  theirs.git(['tag', '-a', '-m', 'release', 'v1.0.0', theirFirst]);
  github.addRepository(THEIRS, theirs);

  const anonymous = { left: allowance, tokensSent: [] };
  const app = github.addApp({ id: 42 });
  app.install('acme');
  github.intercept(({ api, path, token }) => {
    if (!path.includes(THEIRS) || path.endsWith('/installation')) return undefined;
    if (token) anonymous.tokensSent.push(token);
    if (!api || anonymous.left-- > 0) return undefined;
    const reset = `${Math.ceil(Date.now() / 1000) + 3000}`;
    return refusal(403, 'API rate limit exceeded', { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset });
  });
  /** A new process, with no memory of a rate limit. */
  function connect(): void {
    const auth = appAuth({ apiUrl: github.apiUrl, appId: '42', privateKey: app.privateKey });
    const git = githubHost({ apiUrl: github.apiUrl, serverUrl: github.url, auth });
    Object.assign(pipeline.context, { git, statuses: git, trees: cachedTrees(git) });
  }
  connect();

  const sources = [
    { repoURL: github.repoUrl(REPO), path: 'apps/cart', targetRevision: 'main' },
    { repoURL: github.repoUrl(THEIRS), path: 'chart', targetRevision: ref },
  ];
  const synced = { revisions: [pipeline.first, theirFirst], sources };
  const operationState = { phase: 'Succeeded', operation: { sync: synced }, syncResult: synced };
  const status = { sync: { status: 'Synced', ...synced }, history: [{ id: 0, ...synced }], operationState };
  cluster.put({ ...pipeline.deployed('cart', { spec: { source: undefined, sources } }), status });

  const permitted = async () => (await pipeline.permit('cart'))?.split(',');

  const pushOurs = () => pipeline.pushed({ 'apps/cart/cm.yaml': 'new', 'apps/mail/cm.yaml': 'new' });
  const problems = async () => (await pipeline.explain('cart')).problems;

  return {
    ...pipeline,
    theirs,
    theirFirst,
    anonymous,
    connect,
    permitted,
    pushOurs,
    sweep: () => pipeline.sweep(20),
    problems,
  };
}

describe("a third party's repository", () => {
  it('is read with no credentials, and our own changes arrive', async () => {
    const { sweep, pushOurs, permitted, theirFirst, anonymous, problems } = await start();
    await sweep();
    const ours = await pushOurs();
    expect(await permitted()).toEqual([ours, theirFirst]);
    expect([anonymous.tokensSent, await problems()]).toEqual([[], []]);
  });

  it('leads to a permit when its watched files change, and only then', async () => {
    const { sweep, permitted, theirs, first } = await start();
    await sweep();
    theirs.commit({ 'README.md': 'unrelated' });
    await sweep();
    expect(await permitted()).toBeUndefined();
    const changed = theirs.commit({ 'chart/cm.yaml': 'new' });
    await sweep();
    expect(await permitted()).toEqual([first, changed]);
  });

  it('holds up no change of ours once the allowance is spent', async () => {
    const { sweep, pushOurs, permitted, theirFirst, anonymous, connect, permit } = await start();
    await sweep();
    anonymous.left = 0;
    connect();
    await sweep();
    const ours = await pushOurs();
    expect(await permitted()).toEqual([ours, theirFirst]);
    expect(await permit('mail')).toBe(ours);
  });

  it.each(['HEAD', 'v1.*'])('at %s costs none of the allowance while it is idle', async (ref) => {
    const { sweep, anonymous, connect, explain, theirFirst } = await start({ ref });
    await sweep();
    expect((await explain('cart')).sources[1].head).toBe(theirFirst);
    const { left } = anonymous;
    for (const _ of range(2)) {
      connect();
      await sweep();
    }
    expect(anonymous.left).toBe(left);
  });

  it('whose change cannot be read for the limit is a problem, and holds up only its own Application', async () => {
    const { sweep, theirs, anonymous, problems, pushOurs, permitted, permit, connect } = await start();
    await sweep();
    anonymous.left = 0;
    const changed = theirs.commit({ 'chart/cm.yaml': 'new' });
    await sweep();
    expect(await problems()).toMatchObject([
      { code: 'github-unavailable', message: expect.stringContaining('App is not installed') },
    ]);
    const ours = await pushOurs();
    expect([await permit('mail'), await permitted()]).toEqual([ours, undefined]);
    anonymous.left = 60;
    connect();
    await sweep();
    expect(await permitted()).toEqual([ours, changed]);
  });

  it('is read through the API where Git cannot be reached', async () => {
    const { github, sweep, explain, theirFirst } = await start();
    github.intercept(({ api }) => (api ? undefined : { status: 200, body: `003f${'a'.repeat(40)} refs/heads/main\n` }));
    await sweep();
    expect((await explain('cart')).sources[1].head).toBe(theirFirst);
  });

  it.each([401, 404])('that is private (Git answers %i) is a problem that says to install the App', async (status) => {
    const { github, sweep, problems } = await start();
    github.intercept(({ api, path }) => (path.includes(THEIRS) ? (api ? NOT_FOUND : { status }) : undefined));
    await sweep();
    expect(await problems()).toMatchObject([
      { code: 'repository-unreadable', message: expect.stringContaining(`not installed on ${THEIRS}`) },
    ]);
  });

  it('is sent no commit status', async () => {
    const { context, github, sweep, theirs, logs } = await start();
    context.settings.commitStatus = true;
    for (const n of range(3)) {
      theirs.commit({ 'chart/cm.yaml': `${n}` });
      await sweep();
    }
    expect(github.calls.filter(({ path }) => path.includes('/statuses/'))).toEqual([]);
    expect(logs.filter(({ level }) => level === 'warn')).toMatchObject([{ repo: THEIRS }]);
  });
});
