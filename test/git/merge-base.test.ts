import { expect, it } from 'vitest';
import { githubForPreviews } from '../../lib/git/github/pull-requests.js';
import { scriptedServer } from '../hosts/support.js';

const [base, head, sha] = [...'abc'].map((digit) => digit.repeat(40));

it.each([
  ['a page that has no patches', 200, ['2']],
  ['the first page only if GitHub has no second', 404, ['2', '1']],
])('the merge base is read from %s', async (_, status, pages) => {
  const answer = (_request, count) => [count === 1 ? status : 200, { merge_base_commit: { sha } }];
  const { url: apiUrl, requests } = await scriptedServer(answer);
  const { pullRequests } = githubForPreviews({ apiUrl, auth: async () => 'token' });
  expect(await pullRequests.mergeBase('acme/fleet', base, head)).toBe(sha);
  expect(requests.map(({ url }) => new URL(url, apiUrl).searchParams.get('page'))).toEqual(pages);
});
