import { describe, expect, it } from 'vitest';
import { generatorMatcher } from '../../lib/watch/generators/match.js';
import { setWatchOf } from '../../lib/watch/generators/watch.js';

const SERVER = 'https://github.com';
const git = (fields: object) => ({ git: { repoURL: `${SERVER}/acme/fleet.git`, revision: 'main', ...fields } });
const items = (paths: string[]) =>
  paths.map((path) => (path[0] === '!' ? { path: path.slice(1), exclude: true } : { path }));
const dirs = (...paths: string[]) => git({ directories: items(paths) });
const files = (...paths: string[]) => git({ files: items(paths) });
const list = (...elements: object[]) => ({ list: { elements } });
const matrix = (...generators: object[]) => ({ matrix: { generators } });
const CLUSTERS = { clusters: {} };
const watchOf = (...generators: unknown[]) => setWatchOf({ spec: { generators } }, SERVER);

/** Whether a walk from the root would find it. A directory ends in a slash. */
function sees(generator: object, given: string): boolean {
  const path = given.replace(/\/$/, '');
  const parents = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
  return (watchOf(generator).byRepository.get('acme/fleet') ?? [])
    .map(generatorMatcher)
    .some(({ selects, looksInto }) => parents.every(looksInto) && selects(path, given !== path));
}

describe('what a set is watched for', () => {
  it.each([
    ['directories', dirs('apps/*', '!apps/old'), ['apps/a/'], ['apps/a/b/', 'apps/old/', 'apps/x.yaml', 'docs/a/']],
    [
      'files, with either globbing',
      files('envs/**/config.json', '!envs/old/*'),
      ['envs/config.json', 'envs/a/b/config.json'],
      ['envs/a/other.json', 'envs/old/config.json', 'docs/config.json'],
    ],
    ['a directory named as a file', files('./envs'), ['envs/a/b.yaml'], ['envs-old/a.yaml']],
    [
      'a matrix in a merge',
      { merge: { generators: [CLUSTERS, matrix(CLUSTERS, dirs('apps/*'))] } },
      ['apps/a/'],
      ['apps/a/b/'],
    ],
    [
      'paths from a list',
      matrix(list({ env: 'dev' }, { env: 'prod' }), files('envs/{{ .env }}/*.yaml', '!envs/{{env}}/skip.yaml')),
      ['envs/dev/a.yaml', 'envs/prod/a.yaml'],
      ['envs/test/a.yaml', 'envs/dev/skip.yaml'],
    ],
    [
      'files in the directories of the first generator',
      matrix(dirs('apps/*', '!apps/old'), files('{{.path.path}}/config.json')),
      ['apps/a/', 'apps/a/config.json'],
      ['apps/a/deployment.yaml', 'apps/old/config.json', 'docs/a/config.json'],
    ],
    [
      'a folder of files in those',
      matrix(dirs('apps/*'), files('{{path}}/envs')),
      ['apps/a/envs/x.json'],
      ['apps/a/x.json'],
    ],
    [
      'paths from a cluster',
      matrix(CLUSTERS, dirs('clusters/{{name}}/*', '!clusters/{{name}}/old')),
      ['clusters/a/x/', 'clusters/eu/a/x/', 'clusters/a/old/'],
      ['apps/a/', 'clusters/a/x.yaml'],
    ],
    ['a path that may be the root', matrix(CLUSTERS, files('{{dir}}/c.json')), ['c.json', 'a/b/c.json'], ['a/d.json']],
    [
      'a condition',
      matrix(CLUSTERS, files('envs/{{ if .prod }}prod{{ else }}dev{{ end }}/a.json')),
      ['envs/prod/a.json', 'envs/dev/a.json'],
      ['apps/a.json'],
    ],
  ])('%s', (_, generator, seen, unseen) => {
    expect([...seen, ...unseen].filter((path) => sees(generator, path))).toEqual(seen);
  });

  it('is in each repository and ref that a list names', () => {
    const { byRepository, unwatched } = watchOf(
      matrix(
        list({ name: 'one', at: { ref: 'main' } }, { name: 'Two', at: { ref: 'next' } }),
        git({ repoURL: `${SERVER}/acme/{{name}}`, revision: '{{.at.ref}}', directories: items(['*']) }),
      ),
    );
    const refs = [...byRepository].map(([repo, [{ ref }]]) => `${repo} ${ref}`);
    expect([refs, unwatched]).toEqual([['acme/one main', 'acme/two next'], undefined]);
  });

  it('names a revision that only the controller knows, and keeps the other generators', () => {
    const { byRepository, unwatched } = watchOf(
      matrix(CLUSTERS, git({ revision: '{{metadata.labels.ref}}', files: items(['a.json']) })),
      dirs('apps/*'),
    );
    expect([byRepository.get('acme/fleet').length, unwatched]).toEqual([
      1,
      expect.stringContaining('{{metadata.labels.ref}}'),
    ]);
  });

  it('is nothing at a fixed commit, on another host, or in a malformed set', () => {
    const fixed = git({ revision: 'a'.repeat(40), directories: items(['*']) });
    const elsewhere = git({ repoURL: 'https://gitlab.com/acme/fleet', directories: items(['*']) });
    expect(watchOf(fixed, elsewhere, null, 7, { git: 'x' }, { matrix: { generators: 'x' } }).byRepository.size).toBe(0);
  });

  it('says so where it would not fit into the table', () => {
    const elements = Array.from({ length: 5000 }, (_, index) => ({ env: `environment-${index}` }));
    const { byRepository, unwatched } = watchOf(matrix(list(...elements), files('envs/{{env}}/config.json')));
    expect(unwatched).toContain('over');
    expect(JSON.stringify([...byRepository]).length).toBeLessThan(250_000);
  });
});
