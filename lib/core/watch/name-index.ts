import { rangeOf } from '../util/sorted.js';
import type { Segment } from './segments.js';

const backwards = (text: string): string => text.split('').reverse().join('');

/** Finds the names that a pattern may take by how it starts or ends, whichever leaves fewer to try. */
export function nameIndex(names: Iterable<string>): (segment: Segment) => string[] {
  const sorted = [...names].sort();
  let reversed: string[] | undefined;

  return ({ prefix, suffix, mayTake }) => {
    const [start, end] = rangeOf(sorted, prefix);
    if (suffix !== '' && end - start > 1) {
      reversed ??= sorted.map(backwards).sort();
      const [first, last] = rangeOf(reversed, backwards(suffix));
      if (last - first < end - start) return reversed.slice(first, last).map(backwards).filter(mayTake);
    }
    return sorted.slice(start, end).filter(mayTake);
  };
}
