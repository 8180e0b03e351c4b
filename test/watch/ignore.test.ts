import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ignoreMatcher, ignoreProblem, parseIgnore } from '../../lib/watch/ignore.js';

const seeded = { seed: 1, numRuns: 1000 };
const syntax = fc.constantFrom('a', '*', '**', '/', '?', '[', ']', '-', '!', '#', '\\', ';', '\n', ' ', '(', '.', '\0');
const anything = fc.oneof(fc.string({ unit: syntax, maxLength: 16, size: 'max' }), fc.string({ unit: 'binary' }));

describe('parseIgnore', () => {
  it.each([
    [undefined, []],
    ['*.md\r\n\r\n  OWNERS \n', ['*.md', 'OWNERS']],
    ['*.md; OWNERS;', ['*.md', 'OWNERS']],
    ['a,b', ['a,b']],
    ['# prose; not a pattern\n*.md', ['*.md']],
    ['a\\;b;\\#c', ['a\\;b', '\\#c']],
    ['a\\  ;b', ['a\\ ', 'b']],
  ])('reads %j as %j', (text, patterns) => {
    expect(parseIgnore(text)).toEqual(patterns);
  });

  it('reads back the patterns of any text once they are written one to a line', () => {
    fc.assert(
      fc.property(anything, (text) => {
        const patterns = parseIgnore(text);
        expect(parseIgnore(patterns.join('\n'))).toEqual(patterns);
      }),
      seeded,
    );
  });
});

describe('ignoreMatcher', () => {
  it.each([
    ['', 'README.md', false],
    ['*.md', 'apps/cart/README.md', true],
    ['*.md', 'apps/cart/README.MD', false],
    ['/OWNERS', 'OWNERS', true],
    ['/OWNERS', 'apps/OWNERS', false],
    ['docs/', 'apps/docs/a.yaml', true],
    ['docs/', 'apps/docs', false],
    ['**/tests/**/*.snap', 'apps/tests/a/b/c.snap', true],
    ['*.md;!NOTES.md', 'apps/NOTES.md', false],
    ['a\\;b', 'a;b', true],
    ['*', '...', true],
    ['*', '__proto__', true],
  ])('%j against %j is %j', (text, file, expected) => {
    expect(ignoreMatcher(parseIgnore(text))(file)).toBe(expected);
  });

  it.each(['', '.', '../a', '/a', `${'a/'.repeat(50_000)}a`])('does not ignore odd path %#', (file) => {
    expect(ignoreMatcher(['*'])(file)).toBe(false);
  });

  it.each([`${'*a'.repeat(20)}*b`, `${'**/'.repeat(20)}b`, '**/a/**/a/**/b', 'b'.repeat(600)])(
    'names costly pattern %# and leaves it out',
    (pattern) => {
      expect(ignoreProblem(['*.md', pattern])).toContain(pattern.slice(0, 20));
      const files = ['a.md', `${'a'.repeat(200)}b`, `${'a/'.repeat(90)}b`, 'b'.repeat(600)];
      expect(files.filter(ignoreMatcher(['*.md', pattern]))).toEqual(['a.md']);
    },
  );

  it('accepts everyday patterns', () => {
    expect(ignoreProblem(['*.md', '**/docs/**', '**/tests/**/*.test.*', '!keep', '[Rr]eadme*'])).toBeUndefined();
  });

  it('does not ignore what a refused exception might have brought back', () => {
    const ignored = ignoreMatcher(['*.md', '!**/a/**/b/**/keep.md', 'OWNERS']);
    expect(['a/b/keep.md', 'OWNERS'].filter(ignored)).toEqual(['OWNERS']);
  });

  it('answers the same after many files', () => {
    const files = Array.from({ length: 5000 }, (_, index) => `${index}.${index % 2 ? 'md' : 'yaml'}`);
    expect(files.filter(ignoreMatcher(['*.md']))).toEqual(files.filter((file) => file.endsWith('.md')));
  });

  it('answers for any patterns and file, and ignores nothing after a final "!*"', () => {
    fc.assert(
      fc.property(anything, anything, (text, file) => {
        expect(ignoreMatcher(parseIgnore(text))(file)).toBeTypeOf('boolean');
        expect(ignoreMatcher([...parseIgnore(text), '!*'])(file)).toBe(false);
      }),
      seeded,
    );
  });
});
