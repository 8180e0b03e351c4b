import { LimitError } from '../../core/errors.js';
import { type GitObject, mayBeSha, type NamedRef } from '../../core/git/objects.js';
import { BRANCHES, canBeRefName, highestTag, isRange, nameOf, partsOf, TAGS } from '../../core/git/refs.js';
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

    const name = nameOf(tracked);
    if (!isRange(tracked)) return (name !== undefined && (await named(name, read))) || missing(repo, tracked);
    const exact = name === undefined ? undefined : await named(name, peelListed);
    const tags = await refs(TAGS + partsOf(tracked).prefix);
    const best = highestTag(
      tracked,
      tags.map((tag) => tag.name),
    );
    const highest = tags.find((tag) => tag.name === best);
    const ranged = highest && (await peel(highest));
    if (!exact || !ranged) return exact ?? ranged ?? missing(repo, tracked);
    return oneOf(ranged, exact, {
      message: `${tracked} is ambiguous: it is a ref's name, and a range that Argo CD resolves to ${best}`,
      fix: `write the ref in full, such as ${BRANCHES}${name}, or the range with "*"`,
    });
  }

  async function peelListed(name: string): Promise<Resolution | undefined> {
    const found = await listed(name);
    return found && peel(found);
  }

  /** The branch or the tag. Without a tag, the branch is read with `readBranch`. */
  async function named(name: string, readBranch: typeof peelListed): Promise<Resolution | undefined> {
    const tag = await peelListed(TAGS + name);
    if (!tag) return (name.startsWith('pull/') && (await peelListed(`refs/${name}`))) || readBranch(BRANCHES + name);
    return oneOf((await peelListed(BRANCHES + name)) ?? tag, tag, {
      message: `${name} is ambiguous: it names a branch and a tag on different commits`,
      fix: `delete one of them, or write ${BRANCHES}${name} or ${TAGS}${name}`,
    });
  }

  return { resolve, read };
}

/** Two meanings of one revision do no harm while they are the same commit. */
function oneOf(first: Resolution, second: Resolution, ambiguity: Omit<Problem, 'code'>): Resolution {
  const agree = first === second || ('head' in first && 'head' in second && first.head.commit === second.head.commit);
  return agree ? first : { problem: { code: 'ref-ambiguous', ...ambiguity } };
}

function missing(repo: string, name: string): Resolution {
  const ifCommit = mayBeSha(name.replace(BRANCHES, '')) ? 'if it is a commit, write all of its SHA; otherwise ' : '';
  return {
    problem: {
      code: 'ref-missing',
      message: `nothing in ${repo} matches ${name}: it was deleted or never made, or pathgate may not read the repository`,
      fix: `${ifCommit}restore it, correct targetRevision, or give pathgate's credentials access`,
    },
  };
}
