// A repository on this machine, as a `GitHost`.

import { InputError, NotFoundError, UnavailableError } from '../../common/errors.js';
import type { GitHost } from '../host.js';
import { type Commit, type GitObject, isCommitSha, type TreeEntry } from '../objects.js';
import { objectReader, type RawObject, runGit } from './command.js';
import { locateRepository } from './locate.js';

/** A repository on this machine. It answers for whatever `repo` it is asked about. */
export interface LocalGit extends GitHost {
  /** The commit that a person's revision names, such as `main`, `v1.2` or `HEAD~3`. */
  resolve(revision: string): Promise<string>;
  remoteUrls(): Promise<string[]>;
  close(): Promise<void>;
}

const BRANCHES = 'refs/heads/';
const ORIGIN = 'refs/remotes/origin/';
const USUAL_DEFAULTS = ['main', 'master'];
const SHALLOW_CURE = 'The clone is shallow: run "git fetch --unshallow", or check out with "fetch-depth: 0".';

/** `path` is a work tree, a bare repository, a bundle, or a `git fast-import` stream whose name ends in `.fi`. */
export async function openLocalGit(path: string): Promise<LocalGit> {
  const { dir, release } = await locateRepository(path);
  const objects = objectReader(dir);

  async function git(...args: string[]): Promise<string> {
    const { ok, output, complaint } = await runGit(dir, args);
    if (!ok) throw new UnavailableError(`git ${args[0]} failed in ${path}: ${complaint}`);
    return output;
  }

  /** For commands that fail when there is nothing to print. */
  async function ask(...args: string[]): Promise<string | undefined> {
    const { ok, output } = await runGit(dir, args);
    return ok ? output.trim() : undefined;
  }

  async function cureForMissing(): Promise<string> {
    const shallow = (await ask('rev-parse', '--is-shallow-repository')) === 'true';
    return shallow ? SHALLOW_CURE : 'Check the spelling, or fetch it first.';
  }

  async function read(type: GitObject['type'], sha: string): Promise<RawObject> {
    const object = isCommitSha(sha) ? await objects.read(type === 'tree' ? `${sha}^{tree}` : sha) : undefined;
    if (object?.type === type) return object;
    throw new NotFoundError(`${path} has no ${type} ${sha}. ${await cureForMissing()}`);
  }

  /** A clone made for CI has most branches only as origin's, so those stand in for missing ones. */
  async function allRefs(): Promise<Map<string, GitObject>> {
    const refs = new Map<string, GitObject>();
    const output = await git('for-each-ref', '--format=%(objecttype) %(objectname) %(refname)');
    for (const line of output.split('\n').filter(Boolean)) {
      const [type, sha = '', name = ''] = line.split(' ');
      refs.set(name, { type: type as GitObject['type'], sha });
    }
    for (const [name, object] of [...refs]) {
      if (!name.startsWith(ORIGIN) || name === `${ORIGIN}HEAD`) continue;
      const branch = BRANCHES + name.slice(ORIGIN.length);
      if (!refs.has(branch)) refs.set(branch, object);
    }
    return refs;
  }

  return {
    async defaultBranch() {
      const [refs, ofOrigin, checkedOut] = await Promise.all([
        allRefs(),
        ask('symbolic-ref', '--quiet', `${ORIGIN}HEAD`),
        ask('symbolic-ref', '--quiet', 'HEAD'),
      ]);
      const branches = [...refs.keys()].filter((name) => name.startsWith(BRANCHES));
      // In a clone, the branch that is checked out is often only the one being worked on.
      const found = [
        ofOrigin?.slice(ORIGIN.length),
        ...USUAL_DEFAULTS.filter((name) => refs.has(ORIGIN + name)),
        checkedOut?.slice(BRANCHES.length),
        ...USUAL_DEFAULTS,
        branches.length === 1 ? branches[0]?.slice(BRANCHES.length) : undefined,
      ].find((name) => name && refs.has(BRANCHES + name));
      if (found) return found;
      throw new NotFoundError(`${path} has no default branch. Fetch it, and run "git remote set-head origin --auto".`);
    },

    ref: async (_repo, name) => (await allRefs()).get(name),

    async refs(_repo, prefix) {
      const matching = [...(await allRefs())].filter(([name]) => name.startsWith(prefix));
      return matching.map(([name, object]) => ({ name, object }));
    },

    tag: async (_repo, sha) => parseTag(await read('tag', sha)),
    commit: async (_repo, sha) => parseCommit(await read('commit', sha)),

    blob: async (_repo, sha) => (await read('blob', sha)).content,

    async tree(_repo, sha, recursive) {
      const tree = await read('tree', sha);
      if (!recursive) return { entries: parseTree(tree), truncated: false };
      const output = await git('ls-tree', '-r', '-t', '-z', '--full-tree', tree.sha);
      return { entries: parseListing(output), truncated: false };
    },

    async resolve(revision) {
      const spellings = /^$|^[-^]|\p{Control}/u.test(revision)
        ? []
        : [revision, ORIGIN + revision.replace(/^refs\/heads\//, '')];
      for (const spelling of spellings) {
        const sha = await ask('rev-parse', '--verify', '--quiet', `${spelling}^{commit}`);
        if (isCommitSha(sha)) return sha;
      }
      throw new InputError(`${path} has no commit called ${JSON.stringify(revision)}. ${await cureForMissing()}`);
    },

    async remoteUrls() {
      const output = (await ask('config', '-z', '--get-regexp', '^remote\\..*\\.url$')) ?? '';
      return output.split('\0').flatMap((record) => record.split('\n')[1] ?? []);
    },

    async close() {
      await objects.close();
      await release();
    },
  };
}

/** The values of one header of a commit or a tag. The message may hold lines that look the same. */
function header({ content }: RawObject, name: string): string[] {
  const [headers = ''] = content.toString('latin1').split('\n\n', 1);
  return headers.split('\n').flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
}

function parseCommit(object: RawObject): Commit {
  const seconds = header(object, 'committer')[0]?.match(/> (\d+) [+-]\d+$/)?.[1] ?? 0;
  const [tree = ''] = header(object, 'tree');
  return { tree, parents: header(object, 'parent'), committedAt: Number(seconds) * 1000 };
}

function parseTag(object: RawObject): GitObject {
  return { type: header(object, 'type')[0] as GitObject['type'], sha: header(object, 'object')[0] ?? '' };
}

/** A stored tree is a row of: the mode, a space, the name, a NUL, and the id in binary. */
function parseTree({ sha, content }: RawObject): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let start = 0; start < content.length; ) {
    const space = content.indexOf(' ', start);
    const nul = content.indexOf(0, space);
    if (space < 0 || nul < 0) throw new Error(`Tree ${sha} is damaged. Run "git fsck".`);
    const mode = content.toString('latin1', start, space).padStart(6, '0');
    const type = mode === '040000' ? 'tree' : mode === '160000' ? 'commit' : 'blob';
    start = nul + 1 + sha.length / 2;
    const path = content.toString('utf8', space + 1, nul);
    entries.push({ path, mode, type, sha: content.toString('hex', nul + 1, start) });
  }
  return entries;
}

/** The output of `git ls-tree -z`. */
export function parseListing(output: string): TreeEntry[] {
  return output
    .split('\0')
    .slice(0, -1)
    .map((record) => {
      const tab = record.indexOf('\t');
      const [mode = '', type, sha = ''] = record.slice(0, tab).split(' ');
      return { path: record.slice(tab + 1), mode, type: type as TreeEntry['type'], sha };
    });
}
