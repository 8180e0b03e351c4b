import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isPattern, mayMatchBelow, pathMatches, watchedPaths } from '../../lib/watch/paths.js';

const seeded = { seed: 1, numRuns: 1000 };
const textOf = (pieces, maxLength) => fc.string({ unit: fc.constantFrom(...pieces), maxLength });
const name = fc.constantFrom('a', 'b', 'ab', 'é', '€', '*', '[a]');
const file = fc.array(name, { minLength: 1, maxLength: 4 }).map((names) => names.join('/'));
const item = textOf(['a', 'b', 'é', '/', '/', '*', '*', '?', '[^a]', '[a/]', '[a]', '\\', '[', '..', '.'], 6);
const watches = (annotation, path) => watchedPaths(annotation, 'apps/cart').some((each) => pathMatches(each, path));

describe('watchedPaths', () => {
  it.each([
    [undefined, ['']],
    [' ; ;', ['']],
    ['.', ['apps/cart']],
    ['.; /shared', ['apps/cart', 'shared']],
    ['./x/;./x', ['apps/cart/x']],
    ['../base', ['apps/base']],
    ['apps/cart', ['apps/cart/apps/cart']],
    ['../..', ['']],
    ['../../../../etc', ['etc']],
    ['.;/', ['']],
    ['/shared/', ['shared']],
    ['//shared//base', ['shared/base']],
    ['\n/a\u00a0;\u0085/b c\n', ['a', 'b c']],
    ['/a,/b', ['a,/b']],
  ])('reads %j as %j', (annotation, items) => {
    expect(watchedPaths(annotation, 'apps/cart')).toEqual(items);
  });

  it.each([undefined, '', '.', './', '/'])('takes "." on the source path %j as the whole repository', (sourcePath) => {
    expect(watchedPaths('.', sourcePath)).toEqual(['']);
  });

  it('gives clean items inside the repository for any text', () => {
    const anything = fc.oneof(fc.string({ unit: 'binary' }), textOf(['.', '..', '/', ';', ' ', 'a', '*'], 12));
    fc.assert(
      fc.property(anything, anything, (annotation, sourcePath) => {
        const items = watchedPaths(annotation, sourcePath);
        expect(items.length).toBeGreaterThan(0);
        for (const each of items) expect(each).not.toMatch(/^\/|\/\/|(?:^|\/)\.\.?(?:\/|$)/);
      }),
      seeded,
    );
  });
});

describe('pathMatches', () => {
  it.each([
    ['.', 'apps/cart/deep/cm.yaml', true],
    ['.', 'apps/cart-v2/cm.yaml', false],
    ['.', 'Apps/cart/cm.yaml', false],
    ['/', 'README.md', true],
    ['/env/cart.yaml', 'env/cart.yaml', true],
    ['/env/cart.yaml', 'env/cart.yaml.bak', false],
    ['*.yaml', 'apps/cart/.hidden.yaml', true],
    ['*.yaml', 'apps/cart/deep/cm.yaml', false],
    ['/apps/*', 'apps/cart/cm.yaml', false],
    ['/apps/**', 'apps/cart/cm.yaml', false],
    ['/apps/**/*.yaml', 'apps/cart/cm.yaml', true],
    ['/caf?', 'café', true],
    ['/?', '😀', true],
    ['/??', '😀', false],
    ['/[à-ü]', 'é', true],
    ['/[^a]', 'a', false],
    ['/[!a]', 'a', true],
    ['/a?b', 'a/b', false],
    ['/a[^x]b', 'a/b', true],
    ['/a\\*', 'a*', true],
    ['/a\\*', 'ab', false],
    ['/{a,b}', 'a', false],
    ['/pages/[id]', 'pages/[id]/cm.yaml', true],
    ['/pages/[id]/', 'pages/[id]/cm.yaml', true],
    ['/pages/[id', 'pages/[id/cm.yaml', true],
    ['/apps/*/', 'apps/README.md', false],
    ['/apps/./*.md', 'apps/README.md', false],
    ['../*/', 'apps/README.md', true],
  ])('%j against %j is %j', (annotation, path, expected) => {
    expect(watches(annotation, path)).toBe(expected);
  });

  it.each(['[', '[]', '[a', '[a-]', '[-a]', '[]a]', '[^]', 'a\\', '*['])(
    'finds nothing by the malformed %j',
    (pattern) => {
      expect(['a', '-', ']', '^'].filter((path) => pathMatches(pattern, path))).toEqual([]);
    },
  );

  it('ends on a pattern that would make a back-tracking matcher run for ever', () => {
    expect(pathMatches(`${'*a'.repeat(100)}b`, 'a'.repeat(250))).toBe(false);
    expect(mayMatchBelow(`${'*a'.repeat(100)}b`, 'a'.repeat(250))).toBe(false);
  });

  it('matches any file by its name, by its escaped name, and by each of its directories', () => {
    fc.assert(
      fc.property(fc.array(fc.string({ unit: 'binary', minLength: 1 }), { minLength: 1, maxLength: 3 }), (names) => {
        const path = names.join('/');
        expect(pathMatches(path.replace(/./gsu, '\\$&'), path)).toBe(true);
        for (let count = 0; count <= names.length; count++) {
          expect(pathMatches(names.slice(0, count).join('/'), path)).toBe(true);
        }
      }),
      seeded,
    );
  });

  it('tells patterns from plain paths', () => {
    expect(['a*', 'a?', '[a]', 'a\\b', 'a/b.c', '{a}', ''].filter(isPattern)).toEqual(['a*', 'a?', '[a]', 'a\\b']);
  });
});

describe('mayMatchBelow', () => {
  it.each([
    ['apps/cart', '', true],
    ['apps/cart', 'apps', true],
    ['apps/cart', 'apps/cart/deep', true],
    ['apps/cart', 'apps/mail', false],
    ['apps/cart', 'app', false],
    ['apps/*/cm.yaml', 'apps/mail', true],
    ['apps/*/cm.yaml', 'apps/mail/deep', false],
    ['apps/*', 'apps/mail', false],
    ['*.yaml', 'docs', false],
    ['a[^x]b', 'a', true],
  ])('%j below %j is %j', (pattern, dir, expected) => {
    expect(mayMatchBelow(pattern, dir)).toBe(expected);
  });

  it('never rules out a directory that holds a match', () => {
    let matchesByPattern = 0;
    fc.assert(
      fc.property(item, fc.array(file, { minLength: 20, maxLength: 20 }), (pattern, files) => {
        for (const names of files.filter((path) => pathMatches(pattern, path)).map((path) => path.split('/'))) {
          if (isPattern(pattern) && names.length > 1) matchesByPattern++;
          for (const count of names.keys()) expect(mayMatchBelow(pattern, names.slice(0, count).join('/'))).toBe(true);
        }
      }),
      { ...seeded, numRuns: 3000 },
    );
    expect(matchesByPattern).toBeGreaterThan(100);
  });
});
