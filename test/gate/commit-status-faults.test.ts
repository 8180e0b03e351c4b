import { describe, expect, it } from 'vitest';
import { range } from '../hosts/support.js';
import { type Answer, refusal } from '../rig/github/http.js';
import { type Harness, startPipeline } from './harness.js';

// What GitHub may have against a commit status, through its real client.

async function start(answer: (path: string) => Answer | undefined) {
  const pipeline = await startPipeline({ cart: {} });
  pipeline.context.settings.commitStatus = true;
  const end = pipeline.github.intercept(({ method, path }) => (method === 'POST' ? answer(path) : undefined));
  return { pipeline, end };
}

const posts = ({ github }: Harness) => github.calls.filter(({ method }) => method === 'POST');
const complaints = ({ logs }: Harness) => logs.filter(({ level }) => level !== 'info');

describe('a token that may not post statuses', () => {
  it.each([
    [403, 'Resource not accessible by personal access token'],
    [404, 'Not Found'],
  ])('(%i) gets one warning and few tries, and the statuses follow once it may', async (status, message) => {
    const { pipeline, end } = await start(() => refusal(status, message));
    const commits = [];
    for (const n of range(20)) commits.push(await pipeline.pushed({ 'docs/notes.md': `${n}` }));
    expect(posts(pipeline)).toHaveLength(1);
    for (const _ of range(30)) await pipeline.sweep();
    // After 1, 2, 4, 8 and 16 minutes.
    expect(posts(pipeline)).toHaveLength(6);
    expect(complaints(pipeline)).toMatchObject([
      { level: 'warn', cause: expect.stringContaining('Commit statuses: write') },
    ]);

    end();
    for (const _ of range(3)) await pipeline.sweep();
    expect(pipeline.github.statuses.map(({ sha }) => sha).sort()).toEqual(commits.sort());
    expect([await pipeline.store.reports.all(), await pipeline.store.statusHolds.all()]).toEqual([[], []]);
  });
});

describe('a status', () => {
  it.each([
    ['is rate-limited', refusal(403, 'You have exceeded a secondary rate limit', { 'retry-after': '600' })],
    ['is answered 429', refusal(429, 'Too many requests')],
    ['is refused', refusal(403, 'Resource not accessible by integration')],
    ['meets an outage', refusal(500, 'Server Error')],
  ])('that %s gets one warning, and deployments go on', async (_, answer) => {
    const { pipeline } = await start(() => answer);
    for (const n of range(3)) {
      const commit = await pipeline.pushed({ 'apps/cart/cm.yaml': `${n}` });
      expect(await pipeline.permit('cart')).toBe(commit);
    }
    expect(posts(pipeline)).toHaveLength(answer.status === 500 ? 3 : 1);
    expect(complaints(pipeline)).toMatchObject([{ message: 'could not post a commit status' }]);
  });

  it('that GitHub finds invalid is given up, and holds up no other', async () => {
    let isFirst = true;
    const { pipeline } = await start(() => (isFirst ? refusal(422, 'Validation Failed') : undefined));
    await pipeline.pushed({ 'docs/notes.md': 'one' });
    isFirst = false;
    const second = await pipeline.pushed({ 'docs/notes.md': 'two' });
    await pipeline.sweep();
    expect(pipeline.github.statuses).toMatchObject([{ sha: second }]);
    expect(complaints(pipeline)).toHaveLength(1);
  });
});
