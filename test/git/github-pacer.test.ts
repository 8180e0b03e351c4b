import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { githubHost } from '../../lib/git/github/host.js';
import { CALLS_AT_ONCE } from '../../lib/git/github/slots.js';
import { spentBy } from '../../lib/git/shares.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { eventually, failureOf, range } from '../hosts/support.js';
import { startGitHub } from '../rig/github.js';
import { memoryRepository } from '../rig/memory-git.js';

const REPO = 'acme/fleet';

/** Each client stands for a process. They have one token, and share only the table. */
async function start(options: object = { limits: {} }) {
  const repository = memoryRepository();
  const commit = repository.commit({ a: 'a' });
  const github = await startGitHub({ ...options, repositories: { [REPO]: repository } });
  onTestFinished(github.close);
  const table = memoryTable();
  const client = (own = {}) => githubHost({ apiUrl: github.apiUrl, auth: async () => 'token', table, ...own });
  const read = (git) => git.tree(REPO, commit, false);
  /** Eight calls at once, until each has been refused. Gives the refusals. */
  const flood = (git) =>
    Promise.all(
      range(8)
        .map(async () => {
          for (;;) await read(git);
        })
        .map(failureOf),
    );
  const refused = () => github.calls.filter(({ status }) => status === 403).length;
  return { github, table, client, read, flood, refused };
}

describe('the pacer', () => {
  it("keeps many processes under GitHub's limit for a minute, with pushes first, and goes on after it", async () => {
    const { github, client, read, flood, refused } = await start();
    const previews = range(2).map(() => client({ work: 'previews' }));
    const others = range(10).map(() => client());

    const [[refusal]] = await Promise.all(previews.map(flood));
    expect(refusal.message).toContain("minute's allowance is kept for deployments");
    const ofPreviews = github.calls.length;
    expect(ofPreviews).toBeGreaterThanOrEqual(450);
    expect(ofPreviews).toBeLessThanOrEqual(450 + 2 * 12);

    // A new process starts no new share.
    await flood(client({ work: 'previews' }));
    expect(github.calls.length - ofPreviews).toBeLessThanOrEqual(12);

    const [[last]] = await Promise.all(others.map(flood));
    expect([last instanceof UnavailableError, last.retryAfterSeconds > 0, refused()]).toEqual([true, true, 0]);
    expect(github.calls.length).toBeGreaterThanOrEqual(700);
    expect(spentBy('sweep', others[0].allowance(REPO))).toBe("minute's");

    const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    onTestFinished(() => later.mockRestore());
    await Promise.all([...previews, ...others].map(read));
    expect(refused()).toBe(0);
  });

  it("keeps the plans and previews of AWS under GitHub's limit on calls at once", async () => {
    const { github, client, read, refused } = await start();
    github.setLatency(30);
    const clients = [
      ...range(5).map(() => client({ atOnce: CALLS_AT_ONCE.lambda })),
      ...range(2).map(() => client({ atOnce: CALLS_AT_ONCE.preview })),
    ];
    await Promise.all([
      ...clients.flatMap((git) => range(20).map(() => read(git))),
      ...range(10).map(() => read(client())),
    ]);
    expect(refused()).toBe(0);
  });

  it('lets ten calls pass with no word to the table, and has the next report without waiting for it', async () => {
    const { table, client, read } = await start();
    const asked = [];
    const hang = (name: string) => () => new Promise(() => asked.push(name));
    const git = client({ table: { ...table, put: hang('put'), query: hang('query') } });
    for (const _ of range(10)) await read(git);
    expect(asked).toEqual([]);
    const timeOuts = vi.spyOn(AbortController.prototype, 'abort');
    onTestFinished(() => timeOuts.mockRestore());
    await read(git);
    await read(git);
    expect([asked.sort(), timeOuts.mock.calls.filter(([why]) => /no answer/.test(why))]).toEqual([
      ['put', 'query'],
      [],
    ]);
  });

  it.for([
    ['fails', () => Promise.reject(new UnavailableError('away'))],
    ['hangs', () => new Promise(() => {})],
  ])('fails no call when the table %s', async ([, fault]) => {
    const { table, client, read } = await start();
    const git = client({ table: { ...table, put: fault, query: fault } });
    for (const _ of range(40)) await read(git);
    expect(git.allowance(REPO).points).toBe(40);
  });

  it('counts a write as five points, and each credential apart', async () => {
    const { table, client, read, github } = await start();
    const git = client();
    await read(git);
    const sha = github.calls[0].path.split('/').at(-1);
    for (const _ of range(2)) await git.post(REPO, sha, { context: 'a', state: 'success', description: '' });
    await eventually(async () => expect(await table.query('github-limit')).toHaveLength(1));
    const [same, other] = [client(), client({ auth: async () => 'another' })];
    for (const _ of range(13)) await Promise.all([same, other].map(read));
    expect([same, other].map((one) => one.allowance(REPO).points)).toEqual([24, 13]);
  });

  it('leaves a server alone that states no limit', async () => {
    const { table, client, read } = await start({});
    const git = client();
    for (const _ of range(30)) await read(git);
    expect([git.allowance(REPO), await table.query('github-limit')]).toEqual([undefined, []]);
  });
});
