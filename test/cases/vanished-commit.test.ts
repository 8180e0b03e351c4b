import { expect, test } from 'vitest';
import { startGitHub } from '../rig/github.js';
import { app, moved, scene } from './support.js';

test('the stored fingerprint decides once the deployed commit is gone (argo-cd 21014)', async (context) => {
  const git = scene(context);
  const unrelated = git.push({ 'README.md': '2' });
  const relevant = git.push({ 'apps/mail/cm.yaml': '2' });
  const github = await startGitHub({ repositories: { 'acme/fleet': git } });
  context.onTestFinished(github.close);
  let gone = false;
  github.intercept(({ path }) => {
    gone ||= path.endsWith(`/git/trees/${unrelated.after}`);
    return gone && path.includes(git.first) ? { status: 404, body: { message: 'Not Found' } } : undefined;
  });

  const env = { GITHUB_TOKEN: 'token', GITHUB_API_URL: github.apiUrl };
  const apps = [app('cart'), app('mail')];
  const { decisions } = await git.replay([unrelated, relevant], apps, { repo: null, env });
  expect(gone).toBe(true);
  expect(moved(decisions)).toEqual(['mail']);
  expect(decisions.at(-1)).toMatchObject({ app: 'argocd/cart', revision: git.first });
});
