import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseRepositoryUrl, repositoryOn } from '../../lib/git/refs.js';

const seeded = { seed: 1, numRuns: 1000 };
const GITHUB = 'https://github.com';
const CONNECTION = 'git-http/111122223333/eu-west-1/0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f';

describe('repository URLs', () => {
  it('agrees on every spelling of one repository', () => {
    const spelling = fc.tuple(
      fc.constantFrom(
        '',
        'git@',
        'https://',
        'http://',
        'ssh://git@',
        'git+ssh://git@',
        'https://x-access-token:p%40ss@',
      ),
      fc.constantFrom('', 'ssh.', 'altssh.', 'www.'),
      fc.constantFrom('/', ':', ':443/', ':/', '//', './'),
      fc.stringMatching(/^[a-z0-9][a-z0-9-]{0,8}\/\.?[a-z0-9_][a-z0-9_-]{0,8}(\.js)?$/),
      fc.constantFrom('', '.git', '/', '.git/'),
    );
    fc.assert(
      fc.property(spelling, fc.boolean(), ([start, subdomain, separator, repository, end], shout) => {
        const written = `${start}${subdomain}github.com${separator}${repository}${end}`;
        const url = shout ? written.toUpperCase() : written;
        expect(parseRepositoryUrl(url)).toEqual({ host: 'github.com', repository });
        expect(repositoryOn(GITHUB, url)).toBe(repository);
      }),
      seeded,
    );
  });

  it.each([
    ['https://git.example.com/', 'git@git.example.com:acme/fleet.git'],
    ['https://ssh.example.com', 'https://ssh.example.com/acme/fleet'],
    ['http://127.0.0.1:8080', 'http://127.0.0.1:8080/acme/fleet.git'],
    ['http://[::1]:8080', 'http://[::1]:8080/acme/fleet.git'],
    [GITHUB, `https://codeconnections.eu-west-1.amazonaws.com/${CONNECTION}/acme/fleet.git`],
    [GITHUB, `https://codestar-connections.eu-west-1.amazonaws.com/${CONNECTION}/Acme/Fleet`],
    ['https://git.example.com', `https://codeconnections.cn-north-1.amazonaws.com.cn/${CONNECTION}/acme/fleet.git`],
  ])('finds a repository on %s', (server, url) => {
    expect(repositoryOn(server, url)).toBe('acme/fleet');
  });

  it.each([
    'https://github.com.example.com/acme/fleet',
    'https://notgithub.com/acme/fleet',
    'https://githubxcom/acme/fleet',
    'https://gist.github.com/acme/fleet',
    'https://github.com@example.com/acme/fleet',
    'https://example.com#@github.com/acme/fleet',
    'https://example.com\\@github.com/acme/fleet',
    'example.com:x@github.com/acme/fleet',
    'https://example.com/github.com/acme/fleet',
    'https://gıthub.com/acme/fleet',
    'https://github.com/../fleet',
    'https://github.com/acme/..',
    'https://github.com/acme/...git',
    'https://github.com/acme/.git',
    'https://github.com/acme/%2e%2e',
    'https://github.com/acme/fleet?x=1',
    'https://github.com/acme/fleet/tree/main',
    'https://github.com/acme',
    `https://codeconnections.eu-west-1.amazonaws.com.example.com/${CONNECTION}/acme/fleet.git`,
    `https://codeconnections.eu-west-1.amazonaws.com/${CONNECTION}/group/acme/fleet.git`,
    'oci://github.com/acme/fleet',
    '',
  ])('finds no repository on github.com in %j', (url) => {
    expect(repositoryOn(GITHUB, url)).toBeUndefined();
  });

  it('finds nothing on a server whose URL is malformed', () => {
    expect(repositoryOn('not a URL', `${GITHUB}/acme/fleet`)).toBeUndefined();
  });

  it('gives only names that stay two segments of an API URL', () => {
    const piece = fc.oneof(
      fc.constantFrom('a', 'a', '.', '..', '.git', '/', '%2f', '?'),
      fc.string({ unit: 'binary', maxLength: 1 }),
    );
    const part = fc.string({ unit: piece, maxLength: 3 });
    let accepted = 0;
    fc.assert(
      fc.property(part, part, (owner, name) => {
        const repository = repositoryOn(GITHUB, `${GITHUB}/${owner}/${name}`);
        if (repository === undefined) return;
        accepted++;
        expect(new URL(`${GITHUB}/repos/${repository}/git`).pathname).toBe(`/repos/${repository}/git`);
        expect(repository.split('/')).toHaveLength(2);
      }),
      { ...seeded, numRuns: 5000 },
    );
    expect(accepted).toBeGreaterThan(20);
  });
});
