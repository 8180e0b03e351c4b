import type { TreeEntry } from '../../core/git/objects.js';

export type Node = Omit<TreeEntry, 'path'>;
export type Directory = ReadonlyMap<string, Node>;

export interface Place {
  path: string;
  node: Node;
}

export function rootOf(commit: string): Place {
  return { path: '', node: { mode: '040000', type: 'tree', sha: commit } };
}
