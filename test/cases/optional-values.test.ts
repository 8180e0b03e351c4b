import { describe, expect, test } from 'vitest';
import { callPathgate } from './in-process.js';
import { moved, scene, URL, withSources } from './support.js';

const CHART = { repoURL: 'https://charts.example.com', chart: 'redis', targetRevision: '1.0.0' };

const cache = (choice, paths, ...valueFiles) =>
  withSources(
    'cache',
    [
      { ...CHART, helm: { ignoreMissingValueFiles: true, valueFiles: valueFiles.map((file) => `$values/${file}`) } },
      { repoURL: URL, targetRevision: 'main', ref: 'values' },
    ],
    { paths, annotations: { 'pathgate/paths': choice } },
  );

async function findings(git, app) {
  const { stdout } = await callPathgate(['doctor', '--json', '--repo', git.dir, '--apps', git.save([app])]);
  return JSON.parse(stdout).findings;
}

/** Whether each push moves it, on which `affected` and the gate must agree. */
async function movesAt(git, app, ...changes) {
  const pushes = changes.map((change) => git.push(change));
  const { decisions } = await git.replay(pushes, [app]);
  const played = decisions.map(({ affected }) => affected);
  const compared = [];
  for (const { before, after } of pushes)
    compared.push(moved((await git.affected(before, after, [app])).decisions).length > 0);
  expect(compared).toEqual(played);
  return played;
}

describe('optional value files of which none exists yet', () => {
  test.for([
    ['auto', 'values/cache.yaml'],
    ['annotation', 'values/cache.yaml'],
    ['annotation', 'values/$ARGOCD_APP_NAME.yaml'],
    ['annotation', '*/cache.yaml'],
  ])("alone count with %s and doctor's annotation: %s", async ([choice, name], context) => {
    const git = scene(context);
    const [{ annotation }] = await findings(git, cache('annotation', null, name, 'eu/values.yaml'));
    const app = cache(choice, annotation, name, 'eu/values.yaml');
    expect(await findings(git, app)).toEqual([]);
    const file = (text) => ({ 'values/cache.yaml': text });
    const changes = [{ 'README.md': '2' }, file('a: 1'), { 'README.md': '3' }, file(null), { 'README.md': '4' }];
    expect(await movesAt(git, app, ...changes)).toEqual([false, true, false, true, false]);
  });

  test('are not missed under a mistyped annotation, and doctor says so', async (context) => {
    const git = scene(context);
    const app = cache('annotation', '/valeus/cache.yaml', 'values/cache.yaml');
    expect((await findings(git, app)).map(({ code }) => code)).toContain('nothing-to-watch');
    expect(await movesAt(git, app, { 'values/cache.yaml': 'a: 1' })).toEqual([true]);
  });

  test('are not missed behind a symlink', async (context) => {
    const git = scene(context, { 'real/other.yaml': '' });
    const app = cache('annotation', '/values/cache.yaml', 'values/cache.yaml');
    const link = { values: { content: 'real', mode: '120000' } };
    expect(await movesAt(git, app, link, { 'real/cache.yaml': 'a: 1' })).toEqual([true, true]);
  });
});
