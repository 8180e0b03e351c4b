import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, UnavailableError } from '../../common/errors.js';
import { objectReader, runGit } from '../../git/checkout/command.js';
import { parseListing } from '../../git/checkout/local-git.js';
import { locateRepository } from '../../git/checkout/locate.js';
import type { TreeEntry } from '../../git/objects.js';
import { parseRepositoryUrl } from '../../git/refs.js';
import type { FileKind } from '../../watch/inputs/file-tree.js';
import { type Absence, kindOfMode, type Snapshot, type Snapshots } from '../../watch/inputs/snapshot.js';

export interface Checkout {
  snapshot: Snapshot;
  remoteUrls: string[];
  close(): Promise<void>;
}

interface Listing {
  files: Map<string, FileKind>;
  /** The object ids of the files that are not on disk. */
  blobs: Map<string, string>;
}

type Git = (...args: string[]) => Promise<string>;

/** A work tree as it is on disk, with what only Git has and without what Git ignores; any other repository at its HEAD. */
export async function openCheckout(path: string): Promise<Checkout> {
  const { dir, release } = await locateRepository(path);
  const objects = objectReader(dir);
  const close = (): Promise<void> => objects.close().then(release);
  const git: Git = async (...args) => {
    const { ok, output, complaint } = await runGit(dir, args);
    if (!ok) throw new UnavailableError(`git ${args[0]} failed in ${path}: ${complaint}`);
    return output;
  };

  try {
    const isWorkTree = (await git('rev-parse', '--is-inside-work-tree')).trim() === 'true';
    const { files, blobs } = isWorkTree ? await listWorkTree(dir, git) : await listHead(path, git);
    const read = async (file: string): Promise<string> => {
      const sha = blobs.get(file);
      // For thousands of small files, this is several times faster than reading asynchronously.
      if (!sha)
        return files.get(file) === 'symlink' ? readlinkSync(join(dir, file)) : readFileSync(join(dir, file), 'utf8');
      const blob = await objects.read(sha);
      if (!blob) throw new UnavailableError(`${path} lacks the content of ${file}. Fetch it first.`);
      return blob.content.toString();
    };
    const remotes = await runGit(dir, ['config', '-z', '--get-regexp', '^remote\\..*\\.url$']);
    const remoteUrls = remotes.output.split('\0').flatMap((record) => record.split('\n')[1] ?? []);
    return { snapshot: { files, read }, remoteUrls, close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function listWorkTree(dir: string, git: Git): Promise<Listing> {
  const [tracked, untracked] = await Promise.all([
    trackedFiles(git),
    git('ls-files', '-z', '--others', '--exclude-standard'),
  ]);
  const listing: Listing = { files: new Map(), blobs: new Map() };
  const lacksSymlinks = (await git('config', '--type=bool', '--default=true', 'core.symlinks')).trim() === 'false';
  for (const { path: file, mode, sha } of tracked) {
    const recorded = kindOfMode(mode);
    const present = kindOnDisk(dir, file);
    // A checkout may leave files out, and some file systems hold a symlink as a plain file.
    const onlyInGit =
      recorded === 'submodule' ||
      present === 'absent' ||
      (recorded === 'symlink' && present === 'file' && lacksSymlinks);
    const kind = onlyInGit ? recorded : present;
    if (kind) listing.files.set(file, kind);
    if (onlyInGit) listing.blobs.set(file, sha);
  }
  for (const file of untracked.split('\0').filter(Boolean)) {
    const kind = kindOnDisk(dir, file);
    if (kind && kind !== 'absent') listing.files.set(file, kind);
  }
  return listing;
}

/** The index, or HEAD for a clone that has none because its checkout failed or was left out. */
async function trackedFiles(git: Git): Promise<Pick<TreeEntry, 'path' | 'mode' | 'sha'>[]> {
  const records = (await git('ls-files', '-z', '--stage')).split('\0').filter(Boolean);
  // Before the first commit there is no HEAD either.
  if (records.length === 0) return git('ls-tree', '-r', '-z', '--full-tree', 'HEAD').then(parseListing, () => []);
  return records.map((record) => {
    const tab = record.indexOf('\t');
    const [mode = '', sha = ''] = record.slice(0, tab).split(' ');
    return { path: record.slice(tab + 1), mode, sha };
  });
}

/** Undefined if something else has taken its place, or that of its directory. */
function kindOnDisk(dir: string, file: string): FileKind | 'absent' | undefined {
  try {
    const stats = lstatSync(`${dir}/${file}`);
    if (stats.isSymbolicLink()) return 'symlink';
    return stats.isFile() ? 'file' : undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'absent' : undefined;
  }
}

async function listHead(path: string, git: Git): Promise<Listing> {
  // A repository that was pushed to, or unpacked from a file, may have a HEAD that names no branch.
  const head = await git('rev-parse', '--verify', '--quiet', 'HEAD^{commit}').catch(async () => {
    const branches = (await git('for-each-ref', '--format=%(refname)', 'refs/heads/')).split('\n').filter(Boolean);
    const usual = branches.find((name) => /^refs\/heads\/(main|master)$/.test(name));
    return usual ?? (branches.length === 1 ? branches[0] : undefined);
  });
  if (!head) throw new InputError(`${path} has no commit at HEAD. Give a work tree, or point HEAD at a branch.`);
  const entries = parseListing(await git('ls-tree', '-r', '-z', '--full-tree', head.trim()));
  return {
    files: new Map(entries.map((entry) => [entry.path, kindOfMode(entry.mode)])),
    blobs: new Map(entries.map((entry) => [entry.path, entry.sha])),
  };
}

/** A checkout stands for the repositories that its remotes name, or for every repository if it has no remote. */
export function checkoutSnapshots(snapshot: Snapshot, remoteUrls: string[]): Snapshots {
  // Hosts are not compared, since people reach one through SSH aliases and mirrors. A local path names no repository.
  const names = new Set(remoteUrls.filter((url) => /^(?!file:)[^/]+:/.test(url)).map(nameIn));
  const other: Absence = { why: 'other-checkout', of: [...names] };
  return async (url) => (names.size === 0 || names.has(nameIn(url)) ? snapshot : other);
}

function nameIn(url: string): string {
  const path = url.toLowerCase().replace(/^(?:\w+:\/\/[^/]*\/|[^/:]*:)|(?:\.git)?\/*(?:[?#].*)?$/g, '');
  return parseRepositoryUrl(url)?.repository ?? path;
}
