import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { highestMatch, highestOf, isConstraint, rankingOf } from '../../lib/git/semver.js';

const satisfies = (constraint, tag) => highestMatch(constraint, [tag]) !== undefined;

const seeded = { seed: 1, numRuns: 1000 };
const small = fc.nat(3);
const release = fc.tuple(small, small, small).map((numbers) => numbers.join('.'));

describe('isConstraint', () => {
  it.each(['1.*', 'v1.x', '*', 'x', '~1.2', '^1', '=1.2.3', '>= 1, < 2', '1 - 2', '1 || 2', '1 2'])(
    'counts %j',
    (text) => {
      expect(isConstraint(text)).toBe(true);
    },
  );

  it.each([
    '',
    'HEAD',
    'main',
    '1.2.3',
    'v1.2',
    '1',
    '2024.01',
    '1.0-rc.1',
    'V1.*',
    'release/1.*',
    '1.2.3.4',
    '>=1,',
    ',1',
    '1 ||',
    '>1<2',
  ])('does not count %j', (text) => {
    expect(isConstraint(text)).toBe(false);
  });

  it('ends on long runs of terms and spaces', () => {
    expect(isConstraint(`${'1   '.repeat(120)}!`)).toBe(false);
    expect(isConstraint(' '.repeat(1_000_000))).toBe(false);
  });
});

describe('satisfies', () => {
  it.each([
    ['1.*', ['1', 'v1.9', '1.2.3+build'], ['2.0.0', '1.1.0-rc.1', 'stable', 'V1.0.0']],
    ['*', ['0.0.0', '9.9.9'], ['1.0.0-rc.1']],
    ['~1.2.3', ['1.2.3', '1.2.9'], ['1.2.2', '1.3.0']],
    ['~>1', ['1.9.0'], ['2.0.0']],
    ['~0.0.0', ['5.0.0'], []],
    ['^1.2', ['1.9.0'], ['1.1.0', '2.0.0']],
    ['^0.2.3', ['0.2.9'], ['0.3.0']],
    ['^0.0.3', ['0.0.3'], ['0.0.4']],
    ['^0', ['0.9.0'], ['1.0.0']],
    ['>1.2', ['1.3.0'], ['1.2.9']],
    ['<=1.2', ['1.2.9'], ['1.3.0']],
    ['1.2 - 1.4', ['1.2.0', '1.4.9'], ['1.5.0']],
    ['>=1, <2, !=1.3.x', ['1.2.0', '1.4.0'], ['1.3.7', '2.0.0']],
    ['1.x || =>3', ['1.0.0', '4.0.0'], ['2.0.0']],
    ['>=1.0.0-0 <2', ['1.5.0-rc.1', '1.5.0'], ['0.9.0-rc.1']],
    ['>=3.0.0-0 || 1.x', ['3.1.0-rc.1'], ['1.5.0-rc.1']],
    ['main', [], ['main', '1.0.0']],
  ])('%j takes %j and not %j', (constraint, taken, left) => {
    expect([...taken, ...left].filter((tag) => satisfies(constraint, tag))).toEqual(taken);
  });

  it('puts any release either below, at or above another', () => {
    fc.assert(
      fc.property(release, release, (bound, tag) => {
        const expected = ['<', '=', '>'][tag.localeCompare(bound) + 1];
        expect(['<', '=', '>'].filter((operator) => satisfies(operator + bound, tag))).toEqual([expected]);
      }),
      seeded,
    );
  });

  it('is satisfied by nothing for a text that is neither a constraint nor a version', () => {
    const syntax = fc.constantFrom(...'01.x*v-+~^<>=!|, a');
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: syntax }), fc.string({ unit: 'binary' })), release, (text, tag) => {
        if (satisfies(text, tag)) expect(isConstraint(text) || satisfies('>=0.0.0-0', text)).toBe(true);
      }),
      { ...seeded, numRuns: 5000 },
    );
  });
});

describe('highestMatch', () => {
  it.each([
    ['1.*', ['v1.9.0', 'v1.10.0', 'latest', '2.0.0'], 'v1.10.0'],
    ['>=1.0.0-0', ['1.0.0-rc.2', '1.0.0-rc.10', '1.0.0-rc', '1.0.0-99'], '1.0.0-rc.10'],
    ['>=1.0.0-0', ['1.0.0-rc.2', '1.0.0'], '1.0.0'],
    ['*', ['9007199254740992', '9007199254740993'], '9007199254740993'],
    ['1.*', ['1.0', 'v1.0.0'], '1.0'],
    ['3.*', ['1.0.0'], undefined],
  ])('%j among %j is %j', (constraint, tags, expected) => {
    expect(highestMatch(constraint, tags)).toBe(expected);
  });

  it('takes the greatest tag that satisfies, in whatever order they come', () => {
    fc.assert(
      fc.property(fc.constantFrom('~', '^', '<', '!='), release, fc.array(release), (operator, bound, tags) => {
        const satisfying = tags.filter((tag) => satisfies(operator + bound, tag));
        expect(highestMatch(operator + bound, tags)).toBe(satisfying.sort().at(-1));
      }),
      seeded,
    );
  });

  it('finds in a ranking what trying every tag finds', () => {
    const digit = fc.constantFrom('0', '1', '2');
    const suffix = fc.constantFrom('', '', '-0', '-rc');
    const joined = (part, most: number, between: string) =>
      fc.array(part, { minLength: 1, maxLength: most }).map((parts) => parts.join(between));
    const text = (...parts) => fc.tuple(...parts).map((all) => all.join(''));
    const operator = fc.constantFrom('', '=', '!=', '<', '<=', '=<', '>', '>=', '=>', '~', '~>', '^');
    const term = text(operator, joined(fc.oneof(digit, digit, fc.constant('x')), 3, '.'), suffix);
    const versions = ['0', '1', '2']
      .flatMap((a, _, all) => all.flatMap((b) => all.map((c) => `${a}.${b}.${c}`)))
      .flatMap((version) => [`${version}-0`, `${version}-rc`, version]);
    fc.assert(
      fc.property(joined(joined(term, 3, ' '), 2, ' || '), fc.subarray(versions), (constraint, tags) => {
        expect(highestMatch(constraint, tags)).toBe(tags.findLast((tag) => satisfies(constraint, tag)));
      }),
      { ...seeded, numRuns: 1000 },
    );
  });

  it('looks at a few of 20,000 ranked tags for a range', () => {
    const ranking = rankingOf(Array.from({ length: 20_000 }, (_, index) => `${index % 200}.${index}.0`));
    let looks = 0;
    const releases = ranking.releases.map(({ tag, version }) => ({
      tag,
      get version() {
        looks++;
        return version;
      },
    }));
    expect(['7.*', '~7.8', '>500'].map((range) => highestOf(range, { ...ranking, releases }))).toEqual([
      '7.19807.0',
      undefined,
      undefined,
    ]);
    expect(looks).toBeLessThan(60);
  });
});
