import { describe, expect, it, onTestFinished } from 'vitest';
import { readOverview } from '../../lib/gate/status/overview.js';
import { sweep } from '../../lib/gate/sweep.js';
import { appAuth } from '../../lib/git/github/credentials.js';
import { githubHost } from '../../lib/git/github/host.js';
import { cachedTrees } from '../../lib/watch/trees/trees.js';
import { range } from '../hosts/support.js';
import { NOT_FOUND, refusal } from '../rig/github/http.js';
import { addGitHubApp } from '../rig/lambda-github-app.js';
import { createRepository } from '../rig/repository.js';
import { REPO, startPipeline } from './harness.js';

// With a GitHub App, an Application has one source in a repository on which the App is not installed.

const THEIRS = 'vendor/charts';
const MODES = ['pin', 'sync', 'refresh'];

async function start(mode: string, { ref = 'main', allowance = 60 } = {}) {
  const pipeline = await startPipeline({ mail: { mode: 'pin' } }, { files: { 'apps/cart/cm.yaml': 'cart' } });
  const { github, cluster, repository } = pipeline;
  const theirs = createRepository();
  onTestFinished(theirs.remove);
  const theirFirst = theirs.commit({ 'chart/cm.yaml': 'chart' });
  theirs.git(['tag', '-a', '-m', 'release', 'v1.0.0', theirFirst]);
  github.addRepository(THEIRS, theirs);

  const anonymous = { left: allowance, tokensSent: [] };
  const app = addGitHubApp(github, '42', { acme: 1 });
  github.intercept(({ api, path, token }) => {
    if (!path.includes(THEIRS)) return undefined;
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
  cluster.put({ ...pipeline.deployed('cart', { mode, spec: { source: undefined, sources } }), status });

  /** Plays Argo CD's refresh, and gives the commits that pathgate has pinned, synced or had compared since. */
  async function outcome(): Promise<string[] | undefined> {
    await pipeline.drain(0);
    const cart = await pipeline.application('cart');
    if (mode === 'pin') return cart.spec.sources.map(({ targetRevision }) => targetRevision);
    const { 'argocd.argoproj.io/refresh': asked, ...annotations } = cart.metadata.annotations;
    if (!asked) return undefined;
    const sync = { status: 'OutOfSync', revisions: [repository.head(), theirs.head()] };
    const resources = [{ kind: 'ConfigMap', name: 'cm', status: 'OutOfSync' }];
    cluster.put({ ...cart, metadata: { ...cart.metadata, annotations }, status: { ...cart.status, sync, resources } });
    await pipeline.drain(15);
    if (mode === 'sync') return (await pipeline.application('cart')).operation?.sync.revisions;
    return (await pipeline.record('cart')).target.end?.outcome === 'compared' ? sync.revisions : undefined;
  }

  async function pushOurs(): Promise<string> {
    const payload = pipeline.push({ 'apps/cart/cm.yaml': 'new', 'apps/mail/cm.yaml': 'new' });
    await pipeline.deliver(payload);
    return payload.after;
  }

  async function sweepBriefly(): Promise<void> {
    pipeline.clock.time += 60_000;
    await sweep(pipeline.context);
    await pipeline.drain(20);
  }

  const problems = async () =>
    (await readOverview(pipeline.store, pipeline.clock.now())).appStatus(await pipeline.record('cart')).problems;
  return { ...pipeline, theirs, theirFirst, anonymous, connect, outcome, pushOurs, sweep: sweepBriefly, problems };
}

describe.each(MODES)("in mode %s, a third party's public repository", (mode) => {
  it('is read with no credentials, and our own changes arrive', async () => {
    const { sweep, pushOurs, outcome, theirFirst, anonymous, problems } = await start(mode);
    await sweep();
    const ours = await pushOurs();
    expect(await outcome()).toEqual([ours, theirFirst]);
    expect([anonymous.tokensSent, await problems()]).toEqual([[], []]);
  });

  it('moves the Application when its watched files change, and only then', async () => {
    const { sweep, outcome, theirs, first, record } = await start(mode);
    await sweep();
    const { number } = (await record('cart')).target;
    theirs.commit({ 'README.md': 'unrelated' });
    await sweep();
    expect((await record('cart')).target.number).toBe(number);
    const changed = theirs.commit({ 'chart/cm.yaml': 'new' });
    await sweep();
    expect(await outcome()).toEqual([first, changed]);
  });

  it('holds up no change of ours once the allowance is spent', async () => {
    const { sweep, pushOurs, outcome, theirFirst, anonymous, connect, application } = await start(mode);
    await sweep();
    anonymous.left = 0;
    connect();
    await sweep();
    const ours = await pushOurs();
    expect(await outcome()).toEqual([ours, theirFirst]);
    expect((await application('mail')).spec.source.targetRevision).toBe(ours);
  });
});

describe("a third party's repository", () => {
  it.each(['main', 'HEAD', 'v1.0.0', 'v1.*'])('at %s costs none of the allowance while it is idle', async (ref) => {
    const { sweep, anonymous, connect, outcome, first, theirFirst } = await start('pin', { ref });
    await sweep();
    expect(await outcome()).toEqual([first, theirFirst]);
    const { left } = anonymous;
    for (const _ of range(3)) {
      connect();
      await sweep();
    }
    expect(anonymous.left).toBe(left);
  });

  it('whose change cannot be read for the limit is a problem, and stops no other read', async () => {
    const { sweep, theirs, theirFirst, anonymous, problems, pushOurs, outcome } = await start('pin');
    await sweep();
    anonymous.left = 0;
    theirs.commit({ 'chart/cm.yaml': 'new' });
    await sweep();
    expect(await problems()).toMatchObject([
      { code: 'github-unavailable', message: expect.stringContaining('App is not installed') },
    ]);
    const ours = await pushOurs();
    expect(await outcome()).toEqual([ours, theirFirst]);
  });

  it('is read through the API where Git cannot be reached', async () => {
    const { github, sweep, outcome, first, theirFirst } = await start('pin');
    github.intercept(({ api }) => (api ? undefined : { status: 200, body: `003f${'a'.repeat(40)} refs/heads/main\n` }));
    await sweep();
    expect(await outcome()).toEqual([first, theirFirst]);
  });

  it.each([401, 404])('that is private (Git answers %i) is a problem that says to install the App', async (status) => {
    const { github, sweep, problems } = await start('pin');
    github.intercept(({ api, path }) => (path.includes(THEIRS) ? (api ? NOT_FOUND : { status }) : undefined));
    await sweep();
    expect(await problems()).toMatchObject([
      { code: 'repository-unreadable', message: expect.stringContaining(`not installed on ${THEIRS}`) },
    ]);
  });

  it('is sent no commit status', async () => {
    const { context, github, sweep, theirs, logs } = await start('pin');
    context.settings.commitStatus = true;
    for (const n of range(3)) {
      theirs.commit({ 'chart/cm.yaml': `${n}` });
      await sweep();
    }
    expect(github.calls.filter(({ path }) => path.includes('/statuses/'))).toEqual([]);
    expect(logs.filter(({ level }) => level === 'warn')).toMatchObject([{ repo: THEIRS }]);
  });
});
