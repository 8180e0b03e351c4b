import { posix } from 'node:path';

// Paths here are relative to the repository's root, which is ''.

/** A source's directory. Argo CD joins names to it as it is written, and kustomize and Helm work in the real one. */
export interface SourceDir {
  written: string;
  /** With symlinks followed. */
  real: string;
}

/** Linux has no longer one. */
export const LONGEST_PATH = 4096;

/** Cleans by text alone, as Go does. A result that leaves the repository starts with `..`. */
export function joinPath(dir: string, name: string): string {
  // Cleaning takes quadratic time, and such a name is refused wherever it is looked up.
  if (name.length > LONGEST_PATH) return childOf(dir, name);
  const joined = posix.join(dir || '.', name).replace(/\/$/, '');
  return joined === '.' ? '' : joined;
}

export function childOf(dir: string, name: string): string {
  return dir === '' ? name : `${dir}/${name}`;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** True also for the directory itself. */
export function isWithin(dir: string, path: string): boolean {
  return dir === '' || (path.startsWith(dir) && (path.length === dir.length || path[dir.length] === '/'));
}

/** The deepest path that all of them are within. */
export function commonRoot(paths: string[]): string {
  let root = paths[0] ?? '';
  for (const path of paths) while (!isWithin(root, path)) root = parentOf(root);
  return root;
}

/** Sorted, without those that lie within another. */
export function outermost(paths: Iterable<string>): string[] {
  const kept: string[] = [];
  // In this order a directory is directly followed by all that it holds.
  for (const key of [...paths].map((path) => path.replaceAll('/', '\0')).sort()) {
    const [path, last] = [key.replaceAll('\0', '/'), kept.at(-1)];
    if (last === undefined || !isWithin(last, path)) kept.push(path);
  }
  return kept.sort();
}

/** A user and a colon that no port follows. The password may hold a slash. */
const WITH_PASSWORD = /^([^/]*\/\/)[^/?:@]*:(?!\d*(?:[/?]|$)).*@/s;

/** A URL may carry a token, as its user or in its query. Any other name stays as it is. */
export function withoutCredentials(name: string): string {
  // helm-secrets names a local file in the query.
  if (!/:\/\/|^[^?]*\?.*=/s.test(name) || /^secrets[\w+-]*:\/\/(?!.*:\/\/)/s.test(name)) return name;
  const [address = '', query = ''] = name
    .replace(WITH_PASSWORD, '$1')
    .replace(/\/\/[^/]*@/g, '//')
    .split('?');
  const revision = query.split('&').find((part) => /^(ref|version)=/.test(part));
  return revision ? `${address}?${revision}` : address;
}
