import { expect, it } from 'vitest';
import { replaceTarget } from '../../lib/core/record/replace-target.js';
import { newTarget } from '../../lib/core/record/schema.js';

it('targets of one millisecond differ in their ids, also where one takes over the number before it', () => {
  const next = (positions, target) =>
    replaceTarget({ positions, target }, newTarget('uid', target.number + 1, 'changed', 5), undefined);
  const unplanned = newTarget('uid', 1, 'enrolled', 5);
  const first = next([{}], unplanned);
  const second = next([{ fingerprint: 'a' }], first);
  expect([first.number, second.number]).toEqual([1, 2]);
  expect(new Set([unplanned.id, first.id, second.id]).size).toBe(3);
});
