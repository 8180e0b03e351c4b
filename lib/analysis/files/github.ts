import { memoize } from '../../common/collections.js';
import { LimitError, mayWorkInParts, NotFoundError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { headsOf, type Resolution } from '../../git/heads.js';
import type { GitHost } from '../../git/host.js';
import type { TreeEntry } from '../../git/objects.js';
import { childOf } from '../../watch/inputs/repo-path.js';
import { kindOfMode, type Snapshot, type Snapshots } from '../../watch/inputs/snapshot.js';

/** After this many nested directories have failed to list recursively, those below them are listed one level at a time. */
const FAILURES_IN_A_ROW = 2;

/** The files of a commit. A tree or a file is fetched once, however many Applications read it. */
export function githubSnapshots(host: GitHost): (repo: string, commit: string) => Promise<Snapshot> {
  const snapshots = new Map<string, Promise<Snapshot>>();
  const blobs = new Map<string, Promise<string>>();

  async function open(repo: string, commit: string): Promise<Snapshot> {
    const entries = await filesBelow(host, repo, (await host.commit(repo, commit)).tree, '');
    const ids = new Map(entries.map(({ path, sha }) => [path, sha]));
    return {
      files: new Map(entries.map(({ path, mode }) => [path, kindOfMode(mode)])),
      read(path) {
        const sha = ids.get(path) ?? '';
        return memoize(blobs, `${repo} ${sha}`, () => host.blob(repo, sha).then(String));
      },
    };
  }

  return (repo, commit) => memoize(snapshots, `${repo} ${commit}`, () => open(repo, commit));
}

/** GitHub cuts long listings short, or fails to make them; then each directory is asked for by itself. */
async function filesBelow(host: GitHost, repo: string, tree: string, dir: string, failures = 0): Promise<TreeEntry[]> {
  const listing =
    failures < FAILURES_IN_A_ROW
      ? await host.tree(repo, tree, true).catch((error: unknown) => {
          if (!mayWorkInParts(error)) throw error;
        })
      : undefined;
  const whole = listing && !listing.truncated ? listing : undefined;
  const { entries, truncated } = whole ?? (await host.tree(repo, tree, false));
  if (truncated || dir.split('/').length > LIMITS.treeDepth) {
    throw new LimitError(`${dir || 'The root'} of ${repo} is too large or too deep for GitHub to list.`);
  }
  const placed = entries.map((entry) => ({ ...entry, path: childOf(dir, entry.path) }));
  const unlisted = whole ? [] : placed.filter(({ type }) => type === 'tree');
  const below = await Promise.all(
    unlisted.map(({ sha, path }) => filesBelow(host, repo, sha, path, listing ? 0 : failures + 1)),
  );
  return [placed.filter(({ type }) => type !== 'tree'), ...below].flat();
}

/** Each source at the head of the ref that it follows. */
export function headSnapshots(host: GitHost, filesAt: (repo: string, commit: string) => Promise<Snapshot>): Snapshots {
  const heads = new Map<string, Promise<Resolution>>();
  return async (_url, served) => {
    if (!served) return { why: 'no-access' };
    const { repo, ref } = served;
    const resolved = await memoize(heads, `${repo} ${ref}`, () => headsOf(host, repo).resolve(ref));
    if ('problem' in resolved) throw new NotFoundError(`${resolved.problem.message}.`);
    return filesAt(repo, resolved.head.commit);
  };
}
