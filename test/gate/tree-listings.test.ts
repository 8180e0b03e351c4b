import { describe, expect, it } from 'vitest';
import { githubSnapshots } from '../../lib/analysis/files/github.js';
import { githubHost } from '../../lib/git/github/host.js';
import type { Answer } from '../rig/github/http.js';
import { fleetOf, type Harness, REPO, startPipeline } from './harness.js';

const failRecursive = ({ github }: Harness, answer: Answer) =>
  github.intercept(({ query }) => (query.has('recursive') ? answer : undefined));
const recursiveCalls = ({ github }: Harness) => github.calls.filter(({ path }) => path.includes('recursive'));

describe('a recursive listing that fails', () => {
  it.each([
    ['502', { status: 502 }],
    ['a dropped connection', { status: 0 }],
    ['a body that is cut short', { status: 200, body: '{"tree":[' }],
  ])('with %s gives way to single levels, and is not tried for each push', async (_, answer) => {
    const pipeline = await startPipeline(fleetOf(30));
    failRecursive(pipeline, answer);
    await pipeline.pushed({ 'apps/app-1/cm.yaml': 'new' });
    expect(pipeline.patched()).toEqual(['app-1']);
    expect(recursiveCalls(pipeline).length).toBeLessThanOrEqual(6);

    await pipeline.sync('app-1');
    await pipeline.drain();
    pipeline.forgetCalls();
    await pipeline.pushed({ 'apps/app-2/cm.yaml': 'new' });
    expect([pipeline.patched(), recursiveCalls(pipeline)]).toEqual([['app-2'], []]);
  });

  it('is still tried after an outage in which single levels failed too', async () => {
    const pipeline = await startPipeline(fleetOf(2));
    const end = pipeline.github.intercept(({ path }) => (path.includes('/trees/') ? { status: 502 } : undefined));
    await pipeline.pushed({ 'apps/app-1/cm.yaml': 'new' });
    end();
    pipeline.forgetCalls();
    await pipeline.drain(5);
    expect(pipeline.patched()).toEqual(['app-1']);
    expect(recursiveCalls(pipeline)).toMatchObject([{ status: 200 }]);
  });

  it('with a Retry-After is waited for', async () => {
    const pipeline = await startPipeline(fleetOf(2));
    failRecursive(pipeline, { status: 503, headers: { 'retry-after': '30' } });
    await pipeline.pushed({ 'apps/app-1/cm.yaml': 'new' });
    expect(pipeline.github.calls.filter(({ path }) => path.includes('/trees/'))).toMatchObject([{ status: 503 }]);
  });

  it('does not keep doctor from seeing every file', async () => {
    const pipeline = await startPipeline(fleetOf(2));
    failRecursive(pipeline, { status: 502 });
    const options = { apiUrl: pipeline.github.apiUrl, auth: async () => 'token' };
    const { files } = await githubSnapshots(githubHost(options), options)(REPO, pipeline.first);
    expect([...files.keys()].sort()).toEqual([
      'apps/app-0/cm.yaml',
      'apps/app-1/cm.yaml',
      'base/cm.yaml',
      'docs/notes.md',
    ]);
  });
});
