import { parentOf } from './repo-path.js';

export type FileKind = 'file' | 'symlink' | 'submodule';

/** `mode` is as Git prints it. */
export function kindOfMode(mode: string): FileKind {
  if (mode === '160000') return 'submodule';
  return mode === '120000' ? 'symlink' : 'file';
}

/** One repository at one moment, read-only. */
export interface Snapshot {
  /** Everything that Git holds, by its path from the root. */
  files: ReadonlyMap<string, FileKind>;
  /** The text of a file, or the target of a symlink. */
  read(path: string): Promise<string>;
}

/** Why a repository's files are not at hand. */
export type Absence = { why: 'no-access' } | { why: 'other-checkout'; of: string[] };

/**
 * The files of a source, or why they are not at hand. The same files should come as the same object.
 * `served` is absent for a source that is not on the configured GitHub. Throws if reading fails.
 */
export type Snapshots = (
  repoURL: string,
  served: { repo: string; ref: string } | undefined,
) => Promise<Snapshot | Absence>;

/** Checked out, a submodule is a directory. */
export function directoriesOf({ files }: Snapshot): Set<string> {
  const directories = new Set([...files].map(([path, kind]) => (kind === 'submodule' ? path : parentOf(path))));
  // A Set's iterator also visits what is added on the way.
  for (const dir of directories) directories.add(parentOf(dir));
  return directories;
}
