import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { labelSelectorSchema, parseSelector, selects } from '../../lib/common/selector.js';

describe('label selectors', () => {
  it('reads the string form into the object form', () => {
    expect(parseSelector('a=b, c != d,e in (x, y),!f,g')).toEqual({
      selector: {
        matchLabels: { a: 'b' },
        matchExpressions: [
          { key: 'c', operator: 'NotIn', values: ['d'] },
          { key: 'e', operator: 'In', values: ['x', 'y'] },
          { key: 'f', operator: 'DoesNotExist' },
          { key: 'g', operator: 'Exists' },
        ],
      },
    });
  });

  it.each([
    ['', undefined, true],
    ['a=b', undefined, false],
    ['a==b', { a: 'b' }, true],
    ['a=b,a=c', { a: 'c' }, false],
    ['a=', { a: '' }, true],
    ['a=', {}, false],
    ['a!=b', {}, true],
    ['a!=b', { a: 'b' }, false],
    ['example.com/a in (x,y)', { 'example.com/a': 'y' }, true],
    ['a in (x,y)', {}, false],
    ['a notin (x,y)', { a: 'x' }, false],
    ['a notin (x,y)', {}, true],
    ['a', { a: '' }, true],
    ['!a', { a: '' }, false],
    ['constructor', {}, false],
  ])('%j on %j is %j', (text, labels, expected) => {
    expect(selects(parseSelector(text).selector, labels)).toBe(expected);
  });

  it.each(['=b', 'a b', 'a in x', 'a in (x', '!a=b', 'a=b=c', 'a=b c', 'a:b', 'a=*'])(
    'refuses %j, and names it',
    (text) => {
      expect(parseSelector(`ok,${text}`).error).toContain(JSON.stringify(text));
    },
  );

  it.each([
    { app: 'cart' },
    { matchLabel: { app: 'cart' } },
    { matchLabels: { canary: true } },
    { matchExpressions: [{ key: 'a', operator: 'In' }] },
    { matchExpressions: [{ key: 'a', operator: 'Exists', values: ['x'] }] },
    { matchExpressions: [{ key: 'a', operator: 'in', values: ['x'] }] },
  ])('refuses the object %j', (selector) => {
    expect(labelSelectorSchema.safeParse(selector).success).toBe(false);
  });

  it('gives an error or a valid selector for any text', () => {
    const syntax = fc.constantFrom('a', 'b', '=', '!', ',', ' ', ' in ', '(', ')', '/', '\n');
    fc.assert(
      fc.property(fc.string({ unit: syntax }), (text) => {
        const { selector, error } = parseSelector(text);
        expect(labelSelectorSchema.safeParse(selector).success).toBe(error === undefined);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});
