import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { LocalGit } from '../../adapters/git/local-git.js';
import { type Change, madeUpRepository } from '../../adapters/git/made-up.js';
import { InputError, NotFoundError } from '../../core/errors.js';
import { listedFiles } from '../../core/git/file-lists.js';
import { isCommitSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { TAGS } from '../../core/git/refs.js';
import type { GitHost } from '../../core/ports.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import type { FleetApp } from '../fleet/fleet.js';
import { objectAt } from './history.js';

export interface GitSource {
  kind: 'repo' | 'github' | 'file lists';
  /** Of the clone. */
  path?: string;
  git: GitHost;
  /** For each push whose file lists are used and cannot be trusted, why not. */
  doubts: Map<RecordedPush, string>;
}

/** What the caller could open, and later closes. */
export interface GitAccess {
  /** The events' repository, on this machine. */
  clone?: { path: string; git: LocalGit };
  github?: GitHost;
}

/** The events' repositories come from the clone, else from GitHub, else from the payloads. */
export function gitSource(
  { clone, github }: GitAccess,
  pushes: RecordedPush[],
  apps: FleetApp[],
  apply: boolean,
): GitSource {
  if (apply && !clone && !github) {
    throw new InputError(
      "--apply needs the ref's present head, which no payload has. Set GITHUB_TOKEN, or give --repo.",
    );
  }
  const local = clone && withShortShas(clone.git);
  const kind = local ? 'repo' : github ? 'github' : 'file lists';
  const doubts = new Map<RecordedPush, string>();
  const hosts = new Map<string, GitHost>();

  function open(repo: string): GitHost {
    const own = pushes.filter((event) => event.repo === repo);
    const real = (own.length > 0 && local) || github;
    if (real) return real;
    // A made-up commit must never reach a cluster.
    if (apply) throw new NotFoundError(`${repo} cannot be read without GITHUB_TOKEN`);
    const watched = apps.flatMap(
      ({ config }) => config?.sources.flatMap((at) => (at?.repo === repo && !at.auto ? at.paths : [])) ?? [],
    );
    return madeUpRepository(changesIn(own, doubts), watched);
  }
  const hostOf = (repo: string): GitHost => hosts.get(repo) ?? (hosts.set(repo, open(repo)).get(repo) as GitHost);
  const named = (repo: string): string | undefined =>
    apply && !local ? undefined : pushes.findLast((event) => event.repo === repo)?.push.defaultBranch;
  const git: GitHost = {
    defaultBranch: async (repo) => named(repo) ?? hostOf(repo).defaultBranch(repo),
    ref: async (repo, name) => hostOf(repo).ref(repo, name),
    refs: async (repo, prefix) => hostOf(repo).refs(repo, prefix),
    tag: async (repo, sha) => hostOf(repo).tag(repo, sha),
    commit: async (repo, sha) => hostOf(repo).commit(repo, sha),
    tree: async (repo, sha, recursive) => hostOf(repo).tree(repo, sha, recursive),
    blob: async (repo, sha) => hostOf(repo).blob(repo, sha),
    isMadeUp: (repo) => hostOf(repo).isMadeUp?.(repo) === true,
  };
  return { kind, path: clone?.path, git, doubts };
}

/** A person may have pinned a short SHA. */
function withShortShas(git: LocalGit): LocalGit {
  const inFull = async (sha: string): Promise<string> => (isCommitSha(sha) ? sha : git.resolve(sha).catch(() => sha));
  return {
    ...git,
    commit: async (repo, sha) => git.commit(repo, await inFull(sha)),
    tree: async (repo, sha, recursive) => git.tree(repo, await inFull(sha), recursive),
  };
}

function changesIn(pushes: RecordedPush[], doubts: GitSource['doubts']): Change[] {
  return pushes.map((event, index) => {
    const { push, payload } = event;
    const { ref, before, after } = push;
    const earlier = pushes.slice(0, index).filter((other) => other.push.ref === ref);
    const joins =
      earlier.length === 0 || earlier.some((other) => [other.push.before, other.push.after].includes(before));
    const listed = joins ? listedFiles(push, payload) : { doubt: 'a delivery before this one is missing' };
    if ('doubt' in listed && !isZeroSha(after)) doubts.set(event, listed.doubt);
    const head = isPlainObject(payload.head_commit) ? String(payload.head_commit.id) : undefined;
    const commit = ref.startsWith(TAGS) && isCommitSha(head) ? head : undefined;
    return { ref, before, after, commit, files: 'files' in listed ? listed.files : undefined };
  });
}

/** Nothing can be said of a push whose commit cannot be read. */
export async function requireAfter({ git, path }: GitSource, event: RecordedPush): Promise<void> {
  const { file, repo, push } = event;
  if (isZeroSha(push.after) || (await objectAt(git, repo, push.ref, push.after))) return;
  throw new InputError(
    path === undefined
      ? `${file}: GitHub shows no commit ${push.after} in ${repo}. Check that the token may read it, or give --repo.`
      : `${file}: ${path} does not have ${push.after}, the event's "after". If it is a clone of ${repo}, fetch it: git fetch origin ${push.after}`,
  );
}
