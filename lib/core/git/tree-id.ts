import { createHash } from 'node:crypto';
import type { TreeEntry } from './objects.js';

/** The object id of the tree that has these entries, in this order. A wrong listing gives the id of no tree in use. */
export function treeIdOf(entries: TreeEntry[]): string {
  const parts = entries.flatMap(({ mode, path, sha }) => [
    Buffer.from(`${mode.replace(/^0/, '')} ${path}\0`),
    Buffer.from(sha, 'hex'),
  ]);
  const content = Buffer.concat(parts);
  const algorithm = entries[0]?.sha.length === 64 ? 'sha256' : 'sha1';
  return createHash(algorithm).update(`tree ${content.length}\0`).update(content).digest('hex');
}
