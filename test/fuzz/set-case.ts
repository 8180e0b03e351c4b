import { expandSet } from '../../lib/analysis/expansion/expand.js';
import type { FileKind } from '../../lib/watch/inputs/file-tree.js';

export interface SetCase {
  spec: object;
  /** The repository that its Git generators read. */
  texts?: Record<string, string>;
  /** Of the paths that are not plain files. */
  kinds?: Record<string, FileKind>;
}

export const setOf = (spec: object) => ({
  metadata: { name: 'set', namespace: 'argocd' },
  spec: JSON.parse(JSON.stringify(spec).replaceAll('$set', 'set')),
});

export function expandCase({ spec, texts = {}, kinds = {} }: SetCase) {
  const files = new Map(Object.keys(texts).map((path) => [path, kinds[path] ?? 'file']));
  return expandSet(setOf(spec), async () => ({ files, read: async (path) => texts[path] ?? '' }));
}
