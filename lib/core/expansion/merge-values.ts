import { checkLimit } from './budget.js';
import { unsupported } from './not-expandable.js';
import { type Dict, isEmpty, TextDict } from './value.js';

/**
 * Merges in place, as the controller and Sprig do: maps key by key, and anything else whole. Without `overwrite`, only
 * what is absent or empty is filled. `beforeChange` is told of each map that gets a different entry.
 */
export function mergeInto(
  target: Dict,
  source: Dict,
  overwrite: boolean,
  beforeChange?: (dict: Dict) => void,
  depth = 0,
): void {
  checkLimit('templateDepth', depth);
  if (target instanceof TextDict && !(source instanceof TextDict) && source.size > 0) {
    unsupported("a map that is merged into a Git generator's values");
  }
  for (const [key, value] of source) {
    const present = target.get(key);
    if (present instanceof Map && value instanceof Map && present.size > 0) {
      mergeInto(present, value, overwrite, beforeChange, depth + 1);
    } else if (Array.isArray(present) && value instanceof Map && present.length > 0) {
      unsupported('a map that is merged into a list');
    } else if (present !== value && (overwrite || (value !== null && isEmpty(present)))) {
      beforeChange?.(target);
      target.set(key, value);
    }
  }
}
