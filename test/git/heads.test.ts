import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { headsOf } from '../../lib/git/heads.js';

const REPO = 'acme/fleet';
const numbered = (count: number, name: (index: number) => string) => Array.from({ length: count }, (_, at) => name(at));
const previews = (count: number) => numbered(count, (index) => `preview/${index}`);
const branches = (names: string[]) => names.map((name) => `refs/heads/${name}`);
const timeOut = () => Promise.reject(new UnavailableError('No answer.'));

/** Every tag is annotated. `fault` may answer a listing in the host's place. */
function hostWith(names: string[]) {
  const objectOf = (name: string) => ({ type: name.startsWith('refs/tags/') ? 'tag' : 'commit', sha: `of ${name}` });
  const host = { names: new Set(names), calls: [], fault: (_prefix: string) => undefined };
  const answers = {
    defaultBranch: () => 'main',
    ref: (name) => (host.names.has(name) ? objectOf(name) : undefined),
    refs: (prefix) =>
      host.fault(prefix) ??
      [...host.names].filter((name) => name.startsWith(prefix)).map((name) => ({ name, object: objectOf(name) })),
    tag: (sha) => ({ type: 'commit', sha: `commit ${sha}` }),
  };
  const git = Object.fromEntries(
    Object.entries(answers).map(([kind, answer]) => [
      kind,
      async (_repo, subject = '') => {
        host.calls.push(`${kind} ${subject}`.trim());
        return answer(subject);
      },
    ]),
  );
  /** One run, which gives the cursors for the next. */
  async function read(cursors, expected = cursors) {
    host.calls.length = 0;
    const heads = headsOf(git, REPO, expected);
    const resolve = (ref) => heads.resolve(ref).catch(({ message }) => ({ problem: { code: 'thrown', message } }));
    const found = [];
    for (const { ref, head } of cursors) found.push({ ref, head, ...(await resolve(ref)) });
    return found;
  }
  return Object.assign(host, { git, read });
}

const unseen = (refs: string[]) => refs.map((ref) => ({ ref }));
const withProblem = (cursors) => cursors.filter(({ problem }) => problem).map(({ ref }) => ref);

describe('reading many refs', () => {
  it('gives what single calls give', async () => {
    const host = hostWith([
      ...branches(['main', 'both', '1.x', 'a.1', 'a.2', '🍎', '🍏']),
      ...['both', '1.0.0', '1.2.0', 'v2.0.0', 'app/3.0.0'].map((name) => `refs/tags/${name}`),
      ...numbered(5, (index) => `refs/pull/${index}/head`),
    ]);
    const cursors = unseen([
      ...[
        'HEAD',
        'main',
        'both',
        '1.x',
        '1.*',
        '>=9',
        '1.0.0',
        '* (prefix app/)',
        '3.0.0 (prefix app/)',
        'gone',
        'a..b',
      ],
      ...['refs/heads/both', 'refs/tags/both', 'refs/stash', 'refs/pull/1/head', 'a.1', '🍎', '🍏'],
      ...numbered(7, (index) => `pull/${index}/head`),
    ]);
    const singly = await host.read(cursors, []);
    expect(await host.read(cursors)).toEqual(singly);
    expect(host.calls.filter((call) => call.startsWith('ref'))).toEqual([
      'refs refs/heads/',
      'refs refs/tags/',
      'ref refs/stash',
      'refs refs/pull/',
    ]);
  });

  it('makes three calls for 300 branches of which 100 are deleted, HEAD, and annotated tags', async () => {
    const tags = numbered(20, (index) => `${index}.0.0`);
    const host = hostWith([...branches(['main', ...previews(300)]), ...tags.map((tag) => `refs/tags/${tag}`)]);
    const first = await host.read(unseen(['HEAD', ...previews(300), ...tags, ...tags.map((tag) => `^${tag}`)]));
    for (const name of branches(previews(100))) host.names.delete(name);
    const second = await host.read(first);
    expect([withProblem(second), host.calls.length]).toEqual([previews(100), 6]);
    expect(await host.read(second)).toEqual(second);
    expect(host.calls).toEqual(['defaultBranch', 'refs refs/heads/', 'refs refs/tags/']);
  });

  it.each([
    [numbered(4, (index) => `v1.${index}`), 'refs refs/heads/v1'],
    [['a🍎', 'a🍏', 'a🍐', 'a🍑'], 'refs refs/heads/a'],
  ])('lists only what %j have in common', async (names, call) => {
    const host = hostWith(branches(names));
    expect([withProblem(await host.read(unseen(branches(names)))), host.calls]).toEqual([[], [call]]);
  });

  it('does not take a listing that leaves refs out for their deletion', async () => {
    const host = hostWith(branches(previews(10)));
    const first = await host.read(unseen(previews(10)));
    host.fault = () => [];
    expect(await host.read(first)).toEqual(first);
  });
});

describe('reading a few refs', () => {
  it('asks for each, and for one that is known to be missing in a way that can be cached', async () => {
    const host = hostWith(branches(['main']));
    await host.read(await host.read(unseen(branches(['main', 'gone']))));
    expect(host.calls).toEqual(['ref refs/heads/main', 'refs refs/heads/gone']);
  });
});

describe('a listing that fails', () => {
  const names = ['main', ...previews(300)];

  it('gives way to narrower ones, and is not tried in each run', async () => {
    const host = hostWith(branches(names));
    host.fault = (prefix) => (prefix === 'refs/heads/' ? timeOut() : undefined);
    const first = await host.read(unseen(branches(names)));
    const narrower = ['refs refs/heads/main', 'refs refs/heads/preview/'];
    expect([withProblem(first), host.calls]).toEqual([[], ['refs refs/heads/', ...narrower]]);
    await host.read(first);
    expect(host.calls).toEqual(narrower);
  });

  it('is given up when narrower ones fail too, and is tried again in the next run', async () => {
    const host = hostWith(branches(names));
    host.fault = timeOut;
    expect(withProblem(await host.read(unseen(names)))).toEqual(names);
    expect(host.calls).toHaveLength(3);
    host.fault = () => undefined;
    await host.read(unseen(names));
    expect(host.calls).toEqual(['refs refs/tags/', 'refs refs/heads/']);
  });

  it('with a rate limit is not followed by others', async () => {
    const host = hostWith(branches(names));
    host.fault = () => Promise.reject(new UnavailableError('Limited.', { retryAfterSeconds: 9 }));
    await host.read(unseen(names));
    expect(host.calls).toEqual(['refs refs/tags/']);
  });

  it('for all tags stops only the ranges, and says what could not be listed', async () => {
    const host = hostWith(branches(names));
    host.fault = (prefix) => (prefix === 'refs/tags/' ? timeOut() : undefined);
    const found = await host.read(unseen(['1.*', ...names]));
    expect(withProblem(found)).toEqual(['1.*']);
    expect(found[0].problem.message).toBe('The refs under refs/tags/ could not be listed. No answer.');
  });

  it('by hanging on the tags does not hold up HEAD or a full name', async () => {
    const host = hostWith(branches(names));
    host.fault = (prefix) => (prefix.startsWith('refs/tags/') ? new Promise(() => {}) : undefined);
    const heads = headsOf(host.git, REPO, unseen(['1.*', 'HEAD', 'refs/heads/main', ...names]));
    void heads.resolve('1.*');
    for (const ref of ['HEAD', 'refs/heads/main'])
      expect(await heads.resolve(ref)).toMatchObject({ head: { name: 'refs/heads/main' } });
  });
});
