import { LimitError } from '../../core/errors.js';
import type { GitObject, NamedRef } from '../../core/git/objects.js';
import { BRANCHES, canBeRefName, TAGS } from '../../core/git/refs.js';
import { highestMatch, isConstraint } from '../../core/git/semver.js';
import { LIMITS } from '../../core/limits.js';
import type { GitHost } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { memoize } from '../../core/util/memoize.js';
import type { Head } from '../../core/watch/cursor.js';

export type Resolution = { head: Head } | { problem: Problem };

/** Resolves one repository's refs as Argo CD does. It asks for each thing once, so all answers describe one moment. */
export interface Heads {
  resolve(tracked: string): Promise<Resolution>;
  /** For a ref whose full name is known. */
  read(name: string): Promise<Resolution>;
}

function once<T>(ask: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (key) => memoize(answers, key, () => ask(key));
}

export function headsOf(git: GitHost, repo: string): Heads {
  const ref = once((name) => git.ref(repo, name));
  const refs = once((prefix) => git.refs(repo, prefix));
  // For a name that is expected to be missing: an empty list can be answered with a 304, and a 404 cannot.
  const listed = async (name: string): Promise<NamedRef | undefined> =>
    (await refs(name)).find((found) => found.name === name);

  async function peel({ name, object }: NamedRef): Promise<Resolution> {
    let target: GitObject = object;
    for (let depth = 0; target.type === 'tag'; depth++) {
      if (depth === LIMITS.tagDepth) throw new LimitError(`${name} is a chain of over ${LIMITS.tagDepth} tags`);
      target = await git.tag(repo, target.sha);
    }
    if (target.type === 'commit') return { head: { name, object: object.sha, commit: target.sha } };
    return {
      problem: { code: 'ref-not-a-commit', message: `${name} points at a ${target.type}`, fix: 'tag a commit' },
    };
  }

  async function read(name: string): Promise<Resolution> {
    const object = canBeRefName(name) ? await ref(name) : undefined;
    return object ? peel({ name, object }) : missing(repo, name);
  }

  async function resolve(tracked: string): Promise<Resolution> {
    if (tracked === 'HEAD') return read(BRANCHES + (await git.defaultBranch(repo)));
    if (tracked.startsWith('refs/')) return read(tracked);

    const isRange = isConstraint(tracked);
    if (canBeRefName(tracked)) {
      const tag = await listed(TAGS + tracked);
      if (!tag && !isRange) return read(BRANCHES + tracked);
      const branch = await listed(BRANCHES + tracked);
      if (tag && branch) return bothNamed(tracked, await peel(branch), await peel(tag));
      const exact = tag ?? branch;
      if (exact) return peel(exact);
    }
    const tags = isRange ? await refs(TAGS) : [];
    const best = highestMatch(
      tracked,
      tags.map(({ name }) => name.slice(TAGS.length)),
    );
    const tag = best === undefined ? undefined : tags.find(({ name }) => name === TAGS + best);
    return tag ? peel(tag) : missing(repo, tracked);
  }

  return { resolve, read };
}

function bothNamed(name: string, branch: Resolution, tag: Resolution): Resolution {
  if ('head' in branch && 'head' in tag && branch.head.commit === tag.head.commit) return branch;
  return {
    problem: {
      code: 'ref-ambiguous',
      message: `${name} is ambiguous: it names a branch and a tag on different commits`,
      fix: `delete one of them, or write ${BRANCHES}${name} or ${TAGS}${name}`,
    },
  };
}

function missing(repo: string, name: string): Resolution {
  return {
    problem: {
      code: 'ref-missing',
      message: `nothing in ${repo} matches ${name}: it was deleted or never made, or pathgate may not read the repository`,
      fix: "restore it, correct targetRevision, or give pathgate's credentials access",
    },
  };
}
